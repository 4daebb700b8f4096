import io
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pytest
import timm
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import save

from fscal.errors import FatalError, InputError
from fscal.features.backbones import load_backbone, xclip
from fscal.features.backbones.pretrained import normalize_pixels
from fscal.features.backbones.weights import hub_file
from fscal.network.checkpoint import read_description
from fscal.search.localizer import Localizer
from tests.training.runs import refusal, run

CPU = torch.device("cpu")
ROOT = Path(__file__).parents[3]
STUDY = ROOT / "tests/stored/0.1.0"
MODEL, FULL_NAME = "test_resnet", "test_resnet.r160_in1k"
OLD, NEW = "b" * 40, "a" * 40
XCLIP_FOLDER = "models--microsoft--xclip-base-patch32"
TRAIN = ["--data", STUDY / "data", "--channels", 8, "--shots", 2, "--validation-episodes", 2]
TRAIN += ["--iterations", 2, "--validations", 1, "--device", "cpu"]
SUPPORT, QUERY = STUDY / "data/videos/0.mp4", STUDY / "data/videos/1.mp4"

# It ends the process, since libraries swallow a connection's errors.
WITHOUT_NETWORK = """
import os, sys
def watch(event, details):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print("network call:", event, details, file=sys.stderr, flush=True)
        os._exit(9)
sys.addaudithook(watch)
from fscal.__main__ import main
main(sys.argv[1:])
"""


def run_at(home, *command):
    """As a user who has set nothing."""
    kept = {
        name: value for name, value in os.environ.items() if not re.match("HF_|HUGGING|XDG_|FSCAL_", name)
    }
    kept |= {"HOME": str(home), "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
    home.mkdir(exist_ok=True)
    return subprocess.run(list(map(str, command)), cwd=home, env=kept, stderr=subprocess.PIPE, text=True)


def offline(home, *arguments):
    done = run_at(home, sys.executable, "-c", WITHOUT_NETWORK, *arguments)
    assert done.returncode == 0, done.stderr


def carry(source, target, folder):
    """By the documented commands. Nothing is left at the source for a link to point at."""
    section = (ROOT / "docs/downloads.md").read_text().split("## A machine with no network")[1]
    pack, unpack = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    run_at(source, "sh", "-ec", pack.replace(XCLIP_FOLDER, folder)).check_returncode()
    target.mkdir(exist_ok=True)
    (source / "model.tar").rename(target / "model.tar")
    shutil.rmtree(source)
    run_at(target, "sh", "-ec", unpack).check_returncode()
    (target / "model.tar").unlink()


def features(name):
    backbone = load_backbone(name, CPU)
    return backbone.encode(torch.full((7, *backbone.frame_size, 3), 200, dtype=torch.uint8))


def link_out_of_its_folder(cache, weights):
    """As the hub's client lays out a large file, in a store that all models share."""
    folder = cache / XCLIP_FOLDER
    for link, target in [
        (cache / "blobs/ab/abc", weights),
        (folder / "blobs/def", "../../blobs/ab/abc"),
        (folder / "snapshots" / xclip.REVISION / "model.safetensors", "../../blobs/def"),
    ]:
        link.parent.mkdir(parents=True)
        link.symlink_to(target)


def test_the_recipe_carries_xclip_to_a_machine_with_no_network(tmp_path):
    weights = hub_file(xclip.REPOSITORY, ["model.safetensors"], xclip.REVISION)
    source, target = tmp_path / "online", tmp_path / "offline"
    link_out_of_its_folder(source / ".cache/huggingface/hub", weights)
    carry(source, target, XCLIP_FOLDER)
    offline(target, "localize", "--support", SUPPORT, "--query", QUERY, "--out", "found", "--preset", "fast")
    assert (target / "found/segments.csv").exists()
    shutil.rmtree(target)  # it is large


def test_the_recipe_carries_a_timm_model_for_training_and_searching(hub, move_to, tmp_path):
    hub.publish(MODEL, OLD)
    load_backbone(MODEL, CPU)
    carry(move_to("first"), tmp_path / "offline", f"models--timm--{FULL_NAME}")
    # Training ends by searching with its checkpoint.
    offline(tmp_path / "offline", "train", *TRAIN, "--backbone", MODEL, "--out", "run")
    assert f"@{OLD} " in read_description(tmp_path / "offline/run").backbone_key


def test_a_copied_link_is_named(hub, move_to, tmp_path):
    link_out_of_its_folder(move_to("first") / ".cache/huggingface/hub", tmp_path / "left behind")
    with pytest.raises(
        FatalError, match=r"model\.safetensors: a link with no file behind it; cannot download"
    ):
        features("fast")


@pytest.mark.parametrize("file", ["model.safetensors", "pytorch_model.bin"])
def test_a_timm_model_is_downloaded_once_and_gives_timms_own_features(hub, monkeypatch, file):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    hub.publish(MODEL, OLD, file)
    first = features(MODEL)
    reference = timm.create_model(MODEL, pretrained=True, num_classes=0).eval()
    config = reference.pretrained_cfg
    pixels = normalize_pixels(
        torch.full((7, 160, 160, 3), 200, dtype=torch.uint8), config["mean"], config["std"]
    )
    torch.testing.assert_close(first, reference(pixels).detach())
    hub.publish(MODEL, NEW, file)
    hub.requests.clear()
    assert torch.equal(features(MODEL), first) and not hub.requests


def test_each_revision_has_its_own_key(hub):
    for revision in OLD, NEW:
        hub.publish(MODEL, revision)
    old, new = (load_backbone(f"{MODEL}@{revision}", CPU) for revision in (OLD, NEW))
    assert OLD in old.key and NEW in new.key
    assert not torch.equal(features(old.name), features(new.name))


def test_a_run_keeps_its_weights_when_the_hub_has_newer_ones(hub, move_to, tmp_path, capsys):
    def found():
        return Localizer(tmp_path / "run", device="cpu").find([SUPPORT], QUERY, min_score=0).detections

    def update():
        hf_hub_download(f"timm/{FULL_NAME}", "model.safetensors")  # as another program would
        assert NEW in load_backbone(MODEL, CPU).key

    hub.publish(MODEL, OLD)
    start = [*TRAIN, "--out", tmp_path / "run", "--resume"]
    run(*start, "--backbone", f"timm/{MODEL}")
    before = found()
    hub.publish(MODEL, NEW)
    update()
    assert found() == before != ()
    move_to("second")
    update()
    assert found() == before

    move_to("third")
    for done, name in enumerate([f"timm/{MODEL}", f"{MODEL}@{OLD}"], 2):
        run(*start, "--backbone", name, "--iterations", done + 1)
        assert f"resuming after iteration {done}" in capsys.readouterr().err
    assert "cannot be resumed with" in refusal(capsys, *start, "--backbone", f"{MODEL}@{NEW}")
    update()
    run("--settings", tmp_path / "run/settings.toml", "--out", tmp_path / "repeated", "--device", "cpu")
    for name in "run", "repeated":
        assert read_description(tmp_path / name).backbone_key == f"timm {FULL_NAME}@{OLD} (160, 160)"

    move_to("fourth")
    update()
    del hub.files[f"timm/{FULL_NAME}", OLD, "model.safetensors"]
    with pytest.raises(FatalError, match="cannot download"):
        found()


def test_a_model_from_outside_the_hub_is_pinned_by_its_content(hub, move_to, monkeypatch):
    config = replace(timm.get_pretrained_cfg(MODEL), hf_hub_id=None, url=hub.publish(MODEL, OLD, "a.pth"))
    newer = replace(config, url=hub.publish(MODEL, NEW, "a.pth"))
    monkeypatch.setattr(timm, "get_pretrained_cfg", lambda _: config)
    name = load_backbone(MODEL, CPU).definition.split()[1]
    hub.requests.clear()
    assert name in load_backbone(name, CPU).key and not hub.requests
    move_to("second")
    monkeypatch.setattr(timm, "get_pretrained_cfg", lambda _: newer)
    with pytest.raises(FatalError, match=rf"a\.pth: holds revision \w{{40}} of the model, not {name[-40:]}"):
        load_backbone(name, CPU)


@pytest.mark.parametrize("revision", ["", "main", "abc123", f"../{OLD}"])
def test_only_a_whole_hash_is_a_revision(hub, revision):
    with pytest.raises(InputError, match="a revision is a whole commit hash"):
        load_backbone(f"{MODEL}@{revision}", CPU)


@pytest.mark.parametrize("error", [OSError("offline"), Exception("proxy refused\nmore"), RuntimeError()])
@pytest.mark.parametrize("name", ["fast", MODEL])
def test_a_failed_download_is_one_line(hub, monkeypatch, name, error):
    monkeypatch.setattr("huggingface_hub.hf_hub_download", Mock(side_effect=error))
    with pytest.raises(FatalError, match=r"cannot download the model from huggingface\.co: [\w ]+$"):
        features(name)


@pytest.mark.parametrize("content", [b"cut short", save({})], ids=["cut", "empty"])
@pytest.mark.parametrize("name", ["fast", MODEL])
def test_a_damaged_model_is_named(hub, name, content):
    hub.publish(xclip.REPOSITORY if name == "fast" else MODEL, xclip.REVISION, content=content)
    with pytest.raises(FatalError, match=r"blobs/\w+: damaged model; delete it"):
        features(name)


def test_deleting_the_damaged_file_is_enough(hub):
    hub.publish(MODEL, OLD, content=b"cut short")
    with pytest.raises(FatalError) as raised:
        features(MODEL)
    Path(str(raised.value).split(": ")[0]).unlink()
    hub.publish(MODEL, OLD)
    assert features(MODEL).any()


def test_weights_that_do_not_fit_are_named(hub):
    hub.publish(MODEL, OLD, content=save({"conv1.0.weight": torch.ones(1)}))
    with pytest.raises(FatalError, match=r"model\.safetensors: cannot load the model"):
        features(MODEL)


def test_a_pickle_with_more_than_weights_is_refused(hub):
    torch.save(timm.create_model(MODEL).state_dict() | {"folder": Path("runs")}, pickled := io.BytesIO())
    hub.publish(MODEL, OLD, "pytorch_model.bin", pickled.getvalue())
    with pytest.raises(FatalError, match="damaged model"):
        features(MODEL)
