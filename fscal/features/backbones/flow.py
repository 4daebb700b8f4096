"""Dense optical flow by pyramidal Lucas-Kanade, for a batch of frames on any device."""

import torch
from torch import Tensor
from torch.nn import functional

_LEVELS = 4
_ITERATIONS = 2
_DAMPING = 20.0  # squared grey levels a pixel: where there is less texture, the flow stays as it is


def gradients(images: Tensor) -> Tensor:
    """[F, 1, H, W] -> the x and y derivatives [F, 2, H, W]."""
    padded = functional.pad(images, (1, 1, 1, 1), mode="replicate")
    across, down = (
        padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2],
        padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1],
    )
    return torch.cat([across, down], 1).div_(2)


def warp(images: Tensor, flow: Tensor) -> Tensor:
    """Sample images [F, C, H, W] at each pixel's position plus its flow [F, 2, H, W]."""
    height, width = images.shape[2:]
    x = (flow[:, 0] + torch.arange(0.5, width, device=flow.device)) * (2 / width) - 1
    y = (flow[:, 1] + torch.arange(0.5, height, device=flow.device)[:, None]) * (2 / height) - 1
    return functional.grid_sample(images, torch.stack([x, y], 3), padding_mode="border", align_corners=False)


def optical_flow(grey: Tensor) -> Tensor:
    """Grey levels [F, 1, H, W] -> the pixels [F - 1, 2, H, W] that each frame moves to reach the next."""
    pyramid = [grey]
    for _ in range(_LEVELS - 1):
        pyramid.append(functional.avg_pool2d(pyramid[-1], 2))
    flow = grey.new_zeros(len(grey) - 1, 2, *pyramid[-1].shape[2:])
    for level in reversed(pyramid):
        flow = functional.interpolate(flow, level.shape[2:], mode="bilinear").mul_(2)
        before, after = level[:-1], level[1:]
        slope = gradients(before)
        xx, yy = _neighbourhood_mean(slope.square()).add_(_DAMPING).unbind(1)
        xy = _neighbourhood_mean(slope[:, :1] * slope[:, 1:])[:, 0]
        determinant = xx * yy - xy * xy
        for _ in range(_ITERATIONS):
            x, y = _neighbourhood_mean(slope * (before - warp(after, flow))).unbind(1)
            update = torch.stack([yy * x - xy * y, xx * y - xy * x], 1).div_(determinant[:, None])
            flow = _neighbourhood_mean(flow + update.clamp_(-1, 1))
    return flow


def _neighbourhood_mean(maps: Tensor) -> Tensor:
    """A Gaussian blur, as two matrix products: on maps this small they beat a convolution."""

    def blur(size: int) -> Tensor:
        positions = torch.arange(size, device=maps.device)
        return (-(positions[:, None] - positions).square() / 3).softmax(1).clamp_min(1e-12)

    return blur(maps.shape[2]) @ (maps @ blur(maps.shape[3]).T)
