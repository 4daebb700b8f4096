"""What happens in a world's videos, for each kind of footage."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from benchmarks.generated import puppets
from benchmarks.generated.takes import Take, View
from benchmarks.generated.worlds import REST, World

SUPPORTS = 6
# Actions follow each other across cuts, after pauses, or with nothing between them.
Editing = Literal["cut", "paused", "flowing"]


def _programmes(rng: np.random.Generator, asked: int, others: int, videos: int = 4) -> list[list[int]]:
    """Each video's actions. An asked one is missing from one video, and has its supports outside any."""
    counts = np.zeros((asked + others, videos), int)
    for row, missing in zip(counts[:asked], rng.permutation(videos), strict=False):
        while row.sum() - row.max() < SUPPORTS:
            row[rng.choice([video for video in range(videos) if video != missing and row[video] < 4])] += 1
    counts[asked:] = rng.random((others, videos)) < 0.7
    return [rng.permutation(np.arange(len(counts)).repeat(column)).tolist() for column in counts.T]


def _acted(
    world: World, editing: Editing, programmes: Sequence[Sequence[int]], views: Sequence[View]
) -> list[Take]:
    actions = world.actions(1 + max(map(max, programmes)), world.rng.uniform(1.2, 2.4))
    takes = [Take(world, view) for view in views]
    for take, programme in zip(takes, programmes, strict=True):
        for label in programme:
            if editing == "cut":
                take.cut()
            elif editing == "paused":
                take.idle(take.rng.lognormal(-0.2, 0.6))
            with take.marking(label):
                # A flowing action that never left its last pose could not be told from its repeat.
                take.perform(actions[label], editing != "flowing" or len(actions[label].keys) == 1)
        if editing == "paused":
            take.idle(take.rng.uniform(0.3, 1.5))
    return takes


def edited(editing: Editing, world: World) -> list[Take]:
    programmes = _programmes(world.rng, asked=int(world.rng.integers(2, 4)), others=2)
    return _acted(world, editing, programmes, ["close"] * len(programmes))


def wide(world: World) -> list[Take]:
    close, far = [[0, 0, 0, 1, 1, 1, 2]] * 2, [[0, 0, 1, 2], [0, 1, 1, 3], [int(world.number % 2), 2, 3]]
    programmes = [world.rng.permutation(each).tolist() for each in close + far]
    return _acted(world, "paused", programmes, ["close"] * len(close) + ["wide"] * len(far))


def repeats(world: World) -> list[Take]:
    take, rng = Take(world), world.rng
    period_s, keys = np.exp(rng.uniform(np.log(0.42), np.log(1.9))), world.poses(int(rng.integers(1, 3)))
    keys = np.concatenate([keys, REST + (keys[:1] - REST) * rng.uniform(-0.2, 0.2)])
    keys, before_s, after_s = np.roll(keys, rng.integers(len(keys)), 0), *rng.choice([0, 0, 1, 2.5], 2)
    if before_s:
        take.idle(before_s)
        take.move(keys[-1:], 0.4)
    cycles, drift = max(round(rng.uniform(5, 11) / period_s), 6), rng.normal(0, 0.2)
    for cycle in range(cycles):
        seconds = period_s * rng.lognormal(drift * (cycle / cycles - 0.5), world.pace_spread / 3)
        with take.marking(0):
            take.move(take.sloppy(keys, 0.25), np.clip(seconds, 0.4, 2), 40)
    if after_s:
        take.idle(after_s)
    return [take]


def brief(world: World) -> list[Take]:
    programmes = _programmes(world.rng, asked=int(world.rng.integers(2, 4)), others=2)
    flicks = (world.poses(1) - REST for _ in range(1 + max(map(max, programmes))))
    flicks = [flick * world.rng.uniform(0.4, 0.8) for flick in flicks]
    takes = [Take(world) for _ in programmes]
    for take, programme in zip(takes, programmes, strict=True):
        for label in programme:
            take.idle(0.4 + take.rng.exponential(0.6))
            now = take.poses[-1][None]
            out = take.sloppy(now + flicks[label] * take.rng.uniform(0.8, 1.2), 0.2)
            with take.marking(label):
                take.move(np.concatenate([out, now]), take.rng.uniform(0.17, 0.25), 40)
        take.idle(1)
    return takes


def states(world: World) -> list[Take]:
    """Feeding and drinking differ mostly in their place; resting happens anywhere between the two.

    Even worlds have enough bouts of one state to give whole ones as supports. Odd ones have a long bout.
    """
    rng, world.figures, world.mirrored_share, world.one_backdrop = world.rng, 1, 0, True
    places = rng.permutation([rng.uniform(-200, -140), rng.uniform(80, 140)])
    world.bowls = tuple(places + 60)
    stooped, resting = REST.copy(), REST.copy()
    stooped[..., [puppets.LEAN, puppets.CROUCH, puppets.ARM]] = rng.uniform((0.7, 0.4, 0.4), (1.2, 0.9, 1.2))
    resting[..., [puppets.LEAN, puppets.CROUCH]] = rng.uniform((-0.5, 1.1), (0.3, 1.45))
    bob, bob_s = 0.25 * (world.poses(1) - REST), rng.uniform(0.6, 1.4, 2)
    bob[..., puppets.STEP], bob[..., puppets.LEAN] = 0, 0.2
    ahead = np.eye(REST.shape[-1])[puppets.STEP]

    def walk(take: Take, *stops: float) -> None:
        for stop in stops:
            distance = abs(stop - take.poses[-1][0, puppets.STEP]) if take.poses else 0
            take.move(take.sloppy(REST, 0.5) + stop * ahead, 0.7 + distance / take.rng.uniform(70, 130))

    def bout(take: Take, state: int, seconds: float) -> None:
        place = places[state] if state < len(places) else take.rng.uniform(-90, 30)
        walk(take, take.rng.uniform(-190, 170), place)
        pose = take.sloppy(stooped if state < len(places) else resting, 0.4) + place * ahead
        with take.marking(state):
            end_s = take.seconds + seconds
            take.move(pose, 0.6)
            while take.seconds < end_s:
                if take.rng.random() < 0.04:  # a glance around does not end a bout
                    glance = (pose + REST + place * ahead) / 2
                    take.move(np.concatenate([glance, pose]), take.rng.uniform(1, 2))
                elif state < len(places):
                    take.move(take.sloppy(np.concatenate([pose + bob, pose]), 0.1), bob_s[state] * take.pace)
                else:
                    take.move(take.sloppy(pose, 0.04), 2)

    a, b, c = rng.permutation(3).tolist()
    if world.number % 2:
        programmes, longest_s = [[a, b], [b, c], [c, a, c]], rng.uniform(120, 235)
    else:
        programmes, longest_s = [[a, a], [a, b, a], [a, a], [a, a], [b]], rng.uniform(35, 60)
    takes = [Take(world, "pen") for _ in programmes]
    for take, programme in zip(takes, programmes, strict=True):
        walk(take, take.rng.uniform(-190, 170))
        for state in programme:
            is_first = take is takes[0] and not take.instances
            bout(take, state, longest_s if is_first else 20 + take.rng.exponential(3))
            walk(take, take.rng.uniform(-190, 170))
    return takes


def clips(world: World) -> list[Take]:
    actions, takes = world.actions(3, world.rng.uniform(1.8, 3.5)), []
    for label in [0] * (SUPPORTS + 1) + [1, 1, 2, None, None]:
        is_empty = label is None and world.rng.random() < 0.4  # the wind set the camera off
        take = Take(world, "empty" if is_empty else "close")
        length_s = min(4.1 + take.rng.exponential(1.3), 9)
        if label is not None:
            spare_s = max(length_s - actions[label].seconds, 0)
            if (before_s := take.rng.uniform(-0.2, 1) * spare_s) > 0.2:
                take.idle(before_s)
            with take.marking(label):
                take.perform(actions[label])
        if take.seconds < length_s:
            take.idle(length_s - take.seconds)
        takes.append(take)
    return takes
