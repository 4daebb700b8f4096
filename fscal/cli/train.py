"""The command that trains a network on annotated videos, and scores it."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from fscal.cli import localize
from fscal.cli.console import command, stdout
from fscal.cli.train_options import Options, parse, save_options, with_backbone
from fscal.progress import progress_bar, task
from fscal.training.runs import SETTINGS_FILE, open_run, saving

if TYPE_CHECKING:
    from fscal.datasets.records import Episode
    from fscal.training.processes import Processes

_TEST_EPISODES = "episodes_testing.json"  # of a prepared data set; also the last file that the demo writes
_FOUND = "found"


def _arguments(**options: Sequence[object]) -> list[str]:
    words = []
    for name, values in options.items():
        words += [f"--{name}", *(f"./{v}" if str(v).startswith("-") else str(v) for v in values)]
    return words


def _print_command(module: str, arguments: Sequence[str]) -> None:
    stdout.print(shlex.join(["python", "-m", f"fscal.{module}", *arguments]))


def _next_step(options: Options, run: Path, episode: "Episode") -> list[str]:
    """Print a command to try. Returns its arguments if it is the demo's search, which takes a moment."""
    if options.network.features:  # `localize` needs videos, and these are ids
        if options.data and (episodes := options.data / _TEST_EPISODES).is_file():
            stdout.print("\nTo score it on the test classes:\n")
            _print_command("evaluate", _arguments(episodes=[episodes], checkpoint=[run]))
        return []
    times = " and ".join(f"{start_s:g}-{end_s:g} s" for start_s, end_s in episode.targets)
    # `localize` searches whole videos, where a range's action may occur again.
    where = "and may also be elsewhere" if episode.query.end_s else "in the query"
    stdout.print(
        f"\n{'To find' if options.data else 'Finding'} {episode.label!r}, which is at {times} {where}:\n"
    )
    search = _arguments(
        support=episode.supports, query=[episode.query.path], out=[run / _FOUND], checkpoint=[run]
    )
    search += ["--device", options.device] if options.device else []
    _print_command("localize", search)
    return [] if options.data else search


def _start(options: Options, stack: ExitStack) -> tuple[str, str]:
    """The run's folder, and the backbone that all its processes use."""
    from fscal.training.pinning import pinned_backbone

    name = options.data.resolve().name if options.data else "demo"
    run = stack.enter_context(open_run(options.out, name, options.resume))
    backbone = pinned_backbone(options.network, run)
    if not (run / SETTINGS_FILE).exists():  # a resumed run keeps its own until the new ones are accepted
        save_options(with_backbone(options, backbone), run)
    return str(run), backbone


def _generate(folder: Path, seed: int, on_progress: Callable[[float], None]) -> None:
    from fscal.datasets import demo

    with saving(folder):
        demo.write_demo(folder, seed, on_progress)


def _run(options: Options, run: Path, processes: "Processes") -> list[str]:
    """Returns the arguments of a search to run next, if any."""
    from fscal.datasets.episodes import read_episodes
    from fscal.evaluation import evaluate
    from fscal.files import write_text
    from fscal.network.checkpoint import WEIGHTS_FILE
    from fscal.search.localizer import Localizer
    from fscal.training.corpus import open_corpus
    from fscal.training.loading import fill_cache
    from fscal.training.loop import train
    from fscal.training.validation import validation_episodes

    config, data, bar = options.training, options.data or run / "data", progress_bar()
    bar.disable = not processes.is_main
    with bar:
        if options.data is None and not processes.on_main((data / _TEST_EPISODES).exists):
            processes.on_main(_generate, data, config.seed, task(bar, "Generating videos"))
        corpus = open_corpus(data, options.network, processes.device)
        fill_cache(corpus, processes, task(bar, "Extracting features"))
        accept = partial(processes.on_main, save_options, options, run) if options.resume else lambda: None
        best = train(
            corpus, config, run / WEIGHTS_FILE, processes, task(bar, "Training"), options.run, accept
        )
        processes.part()
        if not processes.is_main:
            return []
        episodes = (
            validation_episodes(corpus, config) if options.data else read_episodes(data / _TEST_EPISODES)
        )
        shots = min(config.shots, *(len(episode.supports) for episode in episodes))
        report = evaluate(Localizer(run, device=processes.device), episodes, shots, task(bar, "Scoring"))
    with saving(run / "report.json"):
        write_text(run / "report.json", report.to_json())

    classes = (
        "validation classes, which also chose it" if options.data else "test classes, which it never saw"
    )
    stdout.print(f"Saved iteration {best.iteration} in {run}. On the {classes}:\n")
    stdout.print(report.table())
    return _next_step(options, run, episodes[0])


def main(argv: Sequence[str] | None = None) -> None:
    with command(), ExitStack() as stack:
        options = parse(argv)

        from fscal.training.processes import Processes, own_device

        processes = Processes(own_device(options.device))
        processes.hush_others()
        run, backbone = processes.on_main(_start, options, stack)
        search = _run(with_backbone(options, backbone), Path(run), processes)
    if search:
        from fscal.review import REPORT_FILE

        stdout.print()
        localize.main(search)
        stdout.print(f"\nOpen {Path(run, _FOUND, REPORT_FILE)} in a browser to play the hits.")
