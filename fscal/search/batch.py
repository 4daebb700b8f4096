"""Searching many recordings for several actions. A finished one is saved, and never searched again."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from fscal.annotations.marks import Mark
from fscal.devices import blaming_device
from fscal.errors import FatalError, InputError
from fscal.features.description import frames_key
from fscal.features.digest import as_searched, content_digest
from fscal.progress import OnProgress, passing_bar
from fscal.results.batch import Action
from fscal.results.records import Result
from fscal.search.folder import ResultsFolder, fingerprint
from fscal.search.localizer import Localizer, Prepared
from fscal.search.method import JoinedClip
from fscal.search.videos import Recording, Videos
from fscal.search.workers import ignore
from fscal.timeline.spans import lies_mostly_in_one
from fscal.video.reader import lost_in
from fscal.video.records import Clip

log = logging.getLogger(__name__)

_CHECKED_EVERY_S = 0.5
Found = list[list[Result]]  # for each action, for each part


@dataclass(frozen=True)
class _Task:
    parts: Recording
    saved: dict[int, list[Result]]  # what version 1 saved, by the action's position
    lacking: tuple[int, ...]


def _clips(action: Action, marks: Sequence[Mark]) -> list[Clip]:
    return [
        JoinedClip(pieces) if pieces[1:] else pieces[0] for pieces in map(action.pieces.__getitem__, marks)
    ]


def _without_rejected(result: Result, prepared: Prepared) -> Result:
    rejected = prepared.rejected_in(result.video.path)
    kept = (one for one in result.detections if not lies_mostly_in_one((one.start_s, one.end_s), rejected))
    return replace(result, detections=tuple(kept))


@dataclass
class _Search:
    """Each process reads the examples once, so later changes to their files make no difference."""

    actions: Sequence[Action]
    digests: Mapping[str, str]
    prepared: list[Prepared] = field(default_factory=list)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"prepared": []}

    def read_examples(self, localizer: Localizer) -> None:
        with as_searched(self.digests), blaming_device(localizer.device):
            self.prepared = [
                localizer.prepare(_clips(action, action.supports), _clips(action, action.counter_examples))
                for action in self.actions
            ]

    def __call__(self, localizer: Localizer, task: _Task, on_progress: OnProgress) -> Found:
        if not self.prepared:
            try:
                self.read_examples(localizer)
            except InputError as error:
                raise FatalError(f"it cannot read the examples that the run began with ({error})") from None
        videos, found = [part.video for part in task.parts], list[list[Result]]()
        with as_searched({part.video.path: part.digest for part in task.parts}):
            # Version 1 took frozen frames for footage, so what it saved holds only for a sound video.
            first = videos[0]
            is_sound = (
                task.saved and not first.gaps and not lost_in(first, 0, first.duration_s, _CHECKED_EVERY_S)
            )
            for at in task.lacking:
                if is_sound and at in task.saved:
                    found.append([_without_rejected(each, self.prepared[at]) for each in task.saved[at]])
                    continue
                # The first action does the decoding; the others take next to no time.
                paths, progress = [video.path for video in videos], ignore if found else on_progress
                found.append(localizer.search(self.prepared[at], paths, 0, progress))
        return found


class Batch:
    """What is found goes to `folder`, and is read back one recording at a time."""

    def __init__(
        self, videos: Videos[Localizer], actions: Sequence[Action], folder: ResultsFolder, threshold: float
    ):
        """Reads the examples, so that a bad one is refused once, not blamed on each query."""
        self._videos, self._folder, localizer = videos, folder, videos.workers.reader
        self._threshold = threshold
        examples = {path: video for action in actions for path, video in action.videos.items()}
        self.digests = {path: content_digest(path) for path in examples}
        self._search = _Search(actions, self.digests)
        with passing_bar() as bar:
            bar.add_task("Reading the examples", total=None)
            self._search.read_examples(localizer)
        for path, video in examples.items():
            if replace(localizer.describe(path), path=video.path) != video:
                raise InputError(f"{path}: changed during the search; run it again")
        self.action_keys = [
            fingerprint(
                localizer.key,
                self._contents(action, action.supports),
                self._contents(action, action.counter_examples),
            )
            for action in actions
        ]

    def _contents(self, action: Action, marks: Sequence[Mark]) -> list[list[object]]:
        keys = {path: frames_key(self.digests[path], video) for path, video in action.videos.items()}
        return [
            [cell for piece in action.pieces[mark] for cell in (keys[piece.path], piece.start_s, piece.end_s)]
            for mark in marks
        ]

    def search(self, recordings: Sequence[Recording]) -> list[Recording]:
        """Those that could be searched."""
        waiting, done = {}, 0
        for parts in recordings:
            saved = dict(enumerate(self._load(parts)))
            old = {at: [each[0][0]] for at, each in saved.items() if each and each[0][1] == 1}
            if lacking := tuple(at for at, each in saved.items() if not each or at in old):
                waiting[parts] = _Task(parts, old, lacking)
            done += len(parts) * all(saved.values())
        if done:
            log.info(
                "%d of %d videos were already searched for these examples", done, sum(map(len, recordings))
            )
        self._videos.work_through("Searching", self._search, waiting, ignore, self._save)
        return [parts for parts in recordings if parts[0].video.path not in self._videos.failures]

    def found_in(self, parts: Recording) -> Found:
        """What was found in a recording that has been searched."""
        if not all(found := self._load(parts)):
            raise InputError(
                f"{self._folder.path}: saved results were deleted during the search; run it again"
            )
        return [[result for result, _ in each] for each in found]

    def _keys(self, parts: Recording) -> list[list[str]]:
        whole = fingerprint([part.key for part in parts])
        places = [(part.key,) if len(parts) == 1 else (whole, at) for at, part in enumerate(parts)]
        return [[fingerprint(action_key, *place) for place in places] for action_key in self.action_keys]

    def _load(self, parts: Recording) -> list[list[tuple[Result, int]]]:
        """Each with its format. An action's list is empty unless every part is there."""
        load, videos = partial(self._folder.load, threshold=self._threshold), [part.video for part in parts]
        found = [list(filter(None, map(load, keys, videos))) for keys in self._keys(parts)]
        return [each if len(each) == len(parts) else [] for each in found]

    def _save(self, task: _Task, found: Found) -> None:
        keys = self._keys(task.parts)
        for at, each in zip(task.lacking, found, strict=True):
            for key, result in zip(keys[at], each, strict=True):
                self._folder.save(key, result)
