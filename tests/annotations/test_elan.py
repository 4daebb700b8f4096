import pytest
from pympi import Eaf

from fscal.errors import InputError
from tests.annotations.study import HUG, KICK, prepared

ROW = "moves,,00:00:08.000,8.0,00:00:13.000,13.0,00:00:05.000,5.0,hug"
TIMES = "Begin Time - ss.msec,End Time - ss.msec,Duration - ss.msec"


def text(study, content, name="export.txt", **options):
    return study.read(content.replace(",", "\t"), name, **options)


@pytest.mark.parametrize(
    "content",
    [
        ROW,
        ROW.replace("moves,,", "moves,"),
        ROW.replace("moves,,", ""),
        ROW.replace("moves", "hug").removesuffix("hug"),
        ROW.replace("moves", "hug").removesuffix("hug") + "x",
        "moves,Ann,00:00:08.000,00:00:13.000,hug",
        "moves,,8.0,13.0,5.0,hug,what the vocabulary says of it",
        "moves,,8000,13000,5000,hug",
        "moves,,00:00:08.000,8.0,8000,00:00:08:00,00:00:13.000,13.0,13000,00:00:13:00,hug",
        f"{TIMES},moves / 8.0,13.0,5.0,hug",
        f"{TIMES},hug / 8.0,13.0,5.0,",
        "Begin Time - hh:mm:ss.ms,Begin Time - PAL,End Time - hh:mm:ss.ms,End Time - PAL,end"
        " / 00:00:08.000,00:00:08:00,00:00:13.000,00:00:13:00,hug",
        "Begin Time - msec,End Time - msec,moves / 8000,13000,hug",
    ],
)
def test_text(study, content):
    assert [row[:4] for row in text(study, content)] == [row[:4] for row in study.read(content)] == [HUG]


def test_a_damaged_first_row_is_no_title(study):
    with pytest.raises(InputError, match="row 2: 'soon' is not a time"):
        text(study, " / ".join(["My export", ROW.replace("00:00:08.000", "soon"), ROW, ROW]))


def test_a_value_that_is_a_number(study):
    rows = "moves,,00:00:08.000,00:00:13.000,5 / moves,,00:00:15.000,00:00:18.000,7"
    assert [row[3] for row in text(study, rows)] == ["5", "7"]


@pytest.mark.parametrize(
    "content",
    [
        f"{ROW} / legs,,00:00:15.000,15.0,00:00:18.000,18.0,00:00:03.000,3.0,kick",
        f"{TIMES},moves,legs / 8.0,13.0,5.0,hug, / 15.0,18.0,3.0,,kick",
    ],
)
def test_every_tier_is_read_unless_one_is_picked(study, content):
    assert text(study, content) == [HUG, KICK]
    assert text(study, content, label_from="Legs") == [KICK]
    assert text(study, content, only="legs") == [("cage.mp4", 15, 18, "legs")]
    with pytest.raises(InputError, match="--label-from takes moves, legs"):
        text(study, content, label_from="arms")


def test_the_video_of_a_text(study):
    study.video("my other.mp4")
    other = ("my other.mp4", 8, 13, "hug")
    media = '"#file:///C:/lab/{} -- offset: {}"'.format
    assert text(study, ROW, "my other.txt") == text(study, f"{ROW},my other.eaf") == [other]
    lines = [media("my%20other.mp4", 0), media("cage.mp4", 0), "", ROW, "", '"#cage.eaf"', ROW]
    assert text(study, " / ".join(lines)) == [other, HUG]
    assert text(study, f"{TIMES},moves,File / 8.0,13.0,5.0,hug,my other.eaf") == [other]
    with pytest.raises(InputError, match=r"row 1: the video has an offset.*\.eaf"):
        text(study, f"{media('cage.mp4', 500)} / {ROW}")


def test_a_document_starts_at_the_origin_of_its_video(study):
    eaf = Eaf()
    eaf.add_linked_file("file:///C:/lab/sound.wav", mimetype="audio/x-wav")
    eaf.add_linked_file("file:///C:/lab/cage.mp4", mimetype="video/mp4", time_origin=500)
    eaf.add_linguistic_type("gloss", "Symbolic_Association", timealignable=False)
    eaf.add_tier("Meaning", "gloss", parent="default")
    eaf.add_tier("kick", part="Bob")
    eaf.add_annotation("default", 7500, 12500, "hug")
    eaf.add_ref_annotation("Meaning", "default", 8000, "greeting")
    eaf.add_annotation("kick", 14500, 17500, "")
    (study.folder / "apart").mkdir()
    eaf.to_file(path := study.folder / "apart" / "x.eaf")
    assert study.read(path) == [HUG, ("cage.mp4", 8, 13, "greeting"), KICK]
    assert study.read(path, subjects=("Bob",)) == [KICK]
    assert prepared(path, label_from="meaning")[0] == [("/C:/lab/cage", "greeting", 8, 13)]
