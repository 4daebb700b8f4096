"""The one way in: commands, evaluation and users all ask a `Localizer`."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch

from fscal.devices import choose_device
from fscal.errors import InputError
from fscal.features.digest import content_digest
from fscal.features.presets import Preset
from fscal.progress import OnProgress
from fscal.results.records import Result
from fscal.search.method import JoinedClip, Method, Searcher, pieces_of
from fscal.search.parts import Parts
from fscal.timeline.spans import Span, lies_mostly_in
from fscal.video import decoder_name
from fscal.video.records import Clip, ClipLike, Crop, VideoInfo, check_fps
from fscal.video.state import holding_states

MAX_EXAMPLES = 2000
MAX_EXAMPLE_S = 1800
MAX_EXAMPLES_HOURS = 10  # together, since all their features are held in memory
END_SLACK_S = 0.5  # times read off a player are rounded, often upwards


@dataclass(frozen=True)
class Prepared:
    """An action's examples, read. `rejected` holds the counter-examples' ranges, by their file's content."""

    searcher: Searcher
    rejected: Mapping[str, Sequence[Span]]

    def rejected_in(self, path: str) -> Sequence[Span]:
        return self.rejected.get(content_digest(path), ()) if self.rejected else ()


class Localizer:
    """Finds where the action that a few examples show happens in a video.

    With no `checkpoint` it uses the training-free default method at `preset`; with one, the network
    that `python -m fscal.train` saved there. `crop` applies to examples and queries alike, and `fps`
    to those that state no frame rate.
    """

    def __init__(
        self,
        checkpoint: str | os.PathLike[str] | None = None,
        preset: Preset = "balanced",
        device: str | torch.device | None = None,
        crop: Crop | None = None,
        fps: float | None = None,
    ) -> None:
        check_fps(fps)
        self.device = choose_device(device)
        self._method: Method
        if checkpoint is None:
            from fscal.search.default_method import DefaultMethod

            self._method = DefaultMethod(preset, self.device, crop, fps)
        else:
            from fscal.search.network_method import NetworkMethod

            self._method = NetworkMethod.load(Path(checkpoint), self.device, crop, fps)

    @classmethod
    def from_method(cls, method: Method) -> Self:
        localizer = cls.__new__(cls)
        localizer._method, localizer.device = method, torch.device("cpu")
        return localizer

    @property
    def threshold(self) -> float:
        """The default `min_score`."""
        return self._method.threshold

    @property
    def key(self) -> str:
        """Changes with everything, apart from the clips, that changes the results."""
        decoder = decoder_name(self.device)
        return self._method.key if decoder == "pyav" else f"{self._method.key} {decoder}"

    def describe(self, path: str | os.PathLike[str]) -> VideoInfo:
        return self._method.describe(os.fspath(path))

    def resolve(self, clip: ClipLike) -> Clip:
        """The clip with its end filled in, once it is known to lie inside its video."""
        if isinstance(clip, JoinedClip):
            return JoinedClip(list(map(self.resolve, clip.pieces)))
        clip = clip if isinstance(clip, Clip) else Clip(clip)
        duration_s = self.describe(clip.path).duration_s
        end_s = duration_s if clip.end_s is None else clip.end_s
        if clip.start_s >= duration_s or end_s > duration_s + END_SLACK_S:
            raise InputError(f"{clip}: the range lies outside the video, which lasts {duration_s:.2f} s")
        return Clip(clip.path, clip.start_s, min(end_s, duration_s))

    @holding_states()
    def find(
        self,
        supports: ClipLike | Iterable[ClipLike],
        query: ClipLike,
        min_score: float | None = None,
        counter_examples: ClipLike | Iterable[ClipLike] = (),
        on_progress: OnProgress = lambda seconds: None,
    ) -> Result:
        """Search `query` for what `supports` show and `counter_examples` do not.

        `min_score=None` means the default threshold, and 0 keeps everything. What lies mostly in a
        counter-example's own footage is never a hit.
        """
        return self.search(self.prepare(supports, counter_examples), [query], min_score, on_progress)[0]

    @holding_states()
    def prepare(
        self, supports: ClipLike | Iterable[ClipLike], counter_examples: ClipLike | Iterable[ClipLike] = ()
    ) -> Prepared:
        """Read the examples once, for any number of calls to `search`."""
        if not (examples := self._examples(supports)):
            raise InputError("at least one example of the action is needed")
        against, rejected = self._examples(counter_examples), dict[str, list[Span]]()
        with torch.inference_mode():
            searcher = self._method.prepare(examples, against)
        for clip in {each for whole in against for each in (whole, *pieces_of(whole))}:
            rejected.setdefault(content_digest(clip.path), []).append((clip.start_s, clip.end_s or math.inf))
        return Prepared(searcher, rejected)

    @holding_states()
    def search(
        self,
        prepared: Prepared,
        parts: Sequence[ClipLike],
        min_score: float | None = None,
        on_progress: OnProgress = lambda seconds: None,
    ) -> list[Result]:
        """Search the consecutive parts of one recording, and give each part's result in its own time.

        A detection belongs to the part in which it starts, and may end after that part does.
        """
        min_score = self.threshold if min_score is None else min_score
        if not 0 <= min_score <= 1:
            raise InputError(f"the minimum score must lie between 0 and 1, not {min_score}")
        query = Parts([(clip, self.describe(clip.path)) for clip in map(self.resolve, parts)])
        if not (stretches := query.stretches()):
            raise InputError(f"{parts[0]}: it has no frames there")
        with torch.inference_mode():
            findings = prepared.searcher(stretches, on_progress)
        return query.results(findings, prepared.rejected_in, min_score, self.threshold)

    def _examples(self, clips: ClipLike | Iterable[ClipLike]) -> list[Clip]:
        clips = [clips] if isinstance(clips, Clip | str | os.PathLike) else list(clips)
        if len(clips) > MAX_EXAMPLES:
            raise InputError(f"{len(clips)} examples were given, and the limit is {MAX_EXAMPLES}")
        resolved = [self.resolve(clip) for clip in clips]
        for clip in resolved:
            gaps = self.describe(clip.path).gaps
            if clip.end_s and lies_mostly_in((clip.start_s, clip.end_s), (gap.span for gap in gaps)):
                raise InputError(f"{clip}: the video has no frames there; choose another example")
            if clip.end_s and clip.end_s - clip.start_s > MAX_EXAMPLE_S:
                raise InputError(
                    f"{clip}: an example may last {MAX_EXAMPLE_S} s; give the action's time range"
                )
        hours = sum(clip.end_s - clip.start_s for clip in resolved if clip.end_s) / 3600
        if hours > MAX_EXAMPLES_HOURS:
            raise InputError(
                f"the examples last {hours:.1f} hours together, and the limit is {MAX_EXAMPLES_HOURS};"
                " give the action's time ranges"
            )
        return resolved
