"""An OpenTimelineIO timeline: a track for each action, with its hits in a row and a marker on each."""

import math
import re
from pathlib import Path

import opentimelineio as otio
from opentimelineio.opentime import RationalTime, TimeRange

from fscal.answer import Answer, Search
from fscal.files import write_text
from fscal.records import Hit, VideoInfo


def _first_frame(video: VideoInfo) -> int:
    """The frame count of the embedded start timecode, at any rate; OTIO's parser knows only SMPTE's."""
    timecode = re.fullmatch(r"(\d+):(\d+):(\d+)([:;.])(\d+)", video.start_timecode or "")
    if not timecode:
        return 0
    hours, minutes, seconds, frames = (int(timecode[group]) for group in (1, 2, 3, 5))
    minutes, nominal = 60 * hours + minutes, round(video.frame_rate)
    # Drop-frame counting skips 2 numbers in 30 at the start of each minute but every tenth.
    dropped = 0 if timecode[4] == ":" else nominal // 15 * (minutes - minutes // 10)
    return (60 * minutes + seconds) * nominal + frames - dropped


def _frames(video: VideoInfo, start_s: float, end_s: float) -> TimeRange:
    rate, total = float(video.frame_rate), max(1, round(video.duration_s * video.frame_rate))
    start = min(math.floor(start_s * rate + 0.5), total - 1)
    end = min(max(math.floor(end_s * rate + 0.5), start + 1), total)
    return TimeRange(RationalTime(_first_frame(video) + start, rate), RationalTime(end - start, rate))


def _clip(search: Search, hit: Hit) -> otio.schema.Clip:
    video = search.video
    media = otio.schema.ExternalReference(
        Path(video.path).resolve().as_uri(), _frames(video, 0, video.duration_s)
    )
    clip = otio.schema.Clip(
        name=Path(video.path).name.encode(errors="replace").decode(),
        media_reference=media,
        source_range=_frames(video, hit.start_s, hit.end_s),
        metadata={"fscal": {"action": search.action, "score": hit.score}},
    )
    action = _frames(video, *hit.unpadded_s)
    clip.markers.append(otio.schema.Marker(search.action, action, "GREEN", comment=f"score {hit.score:.2f}"))
    return clip


def write(answer: Answer, path: Path) -> None:
    start = RationalTime(0, float(answer.searches[0].video.frame_rate))
    timeline = otio.schema.Timeline("fscal", global_start_time=start)
    for action in answer.actions:
        searches = (search for search in answer.searches if search.action == action.name)
        clips = [_clip(search, hit) for search in searches for hit in search.hits]
        timeline.tracks.append(otio.schema.Track(action.name, clips))
    write_text(path, otio.core.serialize_json_to_string(timeline))
