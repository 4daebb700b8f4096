import base64
from urllib.parse import quote

import pytest

from tests.annotations.study import HUG

ANSWER = {"result": [{"value": {"ranges": [{"start": 201, "end": 325}], "timelinelabels": ["hug"]}}]}
URI = "s3://bucket/study/day2/my cage (#1).mp4"


def export(*links):
    return [{"data": {"title": "a hug", "video": link}, "annotations": [ANSWER]} for link in links]


@pytest.mark.parametrize(
    "link",
    [
        URI,
        URI.replace("s3", "azure-blob"),
        "gs://data/day2/my cage (#1).mp4",
        f"/tasks/7/resolve/?fileuri={base64.urlsafe_b64encode(URI.encode()).decode()}",
        f"https://example.invalid/tasks/7/presign/?fileuri={quote(URI)}",
        f"/data/local-files/?d={quote('tmp/day2/my cage (#1).mp4')}",
        f"https://example.invalid/{quote('day2/my cage (#1).mp4')}?Signature=a%2Fb",
    ],
)
def test_links_to_storage(study, link):
    study.queries = [study.video(f"videos/{day}/my cage (#1).mp4") for day in ("day1", "day2")]
    assert study.read(export(link), "x.json", fps=25) == [("videos/day2/my cage (#1).mp4", 8, 13, "hug")]


@pytest.mark.parametrize(
    "folder", ["/data/upload/3", "upload/3", "/data/upload", "/storage-data/uploaded/?filepath=upload/3"]
)
@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("John's cage (2).mp4", "Johns_cage_2.mp4"),
        ("é 鼠.264", "%C3%A9_%E9%BC%A0.264"),
        ("0a1b2c3d-a.mp4", "a.mp4"),
    ],
)
def test_renamed_uploads(study, folder, name, stored):
    study.queries.append(study.video(f"videos/{name}"))
    assert study.read(export(f"{folder}/0a1b2c3d-{stored}"), "x.json", fps=25)[0][0] == f"videos/{name}"


def test_two_uploads_of_one_name_are_pointed_out(study, caplog):
    study.read(
        export("/data/upload/3/0a1b2c3d-cage.mp4", "/data/upload/3/ffffffff-cage.mp4"), "x.json", fps=25
    )
    assert "both taken to be cage.mp4" in caplog.text


@pytest.mark.parametrize(
    ("attribute", "rate"),
    [
        ('frameRate="25"', 25),
        ('frameRate="0.04"', 25),
        ('framerate="$fps"', 50),
        ('frameRate="0"', 24),
        ("", 24),
    ],
)
def test_the_rate_is_the_one_that_label_studio_shows(study, attribute, rate):
    task = {"data": {"video": "cage.mp4", "fps": 0.02}}
    hook = {
        "task": task,
        "annotation": ANSWER,
        "project": {"label_config": f"<View><Video {attribute}/></View>"},
    }
    assert study.read(hook, "x.json", fps=10)[0][1:3] == pytest.approx((200 / rate, 325 / rate))


def test_an_export_counts_at_the_given_rate_and_never_at_the_videos(study):
    for fps in 25, 0.04:
        assert study.read(export("cage.mp4"), "x.json", fps=fps) == [HUG]


def test_uploads_as_django_names_them(study):
    text = pytest.importorskip(
        "django.utils.text", reason="Django, which stores Label Studio's uploads, is absent"
    )
    for number, name in enumerate(["a b.mp4", "[x] #1, 50%.MOV", "é-鼠 (copy).v2.mp4", "a&b+c=d.mp4"]):
        study.queries = [study.video(f"{number}/{name}")]
        link = "/data/upload/1/0a1b2c3d-" + quote(text.get_valid_filename(name))
        assert study.read(export(link), "x.json", fps=25)[0][0] == f"{number}/{name}"
