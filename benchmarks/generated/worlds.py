"""A world: its made-up actions, and the habits of its actors and its camera."""

from dataclasses import dataclass

import numpy as np

from benchmarks.generated import puppets
from benchmarks.generated.puppets import Floats

REST = np.stack([puppets.REST, puppets.REST])[None]  # one key pose of both figures


@dataclass(frozen=True)
class Action:
    keys: Floats  # [key poses, figure, joint]
    seconds: float
    cycles_per_s: float = 0  # 0 for an action that goes through its poses once


class World:
    def __init__(self, seed: tuple[int, ...], number: int, frame_rates: tuple[int, ...]):
        self.seed, self.number = (*seed, number), number
        self.rng = rng = np.random.default_rng(self.seed)
        self.frame_rate, self.figures = int(rng.choice(frame_rates)), int(rng.choice([1, 1, 2]))
        self.sloppiness, self.pace_spread = rng.uniform(0.4, 1.6), rng.uniform(0.08, 0.3)
        self.mirrored_share, self.shake = rng.choice([0, 0, 0.2, 0.5]), rng.choice([0, 0, 0, 0.5, 1.5])
        self.noise, self.framing_spread = rng.choice([0, 1, 2, 5]), rng.uniform(0.2, 1)
        self.one_backdrop, self.has_bystander = rng.random(2) < 0.5
        self.bowls: tuple[float, ...] = ()

    def poses(self, count: int) -> Floats:
        """Key poses in which the same few joints leave their rest."""
        rng = self.rng
        moving = rng.random(REST.shape[1:]) < rng.uniform(0.1, 0.45, (2, 1))
        moving[0, rng.choice([puppets.ARM, puppets.LEG, puppets.LEAN])] = True
        return np.where(moving, rng.uniform(puppets.LOWEST, puppets.HIGHEST, (count, *moving.shape)), REST)

    def actions(self, count: int, seconds: float) -> list[Action]:
        def invent() -> Action:
            cycles_per_s = self.rng.uniform(0.8, 1.8) * (self.rng.random() < 0.25)
            keys = self.poses(2 if cycles_per_s else int(self.rng.integers(1, 4)))
            return Action(keys, seconds * self.rng.lognormal(0, 0.25), cycles_per_s)

        return [invent() for _ in range(count)]
