"""From a file's marks to examples. How the files are read is tested in tests/annotations."""

import pytest

from fscal.errors import InputError
from tests.annotations.study import CLEAN, HUG, Study


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


def test_whole_files_points_and_spellings_of_an_action(study):
    rows = "video,start,end,action / cage.mp4,,,Groom / cage.mp4,0.5,0.5,groom / cage.mp4,22,22,groom"
    assert [row[1:] for row in study.read(rows)] == [
        (0, None, "groom"),
        (0, 1.5, "groom"),
        (21, 22.5, "groom"),
    ]


@pytest.mark.parametrize("name", ["list.csv", "list.txt"])
def test_a_list_of_files(study, name):
    assert study.read("video / cage.mp4", name) == [("cage.mp4", 0, None, "")]


def test_rows_that_were_not_reviewed_are_not_examples(study, caplog):
    assert study.read("video,start,end,action,verdict / cage.mp4,8,13,hug,Yes. / cage.mp4,1,2,hug,") == [
        (*HUG, True)
    ]
    assert "row 3: left out 'hug': no verdict" in caplog.text


def test_a_name_picks_rows_before_their_files_are_needed(study):
    text = CLEAN.replace("cage.mp4,15", "gone.mp4,15")
    assert study.read(text, only="hug") == [HUG]
    assert study.read(text.replace("start,end", "start frame,end frame"), only="hug")[0][0] == "cage.mp4"
    with pytest.raises(InputError, match="no examples of 'rear'"):
        study.read(text, only="rear")


def test_of_a_data_set_only_what_is_at_hand_counts(study, caplog):
    def database(**segments):
        return {
            "database": {k: {"annotations": [{"label": "hug", "segment": s}]} for k, s in segments.items()}
        }

    assert study.read(database(gone=[1, 2], cage=[20, 24]), "x.json") == [("cage.mp4", 20, 22.5, "hug")]
    assert "gone: no such file" in caplog.text
    with pytest.raises(InputError, match=r"x\.json: gone: no such file"):
        study.read(database(gone=[1, 2]), "x.json")
