"""Acting: what the figures of one video do, frame by frame, and when each action happens."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

import numpy as np

from benchmarks.generated import puppets
from benchmarks.generated.puppets import Floats
from benchmarks.generated.worlds import REST, Action, World

# A pen is seen whole by a fixed camera. In a wide view, what a close one shows fills a ninth.
View = Literal["close", "wide", "pen", "empty"]


class Instance(NamedTuple):
    action: int
    start_s: float
    end_s: float


class Take:
    def __init__(self, world: World, view: View = "close"):
        self.world, self.view, self.rng = world, view, world.rng.spawn(1)[0]
        self.poses: list[Floats] = []
        self.instances: list[Instance] = []
        self.cuts = {0}  # the frames that open a shot
        self.habit, self.pace = self.sloppy(0 * REST, 0.4), self.rng.lognormal(0, world.pace_spread * 0.7)

    @property
    def seconds(self) -> float:
        return len(self.poses) / self.world.frame_rate

    @contextmanager
    def marking(self, action: int) -> Iterator[None]:
        start_s = self.seconds
        yield
        self.instances.append(Instance(action, round(start_s, 3), round(self.seconds, 3)))

    def cut(self) -> None:
        self.cuts.add(len(self.poses))

    def sloppy(self, keys: Floats, share: float = 1) -> Floats:
        return keys + share * self.world.sloppiness * puppets.WOBBLE * self.rng.normal(size=keys.shape)

    def move(self, keys: Floats, seconds: float, regularity: float = 6) -> None:
        """Ease from the present pose through each key, at an uneven pace."""
        start = self.sloppy(keys[-1:], 0.3) if len(self.poses) in self.cuts else self.poses[-1][None]
        keys = np.concatenate([start, keys])
        times = np.cumsum([0, *self.rng.dirichlet([regularity] * (len(keys) - 1))])
        frames = max(2, round(seconds * self.world.frame_rate))
        progress = np.interp(np.arange(1, frames + 1) / frames, times, np.arange(len(keys)))
        key = np.minimum(progress.astype(int), len(keys) - 2)
        eased = ((1 - np.cos(np.pi * (progress - key))) / 2)[:, None, None]
        self.poses.extend(keys[key] * (1 - eased) + keys[key + 1] * eased)

    def idle(self, seconds: float) -> None:
        keys = REST.repeat(1 + int(1.5 * seconds * self.rng.random()), 0)
        self.move(self.sloppy(keys + self.habit, self.rng.random()), seconds)

    def perform(self, action: Action, returns: bool = True) -> None:
        """With `returns`, the figures end near their rest."""
        seconds = max(action.seconds * self.pace * self.rng.lognormal(0, self.world.pace_spread * 0.7), 0.8)
        keys = action.keys
        if action.cycles_per_s:
            keys = np.tile(keys, (max(1, round(seconds * action.cycles_per_s)), 1, 1))
        elif seconds > 1.3 * action.seconds:  # a slow take is one that fumbles
            keys = np.insert(keys, len(keys) // 2, self.sloppy(keys[[len(keys) // 2] * 2]), 0)
        keys = REST + (keys - REST) * self.rng.uniform(0.7, 1.2) + self.habit
        keys = self.sloppy(keys, 0.6 if action.cycles_per_s else 1)
        if returns:
            keys = np.concatenate([keys, self.sloppy(REST, 0.6)])
        self.move(keys, seconds, 40 if action.cycles_per_s else 6)
