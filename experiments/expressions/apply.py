"""Label new recordings with a finished run's thresholds, principal components and clusters."""

import logging
from pathlib import Path

import numpy as np
import xarray as xr

from ...features.expression.extract import extract_windows
from ...features.expression.scores import project
from ...features.expression.settings import ExpressionFeatures
from ...inference.mixture.classify import classify, membership
from ...inference.settings import Seed
from ..runs import finished_record, open_run, plain
from .results import SUMMARY_DRAWS, assemble, label_windows, load_expressions, save, table

log = logging.getLogger(__name__)


def apply_expressions(
    run: str | Path,
    source: str | Path,
    *,
    face_id: int | None = None,
    frame_rate: float | None = None,
    seed: Seed = 0,
    output: str | Path | None = None,
    overwrite: bool = False,
) -> xr.DataTree:
    """Return the windows, clusters and profiles of `source` in the terms of the expressions run in `run`.

    The features are the run's. `face_id` and `frame_rate`, which describe files, may replace the run's values.
    """
    stored = load_expressions(run)
    given = {name: value for name, value in {"face_id": face_id, "frame_rate": frame_rate}.items() if value is not None}
    features = ExpressionFeatures(**plain(finished_record(Path(run), "expressions")["config"]["features"]) | given)
    settings = {"run": Path(run).resolve(), "input": Path(source).resolve(), "features": features, "seed": seed}
    with open_run(output, "apply", settings, overwrite=overwrite) as new:
        windows, basis = extract_windows(source, features), stored["basis"].to_dataset()
        posteriors, rng = stored["posterior"].children, np.random.default_rng(seed)
        counts = {str(stratum): tree["posterior"].sizes["cluster"] for stratum, tree in posteriors.items()}
        labels, draws = {}, {}
        for stratum, scores in project(windows, basis).items():
            components = posteriors[stratum]["components"].to_dataset()
            values = scores.to_numpy() / posteriors[stratum]["constant_data"]["scale"].to_numpy()
            labels[stratum] = classify(components, values).assign_coords(window=scores["window"])
            totals = membership(components, values).sum(1).cumsum(1)[:, : counts[stratum]]
            passed = np.stack([(totals < rng.random((len(totals), 1))).sum(1) for _ in range(SUMMARY_DRAWS)])
            draws[stratum] = (passed + 1) % (counts[stratum] + 1)
        result = assemble(label_windows(windows, labels, draws, counts), basis, {}, seed)
        log.info("The mean probability of a window's cluster is %.2f.", table(result, "windows").probability.mean())
        if new.files:
            save(result, new.files)
    return result
