"""How far a ratio that was seen in one meeting may lie from the person's tendency.

Behaviour comes in bouts, so neighbouring steps say little more than one of them does. The observations are cut into a
few consecutive batches of equal weight, each long enough to hold whole bouts, and the batches are reweighted at random
(a Bayesian bootstrap). So few batches leave the spread itself uncertain, which Student's t allows for.
"""

import numpy as np
from jaxtyping import Float
from scipy import special

DRAWS = 1000
BATCHES = 6
MIN_FREEDOM = 4

type Series = Float[np.ndarray, " observation"]
type Draws = Float[np.ndarray, " draw"]


class Resampler:
    """One set of weights for all of a meeting's measures, so that their draws are joint."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.weights = self.random.exponential(size=(DRAWS, BATCHES))
        self.spread_quantile = (self.random.permutation(DRAWS) + 0.5) / DRAWS

    def share(self, part: Series, whole: Series, shortest_bout: float, model: Draws | None = None) -> Draws:
        """Draws of `part.sum() / whole.sum()`.

        Half a bout for and half against, as in Jeffreys' prior, give a width to what was never or always seen.
        `model` holds draws of this share, or of one like it, whose spread is the model's doubt about `part`.
        """
        parts, wholes, inflation = self._reweighted(part, whole)
        hits, misses = max(_bout(part, whole), shortest_bout) * self.random.gamma(0.5, size=(2, DRAWS))
        odds = np.log(parts + hits) - np.log(np.maximum(wholes - parts, 0) + misses)
        shares = special.expit(_inflated(odds, inflation))
        if model is not None:
            # On this scale a share's error hardly depends on its size, and a draw of 0 or 1 stays finite.
            doubt = np.arcsin(np.sqrt(model.clip(0, 1)))
            shares = np.sin((np.arcsin(np.sqrt(shares)) + doubt - doubt.mean()).clip(0, np.pi / 2)) ** 2
        return shares

    def rate(self, count: Series, exposure: Series) -> Draws:
        """Draws of `count.sum() / exposure.sum()`."""
        counts, exposures, inflation = self._reweighted(count, exposure)
        root = np.sqrt((counts + self.random.gamma(0.5, size=DRAWS)) / exposures)
        return np.maximum(_inflated(root, inflation), 0) ** 2

    def mean(self, lengths: Series) -> Draws:
        """Draws of the mean of positive lengths, which are skewed: a longer one than any seen may yet come."""
        totals, counts, inflation = self._reweighted(lengths, np.ones(len(lengths)))
        weight, unseen = self.random.exponential(size=(2, DRAWS))
        means = (totals + weight * unseen * lengths.mean()) / (counts + weight)
        return np.exp(_inflated(np.log(np.maximum(means, 1e-6)), inflation))

    def _reweighted(self, part: Series, whole: Series) -> tuple[Draws, Draws, Draws]:
        """The two sums under each draw's weights, and how much to widen each draw."""
        part, whole = part[whole > 0], whole[whole > 0]
        batches = min(BATCHES, len(whole))
        batch = ((np.cumsum(whole) - whole / 2) / whole.sum() * batches).astype(int).clip(max=batches - 1)
        weights = self.weights[:, :batches] / self.weights[:, :batches].mean(axis=1, keepdims=True)
        freedom = max(batches - 1, MIN_FREEDOM)
        inflation = np.sqrt((freedom + 2) / special.chdtri(freedom, self.spread_quantile))
        return weights @ np.bincount(batch, part, batches), weights @ np.bincount(batch, whole, batches), inflation


def _bout(part: Series, whole: Series) -> float:
    """The length of the bout that a moment falls in, on average: of the behaviour or its absence, whichever is less."""
    shown, whole = (2 * part > whole)[whole > 0], whole[whole > 0]
    bout = np.cumsum(np.diff(shown, prepend=shown[0]))
    lengths = np.bincount(bout, whole)
    return min(float(own @ own / own.sum()) if len(own) else 0.0 for own in (lengths[::2], lengths[1::2]))


def _inflated(draws: Draws, inflation: Draws) -> Draws:
    centre = np.median(draws)
    return centre + (draws - centre) * inflation
