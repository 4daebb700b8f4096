"""What every command shares: its log lines and the way it fails."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console

from fscal.errors import InputError, reason_for
from fscal.progress import stderr

# No markup, since file names and labels are printed as they are.
stdout = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


class _LogLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        stderr.print(f"{record.levelname.lower()}: {record.getMessage()}")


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
