"""The HTML report of a recording, open in the browser."""

import base64
import gzip
import json

from harness.browser import open_report
from made_up import shown

ENTER, ESCAPE, HOME, RIGHT, DOWN = "\ue007", "\ue00c", "\ue011", "\ue014", "\ue015"


class Page:
    def __init__(self, browser, directory):
        self.browser = browser
        self.path = directory / "report.html"

    def show(self, recording):
        self.show_file(recording.save(self.path.with_suffix(".json")))

    def show_file(self, recording):
        shown(recording, "-o", self.path)
        open_report(self.browser, self.path)

    def find(self, selector, text=""):
        elements = self.browser.find_elements("css selector", selector)
        return next(each for each in elements if text in each.get_property("textContent"))

    def texts(self, selector):
        script = "return Array.from(document.querySelectorAll(arguments[0]), (e) => e.textContent)"
        return self.browser.execute_script(script, selector)

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def digest(self):
        return json.loads(gzip.decompress(base64.b64decode(self.text("#digest"))))

    def share(self, name):
        return self.find("#flame > div", name).rect["width"] / self.find("#flame").rect["width"]
