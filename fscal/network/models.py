"""The paper's network and its baselines. They see tensors and steps: no paths, seconds or class names."""

from collections.abc import Callable
from functools import partial

from fscal.network.base import Model
from fscal.network.baselines.feng import Feng
from fscal.network.baselines.hu import HuFusion
from fscal.network.baselines.sst import SST
from fscal.network.baselines.zhang_style import ZhangStyle
from fscal.network.config import ModelName, NetworkConfig
from fscal.network.two_stage import TwoStage

MODELS: dict[ModelName, Callable[[NetworkConfig, int], Model]] = {
    "common": TwoStage,
    "hu": partial(TwoStage, fusion=HuFusion),
    "hu-similarity": partial(TwoStage, fusion=partial(HuFusion, reweight=False)),
    "feng": Feng,
    "sst": SST,
    "zhang-style": ZhangStyle,
}
