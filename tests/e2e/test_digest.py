"""The summary, the page and the SVG show one digest, and never add a program's heaps together."""

import json
import re
from collections import Counter
from xml.etree import ElementTree

import pytest

from harness.tracer import EXACT, attach
from harness.workload import Workload
from made_up import Recording, shown, typical

PARSE, RENDER = ("main", "parse", "minor"), ("main", "render", "minor")
GROW, BUFFER = ("main", "parse", "grow_heap", "malloc"), ("main", "buffer", "malloc")


def two_heaps():
    """Added together, parse's 84% of its heap would be 41%."""
    recording = Recording().process("app")
    recording.add_heap("collected", {PARSE: 84, RENDER: 16})
    return recording.add_heap("system", {GROW: 30, BUFFER: 75})


def summary_ranks(path, section="Allocations"):
    """By heap, each site's figure, range and first name."""
    ranks = {}
    for heap, lines in re.findall(
        rf"\n{section}: .* on the (\S+) heap.*\n((?:.+\n)*)", shown(path)
    ):
        sites = lines.split("By type")[0].split("At the peak")[0]
        rows = re.findall(
            r"^ +(<?\d+%|\+.*/min)(?: +(\S+–\S+|\d.* to \S+ \S+))?  +([^\d\s]\S*)", sites, re.M
        )
        ranks[heap] = rows[:5]
    return ranks


def digest_ranks(page, path):
    strings = json.loads(shown(path, "--format", "json"))["strings"]
    return {
        ranking["heap"]: [
            (r["figure"], r["range"], strings[r["names"][0]]) for r in ranking["ranks"]
        ]
        for ranking in page.digest()["scopes"][0]["rankings"]
    }


def page_ranks(page, card="#sites"):
    ranks = {}
    for ranking in page.browser.find_elements("css selector", f"{card} .ranking"):
        heading, *rows = (child.text for child in ranking.find_elements("xpath", "*"))
        found = [re.match(r"(.+?)(?: \((.+)\))?\n(\S+)", row).groups("") for row in rows]
        ranks[heading.split(" heap")[0]] = found
    return ranks


def svg_boxes(path, *options):
    """By stack, each box's share of the width and its figures."""
    boxes, stack = {}, []
    for box in ElementTree.fromstring(shown(path, "--format", "svg", *options)).iter():
        if "data-box" in box.attrib:
            depth, _, width = box.get("data-box").split()
            name, figures = box[0].text.split("\n")
            stack[int(depth) :] = [name]
            boxes[tuple(stack)] = float(width), figures
    return boxes


def svg_sites(boxes, heap):
    """The share of the heap's box that each site has: three names above an allocator's leaf."""
    inside = {s: width for s, (width, _) in boxes.items() if s[2:3] == (f"[{heap} heap]",)}
    sites = Counter()
    for stack in inside.keys() - {stack[:-1] for stack in inside}:
        sites[stack[3:-1][-3:]] += inside[stack] / max(inside.values())
    return sites


def assert_all_agree(page, path):
    page.show_file(path)
    ranks, boxes = summary_ranks(path), svg_boxes(path)
    assert len(ranks) == 2 and all(len(rows) >= 2 for rows in ranks.values())
    assert digest_ranks(page, path) == page_ranks(page) == ranks

    for place, (heap, rows) in enumerate(ranks.items()):
        for (figure, _, name), (site, share) in zip(rows[:2], svg_sites(boxes, heap).most_common()):
            assert (name, int(figure[:-1])) == (site[-1], pytest.approx(100 * share, abs=0.501))

        page.browser.find_elements("css selector", "#sites .site:first-of-type")[place].click()
        assert f"Allocated bytes, {heap}:" in page.text("#caption")
        page.find("#view button", "Top down").click()
        _, _, name = rows[0]
        _, figures = max(
            box for stack, box in boxes.items() if stack[-1] == name and f"[{heap} heap]" in stack
        )
        drawn = page.browser.find_elements("xpath", f"//*[@id='flame']/*[text()='{name}']")
        max(drawn, key=lambda box: box.rect["width"]).click()
        share, _ = figures.split(f" of the {heap} heap")
        assert f" · {share} · " in page.text("#flame-status")
    return ranks


def test_every_output_ranks_each_heap_by_itself(page, tmp_path):
    ranks = assert_all_agree(page, two_heaps().save(tmp_path / "in.json"))

    assert [(figure, name) for figure, _, name in ranks["collected"]] == [
        ("84%", "parse"),
        ("16%", "render"),
    ]
    assert all(likely for rows in ranks.values() for _, likely, _ in rows)
    assert page.texts("#part option") == ["system", "collected"]


def test_every_output_allows_for_the_bias_of_a_slow_path(page, tmp_path):
    recording = Recording().process("app").add_heap("collected", {PARSE: 75_000, RENDER: 25_000})
    recording.add_heap("system", {GROW: 25_000, BUFFER: 75_000}).heap["method"] = "refill"
    path = recording.save(tmp_path / "in.json")
    ranks = assert_all_agree(page, path)

    assert (ranks["collected"][0][:2], ranks["system"][0][:2]) == (("75%", "71–79%"), ("75%", ""))


def test_every_output_agrees_on_a_real_process_with_two_busy_heaps(lab, page):
    workload = Workload(lab, "two_heaps")
    tracer = attach(lab, workload.pid, *EXACT, "--interval", "256K")
    workload.go()
    workload.message("bytes")
    recording = tracer.stop()
    ranks = assert_all_agree(page, recording.path)
    smaller, larger = sorted(heap["bytes"] for heap in recording.heaps())

    assert ranks["ocaml"][0][2] == "Two_heaps.many_pairs" and smaller > larger / 3


def test_the_svg_gives_totals_and_matches_for_each_heap(browser, tmp_path):
    path = two_heaps().save(tmp_path / "in.json")
    shown(path, "-o", path.with_suffix(".svg"))
    browser.get(path.with_suffix(".svg").as_uri())
    pytest.importorskip("selenium.webdriver").ActionChains(browser).send_keys("/parse").perform()
    matched = browser.find_element("css selector", "#matched").get_property("textContent")
    graph = path.with_suffix(".svg").read_text()

    assert matched == "About 84% of the collected heap, 29% of the system heap matched"
    assert "105 MiB on the system heap, 100 MiB on the collected heap" in graph
    assert "205 MiB" not in graph


def test_the_stacks_past_a_limit_stay_in_their_heap(tmp_path):
    boxes = svg_boxes(two_heaps().save(tmp_path / "in.json"), "--top", "2")

    assert boxes["all", "app", "[collected heap]", "[other stacks]"][1].startswith("16% ")
    assert boxes["all", "app", "[system heap]", "[other stacks]"][1].startswith("28.6% ")


def test_programs_with_a_heap_each_are_added_up(page):
    page.show(typical().process("other").add_heap("system", {BUFFER: 5}))

    assert page.texts("#part option") == ["All heaps", "system", "toy"]


def test_among_all_processes_a_site_has_the_share_of_its_own_program(page):
    page.show(two_heaps().process("other").add_heap("collected", {RENDER: 400}))
    (listed,) = [
        rows for heap, rows in page_ranks(page).items() if re.match("app.*collected", heap)
    ]
    assert listed[0][::2] == ("84%", "parse")

    page.find("#sites .site", "parse ← main").click()
    assert page.text("h1") == "app (pid 100)" and " · 84% (" in page.text("#flame-status")


def test_the_page_has_the_leaks_and_the_verdict_of_the_summary(page, tmp_path):
    recording = two_heaps()
    sites = recording.heap["sites"]
    live = {"bytes": 100 << 20, "verdict": "leaks", "memory_growth_bytes": 1 << 30}
    recording.heap["live"] = {**live, "sites": sites, "growth": sites}
    path = recording.save(tmp_path / "in.json")
    page.show_file(path)
    verdict = re.search("The process's memory grew.*", shown(path))[0]

    assert page_ranks(page, "#leaks") == summary_ranks(path, "Suspected leaks") != {}
    assert page_ranks(page, "#kept") == summary_ranks(path, "Still allocated") != {}
    assert "Not covered: the system heap" in verdict and verdict in page.texts(".live .warning")


def test_a_share_that_the_digest_has_no_range_for_is_marked(page):
    page.show(two_heaps())
    page.find("#sites .site", "parse ← main").click()
    page.find("#search").send_keys("render")
    assert re.fullmatch(r"16% \(\d+–\d+%\) matched", page.text("#matched"))

    page.show(Recording().process("app").add_heap("system", {PARSE: 50, RENDER: 30, BUFFER: 20}))
    page.find("#search").send_keys("parse|buffer")
    assert page.text("#matched") == "≈ 70% matched"


def test_the_digest_of_a_host_is_small_and_has_every_process(page, tmp_path):
    recording = Recording()
    for i in range(300):
        stacks = {("main", f"a{j % 7}", f"b{j}", "leaf"): 1 + i * j % 97 for j in range(50)}
        recording.process(f"tool{i % 40}").add_heap("collected", stacks).add_heap("system", stacks)
    page.show(recording)

    assert len(page.texts("#process option")) == 1 + 40 + 300
    assert page.path.stat().st_size < 1 << 20
    page.find("#process option", "(pid 399)").click()
    assert page.text("h1") == "tool19 (pid 399)" and len(page.texts("#sites .site")) == 10


def test_a_note_is_written_once_however_many_processes_show_it(page):
    recording = Recording()
    for i in range(3):
        recording.process(f"tool{i}").add_heap("system", {("main", "leaf"): 1})
    recording.fields["notes"] = ["All of them share this note."]
    page.show(recording)

    assert json.dumps(page.digest()).count("share this note") == 1
    page.find("#process option", "tool1").click()
    assert page.text("h1").startswith("tool1") and "share this note" in page.text("#caveats")


def test_a_rate_that_stands_alone_keeps_its_mark(page):
    recording = typical(estimated=True, bytes_low=2e6, bytes_high=8e6)
    recording.fields["lost"]["pauses"] = 1
    page.show(recording)

    assert page.text(".rate strong") == "≈ 1.9 MiB/s"
    assert page.text(".stopped strong") == "≥ 1.1% of the time"


def test_among_all_processes_a_verdict_names_its_program(page):
    recording = typical()
    recording.heap["live"] = {"bytes": 100, "verdict": "clear"}
    recording.process("other", {BUFFER: 100}, live={"bytes": 100, "verdict": "too-short"})
    page.show(recording)

    assert page.text(".live .warning").startswith("other (pid 101): No verdict on leaks")
    assert "keep rising" not in page.text("#verdict")
