"""The real methods on footage that is split, damaged or kept in another form."""

import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fscal import Clip, InputError, Localizer
from fscal.features.extract import Extractor
from fscal.search.method import JoinedClip
from fscal.video import cut, probe, read_frames
from tests.searches import coverage, segments
from tests.video.test_pictures import frame_folder
from tests.videos import decoded, encode, remux

RATE = 10
GROUND = np.random.default_rng(0).integers(0, 90, (12, 16, 3), np.uint8).repeat(8, 0).repeat(8, 1)
SEARCH = "--support", "square=example.mp4@1-3", "--out", "out", "--preset", "fast"
NETWORK = Path(__file__).parents[1] / "stored" / "0.1.0" / "run"


def frames(seconds, *starts_s):
    """A square crosses the picture in the two seconds after each start."""
    result = [GROUND.copy() for _ in range(RATE * seconds)]
    for start in starts_s:
        for step in range(2 * RATE):
            result[round(RATE * start) + step][30:66, 4 * step : 4 * step + 36] = 255, 220, 0
    return result


@pytest.fixture(autouse=True)
def _example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    encode("example.mp4", frames(8, 1), RATE)


def rows(name):
    return list(csv.DictReader(Path("out", name).read_text().splitlines()))


def split(pictures, cuts, name="split/part{}.mp4", **options):
    Path(name).parent.mkdir(exist_ok=True)
    for number, (start, end) in enumerate(zip([0, *cuts], [*cuts, None], strict=True)):
        encode(name.format(number), pictures[start:end], RATE, **options)


def test_parts_are_searched_as_one_recording_in_their_own_times(localize):
    split(frames(24, 7, 15), [82, 163])
    run = localize(*SEARCH, "--query", "split")
    assert "part0.mp4, split/part1.mp4, split/part2.mp4 look like parts of one recording; --join" in run.err
    run = localize(*SEARCH, "--query", "split", "--join", "--export", "clips", "reel", "counts", "otio")
    assert run.status == 0
    expected = {"split/part0.mp4": [[7, 9]], "split/part1.mp4": [[6.8, 8.8]], "split/part2.mp4": []}
    assert segments().keys() == expected.keys()
    for name, hits in expected.items():
        assert np.ravel(segments()[name]) == pytest.approx(np.ravel(hits), abs=0.35)
    assert coverage()["joined"] == [list(expected)]
    assert [row["hits"] for row in rows("counts.csv")] == ["1", "1", "0"]
    assert [len(decoded(clip)) for clip in Path("out/clips").iterdir()] == pytest.approx([20, 20], abs=6)
    assert Path("out/timeline.otio").read_text().count('"Clip.2"') == 4

    header, first, second = Path("out/segments.csv").read_text().splitlines()
    Path("marks.csv").write_text(f"{header},verdict\n{first},accept\n{second},reject\n")
    assert localize(*SEARCH, "--support", "marks.csv", "--query", "split", "--join").status == 0
    assert segments()["split/part1.mp4"] == []


def test_a_trained_network_sees_parts_as_it_sees_the_whole():
    pictures, lossless = frames(24, 7, 15), {"codec": "ffv1"}
    split(pictures, [50, 120], "split/part{}.mkv", **lossless)
    localizer = Localizer(NETWORK, device="cpu")
    searcher = localizer.prepare(Clip("example.mp4", 1, 3))
    (whole,) = localizer.search(searcher, [encode("whole.mkv", pictures, RATE, **lossless)], 0)
    parts = localizer.search(searcher, [f"split/part{number}.mkv" for number in range(3)], 0)
    starts_s = [
        at_s + one.start_s for at_s, part in zip([0, 5, 12], parts, strict=True) for one in part.detections
    ]
    distances_s = np.abs(np.subtract.outer(starts_s, [one.start_s for one in whole.detections])).min(0)
    assert (distances_s < 0.01).mean() > 0.8  # a part's first frame shows no movement, which breaks some ties


@pytest.mark.parametrize(
    ("names", "dates", "is_recording"),
    [
        (["GH010007.MP4", "GH020007.MP4", "GH010008.MP4"], None, True),
        (["trip.mp4", "trip (2).mp4"], None, True),
        (["20240501_115958.mp4", "20240501_120002.mp4"], None, True),
        (["20240501_115958.mp4", "20240501_130002.mp4"], None, False),
        (["IMG_0001.mp4", "IMG_0002.mp4"], ["2024-05-01T10:00:00Z", "2024-05-01T10:07:00Z"], False),
        (["part1.mp4", "part3.mp4"], None, False),
        (["left.mp4", "right.mp4"], None, False),
    ],
)
def test_only_consecutive_files_are_joined(method, localize, names, dates, is_recording):
    Path("q").mkdir()
    pictures = frames(12, 3)
    for at, name in enumerate(names):
        tags = {"creation_time": dates[at]} if dates else {}
        encode(
            f"q/{name}",
            pictures[40 * at : 40 * at + 40],
            RATE,
            prepare=lambda s, tags=tags: s.container.metadata.update(tags),
        )
    localize("--support", "a.mp4", "--query", "q", "--out", "out", "--join")
    assert coverage()["joined"] == ([[f"q/{name}" for name in names[:2]]] if is_recording else [])


def test_clips_whose_pictures_do_not_run_on_are_joined_only_by_name(method, localize):
    pictures = frames(12, 3)
    split(pictures[:35] + pictures[45:], [35])
    search = "--support", "a.mp4", "--query", "split", "--out", "out", "--join"
    assert "no files look like consecutive parts" in localize(*search).err
    assert coverage()["joined"] == []
    localize(*search, "split/part1.mp4", "split/part0.mp4")
    assert coverage()["joined"] == [["split/part1.mp4", "split/part0.mp4"]]
    assert "--join a.mp4: named twice, or not among the videos" in localize(*search, "a.mp4").err


def blanked(source, path, start_s, end_s):
    def change(number, data):
        return bytes(len(data)) if start_s <= number / RATE < end_s else data

    return remux(source, path, change=change)


def test_every_output_tells_a_partial_video_from_one_without_hits(localize):
    Path("q").mkdir()
    whole = Path(encode("whole.mp4", frames(40, 3, 18, 33), RATE, movflags="+faststart"))
    blanked(whole, "q/blank.mp4", 10, 30)
    Path("q/cut.mp4").write_bytes(whole.read_bytes()[: whole.stat().st_size * 3 // 4])
    encode("q/empty.mp4", frames(12), RATE)
    for _ in "searched", "saved":
        run = localize(*SEARCH, "--query", "q", "--export", "counts")
        assert run.status == 1
        assert "q/blank.mp4: searched only 20.0 s of 40.0 s: damaged from 10.0 s to 30.0 s" in run.err
        assert coverage()["searched"]["q/blank.mp4"] == [[0, 10], [30, 40]]
        assert coverage()["partial"].keys() == {"q/blank.mp4", "q/cut.mp4"}
        assert coverage()["partial"]["q/cut.mp4"][-1]["segment"][1] == 40
        assert np.ravel(sorted(segments()["q/blank.mp4"])) == pytest.approx([3, 5, 33, 35], abs=0.4)
        blank, short, empty = rows("counts.csv")
        assert (blank["searched_s"], short["video_s"], empty["searched_s"]) == ("20.000", "40.000", "12.000")
        assert [bool(row["error"]) for row in (blank, short, empty)] == [True, True, False]
        assert "q/blank.mp4: searched only 20.0 s of 40.0 s" in Path("out/report.html").read_text("utf-8")
    assert localize(*SEARCH, "--query", "q/empty.mp4").status == 0


@pytest.mark.parametrize("checkpoint", [None, NETWORK], ids=["default", "network"])
def test_no_detection_rests_on_frozen_frames(checkpoint):
    path = blanked(encode("whole.mp4", frames(40, 9), RATE), "blank.mp4", 10, 30)
    for _ in "decoded", "cached":
        result = Localizer(checkpoint, "fast", "cpu").find(Clip("example.mp4", 1, 3), path, 0)
        assert [gap.span for gap in result.gaps] == [(10, 30)]
        assert result.detections
        assert all(found.end_s <= 10 or found.start_s >= 30 for found in result.detections)


def test_an_example_in_a_damaged_stretch_is_refused():
    path = blanked(encode("whole.mp4", frames(20, 11), RATE), "blank.mp4", 10, 15)
    with pytest.raises(InputError, match=r"blank\.mp4@11-13: the video is damaged there"):
        Localizer(preset="fast").find(Clip(path, 11, 13), "example.mp4")


def test_a_gap_of_a_day_costs_nothing(localize, monkeypatch):
    blocks, encode_block = [], Extractor._encode
    monkeypatch.setattr(Extractor, "_encode", lambda *given: blocks.append(1) or encode_block(*given))
    ticks = [*range(60), *range(864_060, 864_120)]
    encode("jump.mkv", frames(12, 8), RATE, ticks=ticks, options={"bf": "0"})
    run = localize(*SEARCH, "--query", "jump.mkv")
    assert (run.status, coverage()["searched"]) == (1, {"jump.mkv": [[0, 6], [86_406, 86_412]]})
    assert "no frames from 6.0 s to 86406.0 s" in run.err
    assert np.ravel(segments()["jump.mkv"]) == pytest.approx([86_408, 86_410], abs=0.4)
    assert len(blocks) <= 3


def test_a_folder_of_frames_can_hold_the_examples(localize):
    frame_folder("frames", numbers=range(40))
    arguments = "--query", "frames", "--out", "out", "--preset", "fast", "--fps", "10"
    Path("t.csv").write_text("video,start,end\nframes,2,3\n")
    for example in "frames@1-2", "frames/img%04d.png@1-2", "t.csv":
        run = localize("--support", example, *arguments)
        assert run.status == 0, run.err


def test_real_footage_gives_the_same_hits_in_every_form(tracks, localize):
    cage = str(tracks / "interactions" / "videos" / "interactions_002.mp4")
    pictures = list(np.concatenate(list(read_frames(probe(cage), (np.arange(338) + 0.5) / 15, (192, 256)))))
    for folder in "q/frames", "q/split":
        Path(folder).mkdir(parents=True)
    encode("q/cam.mjpeg", pictures, codec="mjpeg", pixel_format="yuvj420p", options={"b": "4M"})
    first, *others = (
        Image.fromarray(np.asarray(Image.fromarray(p).convert("L"), np.uint16) << 4) for p in pictures
    )
    first.save("q/dim.tif", save_all=True, append_images=others)
    for number, each in enumerate(pictures):
        Image.fromarray(each).save(f"q/frames/{number}.bmp")
    for number, span in enumerate([(0, 11), (11, 16.6), (16.6, None)]):
        cut([Clip(cage, *span)], f"q/split/part{number}.mp4")
    supports = f"hug={cage}@8-13", f"kick={cage}@15-18"
    assert (
        localize("--support", *supports, "--query", "q", "--out", "out", "--fps", "15", "--join").status == 0
    )
    found = {(row["video"], row["action"]): [row["start_s"], row["end_s"]] for row in rows("segments.csv")}
    expected = {
        (f"q/{name}", "hug"): [8.1, 12.9] for name in ("cam.mjpeg", "dim.tif", "frames", "split/part0.mp4")
    }
    expected |= {(f"q/{name}", "kick"): [15.2, 17.9] for name in ("cam.mjpeg", "dim.tif", "frames")}
    expected["q/split/part1.mp4", "kick"] = [4.2, 6.9]
    assert (len(rows("segments.csv")), found.keys()) == (8, expected.keys())
    for key, times_s in expected.items():
        assert list(map(float, found[key])) == pytest.approx(times_s, abs=0.2)


@pytest.mark.parametrize("checkpoint", [None, NETWORK], ids=["default", "network"])
def test_an_example_across_a_join_is_one_example(checkpoint):
    pictures, lossless = frames(24, 7, 15), {"codec": "ffv1"}
    split(pictures, [75, 80], "split/part{}.mkv", **lossless)
    whole, localizer = encode("whole.mkv", pictures, RATE, **lossless), Localizer(checkpoint, "fast", "cpu")
    joined = JoinedClip(
        [Clip("split/part0.mkv", 7, 7.5), Clip("split/part1.mkv", 0, 0.5), Clip("split/part2.mkv", 0, 1)]
    )
    found, expected = (
        sorted((hit.start_s, hit.end_s) for hit in localizer.find(example, whole, 0).detections[:2])
        for example in (joined, Clip(whole, 7, 9))
    )
    assert np.ravel(found) == pytest.approx(np.ravel(expected), abs=0.4)


def test_hits_across_a_join_come_back_whole_or_not_at_all(localize):
    split(frames(24, 7, 15), [80, 160])
    search = "--query", "split", "--preset", "fast", "--out"
    assert localize("--support", "split/part0.mp4@7-9", *search, "first", "--join").status == 0
    for name in "first/segments.csv", "first/segments.json":
        assert localize("--support", name, *search, "out", "--join").status == 0
        times_s = [float(row[key]) for row in rows("segments.csv") for key in ("start_s", "end_s")]
        assert times_s == pytest.approx([7, 9, 7, 9], abs=0.35)
        run = localize("--support", name, *search, "out")
        assert (run.status, "give the parts as queries, with --join" in run.err) == (1, True)


def test_with_a_rate_a_folder_of_examples_holds_clips_of_frames(method, localize):
    for folder in "set/hug", "set/kick/bout1":
        frame_folder(folder, numbers=range(20))
    search = "--support", "set", "--query", "a.mp4", "--out", "out"
    assert "set/hug: each picture is taken as a still; --fps" in localize(*search).err
    method.fps, method.calls = 10, []
    assert localize(*search, "--fps", "10").status == 0
    assert [call[0] for call in method.calls] == [[Clip("set/hug", 0, 2)], [Clip("set/kick/bout1", 0, 2)]]
    assert {row["action"] for row in rows("segments.csv")} == {"hug", "kick"}
