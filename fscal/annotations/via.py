"""Projects of the VGG Image Annotator, version 3."""

from pathlib import Path
from urllib.parse import unquote

from pydantic import Field, FiniteFloat

from fscal.annotations.catalog import Catalog
from fscal.annotations.marks import Exclusion, Mark
from fscal.annotations.parsing import Schema, validate
from fscal.errors import InputError

_CHECKBOX = 2  # whose value lists the ticked options


class _Attribute(Schema):
    aname: str
    type: int
    options: dict[str, str] = Field({})

    def labels(self, value: str) -> list[str]:
        keys = value.split(",") if self.type == _CHECKBOX else [value]
        return [self.options.get(key, key) for key in keys]


class _File(Schema):
    fname: str


class _View(Schema):
    fid_list: list[str] = Field(min_length=1)


class _Item(Schema):
    vid: str
    z: list[FiniteFloat]
    av: dict[str, str]


class _Project(Schema):
    attribute: dict[str, _Attribute]
    file: dict[str, _File]
    view: dict[str, _View]
    metadata: dict[str, _Item]


def read(path: Path, document: object, catalog: Catalog) -> None:
    project = validate(document, _Project, path)
    used = {key for item in project.metadata.values() if len(item.z) == 2 for key in item.av}
    keys = {attribute.aname: key for key, attribute in project.attribute.items() if key in used}
    if not keys:
        raise InputError(f"{path}: no temporal segment has a label")
    name, *others = catalog.chosen(path, "attribute", keys)
    if others:
        raise InputError(f"{path}: name the attribute of the actions with --label-from: {', '.join(keys)}")
    catalog.note(f"a VIA project; attribute {name!r}")
    chosen = keys[name]
    for key, item in project.metadata.items():
        place, view = f"{path}, metadata {key}", project.view.get(item.vid)
        if not view or view.fid_list[0] not in project.file:
            raise InputError(f"{place}: the view {item.vid!r} has no file")
        video = project.file[view.fid_list[0]].fname
        video = unquote(video.partition("?")[0]).rpartition("/")[2] if "://" in video else video
        if len(item.z) != 2:
            catalog.exclusions.append(Exclusion("not a temporal segment", video, place=place))
            continue
        for label in project.attribute[chosen].labels(item.av.get(chosen, "")):
            catalog.add(Mark(video, label, item.z[0], item.z[1], place=place))
