"""The SVG, in headless Chromium."""

import pytest

from made_up import HOSTILE, Recording, hostile, shown, typical


webdriver = pytest.importorskip("selenium.webdriver")


class Page:
    def __init__(self, browser, directory):
        self.browser = browser
        self.path = directory / "graph.svg"

    def show(self, recording):
        shown(recording.save(self.path.with_suffix(".json")), "-o", self.path)
        self.browser.get(self.path.as_uri())
        assert self.count("parsererror") == 0

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def text(self, selector):
        return self.find(selector).get_property("textContent")

    def count(self, selector):
        return self.browser.execute_script(
            "return document.querySelectorAll(arguments[0]).length", selector
        )

    def boxes(self):
        """The boxes that are drawn, by label."""
        script = """return Array.from(document.querySelectorAll('#graph > g'))
            .filter((box) => box.getBoundingClientRect().width > 0)
            .map((box) => [box.textContent, box.querySelector('rect')])"""
        return dict(self.browser.execute_script(script))

    def share(self, label):
        boxes = self.boxes()
        return pytest.approx(boxes[label].rect["width"] / boxes["all"].rect["width"], abs=0.005)

    def point_at(self, label):
        return webdriver.ActionChains(self.browser, 0).move_to_element(self.boxes()[label])


@pytest.fixture
def page(browser, tmp_path):
    yield Page(browser, tmp_path)
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_a_click_zooms_and_reset_undoes_it(page):
    page.show(typical())
    assert page.text("#heading") == "Allocated bytes of app"
    assert (page.share("parse"), page.share("render")) == (0.75, 0.25)
    page.point_at("render").click().perform()
    assert page.share("render") == 1 and "parse" not in page.boxes()
    page.find("#reset").click()
    assert page.share("render") == 0.25


def test_a_tooltip_gives_the_name_and_the_figures(page):
    page.show(typical())
    page.point_at("parse").perform()
    assert page.find("#tooltip").is_displayed()
    assert (page.text("#tooltip b"), page.text("#tooltip span")) == ("parse", "75%, 2.86 MiB")


@pytest.mark.parametrize(
    "query, boxes, share", [("parse|token", 2, 75), ("NEW(uns", 1, 25), ("nowhere", 0, 0)]
)
def test_search_counts_nested_matches_once(page, query, boxes, share):
    page.show(typical())
    webdriver.ActionChains(page.browser).send_keys("/" + query).perform()
    assert (page.count(".match"), page.text("#matched")) == (boxes, f"{share}% matched")
    webdriver.ActionChains(page.browser).send_keys(webdriver.Keys.ESCAPE).perform()
    assert (page.count(".match"), page.text("#matched")) == (0, "")


def test_hostile_names_stay_text(page):
    page.show(hostile())
    for name in HOSTILE.values():
        (label,) = [label for label in page.boxes() if label[:6] == name[:6]]
        page.point_at(label).perform()
        assert page.text("#tooltip b") == name
    assert (page.count("img"), page.count("script")) == (0, 1)


def test_a_hundred_thousand_stacks_are_merged_into_few_boxes(page):
    stacks = {("main", f"a{i // 100}", f"b{i % 100}", "malloc"): 1 for i in range(100_000)}
    page.show(Recording().process("app", {**stacks, ("main", "big", "malloc"): 100_000}))
    assert page.count("#graph > g") < 25_000 and page.count(".slivers") > 0
    assert page.share("big") == 0.5
    webdriver.ActionChains(page.browser, 0).click(page.find("#search")).send_keys(
        "malloc"
    ).perform()
    assert page.text("#matched") == "At least 50% matched"


def test_a_deep_stack_is_drawn_in_full(page):
    page.show(Recording().process("app", {tuple(f"f{i}" for i in range(500)): 1}))
    assert page.share("f499") == 1 and page.count(".still") == 0
    assert "Some stacks go deeper" in page.path.read_text()


def test_with_no_allocation_it_shows_pauses(page):
    page.show(Recording().process("app", {}, {("main", "collect"): 1000}))
    assert page.text("#heading") == "GC pause time of app"
    assert page.share("collect") == 1


def test_an_empty_graph_says_so(page):
    page.show(Recording().process("app", {}))
    assert "No allocation was seen" in page.text(".empty")
