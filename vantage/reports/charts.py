"""Charts as SVG pictures."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from vantage.reports.page import Picture

type Lines = Mapping[str, tuple[ArrayLike, ArrayLike]]

MAX_LINES = 10  # as many as there are colours


def line_chart(
    caption: str,
    lines: Lines,
    labels: tuple[str, str],
    *,
    x_range: tuple[float, float] | None = None,
    y_range: tuple[float, float] | None = None,
    level: tuple[str, float] | None = None,
) -> Picture:
    """
    Args:
        lines: x and y by name.
        labels: of the x and the y axis.
        level: a named height to draw dashed, such as chance.
    """
    with _drawing():
        figure = Figure(figsize=(4.8, 3.4))
        axes = figure.add_axes((0.13, 0.14, 0.84, 0.83), xlabel=labels[0], ylabel=labels[1])
        drawn = {
            name: axes.plot(x, y, linewidth=1.6, marker="." if np.size(x) == 1 else "")[0]
            for name, (x, y) in list(lines.items())[:MAX_LINES]
        }
        if level:
            drawn[level[0]] = axes.axhline(level[1], color="#566171", linestyle="--", linewidth=1)
        axes.set(xlim=x_range, ylim=y_range)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        axes.grid(color="#e6e9ee")
        axes.spines[["top", "right"]].set_visible(False)
        names = [name if len(name) <= 32 else f"{name[:31]}…" for name in drawn]
        axes.legend(drawn.values(), names, fontsize="small", edgecolor="none")
        more = f" (the first {MAX_LINES} of {len(lines)})" if len(lines) > MAX_LINES else ""
        return _picture(figure, caption + more)


def grid_chart(caption: str, cells: ArrayLike, rows: Sequence[str], columns: Sequence[str]) -> Picture:
    """Percentages, with the first row lowest. A cell that is NaN says that there is no data."""
    with _drawing():
        figure, values = Figure(figsize=(4.8, 3.4), layout="constrained"), np.asarray(cells, float)
        axes = figure.add_subplot(facecolor="#e6e9ee")
        axes.pcolormesh(np.ma.masked_invalid(values), cmap="RdYlBu", vmin=-10, vmax=115, edgecolors="white")
        for (row, column), value in np.ndenumerate(values):
            text, size = ("no data", "x-small") if np.isnan(value) else (f"{value:.0f}%", "medium")
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", size=size)
        axes.set_xticks(np.arange(len(columns)) + 0.5, [textwrap.fill(one, 10) for one in columns], size="small")
        axes.set_yticks(np.arange(len(rows)) + 0.5, rows, size="small")
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        return _picture(figure, caption)


@contextmanager
def _drawing() -> Iterator[None]:
    """The browser sets the text, so names in any script show; and a `$` in one is not mathematics."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "vantage", "text.parse_math": False})
        warnings.filterwarnings("ignore", "Glyph")
        yield


def _picture(figure: Figure, caption: str) -> Picture:
    figure.savefig(buffer := io.BytesIO(), format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return Picture("image/svg+xml", buffer.getvalue(), caption)
