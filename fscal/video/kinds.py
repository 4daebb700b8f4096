"""Sorting the files of a folder by their content, at the cost of reading a header."""

import mimetypes
from enum import Enum, auto
from pathlib import Path

import av

from fscal.errors import InputError
from fscal.video import norpix
from fscal.video.container import is_pictures, open_container, picture_streams
from fscal.video.pictures import has_several_pictures
from fscal.video.suffixes import STILL_SUFFIXES, VIDEO_SUFFIXES

_HEAD_BYTES = 4096
_BYTE_ORDER_MARKS = (b"\xff\xfe", b"\xfe\xff")
_TYPES = mimetypes.MimeTypes()  # Python's own table, which is the same on every machine
_DOCUMENT_TYPES = ("audio/", "text/", "font/", "application/vnd.", "application/msword", "application/pdf")
# What offices, cameras and pose trackers keep beside video.
_COMPANIONS = {
    *(".docx", ".xlsx", ".xlsm", ".pptx", ".odt", ".ods", ".odp", ".db", ".lnk", ".pyc", ".safetensors"),
    *(".moi", ".cpi", ".mpl", ".bdm", ".ifo", ".bup", ".bim", ".idx", ".thm", ".sfk", ".pek", ".cfa"),
}


class Kind(Enum):
    VIDEO = auto()  # or a file that claims to be one, and whose fault shows when it is opened
    STILL = auto()
    OTHER = auto()  # plainly no footage
    UNKNOWN = auto()


def kind_of(path: str) -> Kind:
    suffix = Path(path).suffix.lower()
    claimed = Kind.VIDEO if suffix in VIDEO_SUFFIXES else Kind.STILL if suffix in STILL_SUFFIXES else None
    if claimed is Kind.VIDEO:
        return claimed
    try:
        if not Path(path).is_file():  # a link to nothing, or a pipe, which would never answer
            return claimed or Kind.UNKNOWN
        with Path(path).open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError:
        return claimed or Kind.UNKNOWN
    if head.startswith(norpix.MAGIC) or has_several_pictures(path):
        return Kind.VIDEO
    is_document = suffix in _COMPANIONS or (_TYPES.guess_type(f"x{suffix}")[0] or "").startswith(
        _DOCUMENT_TYPES
    )
    is_text = head.startswith(_BYTE_ORDER_MARKS) or all(
        byte >= 32 or byte in b"\t\n\f\r\x1b" for byte in head
    )
    try:
        with open_container(path) as container:
            is_raw = av.format.Flags.no_timestamps in av.format.Flags(container.format.flags)
            streams = picture_streams(container)
            if not (is_raw or is_pictures(container)):
                is_photo = claimed and all(stream.frames == 1 for stream in streams)  # HEIF or AVIF
                return Kind.STILL if is_photo else Kind.VIDEO if streams else Kind.OTHER
            # With no container FFmpeg only guesses, and a PDF's figures can pass for a stream.
            if (
                not (claimed or is_document or is_text)
                and streams
                and streams[0].codec_context
                and streams[0].codec_context.width
            ):
                is_alone = (
                    sum(1 for _, p in zip(range(2), container.demux(streams[0]), strict=False) if p.size) < 2
                )
                return Kind.STILL if is_pictures(container) and is_alone else Kind.VIDEO
    except (InputError, av.FFmpegError):
        if head[4:8] in (b"ftyp", b"mdat") and not (claimed or is_document):  # an MP4 that was never closed
            return Kind.VIDEO
    return claimed or (Kind.OTHER if is_document or is_text else Kind.UNKNOWN)
