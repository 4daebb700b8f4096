"""What the pretrained image encoders share."""

from collections.abc import Sequence

import torch
from torch import Tensor


def inference_dtype(device: torch.device) -> torch.dtype:
    """The narrowest type that the device multiplies natively; an emulated one is slower than float32."""
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def normalize_pixels(frames: Tensor, mean: Sequence[float], std: Sequence[float]) -> Tensor:
    """uint8 [F, H, W, 3] -> float32 [F, 3, H, W]."""
    pixels = frames.float().div_(255)
    return pixels.sub_(pixels.new_tensor(mean)).div_(pixels.new_tensor(std)).permute(0, 3, 1, 2)
