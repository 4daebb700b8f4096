"""A clip's features, computed and cached in fixed blocks of its video's grid of steps."""

import math
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from fscal.errors import InputError
from fscal.features.backbones.base import Backbone
from fscal.features.description import frames_key, stored_info
from fscal.features.digest import content_digest, require_unchanged
from fscal.features.prefetch import prefetched
from fscal.features.store import current_store
from fscal.timeline.spans import united
from fscal.timeline.steps import Features, Timeline
from fscal.video import decoder_name, read_frames
from fscal.video.records import Clip, Crop, VideoInfo
from fscal.video.state import FileState, file_state

BLOCK_S = 16
_BLOCKS_AHEAD = 2
_ROUNDING_STEPS = 1e-4  # a clip that reaches less than this into a step does not touch it
_HALF_MAX = torch.finfo(torch.float16).max
_CHECKING_SHARE = 0.05  # of the time, for seeing that the footage is unchanged: slow in a folder of frames


@dataclass(frozen=True)
class _Block:
    steps: range
    values: np.ndarray  # [steps, C]
    lost: np.ndarray  # the positions in `steps` that lack a true frame


class Extractor:
    """A block is always encoded whole, so a step's features do not depend on the clip that asked."""

    def __init__(
        self, backbone: Backbone, device: torch.device, crop: Crop | None = None, fps: float | None = None
    ):
        self.backbone = backbone
        self.device = torch.empty(0, device=device).device  # the decoding thread has its own current GPU
        self.crop, self.fps = crop, fps
        self._block_steps = max(1, round(BLOCK_S / backbone.step_s))
        self._decoder = decoder_name(device)
        self._described: dict[tuple[str, str], VideoInfo] = {}

    def describe(self, path: str) -> VideoInfo:
        """`probe`, remembered by content."""
        return self._describe(path, file_state(path), content_digest(path))

    def _describe(self, path: str, state: FileState, digest: str) -> VideoInfo:
        if (path, digest) not in self._described:
            self._described[path, digest] = stored_info(path, state, digest, self.fps)
        return self._described[path, digest]

    def features(self, clip: Clip, on_progress: Callable[[float], None] = lambda _: None) -> Features:
        """A vector for every step that the clip touches. `on_progress` gets the seconds just finished."""
        state, digest = file_state(clip.path), content_digest(clip.path)
        info = self._describe(clip.path, state, digest)
        if clip.start_s >= info.duration_s:
            raise InputError(f"{clip}: the video ends at {info.duration_s:.10g} s")
        step_s, end_s = self.backbone.step_s, min(clip.end_s or math.inf, info.duration_s)
        first = min(math.floor(clip.start_s / step_s + _ROUNDING_STEPS), self._steps_until(end_s) - 1)
        stop = self._steps_until(end_s)
        values = np.empty((stop - first, self.backbone.channels), np.float32)
        settings = f"{self.backbone.key} {self.crop} {self._decoder} {self._block_steps}"
        key = f"features {frames_key(digest, info)} {settings}"
        total, size, lost = self._steps_until(info.duration_s), self._block_steps, []
        wanted = [range(start, min(start + size, total)) for start in range(first - first % size, stop, size)]
        with closing(self._blocks(info, state, key, wanted)) as blocks:
            for block in blocks:
                start = block.steps.start
                low, high = max(start, first), min(block.steps.stop, stop)
                source = torch.from_numpy(block.values[low - start : high - start])
                torch.from_numpy(values[low - first : high - first]).copy_(source)
                lost += [(step, step + 1) for step in (start + block.lost).tolist() if low <= step < high]
                on_progress((end_s if high == stop else high * step_s) - max(low * step_s, clip.start_s))
        timeline = Timeline(first * step_s, step_s, clip.start_s, end_s)
        lost_s = tuple((max(a * step_s, clip.start_s), min(b * step_s, end_s)) for a, b in united(lost))
        return Features(torch.from_numpy(values).to(self.device), timeline, lost_s)

    def _blocks(
        self, info: VideoInfo, state: FileState, key: str, wanted: Sequence[range]
    ) -> Generator[_Block, None, None]:
        """The stored ones first. Nothing is stored before the file is known to have stayed the same."""
        store, missing = current_store(), dict[range, np.ndarray | None]()
        for steps in wanted:
            entry = store.load_entry(f"{key} {steps.start}")
            fits = entry and entry["values"].shape == (len(steps), self.backbone.channels)
            if fits and "lost" in entry:
                yield _Block(steps, entry["values"], entry["lost"])
            else:  # an entry of version 1 does not say what was lost, so its frames are decoded once more
                missing[steps] = entry["values"] if fits else None
        unsaved, next_check_s = list[_Block](), 0.0

        def save() -> float:
            """Returns how long the check took."""
            started_s = time.monotonic()
            require_unchanged(info.path, state)
            checking_s = time.monotonic() - started_s
            while unsaved:
                done = unsaved.pop()
                store.save(f"{key} {done.steps.start}", done.values, lost=done.lost)
            return checking_s

        with closing(self._computed(info, missing)) as blocks, ExitStack() as at_end:
            at_end.callback(lambda: unsaved and save())  # an interruption keeps what was finished
            for count, block in enumerate(blocks, 1):
                unsaved.append(block)
                if (started_s := time.monotonic()) >= next_check_s or count == len(missing):
                    next_check_s = started_s + save() / _CHECKING_SHARE
                yield block

    def _computed(
        self, info: VideoInfo, known: dict[range, np.ndarray | None]
    ) -> Generator[_Block, None, None]:
        if not known:
            return
        with closing(prefetched(self._block_frames(info, list(known)), _BLOCKS_AHEAD)) as decoded:
            for (steps, values), (frames, lost) in zip(known.items(), decoded, strict=True):
                values = self._encode(frames) if values is None else values
                if np.isnan(values).any():  # as when half precision overflows inside a model
                    at = f"near {steps.start * self.backbone.step_s:g} s on {self.device}"
                    raise InputError(f"{info.path}: {self.backbone.name} gives NaN features {at}")
                yield _Block(steps, values, lost)

    def _steps_until(self, time_s: float) -> int:
        return max(1, math.ceil(time_s / self.backbone.step_s - _ROUNDING_STEPS))

    def _encode(self, frames: Tensor) -> np.ndarray:
        # The caller's autocast must not change what is cached.
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            return self.backbone.encode(frames).clamp(-_HALF_MAX, _HALF_MAX).half().cpu().numpy()

    def _block_frames(
        self, info: VideoInfo, blocks: Sequence[range]
    ) -> Generator[tuple[Tensor, np.ndarray], None, None]:
        """Each block's frames after its lead frames, and its lost steps, from one pass over the video."""
        backbone = self.backbone
        per_step = backbone.frames_per_step
        spans = [range(b.start * per_step - backbone.lead_frames, b.stop * per_step) for b in blocks]
        numbers = np.unique(np.concatenate([np.arange(span.start, span.stop) for span in spans]))
        times_s = (np.maximum(numbers, 0) + 0.5) * backbone.step_s / per_step
        is_lost = np.zeros(len(numbers), bool)
        note_lost = partial(np.put, is_lost, v=True)
        chunks = read_frames(info, times_s, backbone.frame_size, self.crop, self.device, note_lost)
        held: list[Tensor] = []
        held_from = held_to = 0  # positions in `numbers`
        for span in spans:
            start = int(np.searchsorted(numbers, span.start))
            while held_to < start + len(span):
                held.append(next(chunks))
                held_to += len(held[-1])
            frames = torch.cat(held)[start - held_from :]
            kept = len(span) - backbone.lead_frames
            held, held_from = [frames[kept:].clone()], start + kept
            own = is_lost[start + backbone.lead_frames : start + len(span)]
            yield frames[: len(span)], np.flatnonzero(own.reshape(-1, per_step).any(1))
