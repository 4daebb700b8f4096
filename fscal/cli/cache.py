"""The command that shows, clears or fills the feature cache."""

import logging
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import tyro
from rich.filesize import decimal
from tyro.conf import Positional, arg

from fscal.cli.console import command, stdout
from fscal.cli.options import (
    ClusterOption,
    CropOption,
    DeviceOption,
    FpsOption,
    PresetOption,
    refuse_second_crop,
    to_crop,
)
from fscal.errors import InputError
from fscal.timeline.spans import total_s

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    """Show the feature cache. FSCAL_CACHE moves it, and FSCAL_CACHE_GB sets its size limit.

    `fscal cache fill PATH...` computes the features of videos ahead of any search.
    """

    clear: bool = False
    """Delete its entries. Other files in the folder stay."""


@dataclass(frozen=True)
class FillOptions:
    """Compute and store the features of videos, so that searches with the same settings decode nothing."""

    paths: Annotated[Positional[tuple[str, ...]], arg(metavar="PATH [PATH ...]", help_behavior_hint="")]
    """Videos, or folders of videos."""
    crop: CropOption = None
    fps: FpsOption = None
    preset: PresetOption = "balanced"
    device: DeviceOption = None
    cluster: ClusterOption = None


def _show(clear: bool = False) -> None:
    from fscal.features.store import cache_folder, current_store, limit_bytes

    store, limit = current_store(), limit_bytes()
    if clear:
        stdout.print(f"Freed:   {decimal(sum(entry.size for entry in store.entries()))}")
        store.clear()
    entries = store.entries()
    stdout.print(f"Folder:  {cache_folder()}")
    stdout.print(f"Entries: {len(entries)}")
    stdout.print(f"Size:    {decimal(sum(entry.size for entry in entries))} of {decimal(limit)}")


def _fill(options: FillOptions) -> None:
    if not options.paths:
        raise InputError("fill needs at least one file or folder")
    from fscal.search.cluster import open_workers
    from fscal.search.fill import Filler, fill

    load = partial(Filler, options.preset, options.device, to_crop(options.crop), options.fps)
    with open_workers(load, options.cluster, options.device) as workers:
        filled = fill(options.paths, workers)
    hours = sum(total_s(video.stretches) for video in filled.videos) / 3600
    stdout.print(f"Videos:  {len(filled.videos):,}, lasting {hours:,.2f} h")
    _show()
    if filled.partial:
        log.error("could read only a part of %s", ", ".join(filled.partial))
    if filled.failures:
        log.error("could not read %s", ", ".join(filled.failures))
    if filled.failures or filled.partial:
        sys.exit(1)


def main(argv: Sequence[str] | None = None) -> None:
    argv = list(sys.argv[1:] if argv is None else argv)
    with command():
        if argv[:1] == ["fill"]:
            refuse_second_crop(argv)
            _fill(tyro.cli(FillOptions, args=argv[1:], prog="fscal cache fill"))
        else:
            flags = (tyro.conf.FlagCreatePairsOff,)
            _show(tyro.cli(Options, args=argv, prog="fscal cache", config=flags).clear)
