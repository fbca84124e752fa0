"""The expression analysis: recordings to movement clusters and per-person profiles."""

import json
import logging
from pathlib import Path

import numpy as np
import xarray as xr

from ...features.expression.extract import extract_windows
from ...features.expression.scores import fit_basis, project
from ...features.expression.settings import ExpressionFeatures
from ...inference.mixture.classify import classify
from ...inference.mixture.fit import check_prior, fit_mixture
from ...inference.mixture.settings import Sampler
from ...inference.settings import Mcmc, Seed
from ...inference.threads import concurrently
from ...models.mixture.model import Mixture, Prior
from ...models.mixture.priors import NormalInverseWishart
from ..reports.expressions import ExpressionReport, write_report
from ..runs import describe, open_run
from .results import SUMMARY_DRAWS, assemble, label_windows, save, table

log = logging.getLogger(__name__)


def analyse_expressions(
    source: str | Path,
    *,
    features: ExpressionFeatures = ExpressionFeatures(),
    model: Mixture = Mixture(),
    prior: Prior = NormalInverseWishart(),
    sampler: Sampler = Sampler(),
    mcmc: Mcmc = Mcmc(),
    seed: Seed = 0,
    report: ExpressionReport = ExpressionReport(),
    output: str | Path | None = None,
    overwrite: bool = False,
) -> xr.DataTree:
    """Find the facial movements in a video, a landmark file, a folder or a manifest CSV, and who uses which.

    Returns the DataTree described in `results`. With `output`, also writes a run folder there.
    """
    check_prior(prior, sampler)
    settings = {"input": Path(source).resolve(), "features": features, "model": model, "prior": prior}
    settings |= {"sampler": sampler, "mcmc": mcmc, "seed": seed, "report": report}
    with open_run(output, "expressions", settings, overwrite=overwrite) as run:
        windows = extract_windows(source, features)
        basis = fit_basis(windows, features)
        scores, labels, draws = project(windows, basis), {}, {}

        def fit(stratum: str) -> xr.DataTree:
            return fit_mixture(
                scores[stratum],
                shadow=features.representation == "lfm" if model.shadow is None else model.shadow,
                prior=prior,
                sampler=sampler,
                mcmc=mcmc,
                seed=seed,
                checkpoint=run.checkpoints / stratum if run.checkpoints else None,
                label=stratum,
            )

        # The weakest strata are the largest, so they start first.
        posteriors = dict(zip(scores, reversed(concurrently(fit, list(reversed(scores)))), strict=True))
        for stratum, tree in posteriors.items():
            observed, drawn = tree["observed_data"]["scores"], tree["labels"]["cluster"].to_numpy()
            found = classify(tree["components"].to_dataset(), observed.to_numpy())
            labels[stratum] = found.assign_coords(window=observed["window"])
            drawn = drawn.reshape(-1, len(observed))
            draws[stratum] = drawn[np.linspace(0, len(drawn) - 1, SUMMARY_DRAWS, dtype=int)]
            sizes = *observed.shape, tree["posterior"].sizes["cluster"]
            log.info("%s (windows: %d, dimensions: %d, clusters: %d). %s", stratum, *sizes, tree.attrs["verdict"])
        counts = {stratum: tree["posterior"].sizes["cluster"] for stratum, tree in posteriors.items()}
        result = assemble(label_windows(windows, labels, draws, counts), basis, posteriors, seed)
        result.attrs["settings"] = json.dumps(describe(settings))
        log.info("%s", _findings(result))
        if run.files:
            save(result, run.files)
            write_report(result, run.files / "report.html", report)
    return result


def _findings(result: xr.DataTree) -> str:
    entropy = table(result, "clusters").entropy
    text = f"{len(entropy)} clusters. "
    if entropy.notna().any():
        text += f"Entropy index: mean {entropy.mean():.2f}, median {entropy.median():.2f} (1 is shared by all). "
    unsettled = [str(name) for name, tree in result["posterior"].children.items() if not tree.attrs["converged"]]
    return text + (f"NOT converged in {', '.join(unsettled)}." if unsettled else "Every stratum converged.")
