"""C3D (Tran et al., 2015) up to its last convolution, which the paper trains with the rest."""

import torch
from torch import Tensor, nn

FRAME_SIZE = (128, 171)
_CROP = 112
_MEAN_BGR = (90.0, 98.0, 102.0)
# Name, the share of the final width, and the pooling that follows.
_LAYERS = (
    ("conv1", 8, (1, 2, 2)),
    ("conv2", 4, (2, 2, 2)),
    ("conv3a", 2, None),
    ("conv3b", 2, (2, 2, 2)),
    ("conv4a", 1, None),
    ("conv4b", 1, (2, 2, 2)),
    ("conv5a", 1, None),
    ("conv5b", 1, None),
)
_FROZEN = ("conv1", "conv2")


def prepare(frames: Tensor, augment: bool) -> Tensor:
    """uint8 RGB [F, 128, 171, 3] -> centred BGR [3, F, 112, 112]; one crop and one mirroring a clip."""
    top, left = (int(torch.randint(s - _CROP + 1, ())) if augment else (s - _CROP) // 2 for s in FRAME_SIZE)
    flipped = (2, 3) if augment and torch.rand(()) < 0.5 else (3,)
    pixels = frames[:, top : top + _CROP, left : left + _CROP].flip(flipped).float()
    return (pixels - pixels.new_tensor(_MEAN_BGR)).permute(3, 0, 1, 2)


class C3DStem(nn.Module):
    grid = 7

    def __init__(self, channels: int):
        super().__init__()
        self.layers = nn.Sequential()
        inputs = 3
        for name, divisor, pool in _LAYERS:
            convolution = nn.Conv3d(inputs, channels // divisor, 3, padding=1)
            nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
            self.layers.add_module(name, convolution.requires_grad_(name not in _FROZEN))
            self.layers.add_module(f"{name}_relu", nn.ReLU(inplace=True))
            if pool:
                self.layers.add_module(f"{name}_pool", nn.MaxPool3d(pool))
            inputs = convolution.out_channels

    def forward(self, clips: Tensor) -> Tensor:
        """uint8 [N, 8 T, 128, 171, 3] -> [N, C, T, 7, 7]."""
        return self.layers(torch.stack([prepare(frames, self.training) for frames in clips]))
