"""The paper's common-instance revision: clips that hold one action and background."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Literal

from fscal.annotations.marks import Exclusion, Mark
from fscal.datasets.annotated import AnnotatedVideo
from fscal.datasets.sampling import labels_of

MAX_CLIP_FRAMES = 768
MIN_ACTION_FRAMES = 20
ACTION_SHARES = 0.1, 0.9
RulesName = Literal["activitynet", "thumos14", "general"]


@dataclass(frozen=True)
class Rules:
    frame_rate: float  # at which lengths in frames are counted
    drop_whole_video: bool = False  # where classes overlap; otherwise only the instances that do
    filter_actions: bool = False  # by length and share of the clip, like the official test episodes
    outranked: tuple[str, str] | None = None  # the first class gives way where it overlaps the second


RULES: dict[RulesName, Rules] = {
    "activitynet": Rules(3, drop_whole_video=True, filter_actions=True),
    "thumos14": Rules(25, outranked=("Diving", "CliffDiving")),
    "general": Rules(3),
}


def recognize(videos: Sequence[AnnotatedVideo]) -> RulesName:
    if all(re.search(r"video_(validation|test)_\d{7}", video.path) for video in videos):
        return "thumos14"
    on_youtube = all(re.fullmatch(r"(v_)?[\w-]{11}", video.path) for video in videos)
    return "activitynet" if on_youtube and len(labels_of(videos)) == 200 else "general"


def _merged(instances: Sequence[Mark], left_out: list[Exclusion]) -> list[Mark]:
    merged: list[Mark] = []
    for instance in sorted(instances, key=lambda i: (i.action, i.start_s)):
        if merged and merged[-1].action == instance.action and instance.start_s < merged[-1].end_s:
            merged[-1] = merged[-1]._replace(end_s=max(merged[-1].end_s, instance.end_s))
            left_out.append(instance.excluded("merged into an instance of its class"))
        else:
            merged.append(instance)
    return sorted(merged, key=lambda i: (i.start_s, i.end_s))


def _ranked(instances: list[Mark], rules: Rules, left_out: list[Exclusion]) -> Iterator[Mark]:
    lower, higher = rules.outranked or (None, None)
    winners = [instance for instance in instances if instance.action == higher]
    for i in instances:
        if i.action == lower and any(
            i.start_s < other.end_s and other.start_s < i.end_s for other in winners
        ):
            left_out.append(i.excluded(f"{lower} that is also {higher}"))
        else:
            yield i


def _fault(instance: Mark, start_s: float, end_s: float, rules: Rules) -> str | None:
    length_s = instance.end_s - instance.start_s
    if start_s > instance.start_s or end_s < instance.end_s:
        return "overlaps another class"
    if math.isinf(end_s):
        return "the video's length is unknown"
    if (end_s - start_s - length_s) * rules.frame_rate < 0.5:
        return "no background around it"
    if (end_s - start_s) * rules.frame_rate > MAX_CLIP_FRAMES:
        return f"clip over {MAX_CLIP_FRAMES} frames"
    if rules.filter_actions and length_s * rules.frame_rate < MIN_ACTION_FRAMES:
        return f"action under {MIN_ACTION_FRAMES} frames"
    if rules.filter_actions and not ACTION_SHARES[0] <= length_s / (end_s - start_s) <= ACTION_SHARES[1]:
        return "action fills under {:.0%} or over {:.0%} of its clip".format(*ACTION_SHARES)
    return None


def common_instance(
    videos: Sequence[AnnotatedVideo], rules: Rules
) -> tuple[list[AnnotatedVideo], list[Exclusion]]:
    """A clip reaches from the instance before to the one after, also if those are themselves left out."""
    clips, left_out = [], list[Exclusion]()
    for video in videos:
        instances = list(_ranked(_merged(video.instances, left_out), rules, left_out))
        starts_s = list(accumulate((instance.end_s for instance in instances[:-1]), max, initial=0.0))
        ends_s = [*(instance.start_s for instance in instances[1:]), video.duration_s or math.inf]
        mixed = any(start_s > i.start_s for i, start_s in zip(instances, starts_s, strict=True))
        for instance, start_s, end_s in zip(instances, starts_s, ends_s, strict=True):
            if mixed and rules.drop_whole_video:
                left_out.append(instance.excluded("classes overlap in its video"))
            elif reason := _fault(instance, start_s, end_s, rules):
                left_out.append(instance.excluded(reason))
            else:
                clips.append(replace(video, instances=(instance,), start_s=start_s, end_s=end_s))
    return clips, left_out
