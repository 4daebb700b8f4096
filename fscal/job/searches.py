"""What was saved of each recording, as the searches that exports and the report read."""

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from fscal.answer import Action, Search
from fscal.inference.parts import offsets_s, part_at
from fscal.job.batch import Batch, Found
from fscal.job.folder import Finished
from fscal.job.shaping import Shaping, outside, shape
from fscal.job.videos import Recording
from fscal.records import Detection, Hit

MAX_WEAK = 50_000  # detections below the threshold that are held for the report; the rest stay on disk


def _floor(found: Iterable[Finished], threshold: float) -> float:
    """The best score that is too weak to hold in memory."""
    weak = (one.score for finished in found for one in finished.detections if one.score < threshold)
    best = heapq.nlargest(MAX_WEAK + 1, weak)
    return best[-1] if len(best) > MAX_WEAK else -1.0


def load(batch: Batch, recordings: Sequence[Recording], threshold: float) -> dict[Recording, Found]:
    floor = _floor((one for parts in recordings for each in batch.found_in(parts) for one in each), threshold)
    return {
        parts: [[one.above(floor) for one in each] for each in batch.found_in(parts)] for parts in recordings
    }


def with_odd_supports(actions: Sequence[Action], found: Mapping[Recording, Found]) -> Iterator[Action]:
    for at, action in enumerate(actions):
        odd = {position for each in found.values() for position in each[at][0].odd_supports}
        supports = (
            replace(example, is_odd=position in odd) for position, example in enumerate(action.supports)
        )
        yield replace(action, supports=tuple(supports))


def _earlier(hit: Hit, by_s: float) -> Hit:
    start_s, end_s, *unpadded_s = (
        max(0.0, round(t - by_s, 3)) for t in (hit.start_s, hit.end_s, *hit.unpadded_s)
    )
    return replace(hit, start_s=start_s, end_s=end_s, unpadded_s=(unpadded_s[0], unpadded_s[1]))


def _searches_of(
    parts: Recording,
    action: Action,
    found: Sequence[Finished],
    digests: Mapping[str, str],
    shaping: Shaping,
    threshold: float,
) -> Iterator[Search]:
    """Hits are dropped and merged on the recording's clock, then given to the part in which they start."""
    videos = [part.video for part in parts]
    starts_s = offsets_s(videos)
    rejected = [
        (at_s + each.clip.start_s, at_s + (each.clip.end_s or each.video.duration_s))
        for each in action.counter_examples
        for part, at_s in zip(parts, starts_s, strict=True)
        if digests[each.clip.path] == part.digest
    ]
    kept = [
        outside(finished.detections, [(start_s - at_s, end_s - at_s) for start_s, end_s in rejected])
        for finished, at_s in zip(found, starts_s, strict=True)
    ]
    on_clock = (
        Detection(one.start_s + at_s, one.end_s + at_s, one.score)
        for own, at_s in zip(kept, starts_s, strict=True)
        for one in own
    )
    hits: list[list[Hit]] = [[] for _ in parts]
    reach = list(range(len(parts)))  # the last part that each one's hits run into
    for hit in shape(on_clock, shaping, starts_s[-1] + videos[-1].duration_s):
        at = part_at(starts_s, hit.unpadded_s[0] + 0.0005)  # which was rounded to a millisecond
        hits[at].append(_earlier(hit, starts_s[at]) if at else hit)
        reach[at] = max(reach[at], part_at(starts_s, hit.end_s))
    for at, video in enumerate(videos):
        following = tuple(videos[at + 1 : reach[at] + 1])
        yield Search(video, action.name, kept[at], tuple(hits[at]), threshold, found[at].gaps, following)


def searches(
    found: Mapping[Recording, Found],
    actions: Sequence[Action],
    digests: Mapping[str, str],
    shaping: Shaping,
    threshold: float,
) -> Iterator[Search]:
    """By video, then by action."""
    for parts, each in found.items():
        by_action = (
            _searches_of(parts, *pair, digests, shaping, threshold)
            for pair in zip(actions, each, strict=True)
        )
        yield from (search for of_a_part in zip(*by_action, strict=True) for search in of_a_part)
