"""ActivityNet's JSON layout, which ActionFormer, OpenTAD and G-TAD also use for THUMOS14, and BSN's."""

from pathlib import Path

from pydantic import Field

from fscal.annotations.marks import Mark
from fscal.annotations.parsing import validate
from fscal.data.annotations import AnnotationFile, Entry
from fscal.data.catalog import Catalog
from fscal.errors import InputError


class _BsnEntry(Entry):
    duration: float = Field(alias="duration_second", gt=0, allow_inf_nan=False)


def _entries(path: Path, document: object) -> dict[str, Entry]:
    first = next(iter(document.values()), None) if isinstance(document, dict) else None
    if isinstance(first, dict) and "duration_second" in first:
        # BSN puts `v_` before every id, also before those that start with it themselves.
        return {
            key.removeprefix("v_"): e for key, e in validate(document, dict[str, _BsnEntry], path).items()
        }
    return validate(document, AnnotationFile, path).database


def read(path: Path, document: object, catalog: Catalog) -> None:
    for name, entry in _entries(path, document).items():
        if entry.video:
            raise InputError(f"{path}: already prepared; start from the original annotations")
        facts = catalog.video(name)
        facts.subset, facts.duration_s = entry.subset, max(entry.duration or 0, 0) or facts.duration_s
        for annotation in entry.annotations:
            mark = Mark(name, annotation.label, *annotation.segment, annotation.source or "", str(path))
            if annotation.ignore:
                catalog.exclusions.append(mark.excluded("marked as ignored"))
            else:
                catalog.add(mark)
