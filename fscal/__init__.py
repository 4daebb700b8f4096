"""Find an action in hours of video from a few example clips."""

from typing import TYPE_CHECKING

from fscal.lazy import on_demand

if TYPE_CHECKING:
    from fscal.errors import InputError
    from fscal.results.records import Detection, Result
    from fscal.search.localizer import Localizer
    from fscal.video.records import Clip, Crop

__all__ = ["Clip", "Crop", "Detection", "InputError", "Localizer", "Result"]

# So that `--help` loads no torch, and `fscal.ops` no video library.
__getattr__ = on_demand(
    __name__,
    Clip="video.records",
    Crop="video.records",
    Detection="results.records",
    InputError="errors",
    Localizer="search.localizer",
    Result="results.records",
)
