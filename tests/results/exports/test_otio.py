from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from fscal.results import exports
from fscal.results.shaping import Shaping
from fscal.video import probe
from tests.searches import info, results_of
from tests.videos import SOUND_RATE, encode

otio = pytest.importorskip("opentimelineio")

FILM, NTSC = Fraction(24000, 1001), Fraction(30000, 1001)


@pytest.fixture
def exported(tmp_path):
    def exported(results):
        ((name, write),) = exports.writers(["otio"]).items()
        write(results, tmp_path / name)
        return otio.adapters.read_from_file(str(tmp_path / name))

    return exported


def filmed(path, rate=25, has_sound=True):
    return probe(encode(path, round(4 * rate), rate, sound=np.zeros(4 * SOUND_RATE) if has_sound else None))


def played(tracks):
    """What gets through the tracks above it: each clip's action, file, place in it and place in time."""
    flat = otio.algorithms.flatten_stack(tracks)
    return [
        (clip.metadata["fscal"]["action"], clip.name, clip.source_range, seconds(clip.range_in_parent()))
        for clip in flat.find_clips()
    ]


def seconds(span):
    return round(span.start_time.to_seconds(), 6), round(span.end_time_exclusive().to_seconds(), 6)


@pytest.mark.parametrize(
    ("rate", "timecode"),
    [(Fraction(24000, 1001), "01:00:00:00"), (Fraction(30000, 1001), "10:11:12;13"), (Fraction(25), None)],
)
def test_otio_counts_whole_frames_from_the_timecode(exported, tmp_path, rate, timecode):
    video = info(tmp_path / "a #1.mov", 4000, rate, start_timecode=timecode)
    results = results_of({(video, "serve"): [(3000, 3002, 0.9)]}, shaping=Shaping(pad_before_s=1))
    (clip,) = exported(results).find_clips()
    first = otio.opentime.from_timecode(timecode or "00:00:00:00", float(rate)).value
    assert clip.source_range.start_time.rate == float(rate)
    assert clip.source_range.start_time.value == first + round(2999 * rate)
    assert clip.source_range.end_time_exclusive().value == first + round(3002 * rate)
    assert clip.markers[0].marked_range.start_time.value == first + round(3000 * rate)
    assert clip.media_reference.available_range.start_time.value == first
    assert clip.media_reference.target_url.endswith("/a%20%231.mov")


@pytest.mark.parametrize("rates", [(25, 25, 25), (FILM, 25, NTSC), (60, NTSC, FILM)])
def test_every_hit_is_seen_whole_and_heard_in_step(exported, tmp_path, rates):
    loud, mute, other = (
        filmed(tmp_path / f"{name}.mp4", rate, name != "mute")
        for name, rate in zip(("loud", "mute", "other"), rates, strict=True)
    )
    found = {
        (loud, "never"): [],
        (loud, "serve"): [(0.3, 1.1, 0.9), (2, 3.7, 0.8)],
        (mute, "serve"): [(1, 1.9, 0.9)],
        (other, "serve"): [(0.1, 0.8, 0.9)],
        (mute, "wave"): [(0, 2.3, 0.9)],
        (loud, "volley"): [(0.5, 2.2, 0.9)],
        (other, "volley"): [(3, 4, 0.9)],
    }
    timeline = exported(results_of(found))
    hits = [
        (action, Path(video.path).name, *hit[:2]) for (video, action), each in found.items() for hit in each
    ]
    seen = played(timeline.video_tracks())
    assert [(action, name, *seconds(source)) for action, name, source, _ in seen] == [
        pytest.approx(hit, abs=0.5 / FILM) for hit in hits
    ]
    starts_s, ends_s = zip(*(place for *_, place in seen), strict=True)
    assert (*starts_s, timeline.duration().to_seconds()) == pytest.approx((0, *ends_s))
    assert played(timeline.audio_tracks()) == [clip for clip in seen if clip[1] != "mute.mp4"]
    assert [track.name for track in timeline.audio_tracks()] == ["serve sound", "volley sound"]
    assert [
        (track.name, [len(c.markers) for c in track.find_clips()]) for track in timeline.video_tracks()
    ] == [
        ("never", []),
        ("serve", [1] * 4),
        ("wave", [1]),
        ("volley", [1] * 2),
    ]


def test_a_video_that_has_gone_keeps_its_hits(exported, tmp_path, caplog):
    gone, here = filmed(tmp_path / "gone.mp4"), filmed(tmp_path / "here.mp4")
    Path(gone.path).unlink()
    timeline = exported(results_of({(gone, "a"): [(0, 1, 1), (2, 3, 1)], (here, "a"): [(1, 2, 1)]}))
    seen = played(timeline.video_tracks())
    assert [name for _, name, *_ in seen] == ["gone.mp4", "gone.mp4", "here.mp4"]
    assert played(timeline.audio_tracks()) == seen[2:]
    assert caplog.text.count("gone.mp4: no such file") == 1
