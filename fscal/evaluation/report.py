"""A method's scores beside those of two controls."""

import json
from dataclasses import asdict, dataclass

from rich.table import Table

from fscal.evaluation.scores import Scores


@dataclass(frozen=True)
class Report:
    episodes: int
    shots: int  # 0 where the method is the whole-clip guess
    method: Scores
    whole_clip: Scores
    wrong_supports: Scores | None  # None where no episode of another class can lend its supports
    clean: "Report | None" = None  # if some episodes have a support from their query's video, the others
    own_video_episodes: int = 0  # how many have such a support

    def to_json(self) -> str:
        return json.dumps({"version": 1, **asdict(self)}, indent=1)

    def table(self) -> Table:
        supports = f", {self.shots}-shot" if self.shots else ""
        table = Table(f"{self.episodes} episodes{supports}, in %", box=None, pad_edge=False)
        method = self.method if self.shots else None
        shown = {"Method": method, "Whole clip": self.whole_clip, "Wrong supports": self.wrong_supports}
        columns = []
        for heading, scores in shown.items():
            if scores:
                table.add_column(heading, justify="right")
                columns.append(_cells(scores))
        for name in columns[0]:
            table.add_row(name, *(column[name] for column in columns))
        if self.own_video_episodes:
            table.caption = (
                f"In {self.own_video_episodes} of them, a support comes from the query's own video."
            )
            table.caption_justify = "left"
        return table


def _cells(scores: Scores) -> dict[str, str]:
    def percent(share: float | None) -> str:
        return "-" if share is None else f"{100 * share:.1f}"

    return {
        f"AP at overlap {scores.overlap:g}": percent(scores.ap),
        "  95% interval": "-".join(map(percent, scores.ap_interval)),
        **{f"AP at overlap {overlap}": percent(scores.ap_by_overlap[overlap]) for overlap in (0.5, 0.7, 0.9)},
        "AP, mean of 0.5 to 0.95": percent(scores.mean_ap),
        f"AP at {scores.overlap:g}, mean of classes": percent(scores.class_mean_ap),
        "Best detection is right": percent(scores.top1),
        f"F1 at score {scores.threshold:.2f}": percent(scores.f1),
        "Error of counts": percent(scores.count_error),
        "Absent action gives nothing": percent(scores.absent_silent),
    }
