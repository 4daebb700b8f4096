"""Filling in the page, with its style and scripts inlined."""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from fscal.answer import Answer
from fscal.files import write_text
from fscal.report import paths
from fscal.report.content import content, moments, notices
from fscal.report.thumbnails import pictures


def write_report(
    answer: Answer,
    path: Path,
    other_arguments: Sequence[str] = (),
    min_pictures: int = 0,
    search_took_s: float = 0.0,
) -> None:
    """`other_arguments` complete the command that the page suggests for searching again."""
    folder = path.parent
    data = content(answer, folder, pictures(answer, moments(answer), min_pictures, search_took_s))
    data["otherArguments"] = [paths.argument(word, folder) for word in other_arguments]
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    write_text(path, templates.get_template("page.html").render(notices=notices(answer, folder), data=data))
