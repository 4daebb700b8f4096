"""Labelled ranges as a file gives them, before anything is checked."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Mark:
    """An instant has equal ends. `place` is the file and row, for messages."""

    video: str
    label: str
    start_s: float
    end_s: float
    source: str = ""
    place: str = ""

    def excluded(self, reason: str) -> "Exclusion":
        return Exclusion(reason, self.video, self.label, (self.start_s, self.end_s), self.place)


@dataclass(frozen=True)
class Exclusion:
    """An annotation, a video or a class that was left out."""

    reason: str
    video: str = ""
    label: str = ""
    segment: tuple[float, float] | None = None
    place: str = ""
