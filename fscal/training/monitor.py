"""Reading the steps' results, several at a time: to stop a run that diverged, and for the curves."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from torch import Tensor

from fscal.errors import InputError
from fscal.training.processes import Processes
from fscal.training.step import Learner, Lesson, Outcome


def _divergence(iteration: int, video: str, label: str) -> InputError:
    return InputError(
        f"{video}: training diverged on {label!r} at iteration {iteration}, and nothing was saved since; "
        "try a lower --learning-rate"
    )


class Monitor:
    """All processes must call its methods together, and all of them then fail together."""

    def __init__(self, learner: Learner, processes: Processes):
        self._learner, self._processes = learner, processes
        self._unread: list[tuple[int, str, str, dict[str, Tensor]]] = []

    def note(self, iteration: int, lessons: Sequence[Lesson], outcome: Outcome) -> None:
        for lesson, losses in zip(lessons, outcome.losses, strict=True):
            values = {f"loss/{name}": loss for name, loss in losses.items()}
            values["gradient_norm"] = outcome.gradient_norm
            self._unread.append((iteration, lesson.video, lesson.label, values))

    def read(self) -> dict[str, float]:
        """The means since the last call, once all their terms are known to be finite."""
        own = [(*origin, {name: float(v) for name, v in values.items()}) for *origin, values in self._unread]
        self._unread.clear()
        rows = [row for share in self._processes.gather(own) for row in share]
        # One episode's bad loss spoils its whole iteration's gradient, so it is named first.
        rows.sort(key=lambda row: (row[0], math.isfinite(row[3]["loss/total"])))
        series = defaultdict(list)
        for iteration, video, label, values in rows:
            if self._learner.scaler.is_enabled() and not math.isfinite(values["gradient_norm"]):
                del values["gradient_norm"]  # the scaler finds its scale by overflowing, and skips the step
            if not all(map(math.isfinite, values.values())):
                raise _divergence(iteration, video, label)
            for name, value in values.items():
                series[name].append(value)
        return {name: fmean(values) for name, values in series.items()}

    def require_sound(self, iteration: int, lesson: Lesson) -> None:
        verdict = self._learner.is_sound(lesson), lesson.video, lesson.label
        for is_sound, video, label in self._processes.gather(verdict):
            if not is_sound:
                raise _divergence(iteration, video, label)
