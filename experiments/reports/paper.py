"""Figures for a manuscript. Each is drawn once with Matplotlib, and the same SVG goes in the page and in a file."""

import functools
import io
import re
import textwrap
import unicodedata
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.typing import ArrayLike

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness. Grey print merges some of
# them, so a figure also tells its series apart by position, marker or label.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#444444")
INK, GREY, PALE = "#1d2329", "#7d8791", "#d9dee3"
# Most journals' single and double columns: 89 and 183 mm.
COLUMN_IN, PAGE_IN = 3.5, 7.2
ROW_IN, PHRASE_IN = 0.17, 0.24
LONGEST_LABEL, MOST_NUMBERS = 30, 500
# Journals ask for the first two. The third has their metrics, and the last comes with Matplotlib.
FONTS = ("Arial", "Helvetica", "Liberation Sans", "DejaVu Sans")
STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "text.parse_math": False,
    "text.usetex": False,
}
EDITABLE: dict[Any, Any] = {"svg.fonttype": "none", "svg.image_inline": True, "pdf.fonttype": 42, "ps.fonttype": 42}


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def new_figure(width_in: float = COLUMN_IN, height_in: float = 2.4) -> Figure:
    """A figure that pyplot does not know of, so that making one changes no global state."""
    return Figure((width_in, height_in), dpi=150, layout="constrained")


def drawing[**P](draw: Callable[P, Figure]) -> Callable[P, Figure]:
    """Give the function's figure a journal's lettering, which shows any name as it is written."""

    @functools.wraps(draw)
    def styled(*args: P.args, **kwargs: P.kwargs) -> Figure:
        with matplotlib.rc_context(STYLE):
            return finish(draw(*args, **kwargs))

    return styled


def finish(figure: Figure) -> Figure:
    """Turn off `$` mathematics, and add installed fonts for characters that the usual one lacks."""
    for axes in figure.axes:
        axes.spines[[side for side in ("top", "right") if side in axes.spines]].set_visible(False)
        if axes.axison:  # tick labels have no text until they are asked for
            axes.get_xticklabels()
            axes.get_yticklabels()
    texts = [text for text in figure.findobj(Text) if "\\mathdefault" not in text.get_text()]
    families = _families(frozenset(ord(c) for text in texts for c in text.get_text() if c > "~" and c.isprintable()))
    for text in texts:
        text.set_parse_math(False)
        text.set_fontfamily(families)
    return figure


def intervals(
    axes: Axes, labels: Sequence[str], middle: ArrayLike, lower: ArrayLike, upper: ArrayLike, shade: str = PALETTE[0]
) -> None:
    """A labelled row for each estimate, from the top down: a dot on its interval. Allow `ROW_IN` for each row."""
    rows = np.arange(len(labels))
    axes.hlines(rows, lower, upper, color=shade)
    axes.plot(middle, rows, "o", color=shade)
    label_rows(axes, labels)


def label_rows(axes: Axes, labels: Sequence[str], longest: int = LONGEST_LABEL) -> None:
    axes.set_yticks(range(len(labels)), [shortened(label, longest) for label in labels])
    axes.set_ylim(max(len(labels), 1) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def shaded_table(values: pd.DataFrame, title: str, form: str, top: float | None = None) -> Figure:
    """A table whose cells are as dark as their numbers are large. A narrow one fits a single column."""
    rows, columns = values.shape
    wide = columns > 7
    heads = [(wrapped if columns <= 14 else shortened)(str(name)) for name in values.columns]
    longest = max((len(line) for head in heads for line in head.splitlines()), default=0)
    width_in, height_in = PAGE_IN if wide else COLUMN_IN, 0.5 + ROW_IN * rows + 0.045 * longest
    figure = new_figure(width_in, height_in)
    axes, cells = figure.subplots(), values.to_numpy(float)
    darkest = top or float(np.nanmax(cells, initial=0)) or 1.0
    mesh = axes.pcolormesh(
        np.arange(columns + 1) - 0.5, np.arange(rows + 1) - 0.5, cells, cmap="Blues", vmin=0, vmax=darkest
    )
    if columns <= 24 and cells.size <= MOST_NUMBERS:
        for (row, column), value in np.ndenumerate(cells):
            shade, text = "white" if value > 0.6 * darkest else INK, "" if np.isnan(value) else form.format(value)
            axes.text(column, row, text, ha="center", va="center", size=7, color=shade, in_layout=False)
    else:
        figure.colorbar(mesh, aspect=30)
    label_rows(axes, [str(name) for name in values.index], LONGEST_LABEL if wide else 18)
    axes.set_xticks(range(columns), heads, rotation=45, ha="right", rotation_mode="anchor", linespacing=0.95)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set(title=title, xlim=(-0.5, columns - 0.5))
    return figure


def shortened(name: str, longest: int = LONGEST_LABEL) -> str:
    """A name that leaves room for its figure. The middle goes, since names of files differ most at the end."""
    head = longest // 2
    return name if len(name) <= longest else f"{name[:head]}…{name[head + 1 - longest :]}"


def wrapped(name: str, width: int = 24) -> str:
    """A phrase on up to three lines. A name without spaces is shortened instead."""
    return textwrap.fill(name, width, max_lines=3, placeholder="…") if " " in name else shortened(name, width)


def phrase_rows(axes: Axes, phrases: Sequence[str]) -> None:
    """Like `label_rows`, for names that a manuscript needs whole. Allow `PHRASE_IN` for each row."""
    label_rows(axes, phrases)
    axes.set_yticks(range(len(phrases)), [wrapped(phrase, 30) for phrase in phrases], linespacing=0.95)


def save_figure(figure: Figure, path: str | Path) -> None:
    """Write SVG, PDF or EPS, by the suffix, with text that a drawing program can edit."""
    with matplotlib.rc_context(EDITABLE):
        figure.savefig(path, dpi=300)


def to_svg(figure: Figure, name: str) -> str:
    """The `svg` element, the same on every run. Its ids depend on `name`, so that a page can hold several."""
    buffer = io.StringIO()
    with matplotlib.rc_context({**EDITABLE, "svg.hashsalt": name}), warnings.catch_warnings():
        # The text stays text, so the reader's fonts draw it and this machine's only measure it.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(buffer, format="svg", dpi=300, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    svg = buffer.getvalue()
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    svg = re.sub(r'(<text [^>]*?font-family: )([^;"]*)', r"\1Arial, Helvetica, \2, sans-serif", svg)
    # XML has no way to write most control characters, which a name may hold.
    return re.sub(r"[^\t\n -~]", lambda c: "�" if unicodedata.category(c[0]) in ("Cc", "Cs", "Cn") else c[0], svg)


@functools.cache
def _families(characters: frozenset[int]) -> list[str]:
    upright = [font for font in font_manager.fontManager.ttflist if font.style == "normal" and font.weight == 400]
    usual = min((font.name for font in upright if font.name in FONTS), key=FONTS.index)
    families = [usual]
    for font in sorted(upright, key=lambda font: (font.name != usual, "Sans" not in font.name, font.name)):
        if not characters:
            break
        if "Last Resort" not in font.name:
            face = font_manager.get_font(font.fname)
            if covered := {character for character in characters if face.get_char_index(character)}:
                families += [font.name] * (font.name not in families)
                characters = characters - covered
    return families
