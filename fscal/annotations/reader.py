"""Reading annotation files of any format, and saying how they were understood."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from fscal.annotations import activitynet, boris, elan, label_studio, per_frame, rows, tabs, thumos, via
from fscal.annotations.catalog import Catalog
from fscal.annotations.headings import read_heading
from fscal.annotations.marks import Mark
from fscal.annotations.names import Spellings, alternatives, keyword, some
from fscal.annotations.parsing import parse_json
from fscal.annotations.sheets import WORKBOOK_STARTS, Sheet, text_sheet, workbook_sheets
from fscal.annotations.table import Table, read_table
from fscal.annotations.unpacking import decode, read_bytes
from fscal.errors import InputError

log = logging.getLogger(__name__)
MAX_TABLE_BYTES = 100_000_000
SUFFIXES = (
    ".csv",
    ".tsv",
    ".tab",
    ".txt",
    ".xlsx",
    ".xlsm",
    ".xlsb",
    ".xls",
    ".ods",
    ".json",
    ".boris",
    ".eaf",
)
NOT_CHOSEN = "not chosen"


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_annotation_file(path: Path) -> bool:
    return _suffix(path) in SUFFIXES


def _read_json(path: Path, catalog: Catalog) -> None:
    document = parse_json(decode(read_bytes(path), path, catalog.note), object, path)
    catalog.is_collection = True
    match document:
        case {"behaviors_conf": _}:
            boris.read_project(path, document, catalog)
        case _ if _suffix(path) == ".boris":
            raise InputError(f"{path}: not a BORIS project")
        case {"metadata": _, "view": _}:
            via.read(path, document, catalog)
        case list() | {"task": _, "annotation": _} | {"data": _, "annotations": _}:
            label_studio.read(path, document, catalog)
        case {"results": _, **others} if "database" not in others:
            activitynet.read_results(path, document, catalog)
        case _:
            activitynet.read(path, document, catalog)


def _read_sheet(sheet: Sheet, table: Table | None, catalog: Catalog, action: str = "") -> None:
    if table and boris.is_export(table):
        boris.read_export(table, catalog)
    elif table and boris.is_sheet(table):
        boris.read_sheet(table, catalog)
    elif table and elan.has_tier_columns(table):
        elan.read_tier_columns(table, catalog)
    elif table:
        rows.read(table, catalog, action)
    elif any("LIVE" in row for row in sheet.rows[:1]):
        raise InputError(f"{sheet}: a live BORIS observation has no video")
    elif not elan.read_rows(sheet, catalog):
        raise InputError(f"{sheet}: {rows.NO_HEADER}")


def _promise(table: Table | None) -> int:
    """How much a sheet looks like a table of marks, and not like notes or a summary."""
    if table is None or not table.numbers:
        return 0
    times = [column for column in table.columns if column.role in ("start", "time") and column.values]
    return 2 if any(column.mostly(re.compile(r"\d").search) for column in times) else 1


def _read_workbook(path: Path, sheets: Sequence[Sheet], catalog: Catalog) -> None:
    if not sheets:
        raise InputError(f"{path}: the workbook is empty")
    tables = [(sheet, read_table(sheet, catalog.finder.has)) for sheet in sheets]
    best = max(_promise(table) for _, table in tables)
    chosen = [(sheet, table) for sheet, table in tables if _promise(table) == best]
    catalog.note(f"sheet{'s' * (len(chosen) > 1)} {some((repr(sheet.name) for sheet, _ in chosen), 20)}")
    if others := [repr(sheet.name) for sheet, table in tables if _promise(table) < best]:
        log.warning("%s: left out sheet %s, with no columns of times", path, some(others, 20))
    meanings = tabs.meanings(chosen, catalog)
    for sheet, table in chosen:
        sheet.neighbours = list(meanings)
        count, meaning = len(catalog.marks), meanings[sheet.name]
        _read_sheet(sheet, table, catalog, meaning.action)
        catalog.marks[count:] = map(meaning.apply, catalog.marks[count:])


def _read_text(path: Path, text: str, catalog: Catalog) -> None:
    if _suffix(path) == ".txt":
        lines = [line.strip() for line in text.splitlines()]
        if thumos.is_class_file(lines):
            thumos.read(path, lines, catalog)
            return
        is_list = bool(lines) and read_heading(lines[0]).role == "video"
        if not is_list and not any(mark in line for line in set(lines) for mark in ",;\t|"):
            per_frame.read_lines(path, lines, catalog)
            return
    sheet = text_sheet(path, text)
    _read_sheet(sheet, read_table(sheet, catalog.finder.has), catalog)


def _read_file(path: Path, catalog: Catalog) -> None:
    if not is_annotation_file(path):
        raise InputError(f"{path}: not an annotation file ({', '.join(SUFFIXES)})")
    if _suffix(path) == ".eaf":
        elan.read_document(path, catalog)
    elif _suffix(path) in (".json", ".boris"):
        _read_json(path, catalog)
    # Instruments call their text .xls, so the content decides.
    elif (content := read_bytes(path, MAX_TABLE_BYTES)).startswith(WORKBOOK_STARTS):
        _read_workbook(path, workbook_sheets(path, content, catalog.note), catalog)
    else:
        _read_text(path, decode(content, path, catalog.note), catalog)


def _choose(marks: list[Mark], catalog: Catalog) -> list[Mark]:
    """One file's marks of the chosen action, subjects and modifiers."""
    choices, wanted = catalog.choices, keyword(catalog.action)
    kept = [mark for mark in marks if keyword(mark.action) in ("", wanted)] if wanted else marks
    for kind, names, names_of in [
        ("subject", choices.subjects, lambda mark: {mark.subject}),
        ("modifier", choices.modifiers, lambda mark: alternatives(mark.modifier)),
    ]:
        # A file that tells none apart, such as a report's marks, is kept whole.
        if names and any(getattr(mark, kind) for mark in marks):
            keys = set(map(keyword, names))
            kept = [mark for mark in kept if keys.intersection(map(keyword, names_of(mark)))]
        elif names:
            catalog.note(f"no {kind}s to choose from")
    if len(kept) < len(marks):
        identities = set(map(id, kept))
        catalog.exclusions += [mark.excluded(NOT_CHOSEN) for mark in marks if id(mark) not in identities]
    return kept


def _counted(marks: list[Mark]) -> str:
    accepted = [mark.action for mark in marks if mark.verdict is not False]
    counts = Counter(map(Spellings(accepted), accepted))
    text = f"{len(accepted):,} example{'s' * (len(accepted) != 1)}"
    if any(counts):
        text += ": " + some(f"{name or '(unnamed)'} ({count:,})" for name, count in counts.most_common())
    if rejected := len(marks) - len(accepted):
        text += f"; {rejected:,} rejected"
    if whole := sum(mark.end_s == float("inf") for mark in marks):
        text += f"; whole files: {whole:,}"
    return text


def _summary(found: list[Mark], kept: list[Mark]) -> Iterable[str]:
    yield _counted(kept)
    if found and not kept:
        yield f"it has the actions {some(mark.action or '(none)' for mark in found)}"
    for kind in "subject", "modifier":
        names = {
            keyword(name): name or "(none)" for name in dict.fromkeys(getattr(m, kind) for m in kept or found)
        }
        if not kept and any(names):
            yield f"the {kind}s {some(names.values())}"
        elif len(names) > 1:
            yield f"pooled the {kind}s {some(names.values())} (--{kind} chooses)"


def read(paths: Iterable[Path], catalog: Catalog) -> Catalog:
    """Add the files' chosen marks to the catalog. Files that read alike share one line of the log."""
    alike: dict[tuple[str, ...], tuple[list[Path], list[Mark], list[Mark]]] = {}
    for path in paths:
        count, catalog.notes = len(catalog.marks), []
        _read_file(path, catalog)
        found = catalog.marks[count:]
        catalog.marks[count:] = kept = _choose(found, catalog)
        files, all_found, all_kept = alike.setdefault(tuple(catalog.notes), ([], [], []))
        files.append(path)
        all_found += found
        all_kept += kept
    for notes, (files, found, kept) in alike.items():
        log.info("%s: %s", some(map(str, files), 1), "; ".join([*notes, *_summary(found, kept)]))
    return catalog
