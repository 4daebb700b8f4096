"""The options that more than one command takes. Nothing here loads torch."""

import logging
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from tyro.conf import arg

from fscal.errors import InputError
from fscal.features.presets import Preset

if TYPE_CHECKING:
    from fscal.video.records import Crop

log = logging.getLogger(__name__)

CropOption = Annotated[
    tuple[int, int, int, int] | None,
    arg(
        metavar="LEFT TOP WIDTH HEIGHT",
        help="Look only at this rectangle of the picture, in pixels.",
        help_behavior_hint="",
    ),
]
FpsOption = Annotated[
    float | None,
    arg(
        metavar="RATE",
        help="Frames a second, for raw streams, stacks, folders of frames and marks that state none.",
        help_behavior_hint="",
    ),
]
PresetOption = Annotated[Preset, arg(help="Trades speed against accuracy.")]
DeviceOption = Annotated[
    str | None,
    arg(
        metavar="DEVICE",
        help="A torch device, such as cpu or cuda:1. The default is the GPU if there is one.",
        help_behavior_hint="",
    ),
]
ClusterOption = Annotated[
    str | None,
    arg(
        metavar="local|HOST:PORT",
        help="Spread the videos over a Ray cluster: a private one on this machine, or the one given.",
        help_behavior_hint="",
    ),
]


def refuse_second_crop(argv: Sequence[str]) -> None:
    """The parser would keep the last one, and the user would believe that both were searched."""
    if sum(word.partition("=")[0] == "--crop" for word in argv) > 1:
        log.error("--crop is given twice, and only one is allowed; run once for each rectangle")
        sys.exit(2)


def to_crop(numbers: tuple[int, int, int, int] | None) -> "Crop | None":
    from fscal.video.records import Crop

    if numbers and (min(numbers[:2]) < 0 or min(numbers[2:]) < 1):
        raise InputError("--crop takes a left and top of 0 or more, then a width and height of 1 or more")
    return Crop(*numbers) if numbers else None
