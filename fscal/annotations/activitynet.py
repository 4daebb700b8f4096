"""ActivityNet's JSON layouts, which ActionFormer, OpenTAD, G-TAD and segments.json also use, and BSN's."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, FiniteFloat

from fscal.annotations.catalog import Catalog
from fscal.annotations.marks import Mark
from fscal.annotations.names import keyword
from fscal.annotations.parsing import Range, Schema, validate
from fscal.errors import InputError

_SPELLINGS = {
    **dict.fromkeys(("training", "train"), "training"),
    **dict.fromkeys(("validation", "valid", "val"), "validation"),
    **dict.fromkeys(("testing", "test"), "testing"),
}


def subset_name(name: str) -> str:
    if keyword(name) not in _SPELLINGS:
        raise InputError(f"{name!r} is not training, validation or testing")
    return _SPELLINGS[keyword(name)]


class Annotation(Schema):
    label: str = Field(min_length=1)
    segment: tuple[FiniteFloat, FiniteFloat]
    source: str | None = None
    ignore: bool = False


class Entry(Schema):
    """With a `video`, the entry's key is only a name, so that a video can be listed several times."""

    subset: Annotated[str, AfterValidator(subset_name)] = "training"
    duration: FiniteFloat | None = None
    video: str | None = None
    clip: Range | None = None
    annotations: list[Annotation]


class AnnotationFile(Schema):
    fscal_version: Literal[1, "1"] = 1  # `version` is the data set's own
    videos: str | None = None
    database: dict[str, Entry]


class _BsnEntry(Entry):
    duration: float = Field(alias="duration_second", gt=0, allow_inf_nan=False)


class _Detection(Annotation):
    score: FiniteFloat | None = None


class _Results(Schema):
    results: dict[str, list[_Detection]]


def _entries(path: Path, document: object) -> dict[str, Entry]:
    first = next(iter(document.values()), None) if isinstance(document, dict) else None
    if isinstance(first, dict) and "duration_second" in first:
        # BSN puts `v_` before every id, also before those that start with it themselves.
        return {
            key.removeprefix("v_"): e for key, e in validate(document, dict[str, _BsnEntry], path).items()
        }
    return validate(document, AnnotationFile, path).database


def read(path: Path, document: object, catalog: Catalog) -> None:
    catalog.note("ActivityNet's layout")
    place = str(path)
    for name, entry in _entries(path, document).items():
        if entry.video:
            raise InputError(f"{path}: already prepared; start from the original annotations")
        facts = catalog.video(name)
        facts.subset, facts.duration_s = entry.subset, max(entry.duration or 0, 0) or facts.duration_s
        for annotation in entry.annotations:
            mark = Mark(name, annotation.label, *annotation.segment, place, source=annotation.source or "")
            if annotation.ignore:
                catalog.exclude(mark, "marked as ignored")
            else:
                catalog.add(mark)


def read_results(path: Path, document: object, catalog: Catalog) -> None:
    catalog.note("the hits of a search")
    for name, hits in validate(document, _Results, path).results.items():
        catalog.video(name)
        for hit in hits:
            catalog.add(Mark(name, hit.label, *hit.segment, str(path), score=hit.score))
