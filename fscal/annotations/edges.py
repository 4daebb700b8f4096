"""Events whose start and stop are recorded apart."""

from collections.abc import Callable, Iterable, Iterator

from fscal.annotations.marks import Mark
from fscal.annotations.names import keyword


def paired(edges: Iterable[tuple[Mark, str]], exclude: Callable[[Mark, str], None]) -> Iterator[Mark]:
    """Each instant is a `start`, a `stop` or `either`, which take turns. Any other mark passes through."""
    started: dict[tuple[str, ...], Mark] = {}
    lone = []
    # Where one bout ends as the next begins, the stop comes first.
    for mark, kind in sorted(edges, key=lambda edge: (edge[0].start_s, edge[1] != "stop")):
        if kind not in ("start", "stop", "either"):
            yield mark
            continue
        event = (mark.video, *map(keyword, (mark.action, mark.subject, mark.modifier)))
        start = started.pop(event, None)
        if start and kind != "start":
            verdicts = [edge.verdict for edge in (start, mark) if edge.verdict is not None]
            yield start._replace(end_s=mark.start_s, verdict=all(verdicts) if verdicts else None)
        elif kind == "stop":
            lone.append(mark)
        else:
            started[event] = mark
            lone += [start] if start else []
    for mark in *lone, *started.values():
        exclude(mark, "its start and stop do not pair")
