"""The expression analysis's report."""

import json
import logging
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import pydantic
import xarray as xr

from ...features.expression.extract import describe_usage
from ...features.expression.frontalization import mean_face
from ...features.expression.recordings import is_video
from ..expressions.results import table
from .chains import chain_diagnostics
from .movements import charts, people
from .movements.clusters import Movement, find_movements
from .movements.exemplars import Exemplar, gather_exemplars, write_movies
from .movements.face import magnification, region_shares, svg_path
from .movements.palette import STRATUM_COLOURS
from .page import image_uri, write_page

logger = logging.getLogger(__name__)

# Past these the charts keep whoever has the most windows, and say so. The CSV files have everyone.
MOST_BARS, MOST_COMPARED, MOST_USERS = 300, 60, 5


class ExpressionReport(pydantic.BaseModel, frozen=True, extra="forbid"):
    """What the report holds.

    Attributes:
        faces: Show pictures and outlines of the recorded faces. The animations use an average face either way.
        exemplars: How many typical moments to show for each cluster.
        movies: Also write a grid movie of each cluster's typical moments, in `exemplars/` beside the report.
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
    """Write the report on a result of `analyse_expressions` or `load_expressions` as one HTML file."""
    path, movements = Path(path), find_movements(result)
    exemplars = gather_exemplars(result, movements, settings.exemplars, pictures=settings.faces)
    movies = write_movies(result, movements, path.parent / "exemplars") if settings.movies else {}
    if settings.movies and not movies:
        logger.warning("No movies were written, because none of the typical moments is on a video at hand.")
    windows, clusters, profiles = (table(result, name) for name in ("windows", "clusters", "profiles"))
    users = defaultdict(list)
    for row in profiles.query("windows > 0").sort_values("share", ascending=False).to_dict("records"):
        users[row["stratum"], row["cluster"]].append(row)
    cards = {
        (movement.stratum, movement.cluster): row
        | _card(movement, moments, settings.faces)
        | {
            "users": users[movement.stratum, movement.cluster][:MOST_USERS],
            "movie": movies[movement.name].relative_to(path.parent).as_posix() if movement.name in movies else None,
        }
        for movement, moments, row in zip(movements, exemplars, clusters.to_dict("records"), strict=True)
    }
    config, fits = json.loads(result.attrs["settings"]), result["posterior"].children
    compared = people.shares(result, most=MOST_COMPARED)
    series = {}
    for name, fit in fits.items():
        series |= {f"{name}: log joint": fit["sample_stats"]["lp"], f"{name}: clusters": fit["posterior"]["n_clusters"]}
    return write_page(
        "expressions.html",
        path,
        title=f"Facial movements in {Path(config['input']).name}",
        settings=config,
        config=config,
        version=version("shigusa"),
        origins=_origins(result),
        usage=describe_usage(result["windows"].to_dataset()),
        recordings=table(result, "recordings").to_dict("records"),
        reasons=result["windows"]["reason"].to_numpy().tolist(),
        counts={"windows": len(windows), "people": len(set(windows["person"])), "files": len(set(windows["file"]))},
        entropy=clusters[["entropy", "entropy_corrected"]].mean().to_dict(),
        strata=[_stratum(result, name) for name in fits],
        cards=cards,
        rest=svg_path(mean_face()),
        faces=settings.faces,
        photographs=any(exemplar.pictures is not None for moments in exemplars for exemplar in moments),
        outlines=settings.faces and any(exemplar.pictures is None for moments in exemplars for exemplar in moments),
        distinctive=people.distinctive(result).to_dict("records"),
        groups=table(result, "groups").to_dict("records") if "groups" in result else [],
        fem_chart=charts.fem_chart(windows),
        person_chart=charts.profile_chart(people.shares(result, "person", MOST_BARS), movements),
        file_chart=charts.profile_chart(people.shares(result, "file", MOST_BARS), movements),
        similarity_chart=charts.similarity_chart(people.similarity(compared)),
        most={"bars": MOST_BARS, "compared": MOST_COMPARED},
        diagnostics=chain_diagnostics(series),
    )


def _origins(result: xr.DataTree) -> list[str]:
    paths = result["windows"]["path"].to_numpy()[result["windows"]["used"].to_numpy() > 0]
    return sorted({"found with dlib" if is_video(Path(path)) else "read from landmark files" for path in paths})


def _stratum(result: xr.DataTree, name: str) -> dict[str, Any]:
    fit, basis = result["posterior"][name], result["basis"].to_dataset().sel(stratum=name)
    return {
        "name": name,
        "colour": STRATUM_COLOURS[name],
        "verdict": {"converged": fit.attrs["converged"], "text": fit.attrs["verdict"]},
        "rhat": fit.attrs["rhat"],
        "ess": fit.attrs["ess"],
        "shadow": bool(fit["components"]["shadow_probability"]),
        "windows": fit["observed_data"].sizes["window"],
        "full": (fit["posterior"]["n_clusters"].to_numpy() == fit["components"].sizes["component"]).mean(),
        "draws": fit["posterior"].sizes["draw"],
        "clusters": fit["posterior"].sizes["cluster"],
        "lower_fem": float(basis["lower_fem"] / basis["fem_scale"]),
        "components": int(basis["n_components"]),
        "explained": float(basis["explained"].sum()),
    }


def _card(movement: Movement, exemplars: list[Exemplar], faces: bool) -> dict[str, Any]:
    times = magnification(movement.shift)
    moments = [
        exemplar._asdict()
        | {
            "pictures": [] if exemplar.pictures is None else [image_uri(picture) for picture in exemplar.pictures],
            "landmarks": [svg_path(face) for face in exemplar.landmarks] if faces else [],
        }
        for exemplar in exemplars
    ]
    return {
        "name": movement.name,
        "anchor": f"{movement.stratum}-{movement.cluster}",
        "description": movement.description,
        "sign": movement.sign,
        "magnification": times,
        "moved": svg_path(mean_face() + times * movement.shift),
        "regions": region_shares(movement.shift),
        "lfm_chart": charts.lfm_chart(movement),
        "moments": moments,
    }
