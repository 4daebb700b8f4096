"""The default method through `Localizer`, on video files."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from fscal import Clip, InputError, Localizer
from fscal.datasets.episodes import read_episodes
from fscal.evaluation import Pool
from fscal.evaluation.episodes import run_episodes, with_shots
from fscal.video import cut, write_video

RATE = 12
PATHS = {
    "rest": lambda t: (0, 0),
    "bounce": lambda t: (0, 18 * np.sin(5 * t)),
    "sway": lambda t: (18 * np.sin(5 * t), 0),
}


def film(path, script, left):
    def frames():
        for name, seconds in script:
            for index in range(seconds * RATE):
                picture, (x, y) = Image.new("RGB", (160, 120), (200, 205, 190)), PATHS[name](index / RATE)
                ImageDraw.Draw(picture).ellipse([left + x, 45 + y, left + 30 + x, 75 + y], (170, 40, 40))
                yield np.asarray(picture)

    write_video(path, frames(), RATE)
    return str(path)


@pytest.fixture(scope="module")
def localizer():
    return Localizer(preset="fast", device="cpu")


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("balls")
    example = film(folder / "a.mp4", [("rest", 4), ("bounce", 3), ("rest", 4), ("sway", 3), ("rest", 2)], 30)
    query = film(folder / "b.mp4", [("rest", 3), ("sway", 3), ("rest", 5), ("bounce", 4), ("rest", 5)], 100)
    return example, query


def spans(result):
    return [[hit.start_s, hit.end_s] for hit in result.detections]


def test_a_movement_is_found_elsewhere_in_the_picture(localizer, videos):
    example, query = videos
    assert spans(localizer.find([Clip(example, 4, 7)], query))[0] == pytest.approx([11, 15], abs=1)
    assert spans(localizer.find([Clip(example, 11, 14)], query))[0] == pytest.approx([3, 6], abs=1)


def test_repeating_an_example_changes_nothing(localizer, videos):
    example, query = videos
    assert localizer.find([Clip(example, 4, 7)] * 3, query) == localizer.find([Clip(example, 4, 7)], query)


def test_overlapping_ranges_count_as_the_longest(localizer, videos):
    example, query = videos
    ranges = [Clip(example, 4.5, 7), Clip(example, 4, 7), Clip(example, 5, 6)]
    assert localizer.find(ranges, query) == localizer.find([Clip(example, 4, 7)], query)


def test_a_trimmed_file_works_as_a_range_does(localizer, videos, tmp_path):
    example, query = videos
    cut([Clip(example, 4, 7)], tmp_path / "trimmed.mp4")
    assert spans(localizer.find(tmp_path / "trimmed.mp4", query))[0] == pytest.approx([11, 15], abs=1)


def test_a_range_of_the_query_keeps_the_video_s_times(localizer, videos):
    example, query = videos
    found = spans(localizer.find([Clip(example, 4, 7)], Clip(query, 7.3, 19.1), min_score=0))
    assert found[0] == pytest.approx([11, 15], abs=1)
    assert 7.3 <= np.min(found) < np.max(found) <= 19.1


def test_the_default_threshold_keeps_the_best_of_everything(localizer, videos):
    example, query = videos
    everything, kept = (localizer.find([Clip(example, 4, 7)], query, score).detections for score in (0, None))
    assert 0 < len(kept) < len(everything)
    assert kept == everything[: len(kept)]
    assert kept[-1].score >= localizer.threshold > everything[len(kept)].score


@pytest.mark.parametrize("span", [(0, 0.01), (15.99, 16), (15.5, 16.4)])
def test_a_sliver_at_either_end_is_searched(localizer, videos, span):
    clip = Clip(videos[0], *span)
    assert localizer.find([clip], clip, min_score=0).video.duration_s == 16


def test_an_example_in_a_last_part_of_a_tick_is_the_last_whole_one(localizer, videos, tmp_path):
    example, query = videos
    cut([Clip(example, 0, 4.08)], short := tmp_path / "short.mp4")
    assert localizer.describe(short).duration_s == pytest.approx(4 + 1 / RATE)
    sliver, tick = (localizer.find(Clip(short, *span), query, 0) for span in [(4.01, 4.08), (3.84, 4)])
    assert sliver == tick


def test_the_caller_s_autocast_changes_nothing(localizer, videos):
    example, query = videos
    with torch.autocast("cpu"):
        mixed = localizer.find(Clip(example, 4, 7), query, 0)
    assert mixed == localizer.find(Clip(example, 4, 7), query, 0)


def test_bad_questions_are_refused(localizer, videos):
    example, query = videos
    with pytest.raises(InputError, match=r"a\.mp4@14-20: the range lies outside the video, which lasts 16"):
        localizer.find([Clip(example, 14, 20)], query)
    with pytest.raises(InputError, match="at least one example"):
        localizer.find([], query)
    with pytest.raises(InputError, match="between 0 and 1"):
        localizer.find([example], query, min_score=50)
    with pytest.raises(InputError, match="not a preset"):
        Localizer(preset="quick")
    with pytest.raises(InputError, match="cuda:99 is not available"):
        Localizer(device="cuda:99")


def test_real_actions_are_found(localizer, tracks):
    episodes = with_shots(read_episodes(tracks / "everyday" / "episodes_validation.json"), 1)
    episodes = [episode for episode in episodes if episode.targets][:60:15]
    assert Pool(episodes, [result.detections for result in run_episodes(localizer, episodes)]).ap() > 0.7
