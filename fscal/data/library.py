"""The video files behind the names that annotations use."""

from contextlib import suppress
from pathlib import Path, PurePosixPath

from fscal.annotations.names import action_name
from fscal.data.folder import VideoFolder
from fscal.data.media import Media
from fscal.errors import InputError
from fscal.records import VideoInfo
from fscal.video import VIDEO_SUFFIXES, probe


class Library:
    """Gives all names of one video the same id, by which a `VideoFolder` finds it again.

    With no `files`, `folder` is None and the ids are only the names.
    """

    def __init__(self, listing: Path, files: VideoFolder | None):
        self._files, videos = files, files.videos if files else []
        self.folder = files.folder.resolve() if files else None
        self._media = Media(listing, videos, probe)
        self._in_folder = {Path(path).resolve(): Path(path) for path in videos}
        self._ids: dict[str, str] = {}
        self._paths: dict[str, str] = {}
        self._ids_by_path: dict[str, str] = {}
        self._described: dict[str, VideoInfo | None] = {}
        self.problems: dict[str, str] = {}  # why an id has no usable file

    def id_of(self, name: str) -> str:
        if name not in self._ids:
            self._ids[name] = self._identify(name)
        return self._ids[name]

    def _identify(self, name: str) -> str:
        plain = name.replace("\\", "/")
        if (suffix := PurePosixPath(plain).suffix).lower() in VIDEO_SUFFIXES:
            plain = plain.removesuffix(suffix)
        if self._files is None:
            return action_name(plain)
        try:
            path = self._find(self._files, name)
        except InputError as error:
            self.problems[name] = str(error)
            return name
        video_id = Path(path).relative_to(self._files.folder).as_posix()
        with suppress(InputError):
            video_id = plain if self._files.path_of(plain) == path else video_id
        video_id = self._ids_by_path.setdefault(path, video_id)
        self._paths[video_id] = path
        return video_id

    def _find(self, files: VideoFolder, name: str) -> str:
        if files.candidates(name):
            return files.path_of(name)
        if (path := self._in_folder.get(Path(self._media.find(name)).resolve())) is None:
            raise InputError(f"{name}: not in {self.folder}")
        return str(path)

    def has_file(self, video_id: str) -> bool:
        return video_id in self._paths

    def describe(self, video_id: str) -> VideoInfo | None:
        if video_id in self._paths and video_id not in self._described:
            try:
                self._described[video_id] = probe(self._paths[video_id])
            except InputError as error:
                self._described[video_id], self.problems[video_id] = None, str(error)
        return self._described.get(video_id)
