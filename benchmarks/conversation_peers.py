"""A compiled single-site Gibbs sampler of the default conversation model, as a peer for the blocked one.

It is written to be fast: each sweep evaluates every yaw density once, and shares it between the gaze updates, the
head's turns and `lp`. The parameters get conjugate updates too. It takes yaw and speech, with no gaps or labels,
and leaves out the model's one-in-a-million glitch.
"""

import math
from typing import Any

import numba
import numpy as np

from shigusa.inference.conversation.site_priors import element_prior, parameter_trace
from shigusa.models.conversation.declare import SitePriors
from shigusa.models.conversation.floors import regime_of_floor
from shigusa.models.conversation.hierarchy import TRAITS, tilt
from shigusa.models.conversation.layout import redraw_chance
from shigusa.models.conversation.meeting import Meeting
from shigusa.models.conversation.settings import Model
from shigusa.models.conversation.transitions import transition_tables

compiled = numba.njit(fastmath=True)
_ROOT_TAU = math.sqrt(math.tau)


def single_site_gibbs(meeting: Meeting, priors: SitePriors, start: dict[str, Any], sweeps: int, seed: int) -> Any:
    """Return `lp`, up to a constant, and `regime_share` for each sweep from `start`."""
    people, tables = meeting.people, transition_tables(Model(), meeting.people)
    prior = {name: element_prior(site) for name, site in parameter_trace(Model(), meeting, priors).items()}
    # The three tables become one flat list of entries over one vector of probabilities, complements, and 1.
    sites, sizes = list(tables.questions), [sum(map(len, table.questions.values())) for table in tables]
    total, depth, terms = sum(sizes), max(table.terms.shape[-1] for table in tables), []
    for table, size, offset in zip(tables, sizes, np.cumsum([0, *sizes]), strict=False):
        places = np.r_[offset + np.arange(size), total + offset + np.arange(size), 2 * total]
        flat = places[table.terms.reshape(table.share.size, -1)]
        terms.append(np.pad(flat, ((0, 0), (0, depth - flat.shape[1])), constant_values=2 * total))
    shares = np.concatenate([table.share.ravel() for table in tables])
    betas = np.hstack([np.broadcast_arrays(*priors.builders[site].args[:2]) for site in sites])  # pyright: ignore
    tilts = np.array([tilt(by, [q for asked in tables.questions.values() for q in asked]) for by in TRAITS.values()])
    away, *others = (prior[trait] for trait in TRAITS)
    traits = np.array([(away.low, away.high, 1e9), *((-1e9, 1e9, normal.scale) for normal in others)], float)
    fields = {
        **dict.fromkeys(("yaw_offset_deg", "meeting_gain", "head_lag"), ("loc", "scale")),
        "yaw_gain": ("scale",),
        **dict.fromkeys(("yaw_sd_deg", "head_tremor_deg"), ("df", "scale")),
        "head_turn": ("concentration1", "concentration0"),
    }
    hyper = tuple(float(np.ravel(getattr(prior[site], name))[0]) for site, names in fields.items() for name in names)
    state, layout = {name: np.array(value) for name, value in start.items()}, meeting.layout(Model())
    angle: Any = meeting.streams(Model())[-1]
    spreads = np.r_[np.full(people - 1, prior["yaw_mean_deg"].scale), prior["yaw_away_deg"].scale[0]]
    aims = np.array([priors.directions_deg[0, 0], spreads, angle.pull]), np.array(prior["away_weights"].concentration)
    scalars = ("yaw_offset_deg", "yaw_gain", "head_lag", "yaw_sd_deg", "head_tremor_deg", "head_turn")
    return _run(
        (np.asarray(meeting.values["speaking"]).astype(np.int64), np.asarray(meeting.values["yaw_deg"])),
        (np.vstack(terms), shares, betas, tilts, traits, regime_of_floor(people, True).argmax(1), layout.targets()),
        (hyper, *aims, math.exp(-Model().step_s / angle.habit.drift_s), redraw_chance(Model().step_s)),
        (state["floor"].astype(np.int64), state["gaze"].astype(np.int64)),
        (np.concatenate([state[site] for site in sites]), np.array([state[trait] for trait in TRAITS])),
        (np.column_stack([state[name] for name in scalars]), np.array(angle.means(state)), state["away_weights"]),
        sweeps,
        seed,
    )


@compiled
def _choose(weights: Any) -> int:
    level = np.random.random() * weights.sum()
    for option in range(len(weights) - 1):
        level -= weights[option]
        if level < 0:
            return option
    return len(weights) - 1


@compiled
def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


@compiled
def _run(data: Any, layout: Any, fixed: Any, paths: Any, chances: Any, heads: Any, sweeps: int, seed: int) -> Any:
    np.random.seed(seed)
    (speaks, yaw), (terms, shares, betas, tilts, traits, regimes, targets), (floor, gaze) = data, layout, paths
    (hyper, per_aim, concentration, drift, redraw), (p, bias) = fixed, chances
    bearings, spreads, pulls = per_aim[0], per_aim[1], per_aim[2]
    offset_mean, offset_sd, usual_gain, usual_sd, lag_mean, lag_sd, gain_sd = hyper[:7]
    sd_df, sd_scale, tremor_df, tremor_scale, turn_yes, turn_no = hyper[7:]
    (own, means, away), (steps, n), floors, aims = heads, yaw.shape, len(regimes), len(bearings)
    gaze_at, speech_at = floors**2, floors**2 + floors * n**3
    turn, hold, looks = np.empty((steps, n, aims)), np.zeros((steps, n, aims)), np.empty((floors, n, aims, aims))
    table, for_floor, for_gaze = np.empty(len(shares)), np.empty(floors), np.empty(aims)
    lp, regime_share = np.zeros(sweeps), np.zeros((sweeps, regimes.max() + 1))
    for sweep in range(sweeps):
        factors = np.concatenate((p, 1 - p, np.ones(1)))
        for entry in range(len(shares)):
            table[entry] = shares[entry]
            for term in terms[entry]:
                table[entry] *= factors[term]
        moves = table[:gaze_at].reshape(floors, floors)
        coarse, talks = table[gaze_at:speech_at].reshape(floors, n, n, n), table[speech_at:].reshape(floors, n, 2, 2)
        for i, a, b in np.ndindex((n, aims, aims)):
            within = 1.0 if b < n - 1 else away[i, b - n + 1]
            if min(a, b) >= n - 1:
                within = redraw * within + (1 - redraw) * (a == b)
            looks[:, i, a, b] = coarse[:, i, targets[i, a], targets[i, b]] * within
        gain_mean = _normal(usual_sd**-2 + n / gain_sd**2, usual_gain / usual_sd**2 + own[:, 1].sum() / gain_sd**2)
        density = -0.5 * (((gain_mean - usual_gain) / usual_sd) ** 2 + ((bias / traits[:, 2]) ** 2).sum())
        for q in range(len(p)):
            a, b = betas[0, q], betas[1, q] * math.exp(-(tilts[:, q] * bias).sum())
            density += (a - 1) * math.log(p[q]) + (b - 1) * math.log1p(-p[q]) - _log_beta(a, b)
        for i in range(n):
            offset, gain, lag, sd, tremor, chance = own[i]
            density -= 0.5 * (((offset - offset_mean) / offset_sd) ** 2 + ((gain - gain_mean) / gain_sd) ** 2)
            density -= 0.5 * ((lag - lag_mean) / lag_sd) ** 2
            density -= 0.5 * (((means[i] - offset - gain * bearings) / spreads) ** 2).sum()
            density -= (sd_df + 1) * math.log(sd) + sd_df * sd_scale**2 / (2 * sd**2)
            density -= (tremor_df + 1) * math.log(tremor) + tremor_df * tremor_scale**2 / (2 * tremor**2)
            density += (turn_yes - 1) * math.log(chance) + (turn_no - 1) * math.log1p(-chance)
            density += ((concentration - 1) * np.log(away[i])).sum()
            for t in range(steps):
                for k in range(aims):
                    now, behind = yaw[t, i] - means[i, k], (yaw[t - 1, i] - means[i, k]) * (t > 0)
                    z = (now - (1 - pulls[k] * (1 - lag)) * behind) / sd
                    turn[t, i, k] = math.exp(-0.5 * z * z) / (sd * _ROOT_TAU)
                    z = (now - (1 - pulls[k] * (1 - drift)) * behind) / tremor
                    hold[t, i, k] = (1 - chance) * math.exp(-0.5 * z * z) / (tremor * _ROOT_TAU)

        counts, moments = np.zeros(len(shares)), np.zeros((n, aims, 2, 8))
        turns, ways = np.zeros(n), np.zeros(away.shape)
        for t in range(steps):
            before = floor[t - 1] if t else floors - 1
            for f in range(floors):
                for_floor[f] = moves[before, f] * (moves[f, floor[t + 1]] if t + 1 < steps else 1.0)
            for i in range(n):
                was, spoke = (gaze[t - 1, i], speaks[t - 1, i]) if t else (n - 1, 0)
                for f in range(floors):
                    for_floor[f] *= looks[f, i, was, gaze[t, i]] * talks[f, i, spoke, speaks[t, i]]
            f = floor[t] = _choose(for_floor)
            counts[before * floors + f] += 1
            regime_share[sweep, regimes[f]] += 1 / steps
            weight = moves[before, f]
            for i in range(n):
                was, spoke = (gaze[t - 1, i], speaks[t - 1, i]) if t else (n - 1, 0)
                chance = own[i, 5]
                for x in range(aims):
                    head = chance * turn[t, i, x] + hold[t, i, x] if t and x == was else turn[t, i, x]
                    for_gaze[x] = looks[f, i, was, x] * head
                    if t + 1 < steps:
                        to = gaze[t + 1, i]
                        head = chance * turn[t + 1, i, to] + hold[t + 1, i, to] if x == to else turn[t + 1, i, to]
                        for_gaze[x] *= looks[floor[t + 1], i, x, to] * head
                x = gaze[t, i] = _choose(for_gaze)
                counts[gaze_at + ((f * n + i) * n + targets[i, was]) * n + targets[i, x]] += 1
                counts[speech_at + ((f * n + i) * 2 + spoke) * 2 + speaks[t, i]] += 1
                stays = t > 0 and x == was
                head = chance * turn[t, i, x] + hold[t, i, x] if stays else turn[t, i, x]
                weight *= looks[f, i, was, x] * talks[f, i, spoke, speaks[t, i]] * head
                turned = 0 if stays and np.random.random() * head < hold[t, i, x] else 1
                turns[i] += stays * turned
                if x >= n - 1:
                    again = redraw * away[i, x - n + 1]
                    ways[i, x - n + 1] += x != was or np.random.random() * (again + 1 - redraw) < again
                y, last = yaw[t, i], yaw[t - 1, i] if t else 0.0
                follows = 1.0 * (t > 0)
                for k, value in enumerate((1.0, follows, y, y * follows, last, y * y, y * last, last * last)):
                    moments[i, x, turned, k] += value
            density += math.log(weight)
        lp[sweep] = density
        _draw_chances(terms, betas, tilts, traits, counts, p, bias)
        for i in range(n):
            _draw_head(hyper, gain_mean, per_aim, drift, moments[i], turns[i], own[i], means[i])
            for k in range(len(concentration)):
                away[i, k] = np.random.gamma(concentration[k] + ways[i, k])
            away[i] /= away[i].sum()
    return lp, regime_share


@compiled
def _draw_chances(terms: Any, betas: Any, tilts: Any, traits: Any, counts: Any, p: Any, bias: Any) -> None:
    answers = np.zeros(2 * len(p) + 1)
    for entry in range(len(counts)):
        for term in terms[entry]:
            answers[term] += counts[entry]
    current = -1e300
    for attempt in range(1 + len(bias)):
        proposal = bias + 0.1 * np.random.randn() * (np.arange(len(bias)) == attempt - 1)
        inside = ((traits[:, 0] < proposal) & (proposal < traits[:, 1])).all()
        density = -0.5 * ((proposal / traits[:, 2]) ** 2).sum() if inside else -1e300
        for q in range(len(p)):
            a, b = betas[0, q], betas[1, q] * math.exp(-(tilts[:, q] * proposal).sum())
            density += _log_beta(a + answers[q], b + answers[len(p) + q]) - _log_beta(a, b)
        if density - current > -np.random.exponential():
            bias[:], current = proposal, density
    for q in range(len(p)):
        no = betas[1, q] * math.exp(-(tilts[:, q] * bias).sum())
        p[q] = np.random.beta(betas[0, q] + answers[q], no + answers[len(p) + q])


@compiled
def _normal(precision: float, information: float) -> float:
    return information / precision + np.random.randn() / math.sqrt(precision)


@compiled
def _draw_head(
    hyper: Any, gain_mean: float, aims: Any, drift: float, moments: Any, turns: float, own: Any, means: Any
) -> None:
    offset_mean, offset_sd, _, _, lag_mean, lag_sd, gain_sd = hyper[:7]
    sd_df, sd_scale, tremor_df, tremor_scale, turn_yes, turn_no = hyper[7:]
    bearings, spread, pulls, gain, lags, sds = (
        aims[0],
        aims[1] ** -2,
        aims[2],
        own[1],
        (drift, own[2]),
        (own[4], own[3]),
    )
    offset = _normal(
        offset_sd**-2 + spread.sum(), offset_mean / offset_sd**2 + ((means - gain * bearings) * spread).sum()
    )
    pull = ((means - offset) * bearings * spread).sum()
    gain = _normal(gain_sd**-2 + (bearings**2 * spread).sum(), gain_mean / gain_sd**2 + pull)
    # For holds and for turns, the sum of squares is a quadratic in 1 - lag.
    squares = np.zeros((2, 3))
    for k in range(len(means)):
        weight, pull = spread[k], (offset + gain * bearings[k]) * spread[k]
        for move in range(2):
            count, follows, y, y_follows, last = moments[k, move, :5]
            lag = 1 - pulls[k] * (1 - lags[move])
            weight += (count - (2 * lag - lag**2) * follows) / sds[move] ** 2
            pull += (y - lag * (y_follows + last) + lag**2 * last) / sds[move] ** 2
        m = means[k] = _normal(weight, pull)
        for move in range(2):
            count, follows, y, y_follows, last, yy, y_last, last_last = moments[k, move]
            xx, xy = last_last - 2 * m * last + m * m * follows, y_last - m * (last + y_follows) + m * m * follows
            still = yy - 2 * m * y + m * m * count - 2 * xy + xx
            squares[move] += np.array([still, 2 * pulls[k] * (xy - xx), pulls[k] ** 2 * xx])
    rate = _normal(
        lag_sd**-2 + squares[1, 2] / sds[1] ** 2, (1 - lag_mean) / lag_sd**2 - squares[1, 1] / (2 * sds[1] ** 2)
    )
    held, turned = (squares[0] * (1 - drift) ** np.arange(3)).sum(), (squares[1] * rate ** np.arange(3)).sum()
    own[0], own[1], own[2], holds = offset, gain, 1 - rate, moments[:, 0, 0].sum()
    own[3] = math.sqrt((sd_df * sd_scale**2 + turned) / np.random.chisquare(sd_df + moments[:, 1, 0].sum()))
    own[4] = math.sqrt((tremor_df * tremor_scale**2 + held) / np.random.chisquare(tremor_df + holds))
    own[5] = np.random.beta(turn_yes + turns, turn_no + holds)
