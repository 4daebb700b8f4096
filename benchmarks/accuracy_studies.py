"""How the default method's accuracy depends on its examples, its queries and its parts."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, median, median_low

import torch
from PIL import Image

from fscal import Clip, Localizer, ops
from fscal.datasets.annotated import read_annotations
from fscal.datasets.records import Episode
from fscal.devices import choose_device
from fscal.evaluation import Pool
from fscal.evaluation.episodes import run_episodes, with_shots, with_wrong_supports
from fscal.features.backbones import motion, xclip
from fscal.features.backbones.motion import TICKS_PER_SECOND
from fscal.matching.search import search
from fscal.matching.settings import Settings
from fscal.search.default_method import DefaultMethod
from fscal.video import cut, probe, read_frames

Rows = Iterator[list[str]]
_NEEDLES = 12
_HARD_CUT = 4.0  # the usual picture change between two unrelated clips


@dataclass(frozen=True)
class Track:
    folder: Path
    episodes: list[Episode]
    scratch: Path

    def file_for(self, clip: Clip, suffix: str) -> Path:
        return self.scratch / f"{Path(clip.path).stem}-{clip.start_s}-{clip.end_s}{suffix}"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}"


def pooled(localizer: Localizer, episodes: Sequence[Episode]) -> Pool:
    return Pool(episodes, [result.detections for result in run_episodes(localizer, episodes)])


def shots(tracks: list[Track]) -> Rows:
    localizer = Localizer()
    for count in range(1, 7):
        yield [str(count), *(percent(pooled(localizer, with_shots(t.episodes, count)).ap()) for t in tracks)]


def examples(tracks: list[Track]) -> Rows:
    """Five supports, given in other ways."""
    localizer = Localizer()

    def as_files(track: Track, write: Callable[[Clip, Path], None], suffix: str) -> str:
        episodes = with_shots(track.episodes, 5)
        for clip in {clip for episode in episodes for clip in episode.supports}:
            write(clip, track.file_for(clip, suffix))
        episodes = [
            replace(e, supports=tuple(Clip(track.file_for(s, suffix)) for s in e.supports)) for e in episodes
        ]
        return percent(pooled(localizer, episodes).ap())

    yield ["Time ranges", *(percent(pooled(localizer, with_shots(t.episodes, 5)).ap()) for t in tracks)]
    yield ["With five counter-examples", *(_with_counter_examples(localizer, track) for track in tracks)]
    marked = [_one_marked_in_the_query(localizer, track) for track in tracks]
    for row, name in enumerate(["Other instances found", "The same, with a sixth marked in the query"]):
        yield [name, *(percent(figures[row]) for figures in marked)]
    spoiled = [_one_wrong(localizer, track) for track in tracks]
    for row, name in enumerate(["One of the five wrong", "It is pointed out", "A right one is pointed out"]):
        yield [name, *(percent(figures[row]) for figures in spoiled)]
    yield ["Stills", *(as_files(track, _save_middle_frame, ".png") for track in tracks)]
    yield [
        "Trimmed files",
        *(as_files(track, lambda clip, path: cut([clip], path), ".mp4") for track in tracks),
    ]


def _save_middle_frame(clip: Clip, path: Path) -> None:
    info = probe(clip.path)
    frames = read_frames(info, [(clip.start_s + (clip.end_s or 0)) / 2], (info.height, info.width))
    Image.fromarray(next(frames)[0].numpy()).save(path)


def _one_marked_in_the_query(localizer: Localizer, track: Track) -> list[float | None]:
    """The recall of all but a query's first instance, without that one as an example and with it."""
    found: tuple[list[bool], list[bool]] = [], []
    for episode in (each for each in with_shots(track.episodes, 5) if len(each.targets) > 1):
        first, *others = episode.targets
        for flags, extra in zip(found, ([], [Clip(episode.query.path, *first)]), strict=True):
            hits = localizer.find([*episode.supports, *extra], episode.query).detections
            segments = torch.tensor([[hit.start_s, hit.end_s] for hit in hits]).view(-1, 2)
            flags += (ops.segment_iou(torch.tensor(others), segments) >= 0.5).any(1).tolist()
    return [fmean(flags) if flags else None for flags in found]


def _one_wrong(localizer: Localizer, track: Track) -> tuple[float, float, float]:
    right = with_shots(track.episodes, 5)
    episodes = [
        replace(episode, supports=(*episode.supports[:4], lender.supports[0]))
        for episode, lender in zip(right, with_wrong_supports(right), strict=True)
    ]
    results = run_episodes(localizer, episodes)
    odd = [result.odd_supports for result in results]
    ap = Pool(episodes, [result.detections for result in results]).ap()
    return ap, fmean(4 in each for each in odd), fmean(index in each for each in odd for index in range(4))


def _with_counter_examples(localizer: Localizer, track: Track) -> str:
    """The user searches the supports' own videos first, and rejects the five best hits that are wrong."""
    instances = [each for video in read_annotations(track.folder) for each in video.instances]
    episodes, found = with_shots(track.episodes, 5), []
    for episode in episodes:
        mistakes = []
        for path in dict.fromkeys(clip.path for clip in episode.supports[:3]):
            true = [each.clip for each in instances if (each.action, each.clip.path) == (episode.label, path)]
            for hit in localizer.find(episode.supports, path, min_score=0).detections:
                if not any(
                    hit.start_s < (clip.end_s or 0) - 0.5 and hit.end_s > clip.start_s + 0.5 for clip in true
                ):
                    mistakes.append((hit.score, Clip(path, hit.start_s, hit.end_s)))
        rejected = [clip for _, clip in sorted(mistakes, key=lambda mistake: -mistake[0])[:5]]
        found.append(localizer.find(episode.supports, episode.query, 0, rejected).detections)
    return percent(Pool(episodes, found).ap())


def extremes(tracks: list[Track]) -> Rows:
    """Five supports and the default threshold."""
    localizer = Localizer()

    def is_found(episode: Episode) -> bool:
        start_s, end_s = episode.targets[0]
        hits = localizer.find(episode.supports, Clip(episode.query.path, start_s, end_s)).detections
        return any(hit.end_s - hit.start_s >= (end_s - start_s) / 2 for hit in hits)

    present = [[episode for episode in with_shots(track.episodes, 5) if episode.targets] for track in tracks]
    yield ["A query that is all action is found", *(percent(fmean(map(is_found, each))) for each in present)]
    needles = [_needles(track, each) for track, each in zip(tracks, present, strict=True)]
    yield ["Short instances, each in an hour: median seconds", *(f"{each:.1f}" for each, *_ in needles)]
    yield ["Found", *(f"{found} of {_NEEDLES}" for _, found, _ in needles)]
    yield ["False hits in that hour, median", *(str(false) for *_, false in needles)]


def _needles(track: Track, episodes: list[Episode]) -> tuple[float, int, int]:
    """Splice the instances nearest to two seconds, each into an hour of the track's other actions.

    Gives their median length, how many are found, and the median number of false hits. The splicing is
    done on features, so that each trial does not cost an hour of decoding.
    """
    method, choose, found, false = DefaultMethod("balanced", choose_device()), random.Random(0), 0, []
    instances = [each for video in read_annotations(track.folder) for each in video.instances]
    step_s = method.extractor.backbone.step_s

    def shot(clip: Clip) -> torch.Tensor:
        """The clip's whole steps, opening with the picture change of a hard cut."""
        first = math.ceil(clip.start_s / step_s)
        last = max(math.floor(clip.end_s / step_s), first + 1)
        steps = method.extractor.features(Clip(clip.path, first * step_s, last * step_s)).values.clone()
        steps[0, xclip.CHANNELS :][: motion.TICK_CHANNELS][-motion.CHANGE_CHANNELS :] = _HARD_CUT
        return steps

    asked = {Clip(e.query.path, *target): e for e in episodes for target in e.targets}
    needles = sorted(asked, key=lambda clip: abs(clip.end_s - clip.start_s - 2))[:_NEEDLES]
    for needle in needles:
        others = [shot(each.clip) for each in instances if each.action != asked[needle].label]
        shots, steps = [shot(needle)], 0
        while steps * step_s < 3600:
            shots.append(choose.choice(others))
            steps += len(shots[-1])
        at = choose.randrange(len(shots))
        shots[0], shots[at] = shots[at], shots[0]
        hour, start_s = torch.cat(shots), step_s * sum(map(len, shots[:at]))
        question = method.question(asked[needle].supports, ())
        ticks, scores = search(hour, range(round(len(hour) * step_s * TICKS_PER_SECOND)), question)
        hits_s = ticks[scores >= method.threshold] / TICKS_PER_SECOND
        true_s = hits_s.new_tensor([[start_s, start_s + step_s * len(shots[at])]])
        right = int((ops.segment_iou(hits_s, true_s) >= 0.5).sum())
        found += right
        false.append(len(hits_s) - right)
    return median(clip.end_s - clip.start_s for clip in needles), found, median_low(false)


def _both_streams(**changes: float) -> Settings:
    usual = Settings()
    return Settings(movement=replace(usual.movement, **changes), look=replace(usual.look, **changes))


ABLATIONS = {
    "All parts": Settings(),
    "Scenes detector only": Settings(one_scene=2, blends_in=2),
    "Patterns detector across scenes too": Settings(one_scene=-2),
    "No agreement-dependent level": Settings(look_level=(0.38, 0.62), level_gain=0),
    "No nearest example": Settings(nearest_share=0),
    "No surroundings": Settings(surroundings_s=0),
    "No edge templates": _both_streams(edges=0),
    "No inside template": _both_streams(inside=0),
    "No extent": _both_streams(extent=0),
    "No weighting by agreement": _both_streams(agreement_gain=0),
    "No order inside": Settings(bins=1),
    "No look within a scene": Settings(look=replace(Settings().look, inside=0, edges=0, extent=0)),
    "No outlines": Settings(outline_weight=0),
    "No whitening": Settings(shrinkage=1e3),
    "No blur": Settings(blur=0),
    "No mirroring": Settings(mirror_cost=1e3),
    "No resemblance": Settings(distance_weight=(0, 0), nearby_weight=0),
    "No change at boundaries": Settings(change_weight=0),
    "No cuts within a scene": Settings(cut_weight=0, marked_cut_weight=0),
    "No held-out yardstick": Settings(held_out_share=0),
    "No cost for runners-up": Settings(runner_up_cost=0),
    "No allowance for repeats": Settings(repetition_bias=0),
    "No boundary voting": Settings(vote_overlap=1),
}


def ablation(tracks: list[Track]) -> Rows:
    """Five supports: AP, then F1 at the default threshold."""
    for name, settings in ABLATIONS.items():
        localizer = Localizer.from_method(DefaultMethod("balanced", choose_device(), settings=settings))
        pools = [pooled(localizer, with_shots(track.episodes, 5)) for track in tracks]
        scores = [pool.summarize(localizer.threshold) for pool in pools]
        yield [name, *(f"{percent(each.ap)}, {each.f1:.2f}" for each in scores)]


STUDIES = {study.__name__: study for study in (shots, examples, extremes, ablation)}
