"""Progress bars."""

from collections.abc import Callable
from functools import partial

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

OnProgress = Callable[[float], None]  # called with the seconds of query that were just finished

# No markup, since file names and labels are printed as they are.
stderr = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def progress_bar() -> Progress:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    return Progress(*columns, TimeRemainingColumn(), console=stderr, redirect_stdout=False)


def task(bar: Progress, name: str) -> Callable[[float], None]:
    """A new line of the bar, and the function that advances it by a share of the whole."""
    return partial(bar.advance, bar.add_task(name, total=1 - 1e-6))  # shares add up inexactly


def passing_bar() -> Progress:
    """For steps that are usually quick: it leaves nothing behind, on a terminal or in a log."""
    bar = progress_bar()
    bar.live.transient, bar.disable = True, not bar.console.is_terminal
    return bar
