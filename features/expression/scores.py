"""Strata by strength of movement (section 3.2.1), and principal component scores within each (section 3.2.2)."""

from collections.abc import Callable, Iterator

import numpy as np
import xarray as xr
from jaxtyping import Float

from ..errors import InputError
from .lfm import BLOCK, lfm_pairs, one_thread
from .settings import MAX_COMPONENTS, MIN_WINDOWS, STRATA, ExpressionFeatures

# To first order an LFM is linear in 136 displacements, so this many directions hold nearly all of its variance.
SEARCH_DIRECTIONS = MAX_COMPONENTS + 8
POWER_STEPS = 2
# Directions with less than this share of the sum of squares are single-precision rounding.
NEGLIGIBLE = 1e-6

type Blocks = Iterator[Float[np.ndarray, "block feature"]]


@one_thread
def fit_basis(windows: xr.Dataset, settings: ExpressionFeatures = ExpressionFeatures()) -> xr.Dataset:
    """Everything that `project` needs, ready for netCDF. Strata without windows are left out.

    Along `stratum`, strongest first: the `lower_fem` that a window must exceed, `n_components`, and their
    `components`, `explained` shares (both padded with zeros) and `centre`. Dividing FEM by `fem_scale`, its
    range, gives the paper's normalised FEM.

    LFMs are not centred, since x and -x must stay a movement and its reverse. Raw landmarks are.
    """
    fem = windows["fem"].to_numpy()
    if len(fem) < MIN_WINDOWS:
        source = windows.attrs.get("input", "The input")
        raise InputError(f"{source} has too few usable windows: {len(fem)}, and at least {MIN_WINDOWS} are needed.")
    lower, upper, top, bottom = np.quantile(fem, [0.25, 0.75, 1 - settings.top_share, settings.bottom_share])
    bounds = np.array([max(upper + settings.outlier_iqr * (upper - lower), top), top, bottom, 0])
    index = _stratum_index(fem, bounds)
    present = np.unique(index)
    fits = [_fit_stratum(windows, np.flatnonzero(index == stratum), STRATA[stratum], settings) for stratum in present]
    centres, components, explained = zip(*fits, strict=True)
    counts = [len(shares) for shares in explained]

    def padded(arrays: tuple[np.ndarray, ...]) -> np.ndarray:
        return np.stack([np.concatenate([a, np.zeros((max(counts) - len(a), *a.shape[1:]), a.dtype)]) for a in arrays])

    return xr.Dataset(
        {
            "lower_fem": ("stratum", bounds[present]),
            "fem_scale": np.ptp(fem) or fem.max(),
            "n_components": ("stratum", counts),
            "components": (("stratum", "component", "feature"), padded(components)),
            "explained": (("stratum", "component"), padded(explained)),
            "centre": (("stratum", "feature"), np.stack(centres)),
        },
        {"stratum": [STRATA[stratum] for stratum in present]},
        {"representation": settings.representation},
    )


def assign_strata(windows: xr.Dataset, basis: xr.Dataset) -> xr.DataArray:
    """The name of each window's stratum. Where the basis lacks that stratum, the next weaker one stands in."""
    index = _stratum_index(windows["fem"].to_numpy(), basis["lower_fem"].to_numpy())
    return xr.DataArray(basis["stratum"].to_numpy()[index], {"window": windows["window"]}, "window", "stratum")


@one_thread
def project(windows: xr.Dataset, basis: xr.Dataset) -> dict[str, xr.DataArray]:
    """The scores `(window, component)` of each stratum that has windows, labelled as in `windows`."""
    strata = assign_strata(windows, basis).to_numpy()
    scores = {}
    for stratum in map(str, basis["stratum"].to_numpy()):
        if (rows := np.flatnonzero(strata == stratum)).size:
            fit = basis.sel(stratum=stratum)
            centre, components = fit["centre"].to_numpy(), fit["components"].to_numpy()[: int(fit["n_components"])]
            blocks = _features(windows, rows, basis.attrs["representation"])
            scores[stratum] = xr.DataArray(
                np.concatenate([(block - centre) @ components.T for block in blocks]).astype(float),
                {"window": windows["window"].to_numpy()[rows], "component": np.arange(len(components))},
                ("window", "component"),
                "scores",
            )
    return scores


def _stratum_index(fem: np.ndarray, lower_fem: np.ndarray) -> np.ndarray:
    return (fem[:, None] <= lower_fem[:-1]).sum(axis=1)


def _features(windows: xr.Dataset, rows: np.ndarray, representation: str) -> Blocks:
    before, after = windows["before"].to_numpy(), windows["after"].to_numpy()
    for start in range(0, len(rows), BLOCK):
        block = rows[start : start + BLOCK]
        yield (
            lfm_pairs(before[block], after[block]) if representation == "lfm" else after[block].reshape(len(block), -1)
        )


def _fit_stratum(
    windows: xr.Dataset, rows: np.ndarray, name: str, settings: ExpressionFeatures
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    centre = np.zeros_like(next(_features(windows, rows[:1], settings.representation))[0])
    if settings.representation == "landmarks" and np.ptp(shapes := windows["after"].to_numpy()[rows], axis=0).any():
        # Identical shapes keep their origin, for centring would leave nothing to cluster.
        centre = shapes.mean(axis=0, dtype=float).astype(centre.dtype).ravel()
    components, shares = _principal_axes(
        lambda: (block - centre for block in _features(windows, rows, settings.representation)), len(centre)
    )
    if not shares.size:
        raise InputError(
            f"{windows.attrs.get('input', 'The input')}: the face is exactly the same at both ends of every "
            f"{name} window, so there is no movement to cluster."
        )
    count = min(int(np.searchsorted(np.cumsum(shares), settings.variance)) + 1, len(shares))
    # With few windows for each dimension, every window is far from all others and becomes a cluster of its own.
    count = min(count, settings.max_components, max(len(rows) // settings.windows_per_component, 1))
    return centre, components[:count], shares[:count]


def _principal_axes(blocks: Callable[[], Blocks], size: int) -> tuple[np.ndarray, np.ndarray]:
    """The leading eigenvectors of X'X and their shares of its trace, by subspace iteration over blocks of X."""

    def times_gram(directions: np.ndarray) -> tuple[np.ndarray, float]:
        product, trace, single = np.zeros(directions.shape), 0.0, directions.astype(np.float32)
        for block in blocks():
            product += block.T @ (block @ single)
            trace += float(np.einsum("ij,ij->", block, block, dtype=float))
        return product, trace

    # The fixed start makes the result a function of the data alone.
    directions = np.random.default_rng(0).normal(size=(size, SEARCH_DIRECTIONS))
    for _ in range(POWER_STEPS):
        directions = np.linalg.qr(times_gram(directions)[0]).Q
    product, trace = times_gram(directions)
    values, vectors = np.linalg.eigh(directions.T @ product)
    order = np.flatnonzero(values > NEGLIGIBLE * trace)[::-1]
    axes = (directions @ vectors[:, order]).T
    # An axis has no sign of its own; this one does not depend on the linear algebra library.
    axes *= np.sign(np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], axis=1))
    return axes.astype(np.float32), values[order] / trace
