"""The page that every report extends: one HTML file that needs no network."""

import base64
import html
import io
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pydantic_core
import yaml
from markupsafe import Markup
from PIL import Image

from ..runs import describe

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#444444")

type Chart = dict[str, Any]
"""A Plotly figure as plain data, `{"data": [...], "layout": {...}}`. It may hold NumPy arrays."""


def write_page(template: str, path: str | Path, *, title: str, settings: Mapping[str, Any], **context: Any) -> Path:
    """Fill a template of `templates/` that extends `base.html`. Every value is escaped."""
    config = yaml.safe_dump(describe(settings), allow_unicode=True, sort_keys=False)
    page = _environment().get_template(template).render(title=title, settings=config, **context)
    Path(path).write_text(page, encoding="utf-8", errors="replace")
    return Path(path)


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def literal(text: object) -> str:
    """Text for a Plotly label, name or hover, which Plotly would otherwise read as markup."""
    return html.escape(str(text), quote=False).replace("%{", "%&#123;")


def image_uri(picture: np.ndarray) -> str:
    """An RGB picture as a JPEG for an `<img src>`."""
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def _script_json(value: Any) -> Markup:
    """JSON that is safe inside a script element, with NaN as null and arrays rounded to what a chart can show."""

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
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"script_json": _script_json, "percent": _percent, "thousands": "{:,.0f}".format}
    plotly = Markup(files("plotly").joinpath("package_data/plotly.min.js").read_text("utf-8"))
    environment.globals |= {"plotly": plotly, "palette": PALETTE}  # pyright: ignore[reportAttributeAccessIssue]
    return environment
