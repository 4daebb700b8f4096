"""Features that were computed elsewhere, read by their video's id."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from functools import cache, lru_cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile
from zlib import error as ZlibError

import h5py
import numpy as np
import torch
from torch import Tensor

from fscal.annotations.finder import names_of
from fscal.errors import InputError
from fscal.features.digest import content_digest
from fscal.timeline.steps import Features, Timeline
from fscal.video import probe
from fscal.video.records import Clip, VideoInfo

_SLACK_S, _SLACK_SHARE = 1.0, 0.01  # annotated durations are rounded, and so are frame rates


@contextmanager
def _arrays(path: Path) -> Iterator[Any]:
    """An array, or a mapping from names to arrays or to further mappings."""
    try:
        if h5py.is_hdf5(path):
            with h5py.File(path) as file:
                yield file
        else:
            with path.open("rb") as stream:
                yield np.load(stream, allow_pickle=False)
    except InputError:
        raise
    except (ValueError, EOFError, BadZipFile, ZlibError, OSError):
        raise InputError(f"{path}: not a readable .npy, .npz or HDF5 file of numbers") from None


def _only_array(entry: Any, origin: str) -> np.ndarray:
    while hasattr(entry, "keys"):
        if len(names := list(entry)) != 1:
            raise InputError(f"{origin}: expected one array, but it holds {names}")
        entry = entry[names[0]]
    return np.asarray(entry)


class PrecomputedFeatures:
    """Row i of a video describes its frames [i stride, i stride + window), at `fps` frames a second."""

    def __init__(self, path: Path, fps: float, stride: float, window: float, device: torch.device):
        self._path, self._fps, self._device = path, fps, device
        self.step_s, self._window_s = stride / fps, window / fps
        self._timing = f"{fps:g} frames a second, stride {stride:g} and window {window:g}"
        self.definition = f"precomputed at {self._timing}"
        self._places: dict[str, list[tuple[Path, str | None]]] = defaultdict(list)
        if path.is_dir():
            for file in sorted(path.rglob("[!.]*")):
                if file.suffix.lower() in (".npy", ".npz"):
                    self._places[file.stem].append((file, None))
        elif path.is_file():
            with _arrays(path) as content:
                self._places.update({name: [(path, name)] for name in getattr(content, "keys", list)()})
        if not self._places:
            raise InputError(f"{path}: not a folder of .npy or .npz files, nor a file with an array a video")
        self._owners: dict[str, str] = {}
        self._rows, self.describe = lru_cache(8)(self._read), cache(self._describe)
        self._row_count = cache(self._count_rows)
        self.channels = 0
        self.channels = self._rows(min(self._places)).shape[1]

    def _name(self, video: str) -> str:
        names = names_of(Path(video).name)
        name = next(filter(self._places.__contains__, [*names, *(f"v_{name}" for name in names)]), None)
        if name is None:
            raise InputError(f"{self._path}: no features for the video {video!r}")
        if Path(owner := self._owners.setdefault(name, video)).resolve() != Path(video).resolve():
            raise InputError(f"{self._path}: the features {name!r} could be those of {owner} or of {video}")
        return name

    def _read(self, name: str) -> Tensor:
        (file, key), *others = self._places[name]
        if others:
            raise InputError(f"{self._path}: the features {name!r} could be {file} or {others[0][0]}")
        origin = f"{file}: {key}" if key else str(file)
        with _arrays(file) as content:
            values = _only_array(content[key] if key else content, origin)
        if values.ndim != 2 or not values.size or values.dtype.kind not in "fiu":
            raise InputError(
                f"{origin}: expected numbers [time, channels], not {values.dtype} {values.shape}"
            )
        if self.channels not in (0, values.shape[1]):
            raise InputError(
                f"{origin}: {values.shape[1]} channels, but {min(self._places)!r} has {self.channels}; "
                "time must be the first axis"
            )
        rows = torch.from_numpy(values.astype(np.float32))
        if not rows.isfinite().all():
            raise InputError(f"{origin}: some values are not finite")
        return rows

    def _count_rows(self, video: str) -> int:
        return len(self._rows(self._name(video)))

    def covered_s(self, video: str) -> float:
        """A step for each row. Extractors differ at the end, so the video may be a window longer."""
        return self._row_count(video) * self.step_s

    def require_fit(self, video: str, end_s: float, is_duration: bool) -> None:
        """The features must reach `end_s`, and stop there if it is the video's duration."""
        covered_s, slack_s = self.covered_s(video), _SLACK_S + _SLACK_SHARE * end_s
        too_long = is_duration and covered_s > end_s + self.step_s + slack_s
        if too_long or covered_s < end_s - self._window_s - slack_s:
            raise InputError(
                f"{self._path}: at {self._timing}, the features of {video!r} cover {covered_s:.1f} s, but "
                + (f"it lasts {end_s:.1f} s" if is_duration else f"it is annotated up to {end_s:.1f} s")
            )

    def _describe(self, path: str) -> VideoInfo:
        """Without the video itself, its duration is the longest that the features allow."""
        if not Path(path).is_file():
            return VideoInfo(
                path, self.covered_s(path) + self._window_s, Fraction(self._fps), 0, 0, "features"
            )
        info = probe(path)
        self.require_fit(path, info.duration_s, is_duration=True)
        file, _ = self._places[self._name(path)][0]
        return replace(info, reading=f"features {content_digest(str(file))}")

    def features(self, clip: Clip, on_progress: Callable[[float], None] = lambda _: None) -> Features:
        """A step is centred on its row's window. The first and last rows also stand for the video's ends."""
        assert clip.end_s is not None
        rows, origin_s = self._rows(self._name(clip.path)), (self._window_s - self.step_s) / 2
        first = math.floor(round((clip.start_s - origin_s) / self.step_s, 4))
        stop = max(math.ceil(round((clip.end_s - origin_s) / self.step_s, 4)), first + 1)
        on_progress(clip.end_s - clip.start_s)
        return Features(
            rows[torch.arange(first, stop).clamp(0, len(rows) - 1)].to(self._device),
            Timeline(origin_s + first * self.step_s, self.step_s, clip.start_s, clip.end_s),
        )
