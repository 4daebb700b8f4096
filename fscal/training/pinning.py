"""Fixing which weights a run's frozen backbone has, for as long as the run and its checkpoint last."""

from pathlib import Path

from fscal.features.backbones import is_timm
from fscal.features.backbones.base import UNRECORDED
from fscal.network.config import NetworkConfig
from fscal.training.runs import STATE_FILE


def pinned_backbone(config: NetworkConfig, run: Path) -> str:
    name = config.backbone.removesuffix(f"@{UNRECORDED}")
    if config.features or config.uses_c3d or not is_timm(config.backbone):
        return config.backbone
    if "@" not in name and (run / STATE_FILE).exists():  # begun by release 0.1.0
        return f"{name}@{UNRECORDED}"
    from fscal.features.backbones.timm import pinned

    return pinned(name)
