from pathlib import Path

import pytest

from fscal import Crop, InputError, Localizer
from fscal.__main__ import main
from fscal.features.extract import Extractor
from fscal.search import cluster, fill
from tests.searches import clock_video

FILL = "cache", "fill", "videos", "--preset", "fast"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FSCAL_CACHE", str(tmp_path / "cache"))
    clock_video("videos/a.mp4", 3)


def forbid_encoding(monkeypatch):
    monkeypatch.setattr(Extractor, "_encode", lambda *_: pytest.fail("features were computed"))


def test_neither_a_rerun_nor_a_search_decodes_what_was_filled(monkeypatch, capsys):
    Path("videos/text.mp4").write_text("not a video")
    monkeypatch.setattr(fill, "_PIECE_S", 2)
    crop = "--crop", "0", "0", "32", "32"
    with pytest.raises(SystemExit, match="1"):
        main([*FILL, *crop])
    out, err = capsys.readouterr()
    assert "Videos:  1," in out
    assert err.count("videos/text.mp4: not a video") == 1

    forbid_encoding(monkeypatch)
    Path("videos/text.mp4").unlink()
    main([*FILL, *crop])
    localizer = Localizer(preset="fast", crop=Crop(0, 0, 32, 32))
    assert localizer.find("videos/a.mp4", "videos/a.mp4", 0).detections
    assert [path.name for path in Path("cache").iterdir()] == ["fscal-entries"]


def test_videos_that_would_push_each_other_out_are_refused(monkeypatch, capsys):
    forbid_encoding(monkeypatch)
    monkeypatch.setenv("FSCAL_CACHE_GB", "0.000002")
    with pytest.raises(SystemExit, match="1"):
        main(FILL)
    assert capsys.readouterr().err.endswith("its limit is 2.0 kB; set FSCAL_CACHE_GB to 1 or more\n")


def test_a_worker_notices_a_cache_that_is_not_shared():
    with pytest.raises(InputError, match="set FSCAL_CACHE to a shared folder"):
        fill._require_same_cache(".filling-elsewhere")


def test_a_cluster_without_ray_names_the_extra(monkeypatch, capsys):
    monkeypatch.setattr(cluster, "find_spec", lambda name: None)
    with pytest.raises(SystemExit, match="1"):
        main([*FILL, "--cluster", "local"])
    assert capsys.readouterr().err == "error: --cluster needs Ray Data: pip install 'fscal[ray]'\n"
