"""What a frozen encoder must offer."""

from abc import ABC, abstractmethod

from torch import Tensor

# In place of a revision: the timm weights behind what release 0.1.0 stored, which names none.
UNRECORDED = "unrecorded"


class Backbone(ABC):
    """Turns frames into one vector a step.

    Frame i of a video is the one shown at (i + 1/2) * step_s / frames_per_step.
    """

    name: str
    definition: str  # what the features mean: the same on every machine, so checkpoints record it
    channels: int
    frame_size: tuple[int, int]  # height, width
    step_s: float
    frames_per_step: int = 1
    lead_frames: int = 0  # how many frames before the first step `encode` needs

    @property
    def key(self) -> str:
        """Changes with anything that changes the values, rounding included."""
        return self.definition

    @abstractmethod
    def encode(self, frames: Tensor) -> Tensor:
        """uint8 RGB [lead_frames + T * frames_per_step, H, W, 3] -> float32 [T, channels]."""
