"""What a search of one video finds."""

from dataclasses import dataclass

from fscal.video.records import Gap, VideoInfo


@dataclass(frozen=True)
class Detection:
    """The one record of a hit, whether as found, merged or padded."""

    start_s: float
    end_s: float
    score: float


@dataclass(frozen=True)
class Result:
    """Where an action happens in one video; `detections` come best first.

    `threshold` is the method's default `min_score`. `odd_supports` are the positions of supports that
    do not resemble the others. `gaps` are the stretches of the query that could not be searched.
    """

    video: VideoInfo
    detections: tuple[Detection, ...]
    threshold: float
    odd_supports: tuple[int, ...] = ()
    gaps: tuple[Gap, ...] = ()
