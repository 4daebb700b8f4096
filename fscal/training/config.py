"""The settings of a training run."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from fscal.errors import InputError
from fscal.network.config import LossConfig
from fscal.network.ranges import Count, NonNegative, Positive, Share, Size

_MOST_PREFETCHED = 64


@dataclass(frozen=True)
class TrainingConfig(LossConfig):
    """How the network is trained."""

    iterations: Count = 2000
    """Iterations on both losses."""
    proposal_iterations: Annotated[int, Field(ge=0)] = 0
    """Iterations before those, on the proposal loss alone."""
    accumulate: Size = 1
    """Episodes that each process averages in an iteration."""
    precision: Literal["float32", "bfloat16", "float16"] = "float32"
    """The type of the products in training. Weights, times, recurrent layers and searching stay float32."""
    learning_rate: Positive = 1e-3
    """Adam's rate for weights; biases get twice as much."""
    drop_after: Share = 0.625
    """Share of the iterations after which the rate falls to a tenth."""
    weight_decay: NonNegative = 0.0
    """L2 decay of weights."""
    max_gradient_norm: Positive | None = 5.0
    """Gradients are scaled down to this norm."""
    shots: Size = 5
    """Supports in an episode."""
    vary_shots: bool = True
    """Train with any number of supports up to that."""
    negative_share: Share = 0.25
    """Episodes whose supports show an action that the query lacks."""
    validations: Count = 5
    """How many times the validation classes are scored."""
    validation_episodes: Count = 150
    """Episodes in each of these."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """Decides the initial weights and the order of episodes."""


@dataclass(frozen=True)
class RunConfig:
    """How a run loads, saves and reports. None of it changes the weights."""

    save_every: int = 500
    """Iterations between saves of the state that --resume reads. Each validation saves it too."""
    prefetch: int | None = None
    """Iterations that a thread loads ahead. None: 2 with C3D or a GPU, and otherwise 0."""
    tensorboard: bool = False
    """Write curves to the run's curves/ folder. Needs the tensorboard extra."""

    def check(self) -> None:
        if self.save_every < 1:
            raise InputError(f"--save-every {self.save_every}: must be at least 1")
        if not 0 <= (self.prefetch or 0) <= _MOST_PREFETCHED:
            raise InputError(f"--prefetch {self.prefetch}: must be from 0 to {_MOST_PREFETCHED}")
