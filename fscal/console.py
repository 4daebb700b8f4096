"""What every command shares: progress, log lines and the way it fails."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from fscal.errors import InputError, reason_for

# No markup, since file names and labels are printed as they are.
stdout = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
stderr = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


class _LogLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        stderr.print(f"{record.levelname.lower()}: {record.getMessage()}")


def progress_bar() -> Progress:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    return Progress(*columns, TimeRemainingColumn(), console=stderr, redirect_stdout=False)


def task(bar: Progress, name: str) -> Callable[[float], None]:
    """A new line of the bar, and the function that advances it by a share of the whole."""
    return partial(bar.advance, bar.add_task(name, total=1 - 1e-6))  # shares add up inexactly


@contextmanager
def command() -> Iterator[None]:
    """Show fscal's log, and turn bad input or a failed file operation into one line and exit status 1."""
    log, lines = logging.getLogger("fscal"), _LogLines()
    log.setLevel(logging.INFO)
    log.addHandler(lines)
    try:
        yield
    except (InputError, OSError) as error:
        log.error("%s", reason_for(error))
        sys.exit(1)
    except KeyboardInterrupt:
        log.error("interrupted")
        sys.exit(130)
    finally:
        log.removeHandler(lines)
