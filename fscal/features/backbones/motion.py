"""Movement features for the network: which way things move, their outlines, and picture change."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from fscal.features.backbones.base import Backbone
from fscal.features.backbones.movement import DIRECTIONS, ORIENTATIONS, PICTURE, cells, centred, movement_of

TICKS_PER_SECOND = 6
GRID = (4, 5)
CHANGE_CHANNELS = 2
TICK_CHANNELS = (DIRECTIONS + ORIENTATIONS) * math.prod(GRID) + CHANGE_CHANNELS


class Motion(Backbone):
    """A step holds its ticks side by side. Tick i describes the change across time i / TICKS_PER_SECOND."""

    name = "motion"
    frame_size = PICTURE
    lead_frames = 1

    def __init__(self, device: torch.device, step_s: float = 0.5) -> None:
        self.device, self.step_s = device, step_s
        self.frames_per_step = round(step_s * TICKS_PER_SECOND)
        self.channels = self.frames_per_step * TICK_CHANNELS
        self.definition = f"motion 3 {step_s}"

    def encode(self, frames: Tensor) -> Tensor:
        colour = frames.to(self.device).permute(0, 3, 1, 2).float()
        seen = movement_of(functional.interpolate(colour, PICTURE, mode="bilinear"))
        maps = centred(torch.cat([seen.flow, seen.outlines], 1), seen.outlines, TICKS_PER_SECOND)
        return torch.cat([cells(maps, GRID), seen.change], 1).view(-1, self.channels)
