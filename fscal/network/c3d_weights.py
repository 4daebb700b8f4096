"""C3D's public Sports-1M weights, in the key layouts of their PyTorch ports."""

import re
from pathlib import Path
from pickle import UnpicklingError

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from fscal.errors import InputError
from fscal.network.c3d import C3DStem

_WRAPPERS = re.compile(r"^((module|backbone)\.)+")
_CLASSIFIER = re.compile(r"(fc[678]|classifier|cls_head)\.")  # the network ends before these
_FIRST_NAMES = {"conv1a": "conv1", "conv2a": "conv2"}


def _read(path: Path) -> dict[str, Tensor]:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        content = (
            load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
        )
    except (UnpicklingError, SafetensorError, RuntimeError, EOFError, LookupError, ValueError):
        raise InputError(
            f"{path}: damaged, or not a PyTorch or safetensors file of tensors alone; one saved before"
            " PyTorch 1.6 must be converted first, as docs/network.md shows"
        ) from None
    tensors = content.get("state_dict", content) if isinstance(content, dict) else content
    if not (isinstance(tensors, dict) and all(isinstance(value, Tensor) for value in tensors.values())):
        raise InputError(f"{path}: not a dictionary of tensors")
    return tensors


def load_c3d_weights(stem: C3DStem, path: Path) -> None:
    """Layers are named (`conv1.weight`, `conv1a.conv.weight`) or numbered (`features.0.weight`)."""
    numbered = {f"features.{index}": name for index, (name, _) in enumerate(stem.layers.named_children())}
    wanted, given = stem.layers.state_dict(), {}
    for key, tensor in _read(path).items():
        if _CLASSIFIER.match(bare := _WRAPPERS.sub("", str(key))):
            continue
        layer, _, kind = bare.replace(".conv.", ".").rpartition(".")
        name = f"{(numbered | _FIRST_NAMES).get(layer, layer)}.{kind}"
        if name not in wanted or name in given:
            raise InputError(f"{path}: C3D has no use for the tensor {key!r}")
        if tensor.shape != wanted[name].shape:
            raise InputError(
                f"{path}: {key!r} has the shape {list(tensor.shape)}, not {list(wanted[name].shape)}; "
                "the public weights need --channels 512"
            )
        if not tensor.isfinite().all():
            raise InputError(f"{path}: {key!r} is not finite")
        given[name] = tensor
    if missing := wanted.keys() - given.keys():
        raise InputError(f"{path}: the tensor {min(missing)!r} is missing")
    stem.layers.load_state_dict(given)
