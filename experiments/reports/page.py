"""The page that every report extends: one HTML file that needs no network, with its figures in files beside it."""

import base64
import io
import math
import re
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import jinja2
import numpy as np
import pandas as pd
import pydantic_core
import yaml
from markupsafe import Markup, escape
from matplotlib.figure import Figure
from PIL import Image

from ..runs import describe
from .paper import PALETTE, to_svg


class Placed(NamedTuple):
    """A figure as the `figure` macro takes it."""

    name: str
    svg: Markup
    link: str
    width_in: float


def write_page(
    template: str,
    path: str | Path,
    *,
    title: str,
    settings: Mapping[str, Any],
    figures: Mapping[str, Figure] = {},
    **context: Any,
) -> Path:
    """Fill a template of `templates/` that extends `base.html`. Every value is escaped.

    Each figure is written as `<name>.svg` in `companion(path, "figures")`. The template gets it as `figures.<name>`.
    """
    path, placed = Path(path), {}
    folder = companion(path, "figures")
    for name, figure in figures.items():
        svg = to_svg(figure, name)
        folder.mkdir(exist_ok=True)
        (folder / f"{name}.svg").write_text(f'<?xml version="1.0" encoding="utf-8"?>\n{svg}', encoding="utf-8")
        placed[name] = Placed(name, Markup(svg), link(folder / f"{name}.svg", path), figure.get_figwidth())
    config = yaml.safe_dump(describe(settings), allow_unicode=True, sort_keys=False)
    page = _environment().get_template(template).render(title=title, settings=config, figures=placed, **context)
    path.write_text(page, encoding="utf-8", errors="replace")
    return path


def companion(page: Path, name: str) -> Path:
    """A page's folder: `figures` for `report.html`, and `other-figures` for `other.html`, so that two never clash."""
    return page.with_name(name if page.stem == "report" else f"{page.stem}-{name}")


def link(target: Path, page: Path) -> str:
    return quote(target.relative_to(page.parent).as_posix())


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows for a template, with None for a missing value."""
    return table.astype(object).where(table.notna(), None).to_dict("records")  # pyright: ignore[reportReturnType]


def image_uri(picture: np.ndarray) -> str:
    """An RGB picture as a JPEG for an `<img src>`."""
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, "JPEG", quality=75)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def percent(share: float | None) -> str:
    """A share that is neither nothing nor everything is never rounded to either."""
    if share is None or math.isnan(share):
        return "\N{EN DASH}"
    return "<1%" if 1e-6 < share < 0.005 else ">99%" if 0.995 <= share < 1 - 1e-6 else f"{share:.0%}"


def _decimals(value: float | None, places: int = 2) -> str:
    return "\N{EN DASH}" if value is None or math.isnan(value) else f"{value:z,.{places}f}"


def _span(values: Iterable[float]) -> str:
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(map(_decimals, (ordered[0], ordered[-1]))))


def _counted(count: int, singular: str, plural: str | None = None) -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def clock(time_s: float, places: int = 0) -> str:
    """Minutes and seconds, with hours if there are any."""
    minutes, seconds = divmod(round(abs(time_s), places), 60)
    hours, minutes = divmod(int(minutes), 60)
    start = ("-" if time_s < 0 else "") + (f"{hours}:{minutes:02}" if hours else str(minutes))
    return f"{start}:{seconds:0{3 + places if places else 2}.{places}f}"


def _duration(seconds: float) -> str:
    amount, unit = (seconds, "seconds") if seconds < 120 else (seconds / 60, "minutes")
    return f"{seconds / 3600:,.1f} hours" if seconds >= 7200 else f"{amount:.0f} {unit}"


def _name(text: object) -> Markup:
    """Users' text, set apart so that a right-to-left name does not reorder its sentence."""
    return Markup("<bdi>{}</bdi>").format(text)


def _ticked(text: str) -> Markup:
    """A message that was written for the terminal, with its `settings` set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _listed(items: Iterable[object], word: str = "and", most: int | None = None) -> Markup:
    shown = [escape(item) for item in items]
    if most and len(shown) > most + 1:
        shown[most:] = [escape(f"{len(shown) - most:,} others")]
    *others, last = shown or [Markup()]
    return Markup("{} {} {}").format(Markup(", ").join(others), word, last) if others else last


def _script_json(value: Any) -> Markup:
    """JSON that is safe inside a script element, with NaN as null and arrays rounded to what a page can show."""

    def plain(array: Any) -> Any:
        array = np.asarray(array)
        return (array.astype(float).round(4) if array.dtype.kind == "f" else array).tolist()

    text = pydantic_core.to_json(value, inf_nan_mode="null", fallback=plain).decode()
    return Markup(text.replace("<", "\\u003c"))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters |= {"script_json": _script_json, "percent": percent, "thousands": "{:,.0f}".format}
    environment.filters |= {"decimals": _decimals, "counted": _counted, "name": _name, "listed": _listed}
    environment.filters |= {"clock": clock, "duration": _duration, "span": _span, "ticked": _ticked}
    environment.globals |= {"palette": PALETTE, "version": version("shigusa")}  # pyright: ignore[reportAttributeAccessIssue]
    return environment
