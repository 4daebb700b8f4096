import os
import socket
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest

from fscal.errors import InputError
from fscal.video import probe
from fscal.video.records import Crop
from tests.videos import encode, picture, shown


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("v.mp4", None, "no such file"),
        ("v.mp4", b"", "the file is empty"),
        ("v.mp4", b"not a video\n" * 100, "not a video"),
        ("v.txt", b"FFmpeg would draw this as a video\n" * 100, "not a video"),
        ("v.jpg", b"not a picture\n" * 100, "no picture can be decoded"),
        ("v.mkv", np.random.default_rng(0).bytes(5000), "not a video"),
    ],
    ids=["missing", "empty", "text", "text art", "text as picture", "noise"],
)
def test_what_is_no_video(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: {cause}"):
        probe(str(tmp_path / name))


def test_folder_and_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe.mp4")
    with pytest.raises(InputError, match="is a folder"):
        probe(str(tmp_path))
    with pytest.raises(InputError, match="is not a file"):
        probe(str(tmp_path / "pipe.mp4"))


def test_no_address_or_playlist_reaches_the_network(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        url = f"http://127.0.0.1:{server.getsockname()[1]}/v.ts"
        with pytest.raises(InputError, match="only local files"):
            probe(url)
        encode(tmp_path / "local.ts", 5)
        for target in (url, "local.ts"):
            playlists = {
                "v.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{target}\n#EXT-X-ENDLIST\n",
                "v.mp4": f"ffconcat version 1.0\nfile '{target}'\n",
            }
            for name, text in playlists.items():
                (tmp_path / name).write_text(text)
                with pytest.raises(InputError, match="not a video"):
                    probe(str(tmp_path / name))
        with pytest.raises(BlockingIOError):
            server.accept()


def test_video_past_the_pixel_limit(tmp_path):
    (tmp_path / "v.y4m").write_bytes(b"YUV4MPEG2 W9000 H9000 F25:1 C420\nFRAME\n" + bytes(100))
    with pytest.raises(InputError, match="9000×9000 is over the limit of 67 megapixels"):
        probe(str(tmp_path / "v.y4m"))


def test_picture_past_the_pixel_limit(tmp_path):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    side = 12_000
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0)
    rows = b"IDAT" + zlib.compress(bytes(side * (side // 8 + 1)), 1)
    (tmp_path / "v.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(rows) + chunk(b"IEND"))
    with pytest.raises(InputError, match="134 megapixels"):
        probe(str(tmp_path / "v.png"))


def test_video_past_the_length_limit(tmp_path):
    path = encode(tmp_path / "v.mkv", [picture(0)] * 3, rate=1, codec="ffv1", ticks=[0, 120_000, 240_000])
    with pytest.raises(InputError, match="lasts 100 hours; the limit is 48"):
        probe(path)


@pytest.mark.parametrize("crop", [Crop(-1, 0, 9, 9), Crop(0, 0, 129, 9), Crop(0, 90, 9, 7), Crop(0, 0, 0, 9)])
def test_crop_outside_the_picture(tmp_path, crop):
    with pytest.raises(InputError, match=r"v\.mp4: the crop .* its 128×96 picture"):
        shown(encode(tmp_path / "v.mp4", 1), [0], crop=crop)


def test_importing_loads_neither_torch_nor_dali():
    script = "import sys, fscal.video; print(sorted({'torch', 'nvidia.dali'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[2]) == b"[]\n"
