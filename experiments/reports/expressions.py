"""The expression analysis's report."""

import json
import logging
from pathlib import Path
from typing import Any, Self

import pydantic
import xarray as xr
from matplotlib.figure import Figure

from ...features.expression.extract import describe_usage
from ...features.expression.recording import is_video
from ...features.expression.scores import is_pooled
from ...features.expression.settings import POOLED
from ..expressions.results import table
from .chains import chain_diagnostics
from .movements import figures, people
from .movements.cards import FRAMES, gather_cards
from .movements.clusters import clusters_shapes, find_movements
from .movements.exemplars import write_movies
from .page import companion, link, records, write_page

logger = logging.getLogger(__name__)

# The page folds further movements away, and its figures leave out further people. The CSV files have them all.
MOST_MOVEMENTS, MOST_PROFILES, MOST_RECORDINGS = 12, 40, 2000
# With fewer moving windows than this, a share of a fifth has a 95% interval wider than 10% to 30%.
THIN_WINDOWS = 60


class ExpressionReport(pydantic.BaseModel, frozen=True, extra="forbid"):
    """What the report holds.

    Attributes:
        faces: Show pictures and outlines of the recorded faces. The animations use an average face either way.
        exemplars: How many real moments to show for each movement, and for each person.
        movies: Also write a grid movie of each movement's typical moments, in `exemplars/` beside the report.
    """

    faces: bool = True
    exemplars: int = pydantic.Field(default=3, ge=0, le=12)
    movies: bool = False

    @pydantic.model_validator(mode="after")
    def _movies_show_faces(self) -> Self:
        if self.movies and not self.faces:
            raise ValueError("the movies show faces, so movies=true needs faces=true")
        return self


def write_report(result: xr.DataTree, path: str | Path, settings: ExpressionReport = ExpressionReport()) -> Path:
    """Write the report on an expression result as one HTML file, with its figures in a folder beside it."""
    path, config, movements = Path(path), json.loads(result.attrs["settings"]), find_movements(result)
    movies = write_movies(result, movements, companion(path, "exemplars")) if settings.movies else {}
    if settings.movies and not movies:
        logger.warning("No movies were written, because none of the typical moments is on a video at hand.")
    fits = dict(result["posterior"].children) if "posterior" in result else {}
    series = {}
    for name, fit in fits.items():
        prefix = "" if name == POOLED else f"{name}: "
        series[f"{prefix}log joint density"] = fit["sample_stats"]["lp"]
        series[f"{prefix}clusters in a draw"] = fit["posterior"]["n_clusters"]
    cards = {"movements": {}, "people": [], "clips": {}}
    if movements:
        cards = gather_cards(result, movements, people.compared(result), settings.exemplars, settings.faces)
    return write_page(
        "expressions.html",
        path,
        title=f"Facial movements in {Path(config['input']).name}",
        settings=config,
        figures=_figures(result) if movements else {},
        config=config,
        attrs=result.attrs,
        replication=result["replication"].attrs if "replication" in result else {},
        pooled=is_pooled(result["basis"].to_dataset()),
        merged=result["parts"].sizes["part"] > len(movements),
        shapes=clusters_shapes(result),
        commonest=people.commonest(result, list(cards["movements"])) if movements else None,
        seen=_seen(result),
        usage=describe_usage(result["windows"].to_dataset()),
        recordings=records(table(result, "recordings")),
        reasons=result["windows"]["reason"].to_numpy().tolist(),
        fits=[_fit(name, fit) for name, fit in fits.items()],
        diagnostics=chain_diagnostics(series),
        movies={key: link(movie, path) for key, movie in movies.items()},
        faces=settings.faces,
        frames=FRAMES,
        most={"movements": MOST_MOVEMENTS, "profiles": MOST_PROFILES, "recordings": MOST_RECORDINGS},
        **cards,
    )


def _figures(result: xr.DataTree) -> dict[str, Figure]:
    drawn = {
        "movements": figures.plot_movements(result, MOST_MOVEMENTS),
        "profiles": figures.plot_profiles(result, count=MOST_MOVEMENTS, most=MOST_PROFILES),
    }
    if result["clusters"]["null_stability"].notnull().any():
        drawn["replication"] = figures.plot_replication(result)
    return drawn


def _seen(result: xr.DataTree) -> dict[str, Any]:
    """How much there was to learn from."""
    windows, recordings = result["windows"].to_dataset(), table(result, "recordings")
    used = recordings["used"].to_numpy() > 0
    by_person = recordings.loc[used].groupby("person")[["used", "still"]].sum()
    moving = by_person["used"] - by_person["still"]
    return {
        "windows": windows.sizes["window"],
        "moving": int(moving.sum()),
        "named": int(result["clusters"]["size"].to_numpy().sum()),
        "seconds": float((windows["end_s"] - windows["start_s"]).sum()),
        "files": int(used.sum()),
        "people": {name: {"windows": by_person["used"][name], "moving": count} for name, count in moving.items()},
        "thin": moving.index[moving < THIN_WINDOWS].tolist(),
        "thin_below": THIN_WINDOWS,
        "videos": sum(is_video(Path(file)) for file in windows["path"].to_numpy()[used]),
    }


def _fit(name: str, fit: xr.DataTree) -> dict[str, Any]:
    sizes = fit["posterior"].sizes
    return {key: fit.attrs[key] for key in ("converged", "verdict", "rhat", "ess")} | {
        "name": name,
        "chains": sizes["chain"],
        "warmup": fit.attrs.get("warmup"),
        "draws": sizes["draw"],
        "windows": fit["observed_data"]["scores"].shape[0],
        "dimensions": fit["observed_data"]["scores"].shape[1],
        "clusters": sizes["cluster"],
        "shadow": bool(fit["components"]["shadow_probability"]),
    }
