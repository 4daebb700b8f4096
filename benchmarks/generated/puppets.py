"""Drawing jointed figures over a random backdrop."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

Floats = NDArray[np.float64]
Colour = tuple[int, ...]

STAGE = (1900, 1500)  # room for a wide view with the actor in any of its corners
HOME = complex(950, 840)  # where the actor's feet are
# A pose: a step forwards in pixels, then angles from straight down. A limb is a near one, then a far one.
STEP, LEAN, CROUCH, ARM, FAR_ARM, ELBOW, FAR_ELBOW, LEG, FAR_LEG, KNEE, FAR_KNEE = range(11)
REST = np.array([0, 0, 0, 0.1, -0.1, 0.1, 0.1, 0.08, -0.08, 0, 0])
LOWEST = np.array([-40, -0.4, 0.2, 0.4, 0.4, 0, 0, 0.6, -0.7, -1, -1])
HIGHEST = np.array([45, 0.6, 0.9, 2.6, 2.6, 1.6, 1.6, 1.5, 0.7, 0, 0])
WOBBLE = np.array([14, 0.1, 0.06, 0.3, 0.3, 0.3, 0.3, 0.12, 0.12, 0.08, 0.08])


def _colour(rng: np.random.Generator, low: int, high: int) -> Colour:
    return tuple(rng.integers(low, high, 3).tolist())


def backdrop(rng: np.random.Generator, bowls: Sequence[float] = ()) -> Image.Image:
    """`bowls` are drawn on the floor, so many pixels from home."""
    picture = Image.new("RGB", STAGE, _colour(rng, 70, 230))
    pen = ImageDraw.Draw(picture)
    pen.rectangle([0, HOME.imag - rng.integers(20, 220), *STAGE], _colour(rng, 60, 180))
    for _ in range(rng.integers(30, 400)):
        corner = rng.integers(STAGE)
        shape = pen.rectangle if rng.random() < 0.5 else pen.ellipse
        shape([*corner, *(corner + rng.integers(10, (130, 90)))], _colour(rng, 40, 230))
    for x in HOME.real + np.array(bowls):
        pen.rectangle([x - 24, HOME.imag - 34, x + 24, HOME.imag], _colour(rng, 10, 245), "black", 3)
    grain = Image.fromarray(rng.integers(0, 255, np.array(STAGE[::-1]) // rng.integers(4, 16), np.uint8))
    grain = grain.resize(STAGE, Image.Resampling.BILINEAR).convert("RGB")
    return Image.blend(picture, grain, rng.uniform(0, 0.25))


@dataclass(frozen=True)
class Puppet:
    size: float
    top: Colour
    legs: Colour
    skin: Colour

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Puppet":
        skin = tuple(int(rng.uniform(0.5, 1) * part) for part in (235, 180, 150))
        return cls(rng.uniform(0.85, 1.15), _colour(rng, 10, 245), _colour(rng, 15, 150), skin)

    def draw(self, pen: ImageDraw.ImageDraw, pose: Floats, feet: complex, facing: int) -> None:
        def limb(start: complex, angle: float, length: int, colour: Colour, width: int) -> complex:
            end = start + self.size * length * complex(facing * math.sin(angle), math.cos(angle))
            pen.line([start.real, start.imag, end.real, end.imag], colour, round(self.size * width))
            for joint in (start, end):
                pen.circle((joint.real, joint.imag), self.size * width / 2, colour)
            return end

        def side(far: int) -> None:
            top, legs, skin = (
                tuple(int(part * (0.75 if far else 0.9)) for part in colour)
                for colour in (self.top, self.legs, self.skin)
            )
            stride = (0.25 - far / 2) * math.sin(pose[STEP] / 9)
            knee = limb(hip, pose[LEG + far] + pose[CROUCH] + stride, 42, legs, 16)
            limb(knee, pose[LEG + far] + pose[KNEE + far] - pose[CROUCH] + stride, 40, legs, 13)
            elbow = limb(neck, pose[ARM + far], 30, top, 12)
            limb(elbow, pose[ARM + far] + pose[ELBOW + far], 30, skin, 9)

        hip = feet + complex(facing * pose[STEP], -self.size * 80 * math.cos(pose[CROUCH]))
        upright = math.pi - pose[LEAN]
        neck = hip + self.size * 54 * complex(facing * math.sin(upright), math.cos(upright))
        side(far=1)
        limb(hip, upright, 54, self.top, 28)
        limb(limb(neck, upright, 22, self.skin, 9), upright, 4, self.skin, 21)
        side(far=0)
