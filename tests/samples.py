"""Public sample files and real video, which the repository does not hold."""

import os
from pathlib import Path

import pytest

NO_DATA = "no real data: FSCAL_DATA is not set"


def shared(name):
    if not os.environ.get("FSCAL_DATA"):
        pytest.skip(NO_DATA)
    if not (path := Path(os.environ["FSCAL_DATA"], name)).exists():
        pytest.skip(f"{path} is not there")
    return path
