"""What was saved of each recording, as the searches that exports and the report read."""

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from fscal.results.batch import Action, Search
from fscal.results.records import Detection, Result
from fscal.results.shaping import Shaping, Thresholds, shape
from fscal.search.batch import Batch, Found
from fscal.search.parts import offsets_s, part_at
from fscal.search.videos import Recording

MAX_WEAK = 50_000  # detections below the threshold that are held for the report; the rest stay on disk


def _floor(found: Iterable[Result], threshold: float) -> float:
    """The best score that is too weak to hold in memory."""
    weak = (one.score for result in found for one in result.detections if one.score < threshold)
    best = heapq.nlargest(MAX_WEAK + 1, weak)
    return best[-1] if len(best) > MAX_WEAK else -1.0


def load(batch: Batch, recordings: Sequence[Recording], threshold: float) -> dict[Recording, Found]:
    floor = _floor((one for parts in recordings for each in batch.found_in(parts) for one in each), threshold)

    def thinned(result: Result) -> Result:
        return replace(result, detections=tuple(one for one in result.detections if one.score > floor))

    return {parts: [list(map(thinned, each)) for each in batch.found_in(parts)] for parts in recordings}


def with_odd_supports(actions: Sequence[Action], found: Mapping[Recording, Found]) -> Iterator[Action]:
    for at, action in enumerate(actions):
        odd = (action.supports[position] for each in found.values() for position in each[at][0].odd_supports)
        yield replace(action, odd=frozenset(odd))


def _earlier(hit: Detection, by_s: float) -> Detection:
    return Detection(max(0.0, round(hit.start_s - by_s, 3)), round(hit.end_s - by_s, 3), hit.score)


def searches_of(action: str, parts: Sequence[Result], shaping: Shaping) -> Iterator[Search]:
    """Hits are merged on the recording's clock, then given to the part in which they start."""
    videos = [part.video for part in parts]
    starts_s = offsets_s(videos)
    end_s = starts_s[-1] + videos[-1].duration_s
    on_clock = (
        Detection(one.start_s + at_s, one.end_s + at_s, one.score)
        for part, at_s in zip(parts, starts_s, strict=True)
        for one in part.detections
    )
    candidates: list[list[tuple[Detection, Thresholds]]] = [[] for _ in parts]
    reach = list(range(len(parts)))  # the last part that each one's hits run into
    for hit, thresholds in shape(on_clock, shaping, end_s):
        at = part_at(starts_s, hit.start_s + 0.0005)  # which was rounded to a millisecond
        candidates[at].append((_earlier(hit, starts_s[at]) if at else hit, thresholds))
        reach[at] = max(reach[at], part_at(starts_s, hit.end_s + shaping.pad_after_s))
    for at, part in enumerate(parts):
        yield Search(
            **vars(part),
            action=action,
            candidates=tuple(candidates[at]),
            shaping=shaping,
            last_s=end_s - starts_s[at],
            following=tuple(videos[at + 1 : reach[at] + 1]),
        )


def searches(found: Iterable[Found], actions: Sequence[Action], shaping: Shaping) -> Iterator[Search]:
    """By video, then by action."""
    for each in found:
        by_action = (searches_of(a.name, parts, shaping) for a, parts in zip(actions, each, strict=True))
        yield from (search for of_a_part in zip(*by_action, strict=True) for search in of_a_part)
