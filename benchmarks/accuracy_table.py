"""The main table: how well a method does on a track as it is."""

from collections.abc import Callable, Mapping

from benchmarks.accuracy_track import Cells, Track, percent, share_of
from fscal import Localizer
from fscal.evaluation import Pool
from fscal.evaluation.episodes import evaluate_whole_clip, run_episodes, with_shots, with_wrong_supports
from fscal.evaluation.scores import Scores

_ROWS: dict[str, Callable[[Scores], str]] = {
    "AP": lambda scores: percent(scores.ap),
    "Its 95% interval": lambda scores: "-".join(f"{100 * end:.0f}" for end in scores.ap_interval),
    "AP at overlap 0.75": lambda scores: percent(scores.ap_by_overlap[0.75]),
    "F1": lambda scores: f"{scores.f1:.2f}",
    "Error of counts, %": lambda scores: percent(scores.count_error),
    "Absent action returns nothing, %": lambda scores: percent(scores.absent_silent),
}


def methods(track: Track, rivals: Mapping[str, Localizer], controls: bool) -> Cells:
    """Each cell is for one support, then for five or as many as there are."""
    pair = [with_shots(track.episodes, 1), track.episodes]
    pools = [track.pool(episodes) for episodes in pair]
    scores = [pool.summarize(track.localizer.threshold) for pool in pools]
    rows = {"Examples": ["1", str(track.shots)], "Overlap": [f"{track.overlap:g}"]}
    rows |= {name: list(map(cell, scores)) for name, cell in _ROWS.items()}
    rows["Hits that score 0.7 to 0.9: % right"] = [
        share_of(pool.hits[0, (pool.scores >= 0.7) & (pool.scores <= 0.9)]) for pool in pools
    ]
    if controls:
        lent = map(with_wrong_supports, pair)
        rows["Control: AP with wrong supports"] = [percent(track.pool(e).ap() if e else None) for e in lent]
        whole = evaluate_whole_clip(
            track.episodes, lambda path: track.localizer.describe(path).duration_s, track.overlap
        )
        rows["Control: AP of the whole clip"] = [percent(whole.method.ap)]
    for name, rival in rivals.items():
        pools = [
            Pool(e, [result.detections for result in run_episodes(rival, e)], track.overlap) for e in pair
        ]
        rows[f"AP of {name}"] = [percent(pool.ap()) for pool in pools]
    return {name: " / ".join(cells) for name, cells in rows.items()}
