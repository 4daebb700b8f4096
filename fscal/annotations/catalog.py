"""Everything that annotation files say, gathered from any of their formats."""

import logging
import math
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from fscal.annotations.choices import DEFAULT_CHOICES, Choices
from fscal.annotations.finder import VideoFinder, bare, suffix_of
from fscal.annotations.marks import Exclusion, Mark
from fscal.annotations.names import keyword, some
from fscal.errors import InputError
from fscal.video import VIDEO_SUFFIXES
from fscal.video.records import VideoInfo

log = logging.getLogger(__name__)
_WORD = re.compile(r"[^\W_]+?(?:(?<=[a-z])(?=[A-Z])|(?![^\W_]))")


@dataclass(slots=True)
class Facts:
    """What the annotations say of a video. `subset` is as it was written at `place`."""

    subset: str | None = None
    place: str = ""
    duration_s: float | None = None
    frame_rate: float | None = None


@dataclass
class Catalog:
    finder: VideoFinder
    choices: Choices = DEFAULT_CHOICES
    action: str = ""  # if given, only its marks are kept, and those with no action
    fps_outranks: bool = False  # whether `choices.fps` counts even where a video or a file states a rate

    videos: dict[str, Facts] = field(default_factory=dict)  # by each name as written
    marks: list[Mark] = field(default_factory=list)
    exclusions: list[Exclusion] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # how the present file was understood
    is_collection: bool = False  # a project or a data set, of whose videos only some may be at hand
    _facts: dict[str, Facts] = field(default_factory=dict)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def video(self, name: str) -> Facts:
        if name not in self.videos:
            self.videos[name] = self._facts.setdefault(bare(name), Facts())
        return self.videos[name]

    def add(self, mark: Mark) -> None:
        self.video(mark.video)
        self.marks.append(mark)

    def add_frames(self, mark: Mark) -> None:
        """A run of frames with one label, which may be that of the background."""
        if keyword(mark.action) in map(keyword, self.choices.background):
            self.video(mark.video)
            self.exclude(mark, "background")
        else:
            self.add(mark)

    def exclude(self, mark: Mark, reason: str) -> None:
        self.exclusions.append(mark.excluded(reason))

    def info(self, name: str) -> VideoInfo | None:
        """None if the video is not at hand, which only matters once one of its marks is used."""
        with suppress(InputError):
            return self.finder.describe(name)
        return None

    def duration_s(self, name: str) -> float | None:
        """The file's own, which outranks the annotations'."""
        return info.duration_s if (info := self.info(name)) else self.video(name).duration_s

    def frame_rate(self, name: str, stated: float | None = None) -> float:
        """The rate at which a video's frames were counted, or NaN. `stated` is the annotations'."""
        rate = (self.fps_outranks and self.choices.fps) or stated or self.video(name).frame_rate
        rate = rate or (float(info.frame_rate) if (info := self.info(name)) else self.choices.fps)
        if rate:
            self.note(f"{rate:.5g} frames a second")
        return rate or math.nan

    def check_frames(self, place: str, video: str, labelled_s: float) -> None:
        """Labels for each frame that end early or late were probably counted at another rate."""
        if (info := self.info(video)) and abs(labelled_s - info.duration_s) > 1 + 0.02 * info.duration_s:
            log.warning(
                "%s: its frames last %.1f s, but %s lasts %.1f s; were they counted at another rate?",
                *(place, labelled_s, info.path, info.duration_s),
            )

    def names_video(self, text: str) -> bool:
        """Whether it is a video's name, even if that video is missing."""
        return suffix_of(text) in VIDEO_SUFFIXES or self.finder.has(text)

    def check_is_of_query(self, place: object, title: str) -> None:
        """`other_annotations` is probably of `other.mp4`, but `hug examples` may not be of `hug.mp4`."""
        spans = [word.span() for word in _WORD.finditer(title[:200])]
        runs = [(start, end) for at, (start, _) in enumerate(spans) for _, end in spans[at:]]
        videos = [(a, b) for a, b in runs if (info := self.info(title[a:b])) and not info.is_still]
        # Of `cage` and `cage_2`, only the longer is meant.
        names = [title[a:b] for a, b in videos if sum(c <= a and b <= d for c, d in videos) == 1]
        if names and not any(map(self.finder.is_only_query, names)):
            raise self.which_video(place, names[0])

    def which_video(self, place: object, name: str) -> InputError:
        return InputError(
            f"{place}: is it of {self.finder.find(name)} or of the query? Add a column called video"
        )

    def unnamed_video(self, path: Path) -> str:
        """For an export that names no video: the one that it is named after, or else the only query."""
        stem = Path(path.name.removesuffix(".gz")).stem
        if not self.finder.has(stem):
            stem = stem.removesuffix("_labels")  # as DeepEthogram names it
        if not self.names_video(stem) and len(self.finder.queries) == 1:
            self.check_is_of_query(path, stem)
            self.note("video: the only query")
            return str(Path(self.finder.queries[0]).absolute())
        self.note("video: the one of the same name")
        return stem

    def chosen(self, path: object, kind: str, names: Collection[str]) -> list[str]:
        """The tier or attribute that `--label-from` names, or else all of them."""
        wanted = self.choices.label_from
        fitting = [name for name in names if wanted is None or keyword(name) == keyword(wanted)]
        if wanted and not fitting:
            raise InputError(f"{path}: no {kind} is called {wanted!r}; --label-from takes {some(names, 30)}")
        return [wanted] if wanted is not None and wanted in names else fitting
