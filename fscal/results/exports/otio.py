"""An OpenTimelineIO timeline: one action after another, each on a picture track and a sound track."""

import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import opentimelineio as otio
from opentimelineio.opentime import RationalTime, TimeRange

from fscal.files import write_text
from fscal.results.batch import Results, Search
from fscal.results.exports.sound import is_audible
from fscal.results.records import Detection
from fscal.timeline.timecode import timecode_frames
from fscal.video.records import Clip, VideoInfo


def _first_frame(video: VideoInfo) -> int:
    """At any rate; OTIO's parser knows only SMPTE's."""
    return timecode_frames(video.start_timecode or "", video.frame_rate) or 0


def _frames(video: VideoInfo, clip: Clip) -> TimeRange:
    rate, total = float(video.frame_rate), max(1, round(video.duration_s * video.frame_rate))
    start = min(math.floor(clip.start_s * rate + 0.5), total - 1)
    end = min(max(math.floor((clip.end_s or video.duration_s) * rate + 0.5), start + 1), total)
    return TimeRange(RationalTime(_first_frame(video) + start, rate), RationalTime(end - start, rate))


def _clips(search: Search, hit: Detection) -> Iterator[tuple[otio.schema.Clip, VideoInfo]]:
    """One for each part of the recording that the hit reaches."""
    marked = dict(search.pieces(hit))
    for video, piece in search.pieces(search.padded(hit)):
        media = otio.schema.ExternalReference(
            Path(video.path).resolve().as_uri(), _frames(video, Clip(video.path))
        )
        clip = otio.schema.Clip(
            name=Path(video.path).name.encode(errors="replace").decode(),
            media_reference=media,
            source_range=_frames(video, piece),
            metadata={"fscal": {"action": search.action, "score": hit.score}},
        )
        if video in marked:
            action, comment = _frames(video, marked[video]), f"score {hit.score:.2f}"
            clip.markers.append(otio.schema.Marker(search.action, action, "GREEN", comment=comment))
        yield clip, video


def _sound(item: otio.core.Item, is_heard: bool) -> otio.core.Item:
    """What lies under `item` on the sound track. It is as long, at the same rate, so the two stay in step."""
    if not is_heard:
        return otio.schema.Gap(duration=item.duration())
    clip = item.clone()
    clip.markers.clear()
    return clip


def write(results: Results, path: Path) -> None:
    start = RationalTime(0, float(results.searches[0].video.frame_rate))
    timeline = otio.schema.Timeline("fscal", global_start_time=start)
    audible, sound_tracks = cache(is_audible), []
    for action in results.actions:
        searches = (search for search in results.searches if search.action == action.name)
        items = [
            (clip, audible(video))
            for search in searches
            for hit in search.unpadded_hits
            for clip, video in _clips(search, hit)
        ]
        # A track hides those below it, so it starts where they end.
        if items and timeline.duration().value:
            items.insert(0, (otio.schema.Gap(duration=timeline.duration()), False))
        timeline.tracks.append(otio.schema.Track(action.name, [item for item, _ in items]))
        if any(is_heard for _, is_heard in items):
            sounds = [_sound(item, is_heard) for item, is_heard in items]
            sound_tracks.append(otio.schema.Track(f"{action.name} sound", sounds, kind="Audio"))
    timeline.tracks.extend(sound_tracks)
    write_text(path, otio.core.serialize_json_to_string(timeline))
