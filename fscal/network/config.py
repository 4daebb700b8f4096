"""The settings of a network, and of its losses."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, with_config

from fscal.network.ranges import Count, Extent, Scale, Share, Size

ModelName = Literal["common", "hu", "hu-similarity", "feng", "sst", "zhang-style"]
SEQUENCE_MODELS = ("feng", "sst", "zhang-style")  # those without proposals
C3D = "c3d"
C3D_STEP_S = 8 / 3  # eight frames, at three a second
MAX_WINDOW_STEPS = 4096  # a window's steps are compared in pairs
ACTIVITYNET_ANCHORS = (
    *(1, 1.25, 1.5, 1.75, 2, 2.5, 3, 3.5, 4, 4.5, 5, 5.5, 6, 7, 8, 9, 10, 11, 12),
    *(14, 16, 18, 20, 22, 24, 28, 32, 36, 40, 44, 52, 60, 68, 76, 84, 92, 100),
)


@with_config(ConfigDict(extra="forbid"))  # a setting that is not understood would change the results
@dataclass(frozen=True)
class NetworkConfig:
    """What the network is, and how it searches. A checkpoint stores these."""

    model: ModelName = "common"
    """The paper's network (common), or one of its baselines."""
    backbone: str = "balanced"
    """A frozen encoder (fast, balanced, accurate, motion or a timm name), or c3d, which is trained too."""
    c3d_weights: str | None = None
    """A file with C3D's Sports-1M weights, from which training starts."""
    features: str | None = None
    """Features to use in place of a backbone: a folder of .npy or .npz files, or one .npz or HDF5 file."""
    feature_fps: Extent | None = None
    """Frames a second of the video from which they were computed."""
    feature_stride: Extent | None = None
    """Frames from one of their rows to the next."""
    feature_window: Extent | None = None
    """Frames that a row describes. The first row's start at frame 0."""
    step_s: Extent | None = None
    """Seconds a step. None: a tenth of the median training instance, or 8/3 for C3D."""
    channels: Annotated[int, Field(ge=8, le=4096, multiple_of=8)] = 256
    """Width of the features that the modules work on."""
    projection: Literal["fixed", "learned"] = "fixed"
    """From a frozen encoder to that width: fitted once to keep similarities, or a trained layer."""
    support_parts: Size = 8
    """Rows that stand for one support; for C3D each is 8 frames."""
    still_supports: bool = False
    """Read only the middle frame of each support, as an image."""
    anchors: tuple[Extent, ...] = ()
    """Anchor lengths in steps. Empty: cover the training instances, or ActivityNet's for C3D."""
    similarity_reach: Annotated[int, Field(ge=0, le=1024)] = 16
    """The proposal subnet reads each step's similarity to this many on each side. 0: the features."""
    proposal_channels: Size = 128
    """Width of the proposal subnet."""
    ranked_anchors: Count = 6000
    """Best anchors that enter the proposals' NMS."""
    proposal_nms: Share = 0.7
    """Overlap above which a proposal suppresses another."""
    proposals: Size = 64
    """Proposals kept for each window."""
    proposal_threshold: Share = 0.0
    """Lowest action probability of a kept proposal."""
    roi_bins: Size = 8
    """Temporal bins of RoI pooling, which are then averaged."""
    enhance: bool = True
    """Use the mutual enhancement module."""
    align: bool = True
    """Use the progressive alignment module."""
    match: bool = True
    """Use the pairwise matching module."""
    align_rounds: Annotated[int, Field(ge=1, le=32)] = 3
    """Blocks in the alignment module."""
    distance_scale: Scale = 0.01
    """Weight of the Euclidean distance in pairwise matching."""
    block_dropout: Share = 0.2
    """Dropout in the attention blocks."""
    head_channels: Size = 256
    """Width of the layer before the heads."""
    head_dropout: Share = 0.5
    """Dropout after that layer."""
    proposal_weight: Scale = 1.0
    """A score is the head's probability times the proposal's to this power."""
    final_nms: Share = 0.2
    """Overlap above which a detection suppresses another."""
    detections: Count | None = None
    """Most detections in a query. None: no limit."""
    window_steps: Annotated[int, Field(ge=1, le=MAX_WINDOW_STEPS)] | None = None
    """Steps searched at once. None: 128, or twice the longest anchor if that is more."""
    window_stride: Annotated[float, Field(gt=0, le=1)] = 0.5
    """Share of a window by which the next one is shifted."""
    trim_windows: bool = True
    """Leave a detection to the window in whose middle it lies."""

    @property
    def uses_c3d(self) -> bool:
        return self.backbone == C3D and not self.features

    def conflict(self) -> str | None:
        """Why these values do not go together, if they do not."""
        timing = self.feature_fps, self.feature_stride, self.feature_window
        if self.features and not all(timing):
            return "--features needs --feature-fps, --feature-stride and --feature-window"
        if any(timing) and not self.features:
            return "--feature-fps, --feature-stride and --feature-window need --features"
        if self.features and (self.still_supports or self.c3d_weights):
            return "--features takes the place of the frames that --still-supports and --c3d-weights need"
        if self.c3d_weights and not self.uses_c3d:
            return "--c3d-weights needs --backbone c3d"
        return None


@dataclass(frozen=True)
class LossConfig:
    """What a model draws from an episode for its losses."""

    shuffle_channels: bool = True
    """Permute the channels anew in each episode, so that the modules cannot memorize classes."""
    anchor_samples: Count = 256
    """Anchors in the proposal loss."""
    training_ranked_anchors: Count = 6000
    """Best anchors that enter the proposals' NMS in training."""
    training_proposals: Count = 64
    """Proposals from which the RoIs are drawn."""
    rois: Size = 64
    """RoIs in the heads' loss."""
    foreground_share: Share = 0.25
    """At most this share of them shows the action."""
    background_from: Annotated[float, Field(ge=0, lt=0.5)] = 0.0
    """Lowest overlap of a background RoI."""
