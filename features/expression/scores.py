"""Strata by strength (section 3.2.1), and principal component scores (section 3.2.2): pooled, or within each."""

from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np
import xarray as xr
from jaxtyping import Float

from ..errors import InputError
from .frontalization import Shapes
from .lfm import BLOCK, lfm_pairs, mean_face_map, on_mean_face, one_thread
from .settings import MAX_COMPONENTS, MIN_WINDOWS, POOLED, STILL, STRATA, ExpressionFeatures

# To first order an LFM is linear in 136 displacements, so this many directions hold nearly all of its variance.
SEARCH_DIRECTIONS = MAX_COMPONENTS + 8
POWER_STEPS = 2
# Directions with less than this share of the sum of squares are single-precision rounding.
NEGLIGIBLE = 1e-6
LEAST_DIRECTIONS = 3
POOLED_BLOCK = 16_384

type Blocks = Iterator[Float[np.ndarray, "block feature"]]


@one_thread
def fit_basis(windows: xr.Dataset, settings: ExpressionFeatures = ExpressionFeatures()) -> xr.Dataset:
    """Everything that `project` needs, ready for netCDF. Strata without windows are left out.

    Along `stratum`, strongest first: the `lower_fem` that a window must exceed. Dividing FEM by `fem_scale`, its
    range, gives the paper's normalised FEM. Pooled strata share one set of `axes`, which take a displacement to its
    scores, with their `explained` shares. Strata apart each have `n_components`, their `components` and `explained`
    shares (both padded with zeros), and a `centre`.

    LFMs are not centred, since x and -x must stay a movement and its reverse. Raw landmarks are.
    """
    fem = windows["fem"].to_numpy()
    if len(fem) < MIN_WINDOWS:
        source = windows.attrs.get("input", "The input")
        raise InputError(f"{source} has too few usable windows: {len(fem)}, and at least {MIN_WINDOWS} are needed.")
    moving = np.flatnonzero(windows["moving"])
    ranked = fem[moving] if len(moving) else fem
    lower, upper, top, bottom = np.quantile(ranked, [0.25, 0.75, 1 - settings.top_share, settings.bottom_share])
    bounds = np.array([max(upper + settings.outlier_iqr * (upper - lower), top), top, bottom, 0])
    scale, attrs = np.ptp(fem) or fem.max(), {"representation": settings.representation}
    if settings.pooled:
        axes, shares = _pooled_axes(windows, moving, settings)
        variables = {"axes": (("coordinate", "component"), axes), "explained": ("component", shares)}
        return xr.Dataset(
            variables | {"lower_fem": ("stratum", bounds), "fem_scale": scale}, {"stratum": list(STRATA)}, attrs
        )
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
            "fem_scale": scale,
            "n_components": ("stratum", counts),
            "components": (("stratum", "component", "feature"), padded(components)),
            "explained": (("stratum", "component"), padded(explained)),
            "centre": (("stratum", "feature"), np.stack(centres)),
        },
        {"stratum": [STRATA[stratum] for stratum in present]},
        attrs,
    )


def is_pooled(basis: xr.Dataset) -> bool:
    return "axes" in basis


def assign_strata(windows: xr.Dataset, basis: xr.Dataset) -> xr.DataArray:
    """Each window's stratum, or `still`. Where the basis lacks that stratum, the next weaker one stands in."""
    index = _stratum_index(windows["fem"].to_numpy(), basis["lower_fem"].to_numpy())
    names = np.array([*map(str, basis["stratum"].to_numpy()), STILL], object)
    return xr.DataArray(
        names.take(np.where(windows["moving"], index, -1).astype(int)),
        {"window": windows["window"]},
        "window",
        "stratum",
    )


@one_thread
def project(windows: xr.Dataset, basis: xr.Dataset) -> dict[str, xr.DataArray]:
    """The scores `(window, component)` of each stratum that has windows, labelled as in `windows`.

    Pooled strata are the one stratum `all`: the moving windows' scores, scaled to unit length.
    """
    if is_pooled(basis):
        rows = np.flatnonzero(windows["moving"])
        blocks = [directions(shifts, basis) for shifts in displacements(windows, rows)]
        coords = {"window": windows["window"].to_numpy()[rows], "component": np.arange(basis.sizes["component"])}
        return (
            {POOLED: xr.DataArray(np.concatenate(blocks), coords, ("window", "component"), "scores")} if blocks else {}
        )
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


def directions(shifts: Shapes, basis: xr.Dataset) -> Float[np.ndarray, "n component"]:
    """The scores of displacements in a pooled basis."""
    return normalize(shifts.reshape(len(shifts), basis.sizes["coordinate"]) @ basis["axes"].to_numpy())


def displacements(windows: xr.Dataset, rows: np.ndarray) -> Iterator[Shapes]:
    """How far each point travels in these windows, a block of them at a time."""
    before, after = windows["before"].to_numpy(), windows["after"].to_numpy()
    for start in range(0, len(rows), POOLED_BLOCK):
        yield after[block := rows[start : start + POOLED_BLOCK]] - before[block]


def normalize(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)


def _pooled_axes(windows: xr.Dataset, rows: np.ndarray, settings: ExpressionFeatures) -> tuple[np.ndarray, np.ndarray]:
    """Uncentred, unwhitened components of unit LFMs. Whitening would give the noisiest the weight of the first."""
    gram = np.zeros(2 * mean_face_map().shape[1:])
    for shifts in chain([windows["overlap_shift"].to_numpy()], displacements(windows, rows)):
        unit = normalize(on_mean_face(shifts))
        gram += unit.T @ unit
    values, vectors = (array[..., ::-1] for array in np.linalg.eigh(gram))
    shares = values / max(values.sum(), 1)
    count = min(
        int(np.searchsorted(np.cumsum(shares), settings.variance)) + 1, len(rows) // settings.windows_per_component
    )
    count = min(max(count, LEAST_DIRECTIONS), settings.max_components)
    axes = mean_face_map() @ vectors[:, :count]
    axes *= np.sign(np.take_along_axis(axes, np.abs(axes).argmax(axis=0)[None], axis=0))
    return axes.astype(np.float32), shares[:count]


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
