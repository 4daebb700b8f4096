import json

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from fscal.errors import InputError
from fscal.network.checkpoint import (
    WEIGHTS_FILE,
    Description,
    SavedSettings,
    load_checkpoint,
    save_checkpoint,
)
from fscal.network.config import NetworkConfig
from fscal.network.two_stage import TwoStage

CONFIG = NetworkConfig(step_s=0.5, channels=8, head_channels=8, anchors=(2.0, 4.0), window_steps=16)
DESCRIPTION = Description(SavedSettings(CONFIG, {"seed": 3}), 5, "features", 0.4, 10, 0.5)


@pytest.fixture
def saved(tmp_path):
    network = TwoStage(CONFIG, 5)
    network.stem.fit(torch.randn(8, 2, 5))
    save_checkpoint(tmp_path / WEIGHTS_FILE, network, DESCRIPTION)
    return tmp_path / WEIGHTS_FILE, network


def test_a_file_or_its_folder_loads_what_was_saved(saved):
    path, network = saved
    for name in (path, path.parent):
        loaded, description = load_checkpoint(name)
        assert description == DESCRIPTION and not loaded.training
        torch.testing.assert_close(loaded.state_dict(), network.state_dict(), rtol=0, atol=0)


def with_setting(**values):
    def damage(tensors, metadata):
        description = json.loads(metadata["description"])
        description["settings"]["network"] |= values
        metadata["description"] = json.dumps(description)

    return damage


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda t, m: m.clear(), "not a checkpoint"),
        (lambda t, m: m.update(version="2"), "version '2'"),
        (lambda t, m: m.update(description="{"), "not valid JSON"),
        (lambda t, m: t.pop("classify.bias"), "'classify.bias' is missing"),
        (lambda t, m: t.update(extra=torch.ones(1)), "'extra' is missing, unused"),
        (lambda t, m: t.update({"classify.bias": torch.ones(3)}), "wrong shape"),
        (lambda t, m: t["classify.bias"].fill_(torch.nan), "not finite"),
        (with_setting(channels=10**9), "channels"),
        (with_setting(feature_fps=25), "need --features"),
        (with_setting(anchors=[]), "lack the anchors"),
        (with_setting(match_harder=True), "match_harder"),
    ],
)
def test_a_damaged_checkpoint_is_refused(saved, damage, cause):
    with safe_open(saved[0], "pt") as file:
        metadata = file.metadata()
    tensors, path = {k: v.clone() for k, v in load_file(saved[0]).items()}, saved[0].with_name("damaged")
    damage(tensors, metadata)
    save_file(tensors, path, metadata or None)
    with pytest.raises(InputError, match=cause) as raised:
        load_checkpoint(path)
    assert str(path) in str(raised.value) and "\n" not in str(raised.value)


def test_other_files_are_refused(saved, tmp_path):
    torch.save(saved[1].state_dict(), tmp_path / "pickle")
    (tmp_path / "empty").touch()
    (tmp_path / "cut").write_bytes(saved[0].read_bytes()[:-9])
    for name in ("pickle", "empty", "cut"):
        with pytest.raises(InputError, match="not a safetensors file"):
            load_checkpoint(tmp_path / name)
    with pytest.raises(InputError, match="no such checkpoint"):
        load_checkpoint(tmp_path / "missing")


def test_diverged_weights_never_replace_good_ones(saved):
    path, network = saved
    before = path.read_bytes()
    network.classify.bias.data.fill_(torch.inf)
    with pytest.raises(InputError, match="not saved"):
        save_checkpoint(path, network, DESCRIPTION)
    assert path.read_bytes() == before
