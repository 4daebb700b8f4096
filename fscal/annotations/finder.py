"""From a video's name, as annotations write it, to its file."""

# os.path answers False for names that are too long or hold a NUL, and is far quicker for each row.
# ruff: noqa: PTH100, PTH111, PTH112, PTH120, PTH122

import logging
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from fscal.annotations.names import action_name, some
from fscal.errors import InputError
from fscal.video import VIDEO_SUFFIXES, probe
from fscal.video.numbered import exists, sequences
from fscal.video.records import VideoInfo

log = logging.getLogger(__name__)
Describe = Callable[[str], VideoInfo]

# What is kept beside a video under the same name, and need not be opened to be ruled out.
_SIDECARS = (
    *(".csv", ".tsv", ".txt", ".xlsx", ".json", ".gz", ".boris", ".eaf", ".pfsx", ".xml", ".md"),
    *(".srt", ".vtt", ".wav", ".npy", ".npz", ".pkl", ".pt", ".h5", ".safetensors"),
)
_ESCAPED_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")  # as fscal writes a file name that is not UTF-8


def suffix_of(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def bare(name: str) -> str:
    """The name with forward slashes and without a video's suffix."""
    name = name.replace("\\", "/")
    return name.rpartition(".")[0] if suffix_of(name) in VIDEO_SUFFIXES else name


def _parts(path: str) -> tuple[str, ...]:
    parts = re.split(r"[\\/]", unicodedata.normalize("NFKC", path).casefold())
    return tuple(part for part in parts if part not in ("", "."))


def names_of(file_name: str) -> list[str]:
    """What a video goes by, the nearest first: with or without its suffix or ActivityNet's `v_`."""
    stem = file_name if file_name.endswith(_SIDECARS) else file_name.rpartition(".")[0] or file_name
    return [file_name, stem, file_name.removeprefix("v_"), stem.removeprefix("v_")]


def _by_name(paths: Iterable[str]) -> dict[str, list[str]]:
    index = defaultdict(list)
    for path in paths:
        name = "".join(_parts(path)[-1:])
        uploaded = re.sub(r"[^-\w.]", "", name.replace(" ", "_"))  # as Label Studio stores it
        for key in {*names_of(name), uploaded}:
            index[key].append(path)
    return index


class VideoFinder:
    """A name is tried in each of `homes`, and then as the end of the path of one of the `listed` files.

    Of a full path from another computer, the longest end that fits counts. `queries` are known to be videos.
    """

    def __init__(
        self,
        homes: Sequence[Path] = (),
        listed: Iterable[str] = (),
        queries: Sequence[str] = (),
        describe: Describe = probe,
    ):
        self.homes, self.queries, self._known = homes, queries, set(queries)
        self._listed = _by_name([*queries, *listed])
        self._describe, self._answers = cache(describe), dict[str, str | InputError]()
        self._in_folder, self._by_folders = cache(self._index_folder), cache(self._index_namesakes)

    def find(self, name: str) -> str:
        if name not in self._answers:
            try:
                self._answers[name] = self.search(name, self.homes)
            except InputError as error:
                self._answers[name] = error.with_traceback(None)
        if isinstance(answer := self._answers[name], InputError):
            raise InputError(str(answer))
        return answer

    def has(self, name: str) -> bool:
        with suppress(InputError):
            return bool(self.find(name))
        return False

    def is_only_query(self, name: str) -> bool:
        return list(map(os.path.realpath, self.queries)) == [os.path.realpath(self.find(name))]

    def describe(self, name: str) -> VideoInfo:
        return self._describe(self.find(name))

    def tell_matches(self, names: Iterable[str]) -> None:
        """Say which files were taken for names that are not their paths."""
        paths = {name: self.find(name) for name in dict.fromkeys(names) if self.has(name)}
        written = {name: {name, *(str(home / name) for home in self.homes)} for name in paths}
        if taken := [f"{path} for {name}" for name, path in paths.items() if path not in written[name]]:
            log.info("taking %s", some(taken, 2))
        first_names: dict[str, str] = {}
        for name, path in paths.items():
            # Of day1/cage.mp4 and day2/cage.mp4 on another computer, only one may have been copied.
            first = first_names.setdefault(path, name) if len(_parts(name)) > 1 else name
            if _parts(first)[-2:-1] != _parts(name)[-2:-1]:
                log.warning("%s and %s are both taken to be %s", first, name, path)

    def search(self, name: str, homes: Sequence[Path]) -> str:
        name = _ESCAPED_BYTE.sub(lambda escape: chr(int(escape[1], 16)), name)
        spelled = os.path.expanduser(name.replace("\\", "/"))
        for path in (str(home / spelling) for home in homes for spelling in (name, spelled)):
            if path in self._known or (exists(path) and not os.path.isdir(path)):
                return path
        if name in self._known:
            return name
        groups = list(self._candidates(spelled, homes)) if _parts(name) else []
        last = spelled.rstrip("/").rpartition("/")[2]
        for is_fit in self._is_video_by_name, self._is_video_by_content, self._is_other_footage:
            for group in groups:
                if fitting := [path for path in group if is_fit(path, last)]:
                    return _only(name, last, fitting)
        raise InputError(f"{action_name(name)}: no such file")

    def _candidates(self, name: str, homes: Sequence[Path]) -> Iterator[list[str]]:
        *folders, last = _parts(name)
        parent = os.path.dirname(name.rstrip("/"))
        for home in homes:
            yield self._in_folder(home / parent).get(last, [])
        if last in self._listed:
            is_foreign = re.match("/|[a-zA-Z]:/", name) and (parent == "/" or not os.path.isdir(parent))
            for skipped in range(len(folders) + 1 if is_foreign else 1):
                yield self._by_folders(last).get(tuple(folders[skipped:]), [])

    def _index_folder(self, folder: Path) -> dict[str, list[str]]:
        try:
            return _by_name(map(str, sorted(folder.iterdir())))
        except (OSError, ValueError):
            return {}

    def _index_namesakes(self, last: str) -> dict[tuple[str, ...], list[str]]:
        """Under each end of their folder's path, since thousands of files may have one name."""
        index = defaultdict(list)
        for path in self._listed[last]:
            folders = _parts(os.path.abspath(path))[:-1]
            for skipped in range(len(folders) + 1):
                index[folders[skipped:]].append(path)
        return index

    def _is_video_by_name(self, path: str, last: str) -> bool:
        is_named = suffix_of(path) in VIDEO_SUFFIXES or _parts(path)[-1:] == _parts(last)
        return path in self._known or (is_named and not Path(path).is_dir())

    def _is_video_by_content(self, path: str, last: str) -> bool:
        with suppress(InputError):
            return Path(path).is_file() and not self._describe(path).is_still
        return False

    def _is_other_footage(self, path: str, last: str) -> bool:
        """A folder of frames, or a still."""
        with suppress(InputError, OSError):
            if Path(path).is_dir():
                return bool(sequences(file.name for file in Path(path).iterdir()))
            return self._describe(path).is_still
        return False


def _only(name: str, last: str, paths: list[str]) -> str:
    """The one file among those that fit, where the very spelling outranks a loose one."""
    if len(paths) > 1:
        exact = [path for path in paths if last in (Path(path).name, Path(path).stem)]
        paths = list({os.path.realpath(path): path for path in reversed(exact or paths)}.values())[::-1]
    if len(paths) > 1:
        raise InputError(f"{name}: could be {paths[0]} or {paths[1]}; write its path")
    return paths[0]


def may_be_video(path: str) -> bool:
    return not path.lower().endswith(_SIDECARS) and not os.path.isdir(path)
