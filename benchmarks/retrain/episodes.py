"""Random episodes from marked footage, made harder than the footage is."""

import random
from collections.abc import Sequence

import torch
from torch import Tensor

from benchmarks.retrain.footage import Footage
from fscal.matching.question import Question
from fscal.matching.settings import Settings
from fscal.matching.streams import Streams

_SHOTS = (1, 1, 1, 2, 3, 5, 5, 6, 12)


class Episodes:
    def __init__(self, videos: Sequence[Footage], seed: int):
        self.videos, self.choose = videos, random.Random(seed)
        actions = range(1 + max(mark.action for video in videos for mark in video.marks))
        self.instances = [[video.only(mark) for video in videos for mark in video.of(a)] for a in actions]
        self.centres = torch.stack(
            [torch.stack([one.streams.look.mean(0) for one in each]).mean(0) for each in self.instances]
        )

    def draw(self) -> tuple[Question, Streams, Tensor]:
        """The examples, the query, and its instances [N, 2] in ticks."""
        choose, query = self.choose, self.choose.choice(self.videos)
        present = sorted({mark.action for mark in query.marks})
        action = choose.choice(present)
        shifts = self._shifts(action, [other for other in present if other != action])

        sources = {mark.source for mark in query.marks}
        offered = [one for one in self.instances[action] if one.marks[0].source not in sources]
        given = choose.sample(offered, min(choose.choice(_SHOTS), len(offered)))
        if len(given) > 3 and choose.random() < 0.1:  # a user's slip
            given[-1] = choose.choice(choose.choice(self.instances))
        if choose.random() < 0.08:  # marked in the query's own video, and so near copies of an instance
            given = [query.only(mark) for mark in query.of(action)][: len(given)]
        elif choose.random() < 0.05:  # all from one recording
            given = [given[0].part(choose) for _ in given]
        moves = choose.random() > 0.07
        examples = [one.shifted(shifts).example(one.marks[0], moves) for one in given]

        query = query.shifted(shifts)
        if choose.random() < 0.06:
            query = query.only(choose.choice(query.of(action)))
        elif choose.random() < 0.15:
            query = query.faded()
        if choose.random() < 0.2:
            query = query.paced(choose.choice([0.5, 0.7, 2, 3, 8]))
        targets = torch.tensor([[mark.start, mark.end] for mark in query.of(action)])
        return Question(examples, (), Settings()), query.streams, targets.float()

    def _shifts(self, action: int, others: Sequence[int]) -> Tensor:
        """Other classes will be vaguer or more uniform than these, and some will look like the action."""
        centres = self.centres * self.choose.uniform(0.45, 1.7)
        if others and self.choose.random() < 0.5:
            twin = self.choose.choice(others)
            centres[twin] = centres[twin].lerp(centres[action], self.choose.uniform(0.2, 0.75))
        return centres - self.centres
