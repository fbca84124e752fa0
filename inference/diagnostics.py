"""A convergence verdict in plain words."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr
from arviz_stats.base.array import array_stats

MAX_RHAT = 1.05
MIN_ESS = 100
STOP_RHAT = 1.02
STOP_ESS = 400


class Verdict(NamedTuple):
    converged: bool
    rhat: float
    """The largest rank-normalised R-hat; NaN for a single chain."""
    ess: float
    """The smallest bulk effective sample size."""
    text: str


def settled(variables: Iterable[np.ndarray], most_rhat: float = STOP_RHAT, least_ess: float = STOP_ESS) -> bool:
    """Whether (chain, draw, ...) arrays are good enough to stop at. The defaults are stricter than the verdict."""
    figures = [figure for values in variables for figure in _figures(values)]
    return not any(rhat > most_rhat or ess < least_ess for rhat, ess in figures)


def judge(tree: xr.DataTree, names: Sequence[str]) -> Verdict:
    """Judge the named variables of `posterior` and `sample_stats`, element by element."""
    rows = []
    for name in names:
        values = tree["posterior" if name in tree["posterior"] else "sample_stats"][name]
        rows += [(name, *figure) for figure in _figures(values.transpose("chain", "draw", ...).to_numpy())]
    posterior = tree["posterior"].sizes
    rows = rows or [(names[0], 1.0, float(posterior["chain"] * posterior["draw"]))]
    worst, rhat, _ = max(rows, key=lambda row: np.nan_to_num(row[1]))
    fewest, _, ess = min(rows, key=lambda row: row[2])
    if posterior["chain"] == 1:
        return Verdict(False, np.nan, ess, "Convergence cannot be judged from one chain. Run with mcmc.chains=4.")
    figures = f"R-hat up to {rhat:.3f} ({worst}), effective sample size down to {ess:.0f} ({fewest})"
    if rhat <= MAX_RHAT and ess >= MIN_ESS:
        return Verdict(True, rhat, ess, f"The chains converged: {figures}.")
    advice = f"Run the same command with mcmc.draws={4 * posterior['draw']} to extend it before relying on it."
    return Verdict(False, rhat, ess, f"The chains have NOT converged: {figures}. {advice}")


def _figures(values: np.ndarray) -> Iterator[tuple[float, float]]:
    """R-hat and bulk ESS of each element. One that is the same in every draw of every chain is passed over."""
    chains, draws = values.shape[:2]
    for series in np.moveaxis(values.reshape(chains, draws, -1), -1, 0).astype(float):
        if np.ptp(series) > 1e-9 * np.abs(series).max():
            with np.errstate(divide="ignore", invalid="ignore"):
                rhat, ess = array_stats.rhat(series) if chains > 1 else np.nan, array_stats.ess(series, method="bulk")
            yield np.asarray(rhat).item(), np.asarray(ess).item()
