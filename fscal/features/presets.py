"""The names of the default features. `--help` lists them, so nothing here loads torch."""

from typing import Literal

Preset = Literal["fast", "balanced", "accurate"]
