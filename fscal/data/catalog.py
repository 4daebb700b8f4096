"""Everything that a data set's annotation files say, gathered from any of their formats."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from fscal.annotations.marks import Exclusion, Mark
from fscal.annotations.names import keyword
from fscal.data.library import Library
from fscal.errors import InputError


@dataclass
class Facts:
    """What the annotations say of a video."""

    subset: str | None = None
    duration_s: float | None = None
    frame_rate: float | None = None


@dataclass
class Catalog:
    """`fps` and `label_from` answer what some formats leave open."""

    library: Library
    fps: float | None = None
    label_from: str | None = None
    videos: dict[str, Facts] = field(default_factory=dict)
    marks: list[Mark] = field(default_factory=list)
    exclusions: list[Exclusion] = field(default_factory=list)

    def video(self, name: str) -> Facts:
        return self.videos.setdefault(self.library.id_of(name), Facts())

    def add(self, mark: Mark) -> None:
        self.video(mark.video)
        self.marks.append(replace(mark, video=self.library.id_of(mark.video)))

    def duration_s(self, name: str) -> float | None:
        """The file's own, which outranks the annotations'."""
        info = self.library.describe(self.library.id_of(name))
        return info.duration_s if info else self.video(name).duration_s

    def frame_rate(self, name: str) -> float | None:
        info = self.library.describe(self.library.id_of(name))
        return self.fps or self.video(name).frame_rate or (float(info.frame_rate) if info else None)

    def choose(self, path: Path, kind: str, names: Collection[str]) -> str:
        """The tier or attribute that holds the labels, where a file has several."""
        fitting = [n for n in names if self.label_from is None or keyword(n) == keyword(self.label_from)]
        if self.label_from in names:
            return str(self.label_from)
        if len(fitting) != 1:
            raise InputError(f"{path}: name the {kind} of the actions with --label-from: {', '.join(names)}")
        return fitting[0]
