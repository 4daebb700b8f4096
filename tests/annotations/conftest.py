import logging

import pytest

from tests.annotations.study import Study


@pytest.fixture
def study(tmp_path, caplog):
    caplog.set_level(logging.INFO, "fscal")
    return Study(tmp_path)
