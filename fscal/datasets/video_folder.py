"""A data set's folder of videos, and the ids by which they are found in it."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from fscal.annotations.finder import VideoFinder, bare, may_be_video
from fscal.annotations.names import action_name
from fscal.errors import InputError


class VideoFolder(VideoFinder):
    """Finds only what is inside `folder`, at any depth. Names are also tried in `other_homes`."""

    def __init__(self, folder: Path, other_homes: Sequence[Path] = ()):
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder")
        self.folder, self._paths = folder, dict.fromkeys(map(str, sorted(folder.rglob("*"))))
        super().__init__([folder, *other_homes], self._paths)

    @classmethod
    def beside(
        cls, listing: Path, named: str | None = None, other_homes: Sequence[Path] = ()
    ) -> "VideoFolder":
        """The folder that the file with the ids has `named`, `videos/` beside it, or else its own."""
        nested = listing.parent / (named or "videos")
        return cls(nested if named or nested.is_dir() else listing.parent, other_homes)

    @property
    def is_empty(self) -> bool:
        return not any(map(may_be_video, self._paths))

    @cached_property
    def _by_real_path(self) -> dict[str, str]:
        return {os.path.realpath(path): path for path in self._paths}

    def search(self, name: str, homes: Sequence[Path]) -> str:
        path = super().search(name, homes)
        if inside := path if path in self._paths else self._by_real_path.get(os.path.realpath(path)):
            return inside
        raise InputError(f"{name}: no video file of the folder")

    def path_of(self, video_id: str) -> str:
        try:
            return self.find(video_id)
        except InputError as error:
            raise InputError(f"{self.folder}: {error}") from None

    def id_of(self, name: str) -> str:
        """As near to the name as finds the video again with only the folder to go by."""
        path, plain = self.find(name), bare(name)
        inner = Path(path).relative_to(self.folder)
        with suppress(InputError):
            spellings = inner.with_suffix("").as_posix(), inner.stem
            if {plain, f"v_{plain}"}.intersection(spellings) and self.search(plain, [self.folder]) == path:
                return plain
        return inner.as_posix()


def video_ids(names: Sequence[str], folder: VideoFolder | None) -> dict[str, str]:
    """All names of one video get the same id. A missing video's is its name."""
    if folder is None:
        return {name: action_name(bare(name)) for name in names}
    ids: dict[str, str] = {}
    return {
        name: ids.setdefault(folder.find(name), folder.id_of(name)) if folder.has(name) else name
        for name in names
    }
