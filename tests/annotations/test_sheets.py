"""Encodings, separators and workbooks."""

import gzip
import re
import zipfile
from datetime import time

import openpyxl
import pytest

from fscal.annotations import reader, sheets
from fscal.errors import InputError
from tests.annotations.study import CLEAN, HUG, KICK

TEXT = CLEAN.replace(" / ", "\n") + "\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace(",", "\t"),
        TEXT.replace(",", " , "),
        TEXT + "\0\0\0",
        "sep=;\n" + TEXT.replace(",", ";").replace("13", "13,0"),
        "My examples\nVideo,cage 3\n\n" + TEXT.replace("\n", ",\n,,,,,\n  \n"),
        f"```csv\n{TEXT}```\n",
        f"{TEXT}# checked\nvideo,start,end,action\n",
        TEXT.replace("8,13", '0:08,"0:00:13,0"'),
        TEXT.replace("video,start,end,action", "File name,Start (s),STOP_S,Label"),
        'notes,action,end,start,video\n"two\nlines",hug,13,8,cage.mp4\n,kick,18,15,cage.mp4\nsum: 2',
    ],
)
@pytest.mark.parametrize("name", ["table.csv", "table.TXT", "table.xls"])
def test_a_table_reads_the_same_however_it_was_saved(study, text, name):
    assert study.read(text, name) == [HUG, KICK]


@pytest.mark.parametrize(
    ("encoding", "separator", "newline", "said"),
    [
        ("cp1252", ";", "\r\n", "windows-1252 text"),
        ("utf-16", "\t", "\r\n", "utf-16 text"),
        ("mac-roman", ",", "\r", "macroman text"),
        ("utf-8-sig", ",", "\n", "table.csv: columns"),
    ],
)
def test_encodings(study, caplog, encoding, separator, newline, said):
    text = TEXT.replace("hug", "étreinte").replace(",", separator).replace("\n", newline)
    assert study.read(text.encode(encoding)) == [("cage.mp4", 8, 13, "étreinte"), KICK]
    assert said in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT.encode("utf-16-le"), "without a byte-order mark"),
        (TEXT.encode("utf-16")[:-1], "not whole utf-16"),
        (b"PK\3\4" + TEXT.encode(), "not a workbook"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "not a workbook"),
    ],
)
def test_bytes_that_are_no_table(study, content, message):
    with pytest.raises(InputError, match=f"table.csv: .*{message}"):
        study.read(content)


def test_a_gzipped_table(study):
    assert study.read(gzip.compress(TEXT.encode()), "table.csv.gz") == [HUG, KICK]


@pytest.mark.parametrize(
    ("module", "limit"), [(reader, "MAX_TABLE_BYTES"), (sheets, "MAX_ROWS"), (sheets, "MAX_CELLS")]
)
def test_limits(study, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(InputError, match="at most"):
        study.read(CLEAN)


def test_every_sheet_with_a_table_is_read(study, caplog):
    book = study.workbook(
        About="Scored by hand / video,the file / start,when it begins",
        First="video,start,end,action / cage.mp4,8,13,hug",
        Second="Behavior,From,To,File / kick,15,18,cage.mp4",
        Totals="video,count / cage.mp4,2",
    )
    assert study.read(book) == [HUG, KICK]
    assert "sheets 'First', 'Second'" in caplog.text and "left out sheet 'About', 'Totals'" in caplog.text


def test_sheets_named_after_actions_or_videos(study):
    assert study.read(study.workbook(hug="start,end / 8,13", kick="start,end / 15,18")) == [HUG, KICK]
    study.video("other.mp4")
    book = study.workbook(cage="start,end / 8,13", other="start,end / 15,18")
    assert study.read(book) == [("cage.mp4", 8, 13, ""), ("other.mp4", 15, 18, "")]


def test_a_hidden_sheet_is_named_and_not_read(study, caplog):
    book = openpyxl.load_workbook(path := study.workbook(now=CLEAN, old=CLEAN))
    book["old"].sheet_state = "hidden"
    book.save(path)
    assert study.read(path) == [HUG, KICK] and "hidden sheet 'old'" in caplog.text


def test_a_wrong_dimension_loses_no_row(study):
    with (
        zipfile.ZipFile(study.workbook(a=CLEAN)) as old,
        zipfile.ZipFile(study.folder / "b.xlsm", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, re.sub(rb'<dimension ref="A1:D3"', b'<dimension ref="A1:D2"', old.read(name)))
    assert study.read(study.folder / "b.xlsm") == [HUG, KICK]


@pytest.mark.parametrize("place", ["XFD199999", "A1048576"])
def test_far_cells_make_no_difference(study, place):
    book = openpyxl.load_workbook(path := study.workbook(a=CLEAN))
    book["a"][place].number_format = "0.0"
    book["a"]["XFD6000"] = "stray"
    book.save(path)
    assert study.read(path) == [HUG, KICK]


def open_document(path, rows):
    def cell(value):
        if isinstance(value, time):
            return f'<table:table-cell office:value-type="time" office:time-value="{value:PT%HH%MM%SS}"/>'
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    spaces = " ".join(
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text")
    )
    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="a">'
            f"{body}</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    return path


@pytest.mark.parametrize("times", [(8, 13), (time(0, 0, 8), time(0, 0, 13)), (time(0, 8), time(0, 13))])
def test_a_libreoffice_workbook(study, times):
    rows = [["video", "start", "end", "action"], ["cage.mp4", *times, "hug"]]
    assert study.read(open_document(study.folder / "table.ods", rows)) == [HUG]


def test_sheets_named_after_verdicts(study):
    good, bad = "start,end,action / 8,13,hug", "start,end,action / 15,18,kick"
    assert study.read(study.workbook(accepted=good, Rejected=bad)) == [(*HUG, True), (*KICK, False)]
    assert study.read(study.workbook(marks=good, rejected=bad)) == [HUG, (*KICK, False)]
    assert study.read(study.workbook(grab=good, drop=bad)) == [HUG, KICK]
    for first, second in ("marks", "to delete"), ("good", "bad"), ("hit", "miss"):
        with pytest.raises(InputError, match=f"sheet '{second}': are its rows rejected"):
            study.read(study.workbook(**{first: good, second: bad}))


def test_sheets_named_after_the_subjects_that_are_asked_for(study):
    book = study.workbook(A="start,end,action / 8,13,hug", B="start,end,action / 15,18,hug")
    assert study.read(book, subjects=("a",)) == [HUG]
