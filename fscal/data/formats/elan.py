"""ELAN documents, of which one tier holds the actions."""

from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote, urlsplit

from fscal.annotations.marks import Exclusion, Mark
from fscal.annotations.unpacking import read_bytes
from fscal.data.catalog import Catalog
from fscal.errors import InputError
from fscal.video import VIDEO_SUFFIXES


def _times_ms(eaf: Any, annotation: str) -> tuple[int | None, int | None]:
    """An association has its parent's times; the parts of a symbolic subdivision have none."""
    aligned, referring, attributes, _ = eaf.tiers[eaf.annotations[annotation]]
    if annotation in aligned:
        return eaf.timeslots[aligned[annotation][0]], eaf.timeslots[aligned[annotation][1]]
    kind = eaf.linguistic_types[attributes["LINGUISTIC_TYPE_REF"]].get("CONSTRAINTS")
    return _times_ms(eaf, referring[annotation][0]) if kind == "Symbolic_Association" else (None, None)


def _video(path: Path, eaf: Any) -> tuple[str, int]:
    """The first linked video, and the time in it at which the document's clock starts."""
    for media in eaf.media_descriptors:
        name = unquote(urlsplit(media["MEDIA_URL"]).path)
        if PurePosixPath(name).suffix.lower() in VIDEO_SUFFIXES:
            nearby = path.parent / unquote(urlsplit(media.get("RELATIVE_MEDIA_URL", "")).path)
            return str(nearby.resolve()) if nearby.is_file() else name, int(media.get("TIME_ORIGIN", 0))
    if eaf.media_descriptors:  # a sound file, which is named like the video that it was taken from
        media = eaf.media_descriptors[0]
        return PurePosixPath(unquote(media["MEDIA_URL"])).stem, int(media.get("TIME_ORIGIN", 0))
    return path.name[: path.name.lower().rindex(".eaf")], 0


def read(path: Path, catalog: Catalog) -> None:
    from pympi import Eaf

    with TemporaryDirectory() as scratch:  # pympi reads only paths, and no gzip
        (unpacked := Path(scratch) / "document.eaf").write_bytes(read_bytes(path))
        try:
            eaf = Eaf(unpacked, suppress_version_warning=True)
            video, origin_ms = _video(path, eaf)
            tiers = {
                name: [(key, fields[2], *_times_ms(eaf, key)) for key, fields in aligned.items()]
                + [(key, fields[1], *_times_ms(eaf, key)) for key, fields in referring.items()]
                for name, (aligned, referring, *_) in eaf.tiers.items()
                if aligned or referring
            }
        except Exception as error:  # pympi raises the bare class
            raise InputError(f"{path}: not an ELAN document ({error})") from None
    catalog.video(video)
    for key, label, start_ms, end_ms in tiers[catalog.choose(path, "tier", tiers)] if tiers else ():
        place = f"{path}, annotation {key}"
        if start_ms is None or end_ms is None:
            catalog.exclusions.append(Exclusion("not aligned in time", video, label, place=place))
        else:
            catalog.add(
                Mark(video, label, (start_ms + origin_ms) / 1e3, (end_ms + origin_ms) / 1e3, "", place)
            )
