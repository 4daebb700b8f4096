"""Average precision, on episodes or under ActivityNet's protocol."""

from typing import TYPE_CHECKING

from fscal.lazy import on_demand

if TYPE_CHECKING:
    from fscal.datasets.episodes import read_episodes
    from fscal.evaluation.episodes import evaluate
    from fscal.evaluation.scores import Pool

__all__ = ["Pool", "evaluate", "read_episodes"]

# So that scoring a file of detections loads no video library.
__getattr__ = on_demand(
    __name__, Pool="evaluation.scores", evaluate="evaluation.episodes", read_episodes="datasets.episodes"
)
