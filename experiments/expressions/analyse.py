"""The expression analysis: recordings to movements and per-person profiles."""

import json
import logging
from pathlib import Path

import numpy as np
import xarray as xr

from ...features.expression.extract import extract_windows
from ...features.expression.recordings import find_recordings, input_files
from ...features.expression.scores import fit_basis
from ...features.expression.settings import ExpressionFeatures
from ...inference.mixture.fit import check_prior, fit_mixture
from ...inference.mixture.settings import Sampler
from ...inference.replication.settings import Replication
from ...inference.settings import Mcmc, Seed
from ...models.mixture.model import Mixture, Prior
from ...models.mixture.priors import NormalInverseWishart, OneVariance
from ..reports.expressions import ExpressionReport
from ..runs import describe, open_run
from .discover import pooled, strata_apart
from .results import assemble, findings
from .saving import WRITES, save

log = logging.getLogger(__name__)


def analyse_expressions(
    source: str | Path,
    *,
    features: ExpressionFeatures = ExpressionFeatures(),
    model: Mixture = Mixture(),
    prior: Prior = OneVariance(),
    sampler: Sampler = Sampler(),
    mcmc: Mcmc = Mcmc(),
    replication: Replication = Replication(),
    seed: Seed = 0,
    report: ExpressionReport = ExpressionReport(),
    output: str | Path | None = None,
    overwrite: bool = False,
) -> xr.DataTree:
    """Find the facial movements in a video, a landmark file, a folder or a manifest CSV, and who uses which.

    Returns the DataTree described in `results`. With `output`, also writes a run folder there. Where the strata are
    fitted apart, the paper's prior stands in for the default one, which is made for directions.
    """
    if not features.pooled and prior == OneVariance():
        prior = NormalInverseWishart()
    check_prior(prior, sampler)
    shadow = features.representation == "lfm" if model.shadow is None else model.shadow
    settings = {"input": Path(source).resolve(), "features": features, "model": model, "prior": prior}
    settings |= {"sampler": sampler, "mcmc": mcmc, "replication": replication, "seed": seed, "report": report}
    recordings = find_recordings(source)
    with open_run(
        output, "expressions", settings, inputs=input_files(source, recordings), writes=WRITES, overwrite=overwrite
    ) as run:

        def fit(name: str, scores: xr.DataArray, prior: Prior, start: np.ndarray | None) -> xr.DataTree:
            tree = fit_mixture(
                scores,
                shadow=shadow,
                prior=prior,
                sampler=sampler,
                mcmc=mcmc,
                seed=seed,
                checkpoint=run.checkpoints / name if run.checkpoints else None,
                start=start,
                label=name,
            )
            sizes = *scores.shape, tree["posterior"].sizes["cluster"]
            log.info("%s (windows: %d, dimensions: %d, clusters: %d). %s", name, *sizes, tree.attrs["verdict"])
            return tree

        windows = extract_windows(source, features, recordings)
        basis = fit_basis(windows, features)
        if features.pooled:
            found = pooled(windows, basis, prior, fit, shadow, replication)
        else:
            found = strata_apart(windows, basis, prior, fit, shadow)
        attrs = {
            "settings": json.dumps(describe(settings)),
            "replication": found.verdict,
            "checked": int(found.checked),
        }
        result = assemble(found.windows, found.parts, basis, found.replication, found.posteriors, attrs)
        del windows, found  # a corpus's shapes are not part of the result
        log.info("%s", findings(result))
        if run.files and output:
            save(result, run.files, Path(output), report)
    return result
