import base64
import io
import json
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image, ImageStat

from fscal import Clip, Crop, Localizer
from fscal.results.shaping import Shaping
from fscal.review import content, thumbnails, write_report
from fscal.search.examples import gather_actions
from fscal.video import probe, write_video
from fscal.video.records import Gap
from tests.searches import LEVELS_PER_S, Scripted, clock_video, info, results_of

FOUND = [(6.0, 6.5, 0.9), (1.0, 2.5, 0.7), (3.0, 4.0, 0.2)]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("the report is tested in Chromium, which is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def show(browser, tmp_path):
    """Opens the results' report; the test fails if the page raises an error or leaves the disk."""
    context, trouble = browser.new_context(viewport={"width": 1400, "height": 1000}, offline=True), []
    context.set_default_timeout(300_000)  # a guard against hanging, not a measure of speed
    context.on("weberror", lambda error: trouble.append(error.error))
    context.on("request", lambda request: request.url.startswith("http") and trouble.append(request.url))

    def show(results, **options):
        write_report(results, tmp_path / "out" / "report.html", **options)
        page = context.new_page()
        page.goto((tmp_path / "out" / "report.html").as_uri())
        return page

    yield show
    context.close()
    assert not trouble


@pytest.fixture
def video(tmp_path):
    return probe(clock_video(tmp_path / "é #1 100%?.mp4"))


@pytest.fixture
def no_spare_time(monkeypatch):
    monkeypatch.setattr(thumbnails, "_SPARE_S", 0)
    monkeypatch.setattr(thumbnails, "_SPARE_UNPLAYABLE_S", 0)


def totals(page):
    return [page.inner_text(name) for name in ("#count", "#duration", "#with-hits")]


def seconds_shown(element):
    picture = Image.open(io.BytesIO(element.screenshot()))
    return picture.getpixel((picture.width // 4, picture.height // 3))[0] / LEVELS_PER_S


def remuxed(video, path, delay_s=0):
    with av.open(f"file:{video.path}") as source, av.open(str(path), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            if packet.size:
                delay = int(delay_s / packet.time_base)
                packet.pts, packet.dts, packet.stream = packet.pts + delay, packet.dts + delay, stream
                target.mux(packet)
    return probe(str(path))


def test_the_slider_counts_what_the_exports_would_hold(show, video):
    page = show(
        results_of({(video, "x"): FOUND, (info("other.mp4"), "x"): []}, shaping=Shaping(0.5, 0, 1, 0))
    )
    assert totals(page) == ["2", "4.0 s", "1 of 2"]
    page.fill("#threshold", "0.2")
    assert totals(page) == ["2", "5.5 s", "1 of 2"]
    assert page.locator(".hit .length").all_inner_texts() == ["1.5 s", "4.0 s"]
    assert page.inner_text("#threshold-note").endswith("--min-score 0.20")
    page.fill("#threshold", "0.95")
    assert totals(page) == ["0", "0.0 s", "0 of 2"]
    assert "Nothing found" in page.inner_text("#nothing")


@pytest.mark.parametrize(("name", "delay_s"), [("é #1?.mp4", 0), ("late.mp4", 2), ("late.mkv", 600)])
def test_thumbnails_are_drawn_and_play_their_moment(show, video, tmp_path, no_spare_time, name, delay_s):
    page = show(results_of({(remuxed(video, tmp_path / name, delay_s), "x"): FOUND}))
    thumb = page.locator(".hit .thumb").first
    page.wait_for_selector(".hit:first-child :is(canvas, .blank)")
    assert seconds_shown(thumb) == pytest.approx(6.25, abs=0.3)
    page.evaluate("""() => {
        window.calls = [];
        for (const name of ["play", "pause"]) player[name] = () => {
            calls.push([name, player.currentTime]);
            return HTMLMediaElement.prototype[name].call(player);
        };
    }""")
    thumb.click()
    page.wait_for_function("() => calls.at(-2)?.[0] === 'play'")
    (_, start_s), (last_call, stop_s) = page.evaluate("calls.slice(-2)")
    assert last_call == "pause"
    assert stop_s - start_s >= 0.5
    assert seconds_shown(page.locator("#player")) - (stop_s - start_s) == pytest.approx(6, abs=0.3)


@pytest.mark.parametrize("name", ["camera.ts", "very late.mp4"])
def test_a_video_that_the_browser_cannot_play_says_so(show, video, tmp_path, name):
    page = show(results_of({(remuxed(video, tmp_path / name, 600), "x"): FOUND}), min_pictures=3)
    page.locator(".hit .thumb").nth(1).click()
    page.wait_for_selector("#screen-note:has-text('0:01.0')")
    assert f"cannot play {name}" in page.inner_text("#screen-note")
    assert seconds_shown(page.locator(".hit .thumb").first) == pytest.approx(6.25, abs=0.3)


def test_a_still_is_drawn_cropped_and_shown(show, video, tmp_path, no_spare_time):
    picture = Image.new("RGB", (64, 36))
    picture.paste((100, 0, 0), (32, 0, 64, 18))
    picture.save(tmp_path / "still.png")
    still = probe(str(tmp_path / "still.png"))
    results = results_of({(video, "x"): FOUND}, supports=[(still, 0, 1)])
    page = show(replace(results, crop=Crop(32, 0, 32, 18)))
    page.wait_for_selector(".example :is(canvas, .blank)")
    assert seconds_shown(page.locator(".example .thumb")) == 100 / LEVELS_PER_S
    page.click(".example .thumb")
    page.wait_for_selector("#still:visible")
    assert page.evaluate("still.naturalWidth") == 64


def test_marks_outlive_the_page_and_are_the_next_runs_examples(show, video, tmp_path):
    name, other = '=say "hi", twice', probe(clock_video(tmp_path / "other.mp4", 2))
    supports = (other, 0, 2), (video, 9, 10)
    results = results_of({(video, name): FOUND}, shaping=Shaping(pad_before_s=1), supports=supports, odd=[1])
    page = show(results, other_arguments=["--out", "out"])
    page.keyboard.press("a")
    page.locator(".hit [value=reject]").nth(1).click()
    page.uncheck(".example.odd input")
    for _ in range(50):  # Chromium may load a file's page again before it has stored that page's last write
        page.reload()
        if page.inner_text("#tally") == "1 accepted, 1 rejected" and not page.is_checked(
            ".example.odd input"
        ):
            break
    assert page.inner_text("#tally") == "1 accepted, 1 rejected"
    with page.expect_download() as download:
        page.click("#download")
    assert page.inner_text("#command").endswith(f"{download.value.suggested_filename} --out out")
    download.value.save_as(tmp_path / "Downloads" / "marks.csv")
    (action,) = gather_actions(
        [str(tmp_path / "Downloads" / "marks.csv")], [], [], Localizer.from_method(Scripted())
    )
    assert action.name == name
    assert [each.clip for each in action.supports] == [Clip(other.path, 0, 2), Clip(video.path, 6, 6.5)]
    assert [each.clip for each in action.counter_examples] == [Clip(video.path, 1, 2.5)]


def test_accepting_an_examples_own_hit_adds_no_second_copy(show, video):
    page = show(results_of({(video, "x"): FOUND}, supports=[(video, 5.9, 6.6)]))
    assert page.locator(".hit .known").all_text_contents() == ["example", ""]
    page.keyboard.press("a")
    with page.expect_download() as download:
        page.click("#download")
    _, row = download.value.path().read_text("utf-8").splitlines()
    assert row.endswith(',5.9,6.6,"x",accept')


def test_names_stay_text(show):
    name = "<script><!--<b id=bold>{{ 7*7 }}&amp;'\""
    page = show(results_of({(info(name), f"</script>{name}"): FOUND}, failures={"v": name}))
    assert page.locator("#bold").count() == 0
    assert page.inner_text("h1") == f"</script>{name}"
    assert page.inner_text(".video .where") == page.inner_text(".notice li") == name


def test_two_hundred_videos_with_five_thousand_hits(show, tmp_path):
    scores = np.random.default_rng(0).random((200, 100)) * 0.5
    scores[:, :25] += 0.5
    found = {
        (info(f"day{at % 2}/cage{at // 2}.mp4", 1000), "xy"[at % 2]): [
            (10 * step, 10 * step + 2, score) for step, score in enumerate(row)
        ]
        for at, row in enumerate(scores)
    }
    page = show(results_of(found))
    assert totals(page) == ["5,000", "2 h 47 min", "200 of 200"]
    assert page.locator("*").count() < 6000
    assert (tmp_path / "out" / "report.html").stat().st_size < 2e6
    page.fill("#threshold", "0")
    assert totals(page)[0] == f"{5000 + content.MAX_NEAR_MISSES:,}"
    page.click("#reset")
    page.click("#actions .chip:last-child")
    assert totals(page)[0] == "2,500"
    page.click(".video:visible .name")
    assert page.locator(".hit .where").all_inner_texts() == ["day1/cage0.mp4"] * 25


def data_of(results, folder, **options):
    write_report(results, folder / "report.html", **options)
    return json.loads(
        re.search('id="data">(.*?)</script>', Path(folder, "report.html").read_text("utf-8"))[1]
    )


def test_the_curve_is_the_best_score_at_each_time(tmp_path):
    (search,) = data_of(results_of({(info("v.mp4", 400), "x"): [(2, 6, 0.3), (5, 7, 0.8)]}), tmp_path)[
        "searches"
    ]
    assert search["curve"][:8] == [0, 0, 30, 30, 30, 80, 80, 0]


def test_stored_pictures_are_the_best_hits_cropped(tmp_path, no_spare_time):
    frame = np.zeros((36, 64, 3), np.uint8)
    frame[:, 32:] = 200
    write_video(tmp_path / "v.mp4", [frame] * 80, 10)
    results = replace(results_of({(probe(str(tmp_path / "v.mp4")), "x"): FOUND}), crop=Crop(40, 0, 20, 20))
    *weaker, best = (hit[-1] for hit in data_of(results, tmp_path, min_pictures=2)["searches"][0]["hits"])
    picture = Image.open(io.BytesIO(base64.b64decode(best.partition(",")[2])))
    assert (weaker, picture.width) == ([None, None], picture.height)
    assert ImageStat.Stat(picture).mean == pytest.approx([200] * 3, abs=4)


def test_the_page_holds_no_full_path_and_still_gives_a_command_that_works(show, video, tmp_path):
    gone = str(tmp_path / "gone.mp4")
    results = results_of({(video, "x"): FOUND}, failures={gone: f"{gone}: no such file"})
    results = replace(results, left_out={str(tmp_path / "link.mp4"): f"the same file as {video.path}"})
    arguments = ["--query", video.path, f"--out={tmp_path / 'out'}", "--pad", "1"]
    page = show(results, other_arguments=arguments)
    assert tmp_path.name not in (tmp_path / "out" / "report.html").read_text("utf-8")
    assert page.locator(".notice li").first.inner_text() == "../gone.mp4: no such file"
    page.click("#download")
    assert shlex.split(page.inner_text("#command"))[4:] == arguments


def test_a_partial_video_is_not_said_to_have_no_hits(show, video):
    results = results_of({(video, "x"): []})
    page = show(replace(results, searches=(replace(results.searches[0], gaps=(Gap(10, 30, "cut short"),)),)))
    assert "searched only 10.0 s of 30.0 s: cut short" in page.inner_text(".notice li")
    assert page.inner_text(".video .sum").split("\n") == ["incomplete", "only 10.0 s searched"]


def test_marks_that_release_0_1_0_kept_in_the_browser_are_still_there(show, video):
    page = show(results_of({(video, "x"): FOUND}))
    identity = json.dumps([str(video.full_path), 6, 6.5, "x"], separators=(",", ":"), ensure_ascii=False)
    page.add_init_script(
        f"localStorage.setItem('fscal marks 1 key', {json.dumps(json.dumps([[identity, 'reject']]))})"
    )
    page.reload()
    assert page.locator(".hit").first.get_attribute("data-verdict") == "reject"
