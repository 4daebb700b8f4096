"""The exports, read by BORIS's own code with its windows mocked. .ci/run shows how to install it."""

import sys
from copy import deepcopy
from decimal import Decimal
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace
from unittest.mock import MagicMock, Mock

import numpy as np
import openpyxl
import pandas as pd
import pytest

from fscal.results.exports.boris import write
from fscal.video import probe
from tests.searches import info, results_of
from tests.videos import SOUND_RATE, encode

MOCKED = (
    *("PySide6", "PySide6.QtCore", "PySide6.QtGui", "PySide6.QtWidgets", "PIL.ImageQt"),
    *("exifread", "hachoir", "hachoir.metadata", "hachoir.parser", "tablib"),
    *("boris.core", "boris.dialog", "boris.edit_event", "boris.mpv2", "boris.observation_operations"),
    *("boris.select_modifiers", "boris.select_subj_behav", "boris.write_event"),
)
USED = ("config", "db_functions", "event_operations", "import_observations", "project_functions", "utilities")
TEXT = ["groom", "=x", "#REF!", "'a\" b", "1e", "1:02", "2024-01-02", "none", "léchage 毛づくろい"]
VALUES = ["1", "007", "-1.5", ".5", "1e3", "inf", "true", "False"]
MISSING = ["NA", "None", "#N/A"]
HITS = [(15, 17, 0.9), (12.4, 15, 0.87), (30, 31, 0.1), (40.001, 41, 0.6)]


@pytest.fixture(scope="module")
def boris():
    if not find_spec("boris"):
        pytest.skip("BORIS's code is not installed; .ci/run has the command")
    with pytest.MonkeyPatch.context() as patch:
        for name in MOCKED:
            patch.setitem(sys.modules, name, MagicMock(__version__=""))
        return SimpleNamespace(**{name: import_module(f"boris.{name}") for name in USED})


def window_for(boris, *actions):
    """BORIS's main window, with a user's own project and an empty observation open."""
    project = deepcopy(boris.config.EMPTY_PROJECT)
    project["behaviors_conf"] = {str(n): {"type": "State event", "code": a} for n, a in enumerate(actions)}
    project["observations"]["open"] = {"type": "MEDIA", "events": []}
    return Mock(pj=project, observationId="open", playerType="MEDIA", projectFileName="")


def states(boris, project, observation):
    """As BORIS pairs the events for every analysis."""
    # It cannot edit an event with any other kind of time.
    assert {type(event[0]) for event in project["observations"][observation]["events"]} == {Decimal}
    _, trouble, table = boris.db_functions.load_aggregated_events_in_db(project, [], [observation], [])
    assert not trouble
    query = "SELECT behavior, start, stop, comment FROM aggregated_events ORDER BY start"
    return [tuple(row) for row in table.execute(query)]


def expected(action):
    return [(action, 12.4, 17, "score 0.90"), (action, 40.001, 41, "score 0.60")]


def imported_sheet(boris, path, *actions):
    window = window_for(boris, *actions)
    boris.import_observations.load_observations_from_spreadsheet(window, str(path))
    return states(boris, boris.utilities.convert_time_to_decimal(window.pj), "open")  # as reopening does


@pytest.mark.parametrize("action", [*TEXT, *VALUES, *MISSING])
def test_boris_imports_the_project_and_pastes_the_text(boris, tmp_path, action):
    write(results_of({(info("cage.mp4"), action): HITS}), tmp_path)
    window, importing = window_for(boris, action), boris.import_observations
    importing.dialog.ChooseObservationsToImport().get_selected_observations.return_value = ["cage"]
    importing.load_observations_from_boris_project(window, str(tmp_path / "project.boris"))
    assert states(boris, window.pj, "cage") == expected(action)
    assert (tmp_path / "project.boris").read_bytes().isascii(), "BORIS reads it in the system's encoding"

    clipboard = boris.event_operations.QApplication.clipboard()
    clipboard.text.return_value = (tmp_path / "cage.txt").read_bytes().decode()
    boris.event_operations.paste_clipboard_to_events(window)
    assert states(boris, window.pj, "open") == expected(action)


def test_boris_opens_the_project_and_finds_no_fault(boris, tmp_path):
    loud = probe(encode(tmp_path / "cagé.mp4", sound=np.zeros(2 * SOUND_RATE)))
    mute = probe(encode(tmp_path / "mute.mp4"))
    found = {(loud, "a"): [(0.2, 1, 0.9)], (loud, "b"): [(0.5, 1.5, 0.8)], (mute, "b"): [(1, 2, 0.7)]}
    write(results_of(found | {(info("no hits.mp4"), "a"): []}), tmp_path / "boris")
    path = str(tmp_path / "boris/project.boris")
    _, _, project, message = boris.project_functions.open_project_json(path)
    assert message + boris.project_functions.check_project_integrity(project, "s", path) == ""
    assert states(boris, project, "cagé") == [("a", 0.2, 1, "score 0.90"), ("b", 0.5, 1.5, "score 0.80")]
    assert [each["media_info"]["hasAudio"] for each in project["observations"].values()] == [
        {loud.path: True},
        {mute.path: False},
    ]
    # Only the player reads this, and no test runs that.
    assert project["observations"]["mute"][boris.config.CLOSE_BEHAVIORS_BETWEEN_VIDEOS] is False


@pytest.mark.parametrize("action", TEXT)
def test_boris_imports_the_sheet(boris, tmp_path, action):
    write(results_of({(info("cage.mp4"), action): HITS}), tmp_path)
    assert imported_sheet(boris, tmp_path / "cage.xlsx", action) == expected(action)


def test_a_number_stays_a_name_beside_other_names(boris, tmp_path):
    write(results_of({(info("cage.mp4"), "1"): HITS, (info("cage.mp4"), "a"): [(50, 51, 1)]}), tmp_path)
    assert imported_sheet(boris, tmp_path / "cage.xlsx", "1", "a")[:2] == expected("1")


@pytest.mark.parametrize("action", [*VALUES, *sorted(pd._libs.parsers.STR_NA_VALUES - {""})])
def test_no_sheet_is_written_that_pandas_would_misread(tmp_path, caplog, action):
    book = openpyxl.Workbook()
    book.active.append([action])
    book.save(tmp_path / "plain.xlsx")
    assert pd.read_excel(tmp_path / "plain.xlsx", header=None, engine="openpyxl").to_numpy().tolist() != [
        [action]
    ]
    write(results_of({(info("cage.mp4"), action): HITS}), tmp_path / "boris")
    assert {path.name for path in (tmp_path / "boris").iterdir()} == {"cage.txt", "project.boris"}
    assert f"cage.xlsx: left out, as BORIS misreads the action {action!r}" in caplog.text


def test_the_text_is_in_order_of_time_and_ends_without_a_newline(tmp_path):
    write(results_of({(info("cage.mp4"), "a"): HITS[:2], (info("cage.mp4"), "b"): [(14, 16, 0.6)]}), tmp_path)
    assert (tmp_path / "cage.txt").read_text() == (
        "12.400\t\ta\t\tscore 0.90\tNA\n14.000\t\tb\t\tscore 0.60\tNA\n"
        "16.000\t\tb\t\t\tNA\n17.000\t\ta\t\t\tNA"
    )


def test_a_search_without_hits_writes_nothing(tmp_path):
    write(results_of({(info("cage.mp4"), "a"): []}), tmp_path)
    assert not list(tmp_path.iterdir())
