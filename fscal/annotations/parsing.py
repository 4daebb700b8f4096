"""JSON checked against a schema, with one line about the first thing that is wrong."""

import json
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, FiniteFloat, TypeAdapter, ValidationError

from fscal.annotations.unpacking import read_bytes
from fscal.errors import InputError


class Schema(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)


def _not_empty(segment: tuple[float, float]) -> tuple[float, float]:
    if not 0 <= segment[0] < segment[1]:
        raise ValueError(f"the segment {list(segment)} must start at 0 or later and end after its start")
    return segment


Range = Annotated[tuple[FiniteFloat, FiniteFloat], AfterValidator(_not_empty)]


def _unique_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    # Left alone, the parser keeps the last of a video's two entries and loses the other's labels.
    found: dict[str, object] = {}
    for key, value in pairs:
        if found.setdefault(key, value) is not value and found[key] != value:
            raise ValueError(f"the key {key!r} appears twice")
    return found


def validate[T](document: object, schema: type[T], origin: Path) -> T:
    try:
        return TypeAdapter(schema).validate_python(document)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "top level"
        cause = "expected an object" if first["type"] == "model_type" else first["msg"]
        raise InputError(f"{origin}: {place}: {cause.removeprefix('Value error, ')}") from None


def parse_json[T](content: str | bytes, schema: type[T], origin: Path) -> T:
    try:
        document = json.loads(content, object_pairs_hook=_unique_keys)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{origin}: not valid JSON: {error}") from None
    return validate(document, schema, origin)


def read_json[T](path: Path, schema: type[T]) -> T:
    return parse_json(read_bytes(path), schema, path)
