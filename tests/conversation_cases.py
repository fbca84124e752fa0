"""Small meetings, priors and Monte Carlo checks for the conversation model's tests."""

from importlib.resources import files

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import xarray as xr
from arviz_stats.base import array_stats
from hydra.utils import instantiate
from numpyro.infer.util import log_density
from omegaconf import OmegaConf
from scipy import stats

from shigusa.conf.defaults import register_resolver
from shigusa.inference.conversation.site_priors import parameter_trace
from shigusa.models.conversation.meeting import meeting_arrays
from shigusa.models.conversation.model import conversation_model
from shigusa.models.conversation.priors import Prior
from shigusa.models.conversation.settings import Model

PAPER = Model(directed_dyads=False, speech_memory=False, head_turns=False)
LOOSE = Prior(
    floor_weight=1,
    gaze_weight=1,
    speech_weight=0.01,
    hold_weight=1,
    yaw_gain_sd=0.15,
    yaw_weight=12,
    yaw_sd_deg=12,
    head_lag_sd=0.2,
    yaw_layout="seating",
    spread_scale=4,
)
FALSE_ALARM = 1e-3
nan = np.nan


def key(seed):
    return jax.random.key(seed, impl="philox2x32")


def shipped(group, option):
    """Build a shipped option from its YAML file, as the command line does."""
    register_resolver()
    folder = files("shigusa.conf") / "conversation" / group
    config = OmegaConf.merge(*(OmegaConf.create((folder / f"{name}.yaml").read_text()) for name in ("default", option)))
    config.pop("defaults", None)
    return instantiate(config, _convert_="all", _execution_whitelist_="shigusa.*")


def pooled_spread(usual):
    """A prior from outside the package: everyone's spread is log-normal about a shared, unknown one."""
    return dist.LogNormal(numpyro.sample("typical_log_sd", dist.Normal(2.2, 0.3)), 0.2)


def dataset(**streams):
    """A meeting from arrays that hold a row for each person."""
    data = xr.Dataset({name: (("person", "time"), np.array(rows)) for name, rows in streams.items()})
    return data.assign_coords(time=0.5 * np.arange(data.sizes["time"]), person=list("ABCDEFGH"[: data.sizes["person"]]))


def small_data(*angles, place=False):
    """Three people and eight steps, with gaps in every stream and two gaze labels."""
    speaking = [[1, 1, 1, 0, 0, 0, 0, 1], [0, 0, nan, 1, 1, 1, 0, 0], [0, 0, 0, 0, 1, 0, 0, 0]]
    yaw = [[-15, -19, -18, 4, 17, nan, 20, 21], [22, 20, 21, -6, -17, -18, -17, 9], [nan, -21, -20, 3, 16, 17, 50, 62]]
    labels = np.full((3, 8), -1)
    labels[1, 1], labels[2, 6] = 0, 2
    others = {name: np.roll(yaw, shift, 1) / 3 for shift, name in enumerate(angles, 1)}
    data = dataset(speaking=speaking, yaw_deg=yaw, gaze=labels, **others)
    if place:
        data = data.assign_coords(place=["screen"]).assign(place_yaw_deg=(("place", "person"), [[40, nan, -30]]))
    return data


def small_meeting(*angles, place=False, model=Model()):
    return meeting_arrays(small_data(*angles, place=place), model)


def scrambled_sites(model, meeting, priors, seed=0):
    """Parameters far from any symmetry, with every probability well inside (0, 1) and overlapping targets."""
    rng = np.random.default_rng(seed)
    shapes = jax.eval_shape(lambda: {n: s["value"] for n, s in parameter_trace(model, meeting, priors).items()})
    ranges = {
        "mean_deg": (-25, 25),
        "away_deg": (-25, 25),
        "sd_deg": (9, 18),
        "tremor_deg": (3, 8),
        "bias": (-0.5, -0.3),
    }
    ranges |= {"offset_deg": (-9, 9), "": (0.15, 0.7)}
    sites = {
        name: rng.uniform(*next(ends for part, ends in ranges.items() if name.endswith(part)), shape.shape)
        for name, shape in shapes.items()
    }
    if "away_weights" in sites:
        sites["away_weights"] /= sites["away_weights"].sum(1, keepdims=True)
    return {name: jnp.asarray(value) for name, value in sites.items()}


def model_density(model, meeting, priors, sites):
    return log_density(conversation_model, (model, meeting, priors), {}, sites)[0]


def assert_within_error(difference, error, what):
    """Fail if any difference is further from zero than chance allows, for all of them together."""
    difference, error = np.ravel(difference), np.ravel(error)
    z = np.abs(difference) / np.maximum(error, 1e-9)
    limit = stats.norm.isf(FALSE_ALARM / 2 / z.size)
    assert z.max() < limit, f"{what}: element {z.argmax()} of {z.size} is off by {z.max():.1f} standard errors"


def assert_frequencies(counts, draws, exact, what):
    """An exact binomial test of each count, from independent draws."""
    exact = np.clip(exact, 0, 1)
    tail = np.minimum(stats.binom.cdf(counts, draws, exact), stats.binom.sf(counts - 1, draws, exact))
    assert tail.min() > FALSE_ALARM / 2 / tail.size, f"{what}: a count has a tail probability of {tail.min():.1e}"


def mean_and_error(draws):
    """The mean and its Monte Carlo error for each column of (chain, draw, column) draws."""
    return draws.mean((0, 1)), array_stats.mcse(np.moveaxis(draws, -1, 0), method="mean")
