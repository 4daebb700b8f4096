"""Doing one piece of work for each of many videos."""

from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import torch

from fscal.devices import blaming_device
from fscal.errors import FatalError, reason_for
from fscal.progress import OnProgress
from fscal.video.records import VideoInfo


class Reader(Protocol):
    """What a worker loads once and then uses for every video, such as a `Localizer`."""

    device: torch.device

    @property
    def key(self) -> str:
        """The same for two readers only if they give the same results."""

    def describe(self, path: str) -> VideoInfo: ...


type Work[ReaderT: Reader, Item, Done] = Callable[[ReaderT, Item, OnProgress], Done]


@dataclass(frozen=True)
class Failure:
    reason: str


def ignore(*arguments: object) -> None:
    pass


def attempt[ReaderT: Reader, Item, Done](
    work: Work[ReaderT, Item, Done], reader: ReaderT, item: Item, on_progress: OnProgress = ignore
) -> Done | Failure:
    try:
        with blaming_device(reader.device):
            return work(reader, item, on_progress)
    except FatalError:
        raise
    except Exception as error:  # whatever one file does to a decoder, the others are still read
        return Failure(reason_for(error))


class Workers[ReaderT: Reader]:
    """This process as the only worker."""

    def __init__(self, reader: ReaderT):
        self.reader = reader

    def map[Item, Done](
        self,
        work: Work[ReaderT, Item, Done],
        items: Mapping[str, Item],
        on_progress: OnProgress = ignore,
        check: Callable[[], None] = ignore,
    ) -> Generator[tuple[str, Done | Failure], None, None]:
        """`items` are keyed by the path of their video. Each path comes back once, in any order.

        Any other process first calls `check`, which raises if it does not see the files that this one sees.
        """
        for path, item in items.items():
            yield path, attempt(work, self.reader, item, on_progress)


def size_of(path: str) -> int:
    try:
        return Path(path).stat().st_size
    except (OSError, ValueError):
        return 0  # the worker that opens it says why
