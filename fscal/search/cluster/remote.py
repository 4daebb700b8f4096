"""A cluster's worker: what the driver sends to set it up, and its reply for one video."""

import logging
import os
import pickle
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from textwrap import shorten
from typing import Any

import torch

from fscal.errors import FatalError, InputError, reason_for
from fscal.features.store import cache_folder
from fscal.search.workers import Reader, Work, attempt


class Messages(logging.Handler):
    """What fscal has logged in this process, in order, each message once and with its level."""

    def __init__(self) -> None:
        super().__init__()
        self.levels: dict[str, int] = {}

    def emit(self, record: logging.LogRecord) -> None:
        self.levels[record.getMessage()] = record.levelno


@dataclass(frozen=True)
class Setup[ReaderT: Reader]:
    """What makes a worker give the results that the driver would."""

    load: Callable[[], ReaderT]
    key: str
    check: Callable[[], None]
    threads: int
    folder: Path
    environment: dict[str, str]

    def reader(self) -> ReaderT:
        with suppress(OSError):  # only relative paths need it
            os.chdir(self.folder)
        os.environ.update(self.environment)
        torch.set_num_threads(self.threads)
        self.check()
        reader = self.load()
        if reader.key != self.key:
            own = " ".join(word for word in reader.key.split() if word not in self.key.split())
            raise InputError(f"its model differs from this machine's ({shorten(own, 100)})")
        return reader


@dataclass(frozen=True)
class Unfit:
    """The fault is the worker's, so no video is blamed."""

    reason: str

    @classmethod
    def here(cls, error: Exception) -> "Unfit":
        return cls(f"the worker on {socket.gethostname()} cannot work: {reason_for(error)}")


class RemoteWorker[ReaderT: Reader]:
    def __init__(self, setup: Setup[ReaderT], work: Work[ReaderT, Any, Any]):
        self._work, self._messages = work, Messages()
        logging.getLogger("fscal").setLevel(logging.INFO)
        logging.getLogger("fscal").addHandler(self._messages)
        self._reader: ReaderT | Unfit
        try:
            self._reader = setup.reader()
        except Exception as error:
            self._reader = Unfit.here(error)

    def __call__(self, row: dict[str, bytes]) -> dict[str, bytes]:
        path, item = pickle.loads(row["task"])
        try:
            done = (
                self._reader if isinstance(self._reader, Unfit) else attempt(self._work, self._reader, item)
            )
        except FatalError as error:
            done = Unfit.here(error)
        messages, self._messages.levels = self._messages.levels, {}
        return {"reply": pickle.dumps((path, done, messages))}


def user_settings() -> dict[str, str]:
    """Those that the user has set; otherwise each machine has its own."""
    values = {name: os.environ.get(name, "") for name in ("FSCAL_CACHE_GB", "FSCAL_DECODER")}
    values["FSCAL_CACHE"] = str(cache_folder())
    return {name: value for name, value in values.items() if os.environ.get(name)}
