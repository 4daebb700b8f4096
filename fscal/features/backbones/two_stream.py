"""The default features: how a step looks, then how it moves."""

import torch
from torch import Tensor

from fscal.features.backbones import xclip
from fscal.features.backbones.base import Backbone
from fscal.features.backbones.motion import Motion
from fscal.features.presets import Preset

# Seconds between the frames that the image encoder sees, and their height and width.
PRESETS: dict[Preset, tuple[float, tuple[int, int]]] = {
    "fast": (1.0, (128, 160)),
    "balanced": (0.5, (160, 224)),
    "accurate": (0.5, (224, 224)),
}


class TwoStream(Backbone):
    """The first `xclip.CHANNELS` channels are the look of the step's middle frame; `Motion`'s follow."""

    lead_frames = Motion.lead_frames

    def __init__(self, preset: Preset, device: torch.device) -> None:
        self.name = preset
        self.step_s, self.frame_size = PRESETS[preset]
        self._look, self._motion = xclip.XClip(self.frame_size, device), Motion(device, self.step_s)
        self.frames_per_step = self._motion.frames_per_step
        self.channels = xclip.CHANNELS + self._motion.channels
        self._look_definition = f"xclip {xclip.REVISION} {self.frame_size}"
        self.definition = f"{self._look_definition} {self._motion.definition}"

    @property
    def key(self) -> str:
        return f"{self._look_definition} {self._look.dtype} {self._motion.key}"

    def encode(self, frames: Tensor) -> Tensor:
        middles = frames[self.lead_frames + self.frames_per_step // 2 :: self.frames_per_step]
        return torch.cat([self._look(middles), self._motion.encode(frames)], 1)
