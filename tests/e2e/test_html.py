"""The HTML report, in headless Chromium."""

import re

import pytest

from harness.lab import built
from harness.large import write_large_recording
from harness.tracer import EVERY_STACK, attach, launch
from harness.workload import Workload
from html_page import DOWN, ENTER, ESCAPE
from made_up import HOSTILE, Recording, hostile, typical


def test_the_verdict_comes_first_and_nothing_is_fetched(page):
    page.show(typical())

    assert "22 ms" in page.text("#verdict .worst")
    assert "1.1%" in page.text("#verdict .stopped")
    assert page.texts("#sites .site")[0].startswith("75%read_token")
    assert page.browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_a_click_zooms_and_reset_undoes_it(page):
    page.show(typical())
    assert page.share("render") == pytest.approx(0.25, abs=0.01)
    page.find("#flame > div", "render").click()
    assert page.share("render") == pytest.approx(1, abs=0.01)
    page.find("#reset").click()
    assert page.share("render") == pytest.approx(0.25, abs=0.01)


def test_the_keyboard_searches_moves_and_zooms(page):
    page.show(typical())
    page.find("body").send_keys("/")
    page.browser.switch_to.active_element.send_keys("read_")
    assert page.text("#matched") == "75% matched"
    assert page.texts("#flame .match") == ["read_token"]

    flame = page.find("#flame")
    while not page.text("#flame-status").startswith("parse"):
        flame.send_keys(DOWN)
    flame.send_keys(ENTER)
    assert page.share("parse") == pytest.approx(1, abs=0.01)
    flame.send_keys(ESCAPE)
    assert page.share("parse") == pytest.approx(0.75, abs=0.01)


def test_the_metric_and_the_direction_can_be_switched(page):
    page.show(typical())
    page.find("#metric button", "Pauses").click()
    assert "GC pause time: 22.3 ms" in page.text("#caption")
    assert page.share("parse") == pytest.approx(22 / 22.3, abs=0.01)

    page.find("#view button", "Callers").click()
    assert (
        page.find("#flame > div", "parse").rect["y"] < page.find("#flame > div", "main").rect["y"]
    )


def test_the_table_of_functions_sorts(page):
    page.show(typical())
    page.find("#by-function th button", "unction").click()
    names = page.texts("#by-function tbody tr > :first-child button")
    assert len(names) > 3 and names == sorted(names)


def test_a_process_can_be_chosen(page):
    page.show(typical().process("other", {("main", "elsewhere", "malloc"): 5}))
    page.find("#process option", "other").click()
    assert "elsewhere" in page.text("#sites") and "read_token" not in page.text("main")


def test_it_can_be_light_or_dark(page):
    page.show(typical())
    before = page.find("body").value_of_css_property("color")
    page.find("#theme").click()
    assert page.find("body").value_of_css_property("color") != before


def test_hostile_names_stay_text(page):
    page.show(hostile())
    assert page.texts("img") == []
    assert all(text in page.text("#by-function") for text in HOSTILE.values())


def test_an_empty_recording_says_why(page):
    page.show(Recording())
    assert "No process was traced" in page.text("#verdict")


def test_a_large_recording_opens(page, tmp_path):
    write_large_recording(tmp_path / "large.json", stacks=5_000, pauses=50_000)
    page.show_file(tmp_path / "large.json")
    assert "50,000 pauses" in page.text("#verdict .stopped")


def test_a_long_pause_of_a_real_trace_shows_its_stack(lab, page):
    recording = launch(lab, [built("collector"), 50, 2], "--pause", "toy=collect").finish()
    page.show_file(recording.path)
    page.find("#timeline button", "ms").click()
    assert "cause_long_pause" in page.text("#timeline")


def test_a_real_live_heap_has_its_tile_and_its_metric(lab, page):
    workload = Workload(lab, "leaky-glibc")
    tracer = attach(lab, workload.pid, "--live", *EVERY_STACK)
    workload.go()
    workload.child.finish()
    page.show_file(tracer.finish().path)
    assert re.search(r"\d", page.text("#verdict .live strong"))
    page.find("#metric button", "Live").click()
    assert "still allocated" in page.text("#caption")
