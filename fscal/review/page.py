"""Filling in the page, with its style and scripts inlined."""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from fscal.files import write_text
from fscal.results.batch import Results
from fscal.review import paths
from fscal.review.content import content, moments, notices
from fscal.review.thumbnails import pictures

REPORT_FILE = "report.html"


def write_report(
    results: Results,
    path: Path,
    other_arguments: Sequence[str] = (),
    min_pictures: int = 0,
) -> None:
    """`other_arguments` complete the command that the page suggests for searching again."""
    folder = path.parent
    data = content(results, folder, pictures(results, moments(results), min_pictures))
    data["otherArguments"] = [paths.argument(word, folder) for word in other_arguments]
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    write_text(path, templates.get_template("page.html").render(notices=notices(results, folder), data=data))
