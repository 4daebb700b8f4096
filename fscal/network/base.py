"""What goes into a model and what comes out. All segments are in steps of the window."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from torch import Tensor, nn

from fscal.network.c3d import C3DStem
from fscal.network.config import LossConfig, NetworkConfig
from fscal.network.projection import Projection

FRAMES_PER_STEP = 8
MIN_LENGTH = 1 / FRAMES_PER_STEP


@dataclass(frozen=True)
class Window:
    """A stretch of the query: features [T, D], or frames [8 T, H, W, 3]. Past `length` it is padding."""

    inputs: Tensor
    length: float


@dataclass(frozen=True)
class Targets:
    segments: Tensor  # [M, 2], the actions of every class
    sought: Tensor  # [M] bool, those of the episode's class
    ignored: Tensor  # [K, 2], neither action nor background
    negative: bool = False  # the supports show some other, absent class

    @property
    def wanted(self) -> Tensor:
        """The segments that show the supports' action."""
        return self.segments[self.sought & (not self.negative)]


@dataclass(frozen=True)
class Candidates:
    segments: Tensor  # [N, 2]
    scores: Tensor  # [N]

    def __getitem__(self, index: Tensor | slice) -> "Candidates":
        return Candidates(self.segments[index], self.scores[index])


class Model(nn.Module, ABC):
    """What training, checkpoints and searching ask of a network. Query and supports share its stem."""

    def __init__(self, config: NetworkConfig, input_channels: int):
        """`config` has its anchors and window filled in."""
        super().__init__()
        assert config.anchors and config.window_steps
        self.config, self.input_channels, self.window_steps = config, input_channels, config.window_steps
        self.stem = (
            C3DStem(config.channels)
            if config.uses_c3d
            else Projection(input_channels, config.channels, fixed=config.projection == "fixed")
        )

    def embed_supports(self, supports: Tensor) -> Tensor:
        """Features [S, P, D] or frames [S, 8 P, H, W, 3] -> [S, P, C]."""
        return self.stem(supports).mean((3, 4)).mT

    @abstractmethod
    def forward(
        self, query: Window, supports: Tensor | None, targets: Targets, training: LossConfig
    ) -> dict[str, Tensor]:
        """The named losses of one episode; without supports, only the support-agnostic ones."""

    @abstractmethod
    def detect(self, query: Window, supports: Tensor) -> Candidates:
        """One window's segments, scored in [0, 1], before the final NMS. `supports` are embedded."""
