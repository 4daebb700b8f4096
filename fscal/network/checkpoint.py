"""One safetensors file with the network's weights, its settings and a format version."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from fscal.annotations.parsing import parse_json
from fscal.errors import InputError
from fscal.features.backbones.base import UNRECORDED
from fscal.files import atomic_path
from fscal.network.base import Model
from fscal.network.config import NetworkConfig
from fscal.network.models import MODELS
from fscal.network.ranges import Count, Share

WEIGHTS_FILE = "model.safetensors"
FORMAT, VERSION = "fscal-network", "1"


@dataclass(frozen=True)
class SavedSettings:
    network: NetworkConfig
    training: dict[str, Any]  # only for the record


@dataclass(frozen=True)
class Description:
    settings: SavedSettings
    input_channels: Annotated[int, Field(ge=1, le=65_536)]
    backbone_key: str  # names the features that the network was trained on
    threshold: Share  # the score with the best F1 on validation
    iteration: Count
    validation_ap: float
    training_classes: tuple[str, ...] = ()
    validation_classes: tuple[str, ...] = ()  # they chose the iteration and the threshold


def weights_path(checkpoint: Path) -> Path:
    """A checkpoint is named by its file, or by the run's folder."""
    return checkpoint / WEIGHTS_FILE if checkpoint.is_dir() else checkpoint


def _is_finite(network: Model) -> bool:
    return all(tensor.isfinite().all() for tensor in network.state_dict().values())


def save_checkpoint(path: Path, network: Model, description: Description) -> None:
    if not _is_finite(network):
        raise InputError(f"{path}: not saved, because the weights are no longer finite")
    metadata = {"format": FORMAT, "version": VERSION, "description": json.dumps(asdict(description))}
    tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    with atomic_path(path) as scratch:
        scratch.write_bytes(save(tensors, metadata))  # `save_file` would hide a full disk's OSError


def read_description(checkpoint: Path) -> Description:
    path = weights_path(checkpoint)
    if not path.is_file():
        raise InputError(f"{path}: no such checkpoint")
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
    except SafetensorError as error:
        raise InputError(f"{path}: not a safetensors file, or a damaged one ({error})") from None
    if metadata.get("format") != FORMAT:
        raise InputError(f"{path}: not a checkpoint that fscal's training wrote")
    if (version := metadata.get("version")) != VERSION:
        raise InputError(f"{path}: checkpoint version {version!r}, but this fscal reads {VERSION!r}")
    description = parse_json(metadata.get("description", ""), Description, path)
    config = description.settings.network
    if not (config.anchors and config.window_steps and config.step_s):
        raise InputError(f"{path}: its settings lack the anchors, the window or the step")
    if conflict := config.conflict():
        raise InputError(f"{path}: {conflict}")
    return _with_exact_backbone(description)


def _with_exact_backbone(description: Description) -> Description:
    """The features' name says which of a timm model's weights made them. The setting need not."""
    match description.backbone_key.split():
        case ["timm", name, *_]:
            settings = description.settings
            network = replace(settings.network, backbone=name if "@" in name else f"{name}@{UNRECORDED}")
            return replace(description, settings=replace(settings, network=network))
    return description


def load_checkpoint(checkpoint: Path) -> tuple[Model, Description]:
    """The network on the CPU, ready for inference."""
    path, description = weights_path(checkpoint), read_description(checkpoint)
    config, tensors = description.settings.network, load_file(path)
    network = MODELS[config.model](config, description.input_channels)
    shapes = [
        {name: t.shape for name, t in group.items()}.items() for group in (tensors, network.state_dict())
    ]
    if misfits := shapes[0] ^ shapes[1]:
        raise InputError(f"{path}: the tensor {min(misfits)[0]!r} is missing, unused or of the wrong shape")
    network.load_state_dict(tensors)
    if not _is_finite(network):
        raise InputError(f"{path}: some weights are not finite")
    return network.eval(), description
