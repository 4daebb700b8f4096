"""Every file under a query folder is searched, is plainly not footage, or is named with the reason."""

import os
import shutil
from pathlib import Path

import av
import numpy as np
import openpyxl
import pytest
from PIL import Image

from fscal.search.listing import list_examples, list_queries
from tests.searches import BASIC, coverage, segments
from tests.video.test_pictures import frame_folder, images, norpix, stack
from tests.videos import encode, picture, sound_only


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("q").mkdir()
    encode("q/cage.mp4", 5)


def copy_to(name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy("q/cage.mp4", name)


def test_footage_is_found_under_any_name():
    for name, suffix, codec in [
        ("a.raw", "h264", "libx264"),
        ("c.MOD", "vob", "mpeg2video"),
        ("d", "avi", "mpeg4"),
    ]:
        Path(encode(f"v.{suffix}", 30, codec=codec)).rename(f"q/{name}")
    Path(encode("v.mjpeg", 30, codec="mjpeg", pixel_format="yuvj420p")).rename("q/e.bin")
    copy_to("q/f.txt"), norpix("q/g.seq", 15), stack("q/h.tif"), stack("q/i.webp", duration=100)
    Path("q/j.rec").write_bytes(Path("q/cage.mp4").read_bytes()[:200])  # never closed: it must fail by name
    listing = list_queries(["q"])
    assert (sorted(listing.footage), listing.left_out) == (sorted(map(str, Path("q").iterdir())), {})


def test_what_is_plainly_no_footage_is_passed_over_in_silence():
    first, *others = images()
    first.save("q/figures.pdf", save_all=True, append_images=others)
    first.save("q/cage.jpg")
    openpyxl.Workbook().save("q/marks.xlsx")
    sound_only("q/voice.m4a", picture(0))
    for name, encoding in (
        ("notes.txt", "utf-16"),
        ("log", "cp1252"),
        ("cage.srt", "utf-8"),
        ("._a.mp4", "ascii"),
    ):
        Path("q", name).write_text("some words\n" * 500, encoding)
    Path("q/empty").touch()
    listing = list_queries(["q"])
    assert (listing.footage, listing.left_out, listing.failures) == (["q/cage.mp4"], {}, {})


def test_whatever_else_is_named(caplog):
    Path("q/scope.nd2").write_bytes(np.random.default_rng(0).bytes(50_000))
    shutil.make_archive("q/more", "zip", "q")
    Image.fromarray(picture(0)).save("q/photo.png")
    Path("q/away").symlink_to("/no/such/drive")
    os.mkfifo("q/pipe")
    copy_to("q/.hidden.mp4"), copy_to("q/GL010001.LRV")
    listing = list_queries(["q"])
    assert listing.footage == ["q/cage.mp4"]
    assert {*listing.left_out, "q/cage.mp4"} == set(map(str, Path("q").iterdir()))
    assert all(f"left out {path}: " in caplog.text for path in listing.left_out)


@pytest.mark.parametrize(
    "folder",
    [
        *("$RECYCLE.BIN", "$Recycle.Bin", "#recycle", "@Recycle", "RECYCLER", ".Trash-1000", ".Trashes"),
        *("@eaDir", ".@__thumb", "#snapshot", "~snapshot", "@Recently-Snapshot", "System Volume Information"),
        *("__MACOSX", "Adobe Premiere Pro Video Previews", "Proxy Media", ".git"),
        *("Proxies", "Proxy", "OptimizedMedia", "@sharesnap"),
    ],
)
def test_bins_snapshots_and_previews_are_left_out_unless_they_are_named(folder):
    copy = copy_to(f"q/day1/{folder}/deep/old.mp4")
    listing = list_queries(["q"])
    assert (listing.footage, list(listing.left_out)) == (["q/cage.mp4"], [f"q/day1/{folder}"])
    assert list_queries([f"q/day1/{folder}"]).footage == [copy]


def test_a_users_own_folder_with_a_like_name_is_searched():
    copies = [copy_to(f"q/{name}/a.mp4") for name in ("recycle", "snapshots", "trash")]
    assert list_queries(["q"]).footage == ["q/cage.mp4", *copies]


def test_a_file_with_several_names_counts_once_under_its_own():
    Path("q/a-latest.mp4").symlink_to("cage.mp4")
    os.link("q/cage.mp4", "q/hard.mp4")
    copy_to("q/day/b.mp4")
    Path("q/again").symlink_to("day")
    listing = list_queries(["q", "q/cage.mp4", "./q/../q/cage.mp4"])
    assert len(listing.footage) == 2
    assert listing.footage[0] == "q/cage.mp4"
    assert (
        listing.left_out["q/a-latest.mp4"] == listing.left_out["q/hard.mp4"] == "the same file as q/cage.mp4"
    )


def test_numbered_pictures_are_one_video_and_a_few_photos_are_not():
    frame_folder("q/frames"), frame_folder("q/two", "a{}.png"), frame_folder("q/two", "b{}.jpg")
    frame_folder("q/few", numbers=range(3)), frame_folder("q", "f{}.png")
    listing = list_queries(["q"])
    assert listing.footage == ["q/f%d.png", "q/cage.mp4", "q/frames", "q/two/a%d.png", "q/two/b%d.jpg"]
    assert listing.left_out == {"q/few/img0000.png": "a still picture, like 2 more in its folder"}
    assert list_queries(["q/frames"]).footage == ["q/frames"]
    assert len(list_examples("q/frames", with_frames=False)) == 30


def test_a_persons_photos_are_no_video():
    for number, image in enumerate(images(12)):
        (exif := Image.Exif())[0x0132] = f"2024:05:01 10:{number**2 // 3:02}:00"
        image.save(f"q/IMG_{number:04}.JPG", exif=exif)
    listing = list_queries(["q"])
    assert (listing.footage, list(listing.left_out)) == (["q/cage.mp4"], ["q/IMG_0000.JPG"])


def test_the_command_names_what_has_no_rate_and_what_it_left_out(method, localize):
    frame_folder("videos/frames", numbers=range(100))
    shutil.copy("a.mp4", "videos/.a.mp4")
    run = localize(*BASIC)
    assert run.status == 1
    assert "videos/frames: it does not state its frame rate; give that with --fps" in run.err
    assert coverage()["left_out"] == {"videos/.a.mp4": "a hidden file"}
    assert "videos/.a.mp4: a hidden file" in Path("out/report.html").read_text("utf-8")
    for method.fps, searched_s in (10, 10), (12.5, 8):
        assert localize(*BASIC, "--fps", str(method.fps), "--export", "clips").status == 0
        assert coverage()["searched"]["videos/frames"] == [[0, searched_s]]
    assert [call[2] for call in method.calls].count("videos/frames") == 2
    assert segments()["videos/frames"] == [[6, 8], [1, 2.5]]


def test_a_second_camera_in_the_file_is_named(method, localize):
    with av.open("videos/two.mkv", "w") as container:
        streams = [container.add_stream("ffv1", 1, width=128, height=96) for _ in range(2)]
        for stream, number in ((stream, number) for number in range(10) for stream in streams):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture(number), "rgb24")))
    run = localize(*BASIC, "--export", "counts")
    note = "only its stream 0 is read, not the video in stream 1"
    assert f"videos/two.mkv: {note}" in run.err
    assert all(
        note in Path("out", name).read_text("utf-8")
        for name in ("segments.json", "counts.csv", "report.html")
    )
