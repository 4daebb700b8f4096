"""Pictures stored in the page. The page draws the others itself, from videos that a browser can play.

One picture can cost a pass over its file and a keyframe interval of decoding, more than a whole search
of cached features. So they get a share of the time that the search took, the most useful ones first.
"""

import base64
import io
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from PIL import Image

from fscal.errors import InputError
from fscal.results.batch import Results
from fscal.video import read_frames
from fscal.video.records import Crop, VideoInfo

Moment = tuple[VideoInfo, float]

_WIDTH, _HEIGHT = 288, 162
_MAX_PICTURES = 400
_SHARE_OF_SEARCH = 0.02
_SPARE_S, _SPARE_UNPLAYABLE_S = 0.2, 3.0
_INDEXED_FRAMES_PER_S = 100_000
_NEIGHBOURS = 24  # moments of about the same rank, read file by file


def _browsers_show(video: VideoInfo) -> bool:
    if video.is_still:
        return video.codec != "tiff"
    containers = {".mp4", ".m4v", ".mov", ".webm", ".mkv"}
    return video.codec in ("h264", "vp8", "vp9", "av1") and Path(video.path).suffix.lower() in containers


def _picture(video: VideoInfo, time_s: float, crop: Crop | None) -> str:
    shown = crop or video
    zoom = min(_WIDTH / shown.width, _HEIGHT / shown.height)
    size = max(1, round(shown.height * zoom)), max(1, round(shown.width * zoom))
    (frames,) = read_frames(video, [time_s], size, crop)
    jpeg = io.BytesIO()
    Image.fromarray(frames[0].numpy()).save(jpeg, "JPEG", quality=72)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"


def _by_file(moments: Sequence[Moment]) -> list[Moment]:
    ranked = sorted(enumerate(moments), key=lambda pair: (pair[0] // _NEIGHBOURS, pair[1][0].path))
    return [moment for _, moment in ranked]


def pictures(results: Results, moments: Sequence[Moment], at_least: int) -> dict[Moment, str]:
    """Data URLs for the first `at_least` moments, and for as many more as there is time for."""
    found = {}

    def take(moment: Moment) -> None:
        # A picture is an ornament: without it the page shows a placeholder.
        with suppress(InputError):
            with results.unchanged([moment[0].path]):
                picture = _picture(*moment, results.crop)
            found[moment] = picture

    for moment in _by_file(moments[:at_least]):
        take(moment)
    started = time.monotonic()
    for playable, spare_s in (False, _SPARE_UNPLAYABLE_S), (True, _SPARE_S):
        deadline = started + spare_s + _SHARE_OF_SEARCH * results.took_s
        wanted = [each for each in moments if each not in found and _browsers_show(each[0]) == playable]
        for video, time_s in _by_file(wanted[:_MAX_PICTURES]):
            if time.monotonic() + video.duration_s * video.frame_rate / _INDEXED_FRAMES_PER_S < deadline:
                take((video, time_s))
    return found
