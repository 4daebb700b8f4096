"""The one search for settings that every model gets, on validation classes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from fscal.training.presets import Settings

Trials = dict[Settings, float]  # validation AP

_NOISE = 0.02  # of validation AP; an outer rate or a longer training must gain more than this


def changed(settings: Settings, **values: Any) -> Settings:
    network = {name: values.pop(name) for name in list(values) if hasattr(settings.network, name)}
    return Settings(replace(settings.network, **network), replace(settings.training, **values))


def search(
    start: Settings, rates: Sequence[float], longer: int, score: Callable[[Settings], float]
) -> Trials:
    """Go outwards from the middle rates until the best has worse ones on both sides. Then try that one
    with shuffled channels, and both kinds for `longer` times as many iterations."""
    ladder = [changed(start, learning_rate=rate, shuffle_channels=False) for rate in sorted(rates)]
    trials, middle = Trials(), len(ladder) // 2
    wanted = inner = ladder[max(middle - 1, 0) : middle + 1]
    while untried := [settings for settings in wanted if settings not in trials]:
        trials |= {settings: score(settings) for settings in untried}
        best = ladder.index(max(trials, key=lambda s: trials[s] - _NOISE * (s not in inner)))
        wanted = ladder[max(best - 1, 0) : best + 2]
    for times in (1, longer):
        for shuffled in (False, True):
            iterations = times * start.training.iterations
            settings = changed(ladder[best], iterations=iterations, shuffle_channels=shuffled)
            if settings not in trials:
                trials[settings] = score(settings)
    return trials


def chosen(trials: Trials) -> Settings:
    """Among those at the rate that the search ended on."""
    rate, shortest = list(trials)[-1].training.learning_rate, min(s.training.iterations for s in trials)
    finalists = [settings for settings in trials if settings.training.learning_rate == rate]
    return max(finalists, key=lambda s: trials[s] - _NOISE * (s.training.iterations > shortest))
