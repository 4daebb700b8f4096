"""The unit in which few-shot methods are trained and scored."""

from dataclasses import dataclass

from fscal.video.records import Clip


@dataclass(frozen=True)
class Episode:
    """Supports, a query and its true segments. `label` is for reports, never for a method."""

    supports: tuple[Clip, ...]
    query: Clip
    targets: tuple[tuple[float, float], ...]
    label: str
