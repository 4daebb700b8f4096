"""Files that other programs wrote, through both commands, also as Windows and spreadsheets save them."""

import csv
import re
from types import SimpleNamespace

import pytest

from fscal.annotations.choices import Choices
from fscal.errors import InputError
from fscal.search.examples import gather_actions
from fscal.search.localizer import Localizer
from tests.annotations.study import prepared
from tests.samples import shared

BORIS = {"video_test_25fps_180s.mp4": 179.96, "video_test_25fps_360s.mp4": 359.96, "video1.mp4": 179.96}
EPIC = {"P01_11.MP4": 561.53, "P01_12.MP4": 173.81, "P01_13.MP4": 94}
# The lengths of a sample's videos, how many examples and instances it gives, and one that is both.
SAMPLES = {
    "boris/events_tabular.csv": (BORIS, 4, 4, ("s", 38.425, 46.1)),
    "boris/aggregated_events.tsv": (BORIS, 18, 10, ("s", 47.805, 73.53)),
    "boris/project.boris": (BORIS, 34, 17, ("s", 47.805, 73.53)),
    "elan/sample_2.8.eaf.gz": ({"r03_v20_s5.mp4": 3000}, 2029, 2029, ("prep", 1.8, 2.4)),
    "via/demo_video_project.json": ({"Alioli_Wikimedia_Wardtmar.mp4": 130}, 5, 8, ("1. break egg", 2, 6.5)),
    "label_studio/timeline_labels_webhook.json": ({"opossum_snow_short.mp4": 1}, 2, 2, ("Car", 0, 0.4)),
    "charades/Charades_v1_train_first300.csv": ({"46GP8.mp4": 24.83}, 2, 1919, ("c092", 11.9, 21.2)),
    "epic_kitchens/EPIC_100_validation_sample.csv": (EPIC, 240, 240, ("verb 0", 0, 1.89)),
    "per_frame/P03_cam01_P03_coffee.txt": (
        {"P03_cam01_P03_coffee.avi": 61.2},
        3,
        3,
        ("pour_milk", 25.2, 51.667),
    ),
}
SAVINGS = [
    (name, saving)
    for name in SAMPLES
    for saving in ["as it is", "utf-8-sig", "utf-16", "semicolons", "workbook"]
    if saving == "as it is" or name.endswith("sv") or ("utf" in saving and ".eaf" not in name)
]


def saved(study, name, saving):
    source = shared(f"formats/{name}")
    (study.folder / "apart").mkdir()
    target = f"apart/{source.name}"
    if saving == "as it is":
        return study.save(source.read_bytes(), target)
    text = source.read_text()
    if "utf" in saving:
        return study.save(text.replace("\n", "\r\n").encode(saving), target)
    rows = list(csv.reader(text.splitlines(), delimiter="\t" if name.endswith(".tsv") else ","))
    rows = [[float(cell) if re.fullmatch(r"\d+\.\d+", cell) else cell for cell in row] for row in rows]
    if saving == "workbook":
        return study.workbook(f"{target}.xlsx", Sheet1=rows)
    with (study.folder / target).open("w", encoding="cp1252", newline="") as file:
        csv.writer(file, delimiter=";").writerows(
            [f"{cell:.10g}".replace(".", ",") if isinstance(cell, float) else cell for cell in row]
            for row in rows
        )
    return study.folder / target


def rounded(rows):
    return {(action, round(start_s, 3), round(end_s, 3)) for action, start_s, end_s in rows}


def gathered(study, path, videos):
    queries = [study.video(f"videos/{name}", duration_s) for name, duration_s in videos.items()]
    localizer = Localizer.from_method(SimpleNamespace(describe=study.describe))
    actions = gather_actions([str(path)], [], queries, localizer, Choices())
    return [
        (action.name, each.clip.start_s, each.clip.end_s) for action in actions for each in action.supports
    ]


@pytest.mark.parametrize(("name", "saving"), SAVINGS)
def test_a_sample_gives_examples_and_instances(study, name, saving):
    videos, example_count, instance_count, one = SAMPLES[name]
    path = saved(study, name, saving)
    examples = gathered(study, path, videos)
    lengths = study.save(
        " / ".join(["video,duration", *(f"{k},{s}" for k, s in BORIS.items())]), "apart/lengths.csv"
    )
    instances = [row[1:] for row in prepared(lengths, path, fps=15 if "per_frame" in name else None)[0]]
    assert (len(examples), len(instances)) == (example_count, instance_count)
    assert one in rounded(examples) & rounded(instances)


def test_the_samples_that_hold_no_examples_say_why(study, caplog):
    with pytest.raises(InputError, match="live BORIS observation"):
        gathered(study, shared("formats/boris/aggregated_events_modifiers.tsv"), BORIS)
    with pytest.raises(InputError, match="no examples"):
        gathered(study, shared("formats/epic_kitchens/EPIC_100_video_info_sample.csv"), EPIC)
    assert "the lengths of videos" in caplog.text


def test_a_project_holds_what_its_exports_do(study):
    project = gathered(study, shared("formats/boris/project.boris"), BORIS)
    for export in "aggregated_events.tsv", "events_tabular.csv":
        assert set(gathered(study, shared(f"formats/boris/{export}"), BORIS)) <= set(project)


def test_per_frame_labels_with_their_mapping(study):
    for path in shared("formats/per_frame").glob("P0*.txt"):
        examples = gathered(study, path, {f"{path.stem}.avi": len(path.read_text().split()) / 15})
        assert rounded(examples) == rounded(row[1:] for row in prepared(path, fps=15)[0])
