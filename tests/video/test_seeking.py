"""Any choice of times gives the frames that decoding from the start gives."""

from dataclasses import dataclass

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from fscal.video import probe, pyav, read_frames, seeking
from fscal.video.footage import frame_index
from fscal.video.reader import lost_in
from tests.videos import encode, numbers_in, picture, shown, splice

FRAMES = 400
OPEN_GOP = {"x264-params": "bframes=8:b-adapt=0:scenecut=0:open-gop=1:keyint=50", "preset": "veryfast"}
X265 = "log-level=none:keyint=50:scenecut=0:pools=none:frame-threads=1"
MPEG = {"bf": "2", "g": "20", "b": "1M"}
KINDS = {
    **{f"open-gop.{suffix}": ("libx264", OPEN_GOP) for suffix in ("mp4", "mkv", "ts", "flv", "avi", "h264")},
    "intra-refresh.mp4": ("libx264", {"x264-params": "intra-refresh=1:keyint=40:scenecut=0:bframes=0"}),
    "baseline.avi": ("libx264", {"profile": "baseline", "g": "30"}),
    "hevc.mp4": ("libx265", {"x265-params": X265, "preset": "ultrafast"}),
    "hevc-layers.mp4": ("libx265", {"x265-params": f"{X265}:temporal-layers=4", "preset": "ultrafast"}),
    "vp9.webm": ("libvpx-vp9", {"g": "50", "deadline": "realtime", "cpu-used": "8"}),
    "av1.mkv": ("libsvtav1", {"g": "50", "preset": "12"}),
    "mpeg2.mpg": ("mpeg2video", MPEG),
    "mpeg4.avi": ("mpeg4", MPEG),
    "wmv2.wmv": ("wmv2", {"b": "1M"}),
    "prores.mov": ("prores", {}),
}


@dataclass(repr=False)
class Video:
    path: str
    frames: np.ndarray


@pytest.fixture(scope="module", params=KINDS)
def video(request, tmp_path_factory):
    codec, options = KINDS[request.param]
    pixel_format = "yuv422p10le" if codec == "prores" else "yuv420p"
    path = encode(tmp_path_factory.mktemp("v") / request.param, FRAMES, 25, codec, pixel_format, options)
    flags = av.video.reformatter.Interpolation
    with av.open(path) as container:
        frames = [
            frame.to_ndarray(format="rgb24", interpolation=flags.BILINEAR | flags.FULL_CHR_H_INT, threads=1)
            for frame in container.decode(video=0)
        ]
    assert numbers_in(frames) == list(range(FRAMES))
    return Video(path, np.stack(frames))


@settings(max_examples=15)
@given(st.lists(st.integers(-3, FRAMES + 3), min_size=1, max_size=12))
def test_any_frames(video, numbers):
    path, frames = video.path, video.frames
    numbers = np.sort(numbers)
    assert np.array_equal(shown(path, (numbers + 0.5) / 25), frames[numbers.clip(0, FRAMES - 1)])


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("numbers", [range(FRAMES), range(2, FRAMES, 5), range(347, 353)], ids=str)
def test_even_steps(video, monkeypatch, numbers, threads):
    path, frames = video.path, video.frames
    monkeypatch.setattr(pyav, "_thread_count", lambda _: threads)
    assert probe(path).duration_s == FRAMES / 25
    assert np.array_equal(shown(path, np.array(numbers) / 25), frames[numbers])


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi"])
def test_a_late_frame_is_reached_by_seeking(tmp_path, monkeypatch, suffix):
    path = encode(tmp_path / f"v.{suffix}", [picture(n, (16, 64)) for n in range(3000)])
    read, packets = [], seeking.packets
    monkeypatch.setattr(seeking, "packets", lambda *source: (read.append(p) or p for p in packets(*source)))
    assert numbers_in(shown(path, [1, 110])) == [25, 2750]
    assert len(read) < 500


def test_shrinking_is_antialiased(tmp_path):
    stripes = np.random.default_rng(0).integers(0, 256, (360, 640, 1), np.uint8).repeat(3, 2)
    path = encode(tmp_path / "v.mkv", [stripes], codec="ffv1", pixel_format="yuv444p")
    expected = np.asarray(Image.fromarray(stripes).resize((56, 42), Image.Resampling.BILINEAR), float)
    assert np.abs(shown(path, [0], (42, 56))[0] - expected).mean() < 1.5


def test_no_times_give_no_frames_and_falling_times_are_refused(tmp_path):
    info = probe(encode(tmp_path / "v.mp4", 5))
    assert list(read_frames(info, [], (8, 8))) == []
    with pytest.raises(ValueError, match="ascend"):
        list(read_frames(info, [0.1, 0], (8, 8)))


def assert_seeks_find_their_frames(path, count):
    for numbers in [*([number] for number in range(1, count, 7)), range(3, count, 5), range(count)]:
        assert numbers_in(shown(path, (np.array(numbers) + 0.5) / 25)) == list(numbers)


@pytest.mark.parametrize("suffix", ["avi", "mov"])
def test_a_palette_holds_after_a_seek(tmp_path, suffix):
    """As in 8-bit video from microscopes and lab cameras. Only the first packet comes with it."""
    path, palette = tmp_path / f"v.{suffix}", np.full((256, 4), 255, np.uint8)
    palette[:, 1:] = np.arange(256)[::-1, None]
    with av.open(str(path), "w") as container:
        stream = container.add_stream("rawvideo", 25, width=128, height=96, pix_fmt="pal8")
        for number in range(30):
            frame = av.VideoFrame.from_ndarray((255 - picture(number)[..., 1], palette), "pal8")
            container.mux(stream.encode(frame))
    assert_seeks_find_their_frames(path, 30)


def test_new_codec_settings_hold_after_a_seek(tmp_path):
    """As in a recorded live stream that changes its size."""
    first = encode(tmp_path / "a.flv", 25)
    second = encode(tmp_path / "b.flv", [picture(n, (64, 96)) for n in range(25, 90)], ticks=range(25, 90))
    with av.open(first) as one, av.open(second) as two, av.open(str(tmp_path / "v.flv"), "w") as joined:
        stream = joined.add_stream_from_template(one.streams.video[0])
        packets = [packet for part in (one, two) for packet in part.demux() if packet.size]
        extradata = two.streams.video[0].codec_context.extradata
        kind = av.packet.packet_sidedata_type_from_literal("new_extradata")
        change = av.packet.PacketSideData(kind, len(extradata))
        change.update(extradata)
        packets[25].set_sidedata(change)
        late = packets[25].pts - packets[0].pts - 1000
        for number, packet in enumerate(packets):
            shift = late * (number >= 25)
            packet.pts, packet.dts, packet.stream = packet.pts - shift, packet.dts - shift, stream
            joined.mux(packet)
    assert_seeks_find_their_frames(tmp_path / "v.flv", 90)


@pytest.mark.parametrize(("codec", "pixel_format"), [("msmpeg4", "yuv420p"), ("msvideo1", "rgb555le")])
def test_a_recording_without_its_index_is_decoded_from_true_keyframes(tmp_path, codec, pixel_format):
    path = tmp_path / "v.avi"
    encode(path, 40, 25, codec, pixel_format, {"qmin": "5"})
    path.write_bytes(path.read_bytes().rpartition(b"idx1")[0])
    assert_seeks_find_their_frames(path, 40)


@pytest.mark.parametrize("suffix", ["avi", "mov"])
def test_an_index_is_believed_where_the_decoder_marks_no_keyframes(tmp_path, suffix):
    path = encode(tmp_path / f"v.{suffix}", 8, 25, "cfhd", "yuv422p10le")
    assert frame_index(path).packets.is_keyframe.all()


def test_times_that_were_guessed_for_packed_frames_do_not_decide_the_order(tmp_path):
    """As when an Xvid AVI is copied into Matroska."""
    source = encode(tmp_path / "a.mkv", 61, codec="mpeg4", options=MPEG)
    with av.open(source) as reader, av.open(str(tmp_path / "v.mkv"), "w") as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        for number, packet in enumerate(packet for packet in reader.demux() if packet.size):
            packet.pts, packet.dts = 40 * (number + 1 + (0, 1, -1)[number % 3]), 40 * number
            packet.stream = stream
            writer.mux(packet)
    assert_seeks_find_their_frames(tmp_path / "v.mkv", 61)


@pytest.mark.parametrize("spans", [[(10, 40), (65, 110)], [(80, 115), (5, 30), (33, 45)]], ids=str)
def test_an_edit_list_of_several_spans(tmp_path, spans):
    path = splice(encode(tmp_path / "v.mp4", 125), np.array(spans) / 25)
    expected = np.concatenate([np.arange(*span) for span in spans])
    with av.open(path) as container:
        times_s = np.array([frame.time for frame in container.decode(video=0)])
    for rows in [*([row] for row in range(len(expected))), range(len(expected)), range(2, len(expected), 5)]:
        assert numbers_in(shown(path, times_s[rows])) == expected[rows].tolist()


@pytest.mark.parametrize("threads", [1, 3])
def test_no_seek_in_a_sound_file_is_taken_for_damage(video, monkeypatch, threads):
    monkeypatch.setattr(pyav, "_thread_count", lambda _: threads)
    info = probe(video.path)
    assert not info.gaps
    assert not any(lost_in(info, start_s, min(start_s + 3, 16), 1 / 6) for start_s in np.arange(0, 16, 1.7))
