"""Draws panels with matplotlib. Nothing else imports it."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import RLock
from typing import Any

import numpy as np
from matplotlib import style, ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from causalrec.plots.markup import INK
from causalrec.plots.panels import GREY, Panel, Series

WIDTH, HEIGHT, ROW_HEIGHT = 3.9, 2.75, 0.46
"""In inches. At this width, a panel's text is still legible when it fills a phone's screen."""
MOST_MARKERS, LONGEST_TICK, LONGEST_LABEL, LETTERS_ACROSS = 16, 16, 40, 42

_WIDE_FONTS = ("Noto Sans CJK JP", "Noto Sans CJK SC", "Microsoft YaHei", "Arial Unicode MS")
_STYLE = {
    "font.family": ["DejaVu Sans", *sorted(set(_WIDE_FONTS) & set(fontManager.get_font_names()))],
    "font.size": 9.5,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "causalrec",
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
    **dict.fromkeys(("axes.edgecolor", "grid.color"), GREY),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "axes.spines.left"), False),
    **dict.fromkeys(("xtick.major.size", "ytick.major.size", "ytick.minor.size"), 0),
    **dict.fromkeys(("xtick.major.pad", "ytick.major.pad"), 5),
    "xtick.minor.size": 0,
    "axes.facecolor": "none",
    "axes.titlesize": 10,
    "axes.formatter.useoffset": False,
    "grid.alpha": 0.22,
    "lines.linewidth": 1.6,
    "lines.markersize": 4.5,
    "lines.markeredgewidth": 0,
    "legend.frameon": False,
}
_STYLE_LOCK = RLock()


@contextmanager
def _styled(*, needs_fonts: bool = False) -> Iterator[None]:
    """matplotlib reads some settings only from rcParams, so those are put back afterwards."""
    with _STYLE_LOCK, style.context(["default", _STYLE]), warnings.catch_warnings():
        if not needs_fonts:  # The text of an SVG is drawn by whatever shows it.
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


@_styled()
def tile(panel: Panel) -> Figure:
    """One panel without its title and legend, which a page sets as text that can wrap."""
    figure = Figure((WIDTH, _height(panel)), layout="constrained", facecolor="none")
    _draw(figure.add_subplot(), panel)
    return figure


@_styled()
def sheet(title: str, panels: Sequence[Panel]) -> Figure:
    columns = min(len(panels), 2 if len(panels) == 4 else 3)
    rows = -(-len(panels) // columns)
    heights = [max(map(_height, panels)), 0.05 + 0.2 * max(len(each.legend) for each in panels)]
    size = (WIDTH + 0.3) * columns, (sum(heights) + 0.3) * rows + 0.3
    figure = Figure(size, layout="constrained")
    figure.suptitle(_short(title, LONGEST_LABEL * columns), fontweight="bold")
    grid = figure.add_gridspec(2 * rows, columns, height_ratios=heights * rows)
    for place, panel in enumerate(panels):
        row, column = divmod(place, columns)
        axes, below = (figure.add_subplot(grid[2 * row + n, column]) for n in (0, 1))
        axes.set_title(_short(panel.title, 48))
        below.set_axis_off()
        drawn = zip(_draw(axes, panel), panel.series, strict=True)
        if panel.legend:
            artists = [artist for artist, each in drawn if each.name]
            key = below.legend(artists, [""] * len(artists), loc="upper center", borderaxespad=0)
            for text, (name, *_) in zip(key.texts, panel.legend, strict=True):
                text.set_text(_short(name))  # matplotlib 3.9 drops a name that starts with _
    return figure


def picture(figure: Figure, format: str) -> bytes:
    content = io.BytesIO()
    with _styled(needs_fonts=format != "svg"):
        figure.savefig(content, format=format, dpi=160)
    return content.getvalue()


def _has_rows(panel: Panel) -> bool:
    return panel.series[0].form == "row"


def _height(panel: Panel) -> float:
    return 0.6 + ROW_HEIGHT * len(panel.series) if _has_rows(panel) else HEIGHT


def _draw(axes: Axes, panel: Panel) -> list[Artist]:
    axes.set(xlabel=_short(panel.x_label), ylabel=_short(panel.y_label, 30))
    if panel.x_mark is not None:
        axes.axvline(panel.x_mark, color=INK, linewidth=0.9, linestyle="dashed", alpha=0.7)
    # Side by side, intervals at one place do not hide each other.
    dodging = [each for each in panel.series if panel.ticks and each.look.marker]
    shifts = (np.arange(len(dodging)) - (len(dodging) - 1) / 2) * min(0.14, 0.6 / len(panel.series))
    moved = dict(zip(dodging, shifts, strict=True))
    artists = [_series(axes, each, moved.get(each, 0)) for each in panel.series]
    _scale_x(axes, panel)
    _scale_y(axes, panel)
    return artists


def _series(axes: Axes, series: Series, shift: float) -> Artist:
    x, y, look = np.asarray(series.x) + shift, np.asarray(series.y), series.look
    low, high = np.asarray(series.low), np.asarray(series.high)
    pen: dict[str, Any] = {"color": look.colour, "linestyle": look.dashes}
    match series.form:
        case "row":
            axes.hlines(y, low, high, linewidth=2.4, **pen)
            place = axes.get_yaxis_transform()
            axes.text(0.005, y[0] - 0.22, _short(series.name), transform=place)
            return axes.plot(x, y, marker=look.marker, markersize=7.5, **pen)[0]
        case "cloud":
            pen |= {"linestyle": "none", "marker": look.marker}
            return axes.plot(x, y, markersize=4.4, alpha=0.8, **pen)[0]
        case "steps":
            axes.fill_between(x, y, step="mid", alpha=0.3, color=look.colour, linewidth=0)
            return axes.plot(x, y, drawstyle="steps-mid", **pen)[0]
        case "dots" if not look.marker:
            return axes.hlines(y, x - 0.4, x + 0.4, **pen)
        case "dots":
            pen |= {"linestyle": "none", "markersize": 6}
    if series.low is not None:
        axes.vlines(x, low, high, linewidth=1.2, alpha=0.55, color=look.colour)
    return axes.plot(x, y, marker=look.marker, markevery=-(-len(x) // MOST_MARKERS), **pen)[0]


def _scale_x(axes: Axes, panel: Panel) -> None:
    if panel.ticks:
        names = [_short(each, LONGEST_TICK) for each in panel.ticks]
        widest = max(len(name.encode("gb18030")) + 1 for name in names)  # CJK counts double
        slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
        is_crowded = widest * len(names) > LETTERS_ACROSS
        axes.set_xticks(range(len(names)), names, **(slant if is_crowded else {}))
        axes.set_xlim(-0.4, len(names) - 0.6)
    elif panel.x_scale == "none":
        axes.set_xticks([])
    elif panel.x_scale == "log":
        axes.set_xscale("log")
        _plain_logs(axes.xaxis)
    else:
        is_whole = panel.x_scale == "whole"
        steps = [1, 2, 5, 10]
        axes.xaxis.set_major_locator(ticker.MaxNLocator(6, steps=steps, integer=is_whole))


def _scale_y(axes: Axes, panel: Panel) -> None:
    if panel.y_scale == "none":
        axes.set_yticks([])
        if _has_rows(panel):
            axes.set_ylim(len(panel.series) - 0.6, -0.7)
            axes.grid(axis="x")
        else:
            axes.spines[:].set(visible=True, alpha=0.4)
        return
    axes.grid(axis="y")
    if panel.y_scale == "log":
        axes.set_yscale("log")
        _plain_logs(axes.yaxis)
        return
    axes.yaxis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    if panel.y_scale != "linear":
        axes.set_ylim(0, axes.dataLim.y1 * 1.07 or 1)
    if panel.y_scale == "share":
        axes.yaxis.set_major_formatter(ticker.FuncFormatter(lambda share, _: f"{100 * share:g}%"))


def _plain_logs(axis: Any) -> None:
    """The usual labels of a log scale are mathtext."""
    low, high = axis.get_view_interval()
    if high < 4 * low:
        axis.set_major_locator(ticker.MaxNLocator(5))
    else:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,)))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:,g}"))
    axis.set_minor_locator(ticker.NullLocator())


def _short(text: str, most: int = LONGEST_LABEL) -> str:
    """One printable line. Long names often differ only at their ends, so the middle goes."""
    line = "".join(letter if letter.isprintable() else " " for letter in text)
    return line if len(line) <= most else f"{line[: most // 2]}…{line[1 - most // 2 :]}"
