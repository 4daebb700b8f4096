from fractions import Fraction

import pytest
import torch
from safetensors.torch import save_file

from fscal.errors import InputError
from fscal.network.c3d import C3DStem
from fscal.network.c3d_weights import load_c3d_weights
from fscal.network.config import NetworkConfig
from fscal.training.corpus import Corpus
from fscal.training.initial import build_network

NAMES = ["conv1", "conv2", "conv3a", "conv3b", "conv4a", "conv4b", "conv5a", "conv5b"]
MMACTION = [f"{name}.conv" for name in ("conv1a", "conv2a", *NAMES[2:])]
LAYOUTS = {
    "named": (NAMES, "fc8"),
    "numbered": ([f"features.{n}" for n in (0, 3, 6, 8, 11, 13, 16, 18)], "classifier.0"),
    "mmaction": (MMACTION, "fc6"),
    "wrapped": ([f"module.backbone.{name}" for name in MMACTION], "module.cls_head.fc_cls"),
}
SOURCE = C3DStem(16)


def weights(layout="named"):
    layers, classifier = LAYOUTS[layout]
    return {f"{classifier}.weight": torch.ones(2, 2)} | {
        f"{layer}.{kind}": tensor.clone()
        for layer, name in zip(layers, NAMES, strict=True)
        for kind, tensor in getattr(SOURCE.layers, name).state_dict().items()
    }


def test_a_file_in_the_format_that_torch_cannot_load_safely_says_what_to_do(tmp_path):
    torch.save(weights(), path := tmp_path / "c3d.pickle", _use_new_zipfile_serialization=False)
    with pytest.raises(InputError, match=r"c3d\.pickle: .* must be converted first"):
        load_c3d_weights(C3DStem(16), path)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_loads_from_each_kind_of_file(layout, tmp_path):
    torch.save({"meta": {"epoch": 1}, "state_dict": weights(layout)}, tmp_path / "new.pth")
    save_file(weights(layout), tmp_path / "c3d.safetensors")
    for path in tmp_path.iterdir():
        load_c3d_weights(stem := C3DStem(16), path)
        torch.testing.assert_close(stem.state_dict(), SOURCE.state_dict(), rtol=0, atol=0)


def test_training_starts_from_them(tmp_path):
    torch.save(weights(), tmp_path / "c3d.pth")
    given = {"backbone": "c3d", "c3d_weights": str(tmp_path / "c3d.pth"), "anchors": (1,), "window_steps": 4}
    corpus = Corpus(NetworkConfig(channels=16, **given), type("Frames", (), {"channels": 3}), None, None)
    torch.testing.assert_close(
        build_network(corpus, torch.device("cpu")).stem.state_dict(), SOURCE.state_dict()
    )


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda w: w.pop("conv4b.bias"), "'conv4b.bias' is missing"),
        (lambda w: w.update({"bn1.weight": torch.ones(2)}), "no use for the tensor 'bn1.weight'"),
        (lambda w: w.update({"features.0.bias": w["conv1.bias"]}), "no use for the tensor 'features.0.bias'"),
        (lambda w: w.update({"conv1.bias": torch.ones(64)}), r"shape \[64\], not \[2\]"),
        (lambda w: w["conv2.bias"].fill_(torch.nan), "not finite"),
        (lambda w: w.update(epoch=3), "not a dictionary of tensors"),
        (lambda w: w.update(code=Fraction(1, 2)), "tensors alone"),
    ],
)
def test_weights_that_do_not_fit_are_refused(damage, cause, tmp_path):
    damage(tensors := weights())
    torch.save(tensors, tmp_path / "c3d.pth")
    with pytest.raises(InputError, match=rf"c3d\.pth: .*{cause}"):
        load_c3d_weights(C3DStem(16), tmp_path / "c3d.pth")


@pytest.mark.parametrize("content", [b"", b"not weights", b"PK\x03\x04cut short"])
@pytest.mark.parametrize("name", ["c3d.pth", "c3d.safetensors"])
def test_other_files_are_refused(content, name, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        load_c3d_weights(C3DStem(16), tmp_path / name)
