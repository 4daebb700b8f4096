"""`python -m benchmarks.experiments`"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro

from benchmarks.experiments.runner import Runner
from benchmarks.experiments.studies import STUDIES
from fscal.cli.console import command, stdout
from fscal.devices import choose_device
from fscal.errors import InputError
from fscal.files import write_text
from fscal.network.config import NetworkConfig
from fscal.training.config import TrainingConfig
from fscal.training.presets import PRESETS, Settings


@dataclass(frozen=True)
class Options:
    """Run the paper's experiments and write their tables and plots. A second run reuses what is finished."""

    data: Path
    """A folder that fscal.prepare wrote."""
    out: Path
    """Where the trained networks, their detections, the tables and the plots go."""
    only: Annotated[tuple[str, ...], tyro.conf.arg(help="Any of: " + ", ".join(STUDIES))] = tuple(STUDIES)
    revisions: tuple[Literal["multi_instance", "common_instance"], ...] = (
        "multi_instance",
        "common_instance",
    )
    """Settings are chosen on the first one's validation classes."""
    seeds: int = 3
    """Trainings behind each figure."""
    rates: tuple[float, ...] = (3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2)
    """The learning rates that every model's search may reach, from the middle ones. Empty: no search."""
    longer: int = 3
    """The search also trains every model this many times as long."""
    transfer: tuple[Path, ...] = ()
    """Episode files of other data sets, on which the multi-instance networks are scored too."""
    default_method: bool = True
    """Add the training-free method to each comparison. It needs the videos."""
    preset: Literal["recommended", "paper", "demo"] = "recommended"
    """The values that the options below start from."""
    device: str | None = None
    """cpu, cuda or cuda:N. None: a GPU if there is one."""
    network: Annotated[NetworkConfig, tyro.conf.OmitArgPrefixes] = Settings.network
    training: Annotated[TrainingConfig, tyro.conf.OmitArgPrefixes] = Settings.training


def main(argv: Sequence[str] | None = None) -> None:
    first = tyro.cli(Options, args=argv)
    preset = PRESETS[first.preset]
    default = Options(first.data, first.out, network=preset.network, training=preset.training)
    options = tyro.cli(Options, args=argv, default=default)
    with command():
        settings = Settings(options.network, options.training)
        settings.check()
        if unknown := set(options.only) - STUDIES.keys():
            raise InputError(f"--only {min(unknown)}: choose from {', '.join(STUDIES)}")
        if not options.revisions:
            raise InputError("--revisions: at least one is needed")
        if not all(value > 0 for value in (options.seeds, options.longer, *options.rates)):
            raise InputError("--seeds, --longer and --rates must be positive")
        runner = Runner(
            data=options.data,
            out=options.out,
            settings=settings,
            revisions=options.revisions,
            seeds=options.seeds,
            rates=options.rates,
            longer=options.longer,
            transfer=options.transfer,
            default_method=options.default_method and not options.network.features,
            device=choose_device(options.device),
        )
        for name in options.only:
            text = "\n".join(table.markdown() for table in STUDIES[name](runner))
            write_text(options.out / f"{name}.md", text)
            stdout.print(f"## {name}\n\n{text}")


if __name__ == "__main__":
    main()
