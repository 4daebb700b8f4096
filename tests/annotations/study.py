"""A folder of faked videos, and the two commands' ways to read a file in it."""

import json
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import openpyxl

from fscal.annotations.choices import Choices
from fscal.datasets.annotation_files import read_catalog
from fscal.datasets.cleaning import clean
from fscal.errors import InputError
from fscal.search.tables import read_examples
from tests.searches import info

CLEAN = "video,start,end,action / cage.mp4,8,13,hug / cage.mp4,15,18,kick"
HUG, KICK = ("cage.mp4", 8, 13, "hug"), ("cage.mp4", 15, 18, "kick")


def prepared(*paths, videos=None, **choices):
    """The instances that `prepare` keeps, and how many things it leaves out for each reason."""
    kept, left_out = clean(*read_catalog(paths, videos, Choices(**choices)))
    found = [(i.video, i.action, i.start_s, i.end_s) for video in kept for i in video.instances]
    return found, Counter(exclusion.reason for exclusion in left_out)


class Study:
    """`cage.mp4` lasts 22.5 s at 15 frames a second, and is the only query."""

    def __init__(self, folder):
        self.folder, self.videos = folder, {}
        self.queries = [self.video("cage.mp4")]

    def video(self, name, duration_s=22.5, rate=15, **others):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if "*" not in name:
            path.touch()
        self.videos[path] = info(path, duration_s, Fraction(rate), **others)
        return str(path)

    def describe(self, path):
        if Path(path) not in self.videos:
            raise InputError(f"{path}: not a video or picture")
        return replace(self.videos[Path(path)], path=path)

    def save(self, content, name="table.csv"):
        """Text has its lines parted by ` / `."""
        if not isinstance(content, bytes):
            content = (
                content.replace(" / ", "\n") if isinstance(content, str) else json.dumps(content)
            ).encode()
        (self.folder / name).write_bytes(content)
        return self.folder / name

    def workbook(self, name="table.xlsx", **sheets):
        """A cell is a value, or a value and its format."""
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            rows = [line.split(",") for line in rows.split(" / ")] if isinstance(rows, str) else rows
            for number, row in enumerate(rows, 1):
                for index, value in enumerate(row, 1):
                    cell = sheet.cell(number, index, value[0] if isinstance(value, tuple) else value)
                    cell.number_format = value[1] if isinstance(value, tuple) else cell.number_format
        book.save(self.folder / name)
        return self.folder / name

    def entries(self, content, name="table.csv", only="", **choices):
        path = content if isinstance(content, Path) else self.save(content, name)
        return read_examples(path, self.queries, self.describe, Choices(**choices), only)

    def read(self, *arguments, **options):
        """Each example's video, start, end and action, and its verdict if it has one."""
        return [
            (Path(e.clip.path).relative_to(self.folder).as_posix(), e.clip.start_s, e.clip.end_s, e.action)
            + (() if e.verdict is None else (e.verdict,))
            for e in self.entries(*arguments, **options)
        ]
