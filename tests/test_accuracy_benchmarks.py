"""The generated tracks, the altered videos and the studies, with no real method."""

from typing import get_args

import numpy as np
import pytest

from benchmarks import accuracy_examples as examples
from benchmarks.accuracy_table import methods
from benchmarks.accuracy_track import Track
from benchmarks.altered_video import Altered
from benchmarks.generated.tracks import Kind, script_world, write_tracks
from fscal import Clip, Detection, Result
from fscal.datasets.annotated import read_annotations
from fscal.video import probe, read_frames, write_video


@pytest.mark.parametrize("kind", get_args(Kind))
def test_a_world_is_fixed_by_its_subset_and_number(kind):
    def poses(subset, number):
        return np.concatenate(
            [take.poses for take in script_world(kind, subset, number)[0].values()]
        ).tobytes()

    assert poses("training", 0) == poses("training", 0)
    assert len({poses("training", 0), poses("training", 1), poses("validation", 0), poses("testing", 0)}) == 4


@pytest.mark.parametrize("kind", get_args(Kind))
def test_supports_show_the_action_and_targets_are_all_its_instances(kind):
    takes, episodes = script_world(kind, "training", 0)
    assert any(not episode.targets for episode in episodes) == (kind != "repeats")
    for episode in episodes:
        action = int(episode.label.rpartition("action")[2])
        spans = {
            video: [each[1:] for each in take.instances if each.action == action]
            for video, take in takes.items()
        }
        assert list(episode.targets) == spans[episode.query.path]
        assert len(set(episode.supports)) == (3 if kind == "repeats" else 6)
        for clip in episode.supports:
            assert (clip.path == episode.query.path) == (kind == "repeats")
            assert any(start_s <= clip.start_s and clip.end_s <= end_s for start_s, end_s in spans[clip.path])
            assert takes[clip.path].view != "wide"
        assert (takes[episode.query.path].view == "wide") == (kind == "wide")


def test_writing_a_subset_keeps_the_others(tmp_path):
    for subset in ("training", "testing"):
        write_tracks(tmp_path, ("repeats",), (subset,), worlds=1)
    videos = read_annotations(tmp_path / "repeats")
    assert [video.subset for video in videos] == ["testing", "training"]
    assert [probe(video.path).duration_s for video in videos] == pytest.approx([v.duration_s for v in videos])


def test_altered_videos_keep_their_times_and_are_written_once(tmp_path):
    def pictures(clip):
        info = probe(clip.path)
        return np.concatenate(list(read_frames(info, np.arange(0.05, 1.2, 0.1), (info.height, info.width))))

    def film(step):
        write_video(
            tmp_path / "a.mp4", (np.full((32, 48, 3), 60 + step * n, np.uint8) for n in range(12)), 10
        )
        return Clip(tmp_path / "a.mp4")

    clip, altered = film(10), Altered(tmp_path / "altered")
    change = pictures(altered.flickering(clip)).mean((1, 2, 3)) - pictures(clip).mean((1, 2, 3))
    assert change == pytest.approx([0, -10, 10] * 4, abs=3)
    wide = pictures(altered.wide(clip)).astype(int)
    assert wide.shape == (12, 96, 144, 3)
    assert (wide[-1] - wide[0] > 55).mean() == pytest.approx(1 / 9, abs=0.01)
    files = {file: file.stat().st_mtime_ns for file in altered.folder.iterdir()}
    Altered(altered.folder).wide(clip)
    assert {file: file.stat().st_mtime_ns for file in altered.folder.iterdir()} == files


class Oracle:
    """Knows the annotations. It finds the supports' commonest class, and points out the other supports."""

    threshold, describe = 0.5, staticmethod(probe)

    def __init__(self, folder):
        self.actions = {m.clip: m.action for video in read_annotations(folder) for m in video.instances}

    def find(self, supports, query, min_score, counter_examples):
        shown = [self.actions[clip] for clip in supports]
        asked = max(shown, key=shown.count)
        found = [c for c, action in self.actions.items() if (c.path, action) == (query.path, asked)]
        odd = tuple(at for at, action in enumerate(shown) if action != asked)
        return Result(probe(query.path), tuple(Detection(c.start_s, c.end_s, 0.8) for c in found), 0.5, odd)


def test_a_perfect_method_gets_perfect_figures(tmp_path):
    write_tracks(tmp_path, ("cut",), ("validation",), worlds=1)
    track = Track(tmp_path / "cut/episodes_validation.json", Oracle(tmp_path / "cut"), Altered(tmp_path))
    table = methods(track, {}, controls=False)
    assert (table["AP"], table["Error of counts, %"]) == ("100.0 / 100.0", "0.0 / 0.0")
    assert len(track.searches) <= 2 * len(track.episodes)
    assert examples.inside(track)["With an example in the query: AP, F1"] == "100.0, 1.00"
    wrong = examples.wrong(track)
    assert wrong["One wrong: it is pointed out, %"].startswith("100.0 of")
    assert wrong["One wrong: a right one is pointed out, %"].startswith("0.0 of")
