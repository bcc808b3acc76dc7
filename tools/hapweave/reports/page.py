"""The frame of every HTML page: one file, no scripts, and all text escaped."""

import base64
import io
import logging
import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from html import escape
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING

from hapweave import __version__
from hapweave.support.output import staged

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; max-width: 62rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #d5dbe3 }
table { border-collapse: collapse; margin: 1rem 0; display: block; overflow-x: auto; font-size: .92rem }
th, td { padding: .3rem .7rem; border-bottom: 1px solid #e3e7ec; text-align: left }
th { background: #f1f4f8; vertical-align: bottom }
.number { text-align: right; font-variant-numeric: tabular-nums }
.warning { background: #fff4e0; border-left: 4px solid #e69f00; padding: .6rem 1rem }
img { max-width: 100%; height: auto }
footer { margin-top: 3rem; color: #5b6675; font-size: .85rem }
"""
_PLOT_SETTINGS = {
    "text.parse_math": False,  # a dollar sign in a user's label is a dollar sign
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e3e7ec",
    "legend.frameon": False,
}
_SCREEN_DPI = 96


class Page:
    def __init__(self, title: str) -> None:
        self._title = escape(title)
        self._parts: list[str] = []

    def heading(self, text: str, level: int = 2) -> None:
        self._parts.append(f"<h{level}>{escape(text)}</h{level}>")

    def text(self, text: str) -> None:
        self._parts.append(f"<p>{escape(text)}</p>")

    def warning(self, text: str) -> None:
        self._parts.append(f'<p class="warning"><strong>{escape(text)}</strong></p>')

    def bullets(self, items: Iterable[str]) -> None:
        self._parts.append("<ul>" + "".join(f"<li>{escape(item)}</li>" for item in items) + "</ul>")

    def table(self, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Whole numbers get thousands separators, other numbers four decimals, and None and NaN read NA."""
        body = list(rows)
        styles = [
            ' class="number"' if any(isinstance(row[column], Real) for row in body) else ""
            for column in range(len(columns))
        ]

        def line(tag: str, cells: Sequence[object]) -> str:
            pairs = zip(styles, cells, strict=True)
            return (
                "<tr>" + "".join(f"<{tag}{style}>{_cell(cell)}</{tag}>" for style, cell in pairs) + "</tr>\n"
            )

        lines = "".join(line("td", row) for row in body)
        self._parts.append(f"<table><thead>{line('th', columns)}</thead><tbody>{lines}</tbody></table>")

    def plot(
        self, description: str, draw: Callable[["Axes"], object], size: tuple[float, float] = (8, 4)
    ) -> None:
        """Embed what `draw` puts on the axes, `size` inches large."""
        logging.getLogger("matplotlib").setLevel(logging.ERROR)  # it warns when HOME is read-only
        import matplotlib
        from matplotlib.figure import Figure

        image = io.BytesIO()
        with matplotlib.rc_context(_PLOT_SETTINGS), warnings.catch_warnings():  # type: ignore[arg-type]
            # It warns of letters that the font lacks, and of labels too long to fit.
            warnings.simplefilter("ignore", UserWarning)
            figure = Figure(figsize=size, layout="constrained")
            axes = figure.subplots()
            axes.set_prop_cycle(color=COLOURS)
            draw(axes)
            figure.savefig(image, format="png", dpi=1.5 * _SCREEN_DPI, metadata={"Software": None})
        source = "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
        width = round(size[0] * _SCREEN_DPI)
        self._parts.append(f'<p><img alt="{escape(description)}" width="{width}" src="{source}"></p>')

    def html(self) -> str:
        body = "\n".join(self._parts)
        # CSS allows the comment marks. They hide the rules from a sanitiser that keeps a stripped tag's text.
        return (
            '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f"<title>{self._title}</title>\n<style><!--{_STYLE}--></style></head>\n"
            f"<body><h1>{self._title}</h1>\n{body}\n<footer>hapweave {__version__}</footer></body></html>\n"
        )

    def write(self, path: Path) -> None:
        with staged(path) as partial:
            partial.write_text(self.html(), encoding="utf-8", errors="replace")


def _cell(value: object) -> str:
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if isinstance(value, Real):
        return "NA" if math.isnan(value) else f"{float(value):.4f}"
    return "NA" if value is None else escape(str(value))
