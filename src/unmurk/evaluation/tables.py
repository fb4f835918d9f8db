"""A table of text, and its Markdown and LaTeX forms. Every cell is escaped, since users name methods and subsets."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain

from unmurk.evaluation.latex import escape_latex

COLUMN_CHARACTERS = 66
"""A table with longer rows spans both columns of a paper, rather than shrink too far."""


class Bold(str):
    """A cell that holds the best score."""


@dataclass
class Table:
    header: list[str]
    labels: int
    """How many leading columns hold words. The rest hold numbers."""

    blocks: list[list[list[str]]] = field(default_factory=list)
    """Groups of rows, with a rule between them."""

    notes: list[str] = field(default_factory=list)

    def plain(self) -> str:
        """For a terminal or a log."""
        return self._aligned(_escape_plain, "{}")

    def markdown(self) -> str:
        return self._aligned(escape_markdown, "**{}**")

    def _aligned(self, escape: Callable[[str], str], bold: str) -> str:
        rows = [
            [_marked(cell, escape, bold) for cell in row] for block in [[self.header], *self.blocks] for row in block
        ]
        widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * (width - 1) + ("-" if i < self.labels else ":") for i, width in enumerate(widths)])
        lines = [
            " | ".join(
                cell.ljust(widths[i]) if i < self.labels else cell.rjust(widths[i]) for i, cell in enumerate(row)
            )
            for row in rows
        ]
        return "".join(f"| {line} |\n" for line in lines) + "".join(f"\n{escape(note)}\n" for note in self.notes)

    def latex(self) -> str:
        """For the packages booktabs and graphicx. The first note is the caption, and the others stand below."""
        blocks = [[self.header], *self.blocks]
        # Each row opens with a group, or a leading [ or * would be read as part of the line break before it.
        body = "\\midrule\n".join(
            "".join(
                "{}" + " & ".join(_marked(cell, escape_latex, "\\textbf{{{}}}") for cell in row) + " \\\\\n"
                for row in block
            )
            for block in blocks
        )
        characters = sum(max(map(len, column)) + 2 for column in zip(*chain(*blocks), strict=True))
        kind = "table*" if characters > COLUMN_CHARACTERS else "table"
        columns = "l" * self.labels + "r" * (len(self.header) - self.labels)
        caption, *notes = map(escape_latex, self.notes or [""])
        return (
            "% Needs \\usepackage{booktabs,graphicx}\n"
            f"\\begin{{{kind}}}\n\\centering\\small\\setlength{{\\tabcolsep}}{{4pt}}\n\\caption{{{caption}}}\n"
            "\\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}{%\n"
            f"\\begin{{tabular}}{{{columns}}}\n\\toprule\n{body}\\bottomrule\n\\end{{tabular}}}}\n"
            f"\\par\\smallskip\\parbox{{\\linewidth}}{{\\footnotesize\\raggedright {' '.join(notes)}}}\n"
            f"\\end{{{kind}}}\n"
        )


def _marked(cell: str, escape: Callable[[str], str], bold: str) -> str:
    return bold.format(escape(cell)) if isinstance(cell, Bold) else escape(cell)


_ASCII = str.maketrans({"↑": "", "↓": "", "∞": "inf", "−": "-", "–": "-", "±": "+-", "×": "x", "†": "*"})


def _escape_plain(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text.translate(_ASCII)).strip()


def escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(text.split()))
