"""What a user says about annotations that the files leave open. Nothing here is slow to import."""

import math
from dataclasses import dataclass

from fscal.errors import InputError


@dataclass(frozen=True)
class Choices:
    fps: float | None = None
    label_from: str | None = None  # a column, an ELAN tier or a VIA attribute
    subjects: tuple[str, ...] = ()
    modifiers: tuple[str, ...] = ()
    background: tuple[str, ...] = ("SIL", "background")  # the labels of frames that show no action

    def __post_init__(self) -> None:
        if not (self.fps is None or 0 < self.fps < math.inf):
            raise InputError("--fps must be positive")


DEFAULT_CHOICES = Choices()
