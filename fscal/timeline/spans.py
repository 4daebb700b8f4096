"""Arithmetic on half-open ranges of seconds."""

from collections.abc import Iterable

Span = tuple[float, float]


def united(spans: Iterable[Span]) -> list[Span]:
    """In order, with those that overlap or touch made one."""
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and start <= result[-1][1]:
            result[-1] = result[-1][0], max(end, result[-1][1])
        else:
            result.append((start, end))
    return result


def without(span: Span, holes: Iterable[Span]) -> list[Span]:
    """What the holes leave of `span`, in order."""
    (start, end), left = span, []
    for hole_start, hole_end in united(holes):
        if start < min(hole_start, end):
            left.append((start, min(hole_start, end)))
        start = max(start, hole_end)
    return [*left, (start, end)] if start < end else left


def total_s(spans: Iterable[Span]) -> float:
    return sum(end - start for start, end in spans)


def lies_mostly_in(span: Span, others: Iterable[Span]) -> bool:
    return 2 * total_s(without(span, others)) < span[1] - span[0]


def lies_mostly_in_one(span: Span, others: Iterable[Span]) -> bool:
    return any(2 * (min(span[1], end) - max(span[0], start)) > span[1] - span[0] for start, end in others)
