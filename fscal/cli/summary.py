"""Results as the terminal shows them."""

import logging
from collections.abc import Sequence
from pathlib import Path

from rich import box
from rich.table import Column, Table

from fscal.annotations.times import clock
from fscal.cli.console import stdout
from fscal.results.batch import Action, Results, covered_s

log = logging.getLogger(__name__)
_ROWS = 20


def _printable(text: str) -> str:
    text = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    return text.encode(stdout.encoding, "backslashreplace").decode(stdout.encoding)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _print_hits(results: Results) -> None:
    hits = [(search, hit) for search in results.searches for hit in search.hits]
    if not hits:
        return
    names = Column("video", overflow="fold"), Column("action", overflow="fold")
    numbers = (Column(name, justify="right", no_wrap=True) for name in ("start", "end", "length", "score"))
    table = Table(
        *names, *numbers, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
    )
    for search, hit in sorted(hits, key=lambda pair: -pair[1].score)[:_ROWS]:
        times = clock(hit.start_s), clock(hit.end_s), f"{hit.end_s - hit.start_s:.1f} s"
        table.add_row(_printable(search.video.path), _printable(search.action), *times, f"{hit.score:.2f}")
    stdout.print(table, soft_wrap=False)
    stdout.print(f"... and {len(hits) - _ROWS:,} more\n" if len(hits) > _ROWS else "")


def _total(results: Results, action: Action) -> str:
    searches = [search for search in results.searches if search.action == action.name]
    hits, videos = [search.hits for search in searches], _counted(len(searches), "video")
    if partial := len(results.partial):
        videos += f" ({partial:,} searched only in part)"
    if any(hits):
        return (
            f"{_counted(sum(map(len, hits)), 'hit')} lasting {clock(sum(map(covered_s, hits)))},"
            f" in {sum(map(bool, hits))} of {videos}, at scores of {results.threshold:.3g} or more"
        )
    best = max((hit.score for search in searches for hit, _ in search.candidates), default=None)
    closest = "" if best is None else f" (the best candidate scores {best:.3g})"
    return f"nothing found in {videos} at scores of {results.threshold:.3g} or more{closest}"


def print_summary(results: Results, written: Sequence[Path]) -> None:
    if not results.searches:
        return
    _print_hits(results)
    for action in results.actions:
        stdout.print(_printable(f"{action.name}: {_total(results, action)}"))
        for example in action.supports:
            if example in action.odd:
                log.warning("%s does not look like the other examples of %r", example.clip, action.name)
    for path in written:
        stdout.print(_printable(f"wrote {path}"))
    for video, search in results.partial.items():
        log.error("%s: %s", video, search.shortfall)
    if results.failures:
        log.error("could not search %s", ", ".join(results.failures))
