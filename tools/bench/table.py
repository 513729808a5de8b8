"""The results, as a Markdown table that the docs can take as it is."""

from dataclasses import dataclass

WIDTHS = (50, 9, 24, 31)


def line(*cells: str) -> str:
    return "| " + " | ".join(cell.ljust(width) for cell, width in zip(cells, WIDTHS)) + " |"


HEADING = "\n".join(
    [line("", "gctrace", "target", "beside it"), line(*("-" * width for width in WIDTHS))]
)


@dataclass(frozen=True)
class Row:
    what: str
    value: str
    target: str = ""
    holds: bool = True
    beside: str = ""

    def __str__(self) -> str:
        verdict = "" if self.holds else " MISSED"
        return line(self.what, self.value, self.target + verdict, self.beside)
