import json
from pathlib import Path

import numpy as np
import pytest

from fscal import Clip
from fscal.datasets.episodes import read_episodes
from fscal.datasets.flipping import FlippedClip, with_flips, without_flips
from fscal.datasets.records import Episode
from fscal.errors import InputError
from fscal.evaluation import evaluate
from fscal.results.records import Result
from fscal.video import probe
from tests.videos import SOUND_RATE, encode, shown

TIMES_S = np.arange(0.02, 2, 0.04)


def mirrored(path):
    return Episode((Clip(path),), FlippedClip(path, 0, 2), ((0, 1),), "a")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("plain.mp4", {}),
        ("plain.mkv", {}),
        ("plain.webm", {"codec": "libvpx-vp9"}),
        ("turned.mp4", {"prepare": lambda stream: stream.set_display_rotation(90)}),
        ("selfie.mp4", {"prepare": lambda stream: stream.set_display_rotation(0, hflip=True)}),
        ("late.mp4", {"ticks": range(20, 70), "sound": np.zeros(2 * SOUND_RATE)}),
        ("late.mkv", {"ticks": range(20, 70), "sound": np.zeros(2 * SOUND_RATE)}),
    ],
)
def test_a_mirrored_clip_shows_the_same_frames_at_the_same_times(tmp_path, name, options):
    path = encode(tmp_path / name, **options)
    with with_flips(mirrored(path)) as seen, with_flips(mirrored(path)) as again:
        assert seen.supports == (Clip(path),)
        assert probe(seen.query.path).duration_s == pytest.approx(probe(path).duration_s, abs=0.002)
        np.testing.assert_array_equal(shown(seen.query.path, TIMES_S), shown(path, TIMES_S)[:, :, ::-1])
        assert Path(seen.query.path).read_bytes() == Path(again.query.path).read_bytes()
    assert not Path(seen.query.path).exists()


def test_a_container_that_cannot_be_mirrored_is_refused(tmp_path):
    episode = mirrored(encode(tmp_path / "old.avi", codec="mpeg4"))
    with pytest.raises(InputError, match=r"old\.avi: .* mirrored"), with_flips(episode):
        pass


def test_the_official_flags_reach_the_method_unless_it_reads_features(tmp_path, caplog):
    class Viewer:
        describe = staticmethod(probe)

        def find(self, supports, query, min_score):
            corners = [shown(clip.path, [0])[0, -1, 0] for clip in (query, *supports)]
            flags.extend(bool(blue > red) for red, _, blue in corners)
            return Result(probe(query.path), (), 0.5)

    flags, file = [], tmp_path / "official.json"
    for name in "qs":
        encode(tmp_path / f"{name}.mp4")
    query = {"video": "q", "clip": [0, 7], "target": [1, 3], "flipped": True}  # it ends after its video
    episode = {"label": "a", "query": query, "supports": [["s", 0, 3, False], ["s", 0, 3, True]]}
    file.write_text(json.dumps({"fps": 3, "support_fields": [], "episodes": [episode]}))
    episodes = read_episodes(file, tmp_path)
    for each in (episodes, without_flips(episodes)):
        evaluate(Viewer(), each, 2)
    assert flags == [True, False, True] + [False] * 3
    assert "2 clips should be mirrored" in caplog.text
