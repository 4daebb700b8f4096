"""Any of timm's pretrained image encoders, frozen."""

import hashlib
import logging
import re
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
from timm.models import PretrainedCfg
from timm.models._hub import download_cached_file
from torch import Tensor, nn

from fscal.errors import FatalError, InputError
from fscal.features.backbones.base import UNRECORDED, Backbone
from fscal.features.backbones.pretrained import inference_dtype, normalize_pixels
from fscal.features.backbones.weights import failing_as, hub_file, read_weights

log = logging.getLogger(__name__)

_SIDE = 224
_RESAMPLED = ("deit", "eva", "vision_transformer")  # timm fits their position embeddings to another size


def _parse(name: str) -> tuple[PretrainedCfg, str]:
    """The model and the revision, or "", of `[timm/]ARCHITECTURE[.TAG][@REVISION]`."""
    model, at, revision = name.removeprefix("timm/").partition("@")
    try:
        # A checkpoint names its backbone, so the name must not be able to point at a hub or a folder.
        config = timm.get_pretrained_cfg(model) if ":" not in model and timm.is_model(model) else None
    except RuntimeError:  # an unknown tag
        config = None
    if config is None or not config.has_weights:
        raise InputError(f"{name}: not a preset, 'motion' or the name of a pretrained timm model")
    if at and not re.fullmatch(f"[0-9a-f]{{40}}|{UNRECORDED}", revision):
        raise InputError(f"{name}: a revision is a whole commit hash, of 40 digits")
    return config, revision


def _full_name(config: PretrainedCfg) -> str:
    return f"{config.architecture}.{config.tag}"


def _weights_file(config: PretrainedCfg, revision: str) -> tuple[Path, str]:
    """The file and its revision. A few models are not on the hub, and their content's hash stands in."""
    wanted = None if revision in ("", UNRECORDED) else revision
    if config.hf_hub_id:
        pickled = config.hf_hub_filename or "pytorch_model.bin"
        safe = pickled.replace("pytorch_model.bin", "model.safetensors")
        path = hub_file(config.hf_hub_id, [safe, pickled], wanted)
        return path, path.parent.name
    with failing_as(f"{config.url}: cannot download the model"):
        path = Path(download_cached_file(config.url, check_hash=False))  # type: ignore[arg-type]
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()[:40]
    if wanted not in (None, found):
        raise FatalError(f"{path}: holds revision {found} of the model, not {wanted}")
    return path, found


def pinned(name: str) -> str:
    config, revision = _parse(name)
    return f"{_full_name(config)}@{_weights_file(config, revision)[1]}"


class Timm(Backbone):
    """The pooled feature of one frame every half second."""

    step_s = 0.5

    def __init__(self, name: str, device: torch.device, frame_size: tuple[int, int] | None = None) -> None:
        self.name, self.device, self.dtype = name, device, inference_dtype(device)
        self._config, asked = _parse(name)
        self._model_name = _full_name(self._config)
        self.frame_size = frame_size or self._working_size()
        path, revision = _weights_file(self._config, asked)
        self._model = self._load(path)
        self.channels = self.encode(torch.zeros(1, *self.frame_size, 3, dtype=torch.uint8)).shape[1]
        self.definition = f"timm {self._model_name}@{revision} {self.frame_size}"
        if asked == UNRECORDED:
            log.warning("%s: the training did not record a revision; using %s", self._model_name, revision)
            self.definition = self.definition.replace(f"@{revision}", "")

    def _working_size(self) -> tuple[int, int]:
        """Most encoders trained on larger pictures (518 for DINOv2) work at 224, several times faster."""
        config = self._config
        _, height, width = config.input_size
        if config.fixed_input_size and not timm.models.is_model_in_modules(self._model_name, _RESAMPLED):
            return height, width
        _, least_height, least_width = config.min_input_size or (3, 0, 0)
        return max(min(height, _SIDE), least_height), max(min(width, _SIDE), least_width)

    @property
    def key(self) -> str:
        return f"{self.definition} {self.dtype}"

    @torch.no_grad()
    def encode(self, frames: Tensor) -> Tensor:
        pixels = normalize_pixels(frames.to(self.device), self._config.mean, self._config.std)
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            return self._model(pixels).float()

    def _load(self, path: Path) -> nn.Module:
        size = {"img_size": self.frame_size} if self._config.fixed_input_size else {}
        weights = {"state_dict": read_weights(path)}
        create = partial(timm.create_model, pretrained=True, pretrained_cfg_overlay=weights, num_classes=0)
        # The caller's random stream must not depend on how many weights timm initializes.
        with failing_as(f"{path}: cannot load the model"), torch.random.fork_rng(devices=[]):
            model: Any = create(self._model_name, **size)  # type: ignore[arg-type]
        model.pretrained_cfg.pop("state_dict")  # a second copy of the weights
        return model.eval().to(self.device)
