"""Filming a take: framing, shake and noise."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from benchmarks.generated import puppets
from benchmarks.generated.puppets import HOME, Floats, Puppet
from benchmarks.generated.takes import Take

SIZE, WIDE_SIZE = (256, 192), (640, 480)
_CLOSE, _PEN = np.array([320, 240]), np.array([560, 420])  # what each view takes in, in stage pixels
_MARGIN = 24  # the furthest that the camera shakes
_NOISE_SHIFTS = 10_000


def frames(take: Take) -> Iterator[NDArray[np.uint8]]:
    world, rng = take.world, take.rng
    scenery = puppets.backdrop(np.random.default_rng(world.seed) if world.one_backdrop else rng, world.bowls)
    figures = [Puppet.random(rng) for _ in range(0 if take.view == "empty" else world.figures)]
    size, drift = WIDE_SIZE if take.view == "wide" else SIZE, np.zeros(2)
    # Every frame's noise is a window on one long draw, which is far quicker than a draw for each.
    values = size[0] * size[1] * 3
    noise = (world.noise * rng.normal(size=values // 3 + _NOISE_SHIFTS)).round().astype(np.int16).repeat(3)
    stranger, bystander = Puppet.random(rng), Take(world)
    bystander.idle(take.seconds + 1)
    for frame, pose in enumerate(take.poses):
        if frame in take.cuts:
            facing = -1 if rng.random() < world.mirrored_share else 1
            corner, extent = _framing(take)
            origin = corner.astype(int) - _MARGIN
            shot = scenery.crop(np.r_[origin, origin + extent.astype(int) + 2 * _MARGIN + 2].tolist())
            feet = HOME - complex(*origin)
            aside = complex((feet.real + extent[0] / 2) % extent[0], rng.uniform(0.4, 1) * extent[1])
        picture = shot.copy()
        pen = ImageDraw.Draw(picture)
        if take.view == "wide" and world.has_bystander:
            stranger.draw(pen, bystander.poses[frame][0], aside, facing)
        for figure, joints, side in zip(figures, pose, (facing, -facing), strict=False):
            figure.draw(pen, joints, feet - 62 * side * (world.figures - 1), side)
        step = world.shake * np.sqrt(12 / world.frame_rate) * rng.normal(size=2)
        drift = (0.97 * drift + step).clip(-_MARGIN, _MARGIN)
        seen = corner - origin + drift
        pixels = np.asarray(picture.resize(size, Image.Resampling.BILINEAR, (*seen, *(seen + extent))))
        grain = noise[3 * rng.integers(_NOISE_SHIFTS) :][:values].reshape(pixels.shape)
        yield (pixels + grain).clip(0, 255).astype(np.uint8) if world.noise else pixels


def _framing(take: Take) -> tuple[Floats, Floats]:
    """The top left corner and the size of what a shot takes in."""
    rng, home = take.rng, np.array([HOME.real, HOME.imag])
    if take.view == "pen":
        return home - _PEN * (0.5, 0.75) + rng.uniform(-6, 6, 2), _PEN.astype(float)
    spread = take.world.framing_spread
    extent = _CLOSE * (1 + spread * rng.uniform(-0.08, 0.2))
    corner = home - extent * (0.5, 0.9) + spread * rng.uniform((-35, -10), (35, 10))
    if take.view == "wide":
        return corner - rng.uniform(0, 2, 2) * _CLOSE, 3.0 * _CLOSE
    return corner, extent
