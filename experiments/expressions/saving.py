"""An expression result as the files of a run folder."""

import re
from pathlib import Path, PurePath

import numpy as np
import pandas as pd
import xarray as xr

from ..elan import Medium, Tier, write_elan
from ..reports.expressions import ExpressionReport, write_report
from ..runs import save_tree
from ..tables import write_table
from .results import table

TABLES = ("windows", "recordings", "clusters", "profiles")
WRITES = [*(f"{name}.csv" for name in TABLES), "result.nc", "report.html"]
WRITES += ["posterior/*.nc", "elan/*.eaf", "figures/*", "exemplars/*.mp4"]


def save(result: xr.DataTree, folder: Path, destination: Path, report: ExpressionReport) -> None:
    """Write into `folder` the files that are to lie in `destination`."""
    for name in TABLES:
        write_table(table(result, name), folder / f"{name}.csv")
    for stratum, tree in result["posterior"].children.items() if "posterior" in result else ():
        save_tree(tree.copy(), folder / "posterior" / f"{stratum}.nc")
    save_tree(result.drop_nodes("posterior", errors="ignore"), folder / "result.nc")
    _write_annotations(result, folder / "elan", destination / "elan")
    write_report(result, folder / "report.html", report)


def _write_annotations(result: xr.DataTree, folder: Path, destination: Path) -> None:
    """An ELAN file for each recorded file, with tiers for the movement, its direction and its strength."""
    windows, clusters = result["windows"].to_dataset(), table(result, "clusters")
    names = ("start_s", "end_s", "movement", "sign", "stratum", "source", "person")
    start, end, movement, sign, stratum, source, person = (windows[name].to_numpy() for name in names)
    phrases = np.array([[*clusters.reverse, ""], [*clusters.forward, ""]], object)
    direction = phrases[(sign > 0).astype(int), pd.Index(clusters.movement).get_indexer(movement)]
    files, videos, taken = windows["recording_file"].to_numpy(), windows["video"].to_numpy(), set()
    folder.mkdir()
    for rows in pd.Series(source).groupby(pd.factorize(windows["path"].to_numpy())[0][source]).indices.values():
        tiers, people = [], list(dict.fromkeys(person[rows]))
        for who in people:
            own = rows[person[rows] == who]
            for name, labels in {"movement": movement, "direction": direction, "strength": stratum}.items():
                title = name if len(people) == 1 else f"{name} ({who})"
                tiers.append(Tier(title, _stretches(start[own], end[own], labels[own]), who))
        stem = re.sub(r"[^\w-]+", "_", str(PurePath(str(files[source[rows[0]]])).with_suffix(""))).strip("_")[-60:]
        name = stem or "recording"
        while name.casefold() in taken:
            name = f"{stem}_{len(taken)}" if name == stem else f"{name}_"
        taken.add(name.casefold())
        video = str(videos[source[rows[0]]])
        write_elan(folder / f"{name}.eaf", tiers, [Medium(Path(video))] if video else [], destination)


def _stretches(start_s: np.ndarray, end_s: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
    """Windows that touch and have the same label become one interval."""
    new = np.r_[True, (labels[1:] != labels[:-1]) | (np.abs(start_s[1:] - end_s[:-1]) > 1e-6)]
    kept = labels[new] != ""
    last = np.roll(new, -1)
    return pd.DataFrame({"start_s": start_s[new][kept], "end_s": end_s[last][kept], "label": labels[new][kept]})
