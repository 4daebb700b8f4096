"""One function for each of the paper's tables and figures."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import fmean

from benchmarks.experiments import plots
from benchmarks.experiments.embedding import embed
from benchmarks.experiments.figures import Figure, Table
from benchmarks.experiments.runner import Runner
from benchmarks.experiments.supports import with_images, with_noise
from benchmarks.experiments.tuning import changed
from fscal import Localizer
from fscal.datasets.episodes import read_episodes
from fscal.datasets.records import Episode
from fscal.evaluation import Pool
from fscal.evaluation.episodes import with_shots, with_wrong_supports
from fscal.network.config import SEQUENCE_MODELS, ModelName
from fscal.results.records import Detection
from fscal.training.presets import Settings

Methods = Mapping[str, Sequence[Localizer]]

TITLES = {"multi_instance": "Multi-instance", "common_instance": "Common instance"}
NAMES: dict[ModelName, str] = {
    "common": "Paper's network",
    "feng": "Feng",
    "hu-similarity": "Hu, similarity",
    "hu": "Hu, reweighting",
    "sst": "Modified SST",
    "zhang-style": "Zhang-style stand-in",
}
MODULES = {  # enhance, align, match
    "None": (False, False, False),
    "Alignment": (False, True, False),
    "Alignment, matching": (False, True, True),
    "Enhancement, alignment": (True, True, False),
    "All three": (True, True, True),
}
NOISE = {"One wrong": (1,), "Two wrong, two classes": (1, 1), "Two wrong, one class": (2,)}
DEPARTURES = {
    "None": {},
    "`--projection learned`": {"projection": "learned"},
    "`--similarity-reach 0`": {"similarity_reach": 0},
    "`--proposal-weight 0`": {"proposal_weight": 0.0},
    "`--roi-bins 1`": {"roi_bins": 1},
    "`--negative-share 0`": {"negative_share": 0.0},
    "`--no-shuffle-channels`": {"shuffle_channels": False},
}
_VARIANTS = {(True, False): "Shuffled", (False, True): "Longer", (True, True): "Longer, shuffled"}
_EMBEDDED_EPISODES = 80
_TRAINING_EPISODES = 108
_BINS = 5


def _models(runner: Runner) -> list[ModelName]:
    """Precomputed features hold no images."""
    return [model for model in NAMES if model != "zhang-style" or not runner.settings.network.features]


def _methods(runner: Runner, revision: str, *models: ModelName) -> Methods:
    return {
        NAMES[model]: runner.networks(revision, runner.tuned(model)) for model in models
    } | runner.default()


def _wrong(runner: Runner, localizers: Sequence[Localizer], episodes: Sequence[Episode]) -> str:
    return f"{runner.figure(localizers, with_wrong_supports(episodes)).ap():.1f}"


def _comparison(
    runner: Runner,
    title: str,
    methods: Methods,
    episodes: Sequence[Episode],
    overlaps: Sequence[float] = (),
    episodes_of: Mapping[str, Sequence[Episode]] | None = None,
) -> Table:
    """Each method beside the first, and the two controls."""
    asked = dict.fromkeys(methods, episodes) | dict(episodes_of or {})
    figures = {name: runner.figure(localizers, asked[name]) for name, localizers in methods.items()}
    wrong = {name: _wrong(runner, localizers, asked[name]) for name, localizers in methods.items()}
    figures["Whole clip"], first = (
        Figure([Pool(episodes, runner.whole_clip(episodes))]),
        next(iter(figures.values())),
    )
    return Table(
        [title, "AP", "Against the first", "Seeds", *(f"At {o}" for o in overlaps), "Wrong supports"],
        [
            [name, f, f.against(first), f.seeds(), *(f"{f.ap(o):.1f}" for o in overlaps), wrong.get(name, "")]
            for name, f in figures.items()
        ],
    )


def _curves(runner: Runner, name: str, axis: str, panels: Mapping[str, plots.Curves]) -> Iterator[Table]:
    plots.curves(runner.out / f"{name}.png", axis, panels)
    for title, methods in panels.items():
        values = list(next(iter(methods.values())))
        rows = [[method, *figures.values()] for method, figures in methods.items()]
        yield Table([f"{title}: {axis.lower()}", *values], rows)


def statistics(runner: Runner) -> Iterator[Table]:
    content = json.loads((runner.data / "statistics.json").read_text(encoding="utf-8"))
    columns = "classes", "videos", "queries", "instances", "query_s", "instance_s", "episodes"
    for revision in runner.revisions:
        rows = [[subset, *(f"{s[c] or 0:.4g}" for c in columns)] for subset, s in content[revision].items()]
        yield Table([TITLES[revision], *columns], rows)


def _trial_name(settings: Settings, runner: Runner) -> str:
    training = settings.training
    is_longer = training.iterations > runner.settings.training.iterations
    return _VARIANTS.get((training.shuffle_channels, is_longer), f"Rate {training.learning_rate:g}")


def tuning(runner: Runner) -> Iterator[Table]:
    """What is chosen stands in bold."""
    if not runner.rates:
        return
    columns, rows = [*(f"Rate {rate:g}" for rate in sorted(runner.rates)), *_VARIANTS.values()], []
    for model in _models(runner):
        if model != "hu-similarity":
            cells = {
                _trial_name(s, runner): ("**{:.1f}**" if s == runner.tuned(model) else "{:.1f}").format(
                    100 * ap
                )
                for s, ap in runner.trials(model).items()
            }
            rows.append([NAMES[model], *(cells.get(column, "") for column in columns)])
    yield Table(["Validation AP", *columns], rows)


def one_shot(runner: Runner) -> Iterator[Table]:
    for revision in runner.revisions:
        methods, episodes = (
            _methods(runner, revision, "common", "feng", "hu-similarity"),
            runner.episodes(revision),
        )
        yield _comparison(runner, TITLES[revision], methods, with_shots(episodes, 1), (0.6, 0.7, 0.8, 0.9))


def five_shots(runner: Runner) -> Iterator[Table]:
    for revision in runner.revisions:
        methods = _methods(runner, revision, "common", "sst", "hu-similarity", "hu")
        yield _comparison(
            runner, TITLES[revision], methods, with_shots(runner.episodes(revision), 5), (0.7, 0.9)
        )


def _ablations(runner: Runner, revision: str) -> Methods:
    """Channels are not shuffled, since that would favour the matching module, which has no weights."""
    base = changed(runner.tuned("common"), shuffle_channels=False)
    return {
        name: runner.networks(revision, changed(base, enhance=enhance, align=align, match=match))
        for name, (enhance, align, match) in MODULES.items()
    }


def modules(runner: Runner) -> Iterator[Table]:
    for revision in runner.revisions:
        one, five = (with_shots(runner.episodes(revision), shots) for shots in (1, 5))
        methods = {**_ablations(runner, revision), **runner.default()}
        figures = {name: runner.figure(localizers, five) for name, localizers in methods.items()}
        rows = [
            [
                name,
                runner.figure(each, one),
                f,
                f.against(figures["All three"]),
                f.seeds(),
                _wrong(runner, each, five),
            ]
            for (name, each), f in zip(methods.items(), figures.values(), strict=True)
        ]
        yield Table(
            [TITLES[revision], "1 shot", "5 shots", "Against all three", "Seeds", "Wrong supports"], rows
        )


def tsne(runner: Runner) -> Iterator[Table]:
    shown, rows = {}, []
    for revision in runner.revisions:
        method = runner.method(revision, runner.tuned("common"))
        episodes = with_shots(runner.episodes(revision), 5)[:_EMBEDDED_EPISODES]
        if embeddings := [each for episode in episodes if (each := embed(method, episode))]:
            shown[TITLES[revision]] = embeddings[0]
            pairs = [(each.separation(each.before), each.separation(each.after)) for each in embeddings]
            means = (f"{100 * fmean(column):.1f}" for column in zip(*pairs, strict=True))
            rows.append([TITLES[revision], len(embeddings), *means])
    if shown:
        plots.tsne(runner.out / "tsne.png", shown)
        yield Table(["A right proposal is nearer, %", "Episodes", "Before", "After"], rows)


def shots(runner: Runner) -> Iterator[Table]:
    panels = {}
    for revision in runner.revisions:
        episodes = runner.episodes(revision)
        counts = range(1, min(len(episode.supports) for episode in episodes) + 1)
        panels[TITLES[revision]] = {
            name: {str(count): runner.figure(localizers, with_shots(episodes, count)) for count in counts}
            for name, localizers in _methods(runner, revision, "common").items()
        }
    yield from _curves(runner, "shots", "Shots", panels)


def support_length(runner: Runner) -> Iterator[Table]:
    """A network is trained for each length. The default method has no such setting."""
    panels = {}
    for revision in runner.revisions:
        episodes, base = with_shots(runner.episodes(revision), 5), runner.tuned("common")
        figures = {
            str(parts): runner.figure(runner.networks(revision, changed(base, support_parts=parts)), episodes)
            for parts in (2, 4, 6, 8)
        }
        level = {
            name: dict.fromkeys(figures, runner.figure(each, episodes))
            for name, each in runner.default().items()
        }
        panels[TITLES[revision]] = {NAMES["common"]: figures} | level
    yield from _curves(runner, "support-length", "Parts of a support", panels)


def proportion(runner: Runner) -> Iterator[Table]:
    panels = {}
    for revision in runner.revisions:
        episodes, bins = with_shots(runner.episodes(revision), 5), defaultdict(list)
        whole = runner.whole_clip(episodes)
        for at, (episode, (clip,)) in enumerate(zip(episodes, whole, strict=True)):
            if share := sum(end - start for start, end in episode.targets) / (clip.end_s - clip.start_s):
                bins[min(int(share * _BINS), _BINS - 1)].append(at)
        methods = _methods(runner, revision, "common")
        found = {name: [runner.find(each, episodes) for each in seeds] for name, seeds in methods.items()}
        panels[TITLES[revision]] = {
            name: {
                f"{100 * n // _BINS}–{100 * (n + 1) // _BINS} ({len(members)})": Figure(
                    [Pool([episodes[at] for at in members], [each[at] for at in members]) for each in seeds]
                )
                for n, members in sorted(bins.items())
            }
            for name, seeds in (found | {"Whole clip": [whole]}).items()
        }
    yield from _curves(runner, "proportion", "Action's share, % (episodes)", panels)


def noise(runner: Runner) -> Iterator[Table]:
    """Each kind of noise, as a difference from clean supports. THUMOS14's two classes allow only some."""
    for revision in runner.revisions:
        episodes, rows = with_shots(runner.episodes(revision), 5), []
        others = len({episode.label for episode in episodes}) - 1
        kinds = {
            name: with_noise(episodes, groups) for name, groups in NOISE.items() if len(groups) <= others
        }
        for name, localizers in _methods(runner, revision, "common", "hu").items():
            clean = runner.figure(localizers, episodes)
            rows.append(
                [name, clean, *(runner.figure(localizers, each).against(clean) for each in kinds.values())]
            )
        yield Table([TITLES[revision], "Clean", *kinds], rows)


def timelines(runner: Runner) -> Iterator[Table]:
    """The first three test episodes, unselected, at each method's own threshold."""
    queries = []
    for revision in runner.revisions:
        episodes, network = (
            runner.episodes(revision),
            Localizer.from_method(runner.method(revision, runner.tuned("common"))),
        )
        asked = [("1 shot", network, 1), ("5 shots", network, 5)]
        asked += [(f"{name}, 5 shots", localizer, 5) for name, (localizer,) in runner.default().items()]
        found = [runner.find(localizer, with_shots(episodes, count)) for _, localizer, count in asked]
        for at, (episode, (extent,)) in enumerate(
            zip(episodes, runner.whole_clip(episodes[:3]), strict=False)
        ):
            lanes = {"Truth": [Detection(*target, 1.0) for target in episode.targets]} | {
                name: [d for d in each[at] if d.score >= localizer.threshold]
                for (name, localizer, _), each in zip(asked, found, strict=True)
            }
            queries.append((f"{TITLES[revision]}: {episode.label}", extent, lanes))
    plots.timelines(runner.out / "timelines.png", queries)
    yield Table(["Segments shown", *lanes], [[title, *map(len, each.values())] for title, _, each in queries])


def images(runner: Runner) -> Iterator[Table]:
    """The supports are middle frames, which precomputed features cannot give. The first two methods train
    on them too; the others are handed them as pictures."""
    for revision in () if runner.settings.network.features else runner.revisions:
        trained = {
            NAMES[model]: runner.networks(revision, changed(runner.tuned(model), still_supports=True))
            for model in ("common", "zhang-style")
        }
        handed = {"Paper's network, trained on clips": runner.networks(revision, runner.tuned("common"))}
        handed |= runner.default()
        for count in (1, 5):
            episodes = with_shots(runner.episodes(revision), count)
            pictures = dict.fromkeys(handed, with_images(episodes, runner.out / "images"))
            title = f"{TITLES[revision]}, {count}-image"
            yield _comparison(runner, title, trained | handed, episodes, episodes_of=pictures)


def transfer(runner: Runner) -> Iterator[Table]:
    for path in runner.transfer:
        episodes = read_episodes(path, ids_only=bool(runner.settings.network.features))
        one, five, rows = with_shots(episodes, 1), with_shots(episodes, 5), []
        for name, each in _methods(runner, "multi_instance", *_models(runner)).items():
            most = one if name == NAMES["feng"] else five
            figures = runner.figure(each, one), runner.figure(each, five) if most is five else ""
            rows.append([name, *figures, _wrong(runner, each, most)])
        yield Table([path.resolve().parent.name, "1 shot", "5 shots", "Wrong supports"], rows)


def training_classes(runner: Runner) -> Iterator[Table]:
    """Not the paper's: tells a network that cannot read supports from one that fails only on new classes."""
    revision, rows = runner.revisions[0], []
    episodes = runner.corpus(revision, runner.settings.network).training.fixed_episodes(
        _TRAINING_EPISODES, 5, 0
    )
    baselines = _methods(
        runner, revision, "hu", *(model for model in _models(runner) if model in SEQUENCE_MODELS)
    )
    for name, each in {**_ablations(runner, revision), **baselines}.items():
        asked = with_shots(episodes, 1) if name == NAMES["feng"] else episodes
        rows.append([name, runner.figure(each, asked), _wrong(runner, each, asked)])
    yield Table(["Training videos", "AP", "Wrong supports"], rows)


def departures(runner: Runner) -> Iterator[Table]:
    """Not the paper's: what each of our changes to it is worth, on validation classes."""
    revision = runner.revisions[0]
    methods = {
        name: runner.networks(revision, changed(runner.settings, **values))
        for name, values in DEPARTURES.items()
    } | runner.default()
    yield _comparison(runner, "Option", methods, with_shots(runner.episodes(revision, "validation"), 5))


STUDIES: dict[str, Callable[[Runner], Iterator[Table]]] = {
    study.__name__.replace("_", "-"): study
    for study in (
        *(statistics, tuning, one_shot, five_shots, modules, tsne, shots, support_length),
        *(proportion, noise, timelines, images, transfer, training_classes, departures),
    )
}
