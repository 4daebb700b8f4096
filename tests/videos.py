"""Small test videos, written with PyAV. Every picture spells its own number in black and white bars."""

import struct
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

BITS = 16
SIZE = (96, 128)
RED, BLUE = (200, 60, 60), (60, 60, 200)
SOUND_RATE = 48_000
X264 = "scenecut=0:b-adapt=0:bframes=3:keyint=25"


def picture(number, size=SIZE):
    """Bars in the top half; below them red on the left and blue on the right."""
    height, width = size
    pixels = np.empty((height, width, 3), np.uint8)
    pixels[: height // 2] = np.where(number >> (np.arange(width) * BITS // width) & 1, 230, 25)[:, None]
    pixels[height // 2 :, : width // 2] = RED
    pixels[height // 2 :, width // 2 :] = BLUE
    return pixels


def numbers_in(pictures):
    """The number that each upright [H, W, 3] picture spells."""
    pictures = np.asarray(pictures)
    _, height, width, _ = pictures.shape
    bars = pictures[:, height // 4, ((np.arange(BITS) + 0.5) * width / BITS).astype(int), 1] > 127
    return (bars @ (1 << np.arange(BITS))).tolist()


def shown(path, times_s, size=SIZE, crop=None):
    """What fscal reads at these times, as one array."""
    from fscal.video import probe, read_frames

    return np.concatenate([chunk.numpy() for chunk in read_frames(probe(str(path)), times_s, size, crop)])


def decoded(path):
    """Every frame, decoded one after the other without fscal."""
    with av.open(str(path)) as container:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])


def encode(
    path,
    pictures=50,
    rate=25,
    codec="libx264",
    pixel_format="yuv420p",
    options=None,
    ticks=None,
    sound=None,
    sound_start_s=0,
    prepare=lambda stream: None,
    convert=None,
    **container_options,
):
    """Write `pictures` (or that many numbered ones) at `ticks` of 1 / rate, with mono float `sound`."""
    pictures = [picture(number) for number in range(pictures)] if isinstance(pictures, int) else pictures
    if options is None:
        options = {"x264-params": X264, "preset": "veryfast"} if codec == "libx264" else {}
    with av.open(str(path), "w", options=container_options) as container:
        stream = container.add_stream(codec, rate, options)
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
        stream.codec_context.pix_fmt, stream.codec_context.thread_count = pixel_format, 1
        prepare(stream)
        if sound is not None:
            _add_sound(container, sound, sound_start_s)
        for tick, pixels in zip(ticks or range(len(pictures)), pictures, strict=True):
            source_format = "rgb24" if pixels.dtype == np.uint8 else "rgb48le"
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), source_format)
            frame = frame.reformat(format=pixel_format, threads=1, **(convert or {}))
            frame.pts, frame.time_base = tick, 1 / Fraction(rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return str(path)


def _add_sound(container, samples, start_s=0):
    stream = container.add_stream("aac", SOUND_RATE, layout="mono")
    frame = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], "fltp", "mono")
    frame.sample_rate, frame.time_base = SOUND_RATE, Fraction(1, SOUND_RATE)
    frame.pts = round(start_s * SOUND_RATE)
    container.mux(stream.encode(frame) + stream.encode(None))


def sound_only(path, cover=None):
    with av.open(str(path), "w", "mp4") as container:
        if cover is not None:
            art = container.add_stream("png", 1, width=cover.shape[1], height=cover.shape[0], pix_fmt="rgb24")
            art.disposition = av.stream.Disposition.attached_pic.value
        _add_sound(container, np.zeros(SOUND_RATE))
        if cover is not None:
            container.mux(art.encode(av.VideoFrame.from_ndarray(cover, "rgb24")) + art.encode(None))
    return str(path)


def remux(source, path, shift_s=0, change=lambda number, data: data, **container_options):
    """Copy the video packets, later by `shift_s` and with their bytes passed through `change`."""
    with av.open(str(source)) as reader, av.open(str(path), "w", options=container_options) as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        for number, old in enumerate(packet for packet in reader.demux(video=0) if packet.size):
            packet, shift = av.Packet(change(number, bytes(old))), round(shift_s / old.time_base)
            packet.pts, packet.dts, packet.duration = old.pts + shift, old.dts + shift, old.duration
            packet.stream, packet.time_base, packet.is_keyframe = stream, old.time_base, old.is_keyframe
            writer.mux(packet)
    return str(path)


def splice(path, spans_s):
    """Give a silent MP4, with its header last, an edit list that shows only these spans."""
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        ticks, delay = 1 / stream.time_base, -next(container.demux(stream)).dts
    edits = [(round(1000 * (end - start)), round(start * ticks) + delay, 1 << 16) for start, end in spans_s]
    data = bytearray(Path(path).read_bytes())
    for box in b"moov", b"trak", b"edts", b"elst":
        at = data.rindex(box) - 4
        struct.pack_into(">I", data, at, struct.unpack_from(">I", data, at)[0] + 12 * (len(edits) - 1))
    data[at + 12 : at + 28] = struct.pack(">I", len(edits)) + b"".join(struct.pack(">3I", *e) for e in edits)
    Path(path).write_bytes(data)
    return str(path)
