"""A compiled single-site Gibbs sampler of the default conversation model, as a peer for the blocked one.

It is written to be fast: each sweep evaluates every yaw density once, and shares it between the gaze updates, the
head's turns and `lp`. The parameters get the same conjugate updates as in the package. It takes no gaps or labels.
"""

import math
from typing import Any

import numba
import numpy as np

from shigusa.inference.conversation.site_priors import element_prior, parameter_trace
from shigusa.models.conversation.floors import regime_of_floor
from shigusa.models.conversation.meeting import Meeting
from shigusa.models.conversation.priors import SitePriors
from shigusa.models.conversation.seating import AWAY_DIRECTIONS_DEG, AWAY_SD_DEG, bearings_deg
from shigusa.models.conversation.settings import Model
from shigusa.models.conversation.transitions import transition_tables

compiled = numba.njit(fastmath=True)
_ROOT_TAU = math.sqrt(math.tau)


def single_site_gibbs(meeting: Meeting, priors: SitePriors, start: dict[str, Any], sweeps: int, seed: int) -> Any:
    """Return `lp`, up to a constant, and `regime_share` for each sweep from `start`."""
    people, tables = meeting.people, transition_tables(Model(), meeting.people)
    prior = {name: element_prior(site) for name, site in parameter_trace(Model(), people, priors).items()}
    # The three tables become one flat list of entries over one vector of probabilities, complements, and 1.
    sites, sizes = list(tables.questions), [sum(map(len, table.questions.values())) for table in tables]
    total, depth, terms = sum(sizes), max(table.terms.shape[-1] for table in tables), []
    for table, size, offset in zip(tables, sizes, np.cumsum([0, *sizes]), strict=False):
        places = np.r_[offset + np.arange(size), total + offset + np.arange(size), 2 * total]
        flat = places[table.terms.reshape(table.share.size, -1)]
        terms.append(np.pad(flat, ((0, 0), (0, depth - flat.shape[1])), constant_values=2 * total))
    shares = np.concatenate([table.share.ravel() for table in tables])
    betas = np.hstack([np.broadcast_arrays(*priors.builders[site].args) for site in sites])  # pyright: ignore
    fields = {
        "away_bias": ("high",),
        **dict.fromkeys(("yaw_offset_deg", "meeting_gain", "head_lag"), ("loc", "scale")),
        **dict.fromkeys(("yaw_gain", "yaw_mean_deg"), ("scale",)),
        **dict.fromkeys(("yaw_sd_deg", "head_tremor_deg"), ("df", "scale")),
        "head_turn": ("concentration1", "concentration0"),
        "away_weights": ("concentration",),
    }
    hyper = tuple(float(np.ravel(getattr(prior[site], name))[0]) for site, names in fields.items() for name in names)
    state = {name: np.array(value) for name, value in start.items()}
    scalars = ("yaw_offset_deg", "yaw_gain", "head_lag", "yaw_sd_deg", "head_tremor_deg", "head_turn")
    return _run(
        (np.asarray(meeting.speaking).astype(np.int64), np.asarray(meeting.yaw_deg)),
        (np.vstack(terms), shares, betas, regime_of_floor(people, True).argmax(1), bearings_deg(people, people - 1)),
        hyper,
        (state["floor"].astype(np.int64), state["gaze"].astype(np.int64)),
        (np.concatenate([state[site] for site in sites]), float(state["away_bias"])),
        (np.column_stack([state[name] for name in scalars]), state["yaw_mean_deg"], state["away_weights"]),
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
def _run(data: Any, layout: Any, hyper: Any, paths: Any, chances: Any, heads: Any, sweeps: int, seed: int) -> Any:
    np.random.seed(seed)
    (speaks, yaw), (terms, shares, betas, regimes, bearings), (floor, gaze), (p, bias) = data, layout, paths, chances
    bias_limit, offset_mean, offset_sd, usual_gain, usual_sd, lag_mean, lag_sd, gain_sd, mean_sd = hyper[:9]
    sd_df, sd_scale, tremor_df, tremor_scale, turn_yes, turn_no, concentration = hyper[9:]
    (own, means, away), (steps, n), floors, questions = heads, yaw.shape, len(regimes), len(p)
    aims, gaze_at, speech_at = n - 1 + len(AWAY_DIRECTIONS_DEG), floors**2, floors**2 + floors * n**3
    turn, hold, shift = np.empty((steps, n, aims)), np.empty((steps, n)), np.empty((steps, n, n))
    table, for_floor, for_gaze, for_head = np.empty(len(shares)), np.empty(floors), np.empty(n), np.empty(aims - n + 1)
    lp, regime_share = np.zeros(sweeps), np.zeros((sweeps, regimes.max() + 1))
    for sweep in range(sweeps):
        factors = np.concatenate((p, 1 - p, np.ones(1)))
        for entry in range(len(shares)):
            table[entry] = shares[entry]
            for term in terms[entry]:
                table[entry] *= factors[term]
        moves = table[:gaze_at].reshape(floors, floors)
        looks, talks = table[gaze_at:speech_at].reshape(floors, n, n, n), table[speech_at:].reshape(floors, n, 2, 2)
        gain_mean = _normal(usual_sd**-2 + n / gain_sd**2, usual_gain / usual_sd**2 + own[:, 1].sum() / gain_sd**2)
        density = -0.5 * ((gain_mean - usual_gain) / usual_sd) ** 2
        for q in range(questions):
            a, b = betas[0, q], betas[1, q] * math.exp(betas[2, q] * bias)
            density += (a - 1) * math.log(p[q]) + (b - 1) * math.log1p(-p[q]) - _log_beta(a, b)
        for i in range(n):
            offset, gain, lag, sd, tremor, chance = own[i]
            density -= 0.5 * (((offset - offset_mean) / offset_sd) ** 2 + ((gain - gain_mean) / gain_sd) ** 2)
            density -= 0.5 * (
                ((lag - lag_mean) / lag_sd) ** 2 + (((means[i] - offset - gain * bearings) / mean_sd) ** 2).sum()
            )
            density -= (sd_df + 1) * math.log(sd) + sd_df * sd_scale**2 / (2 * sd**2)
            density -= (tremor_df + 1) * math.log(tremor) + tremor_df * tremor_scale**2 / (2 * tremor**2)
            density += (turn_yes - 1) * math.log(chance) + (turn_no - 1) * math.log1p(-chance)
            density += (concentration - 1) * np.log(away[i]).sum()
            centres = np.concatenate((means[i], AWAY_DIRECTIONS_DEG))
            precisions = np.concatenate((np.full(n - 1, 1 / sd), np.full(aims - n + 1, 1 / AWAY_SD_DEG)))
            peaks = np.concatenate((np.ones(n - 1), away[i])) * precisions / _ROOT_TAU
            for t in range(steps):
                kept, last, total = lag * (t > 0), yaw[max(t - 1, 0), i], 0.0
                for k in range(aims):
                    z = (yaw[t, i] - kept * last - (1 - kept) * centres[k]) * precisions[k]
                    turn[t, i, k] = peaks[k] * math.exp(-0.5 * z * z)
                    total += turn[t, i, k] * (k >= n - 1)
                for seat in range(n):
                    shift[t, i, (i + 1 + seat) % n] = total if seat == n - 1 else turn[t, i, seat]
                hold[t, i] = (1 - chance) * math.exp(-0.5 * ((yaw[t, i] - last) / tremor) ** 2) / (tremor * _ROOT_TAU)

        counts, moments = np.zeros(len(shares)), np.zeros((n, aims + 1, 8))
        turns = np.zeros(n)
        for t in range(steps):
            before = floor[t - 1] if t else floors - 1
            for f in range(floors):
                for_floor[f] = moves[before, f] * (moves[f, floor[t + 1]] if t + 1 < steps else 1.0)
            for i in range(n):
                was, spoke = (gaze[t - 1, i], speaks[t - 1, i]) if t else (i, 0)
                for f in range(floors):
                    for_floor[f] *= looks[f, i, was, gaze[t, i]] * talks[f, i, spoke, speaks[t, i]]
            f = floor[t] = _choose(for_floor)
            counts[before * floors + f] += 1
            regime_share[sweep, regimes[f]] += 1 / steps
            weight = moves[before, f]
            for i in range(n):
                was, spoke = (gaze[t - 1, i], speaks[t - 1, i]) if t else (i, 0)
                chance = own[i, 5]
                for x in range(n):
                    head = chance * shift[t, i, x] + hold[t, i] if t and x == was else shift[t, i, x]
                    for_gaze[x] = looks[f, i, was, x] * head
                    if t + 1 < steps:
                        to = gaze[t + 1, i]
                        head = chance * shift[t + 1, i, to] + hold[t + 1, i] if x == to else shift[t + 1, i, to]
                        for_gaze[x] *= looks[floor[t + 1], i, x, to] * head
                x = gaze[t, i] = _choose(for_gaze)
                counts[gaze_at + ((f * n + i) * n + was) * n + x] += 1
                counts[speech_at + ((f * n + i) * 2 + spoke) * 2 + speaks[t, i]] += 1
                stays, did = t > 0 and x == was, (x - i - 1) % n
                head = chance * shift[t, i, x] + hold[t, i] if stays else shift[t, i, x]
                weight *= looks[f, i, was, x] * talks[f, i, spoke, speaks[t, i]] * head
                if stays and np.random.random() * head < hold[t, i]:
                    did = aims
                else:
                    turns[i] += stays
                    if x == i:
                        for k in range(len(for_head)):
                            for_head[k] = turn[t, i, n - 1 + k]
                        did += _choose(for_head)
                y, last = yaw[t, i], yaw[t - 1, i] if t else 0.0
                follows = 1.0 * (t > 0)
                for k, value in enumerate((1.0, follows, y, y * follows, last, y * y, y * last, last * last)):
                    moments[i, did, k] += value
            density += math.log(weight)
        lp[sweep] = density
        bias = _draw_chances(terms, betas, counts, p, bias, bias_limit)
        for i in range(n):
            _draw_head(hyper, gain_mean, bearings, moments[i], turns[i], own[i], means[i], away[i])
    return lp, regime_share


@compiled
def _draw_chances(terms: Any, betas: Any, counts: Any, p: Any, bias: float, bias_limit: float) -> float:
    answers = np.zeros(2 * len(p) + 1)
    for entry in range(len(counts)):
        for term in terms[entry]:
            answers[term] += counts[entry]
    current = -1e300
    for attempt in range(5):
        proposal = bias + 0.15 * np.random.randn() * (attempt > 0)
        density = 0.0 if abs(proposal) < bias_limit else -1e300
        for q in np.flatnonzero(betas[2]):
            a, b = betas[0, q], betas[1, q] * math.exp(betas[2, q] * proposal)
            density += _log_beta(a + answers[q], b + answers[len(p) + q]) - _log_beta(a, b)
        if density - current > -np.random.exponential():
            bias, current = proposal, density
    for q in range(len(p)):
        p[q] = np.random.beta(
            betas[0, q] + answers[q], betas[1, q] * math.exp(betas[2, q] * bias) + answers[len(p) + q]
        )
    return bias


@compiled
def _normal(precision: float, information: float) -> float:
    return information / precision + np.random.randn() / math.sqrt(precision)


@compiled
def _draw_head(
    hyper: Any, gain_mean: float, bearings: Any, moments: Any, turns: float, own: Any, means: Any, away: Any
) -> None:
    _, offset_mean, offset_sd, _, _, lag_mean, lag_sd, gain_sd, mean_sd = hyper[:9]
    sd_df, sd_scale, tremor_df, tremor_scale, turn_yes, turn_no, concentration = hyper[9:]
    gain, lag, sd, seats, spread = own[1], own[2], own[3], len(means), mean_sd**-2
    offset = _normal(
        offset_sd**-2 + seats * spread, offset_mean / offset_sd**2 + (means - gain * bearings).sum() * spread
    )
    pull = ((means - offset) * bearings).sum() * spread
    gain = _normal(gain_sd**-2 + (bearings**2).sum() * spread, gain_mean / gain_sd**2 + pull)
    precision, information, squares = lag_sd**-2, lag_mean / lag_sd**2, np.zeros(3)
    for k in range(len(moments) - 1):
        count, follows, y, y_follows, last, yy, y_last, last_last = moments[k]
        if k < seats:
            weight, pull = count - (2 * lag - lag**2) * follows, y - lag * (y_follows + last) + lag**2 * last
            means[k] = _normal(spread + weight / sd**2, (offset + gain * bearings[k]) * spread + pull / sd**2)
        m, s = (means[k], sd) if k < seats else (AWAY_DIRECTIONS_DEG[k - seats], AWAY_SD_DEG)
        xx, xy = last_last - 2 * m * last + m * m * follows, y_last - m * (last + y_follows) + m * m * follows
        precision, information = precision + xx / s**2, information + xy / s**2
        if k < seats:
            squares += np.array([yy - 2 * m * y + m * m * count, -2 * xy, xx])
        else:
            away[k - seats] = np.random.gamma(concentration + count)
    away /= away.sum()
    lag, still = _normal(precision, information), moments[-1]
    residuals, drift = squares[0] + lag * squares[1] + lag**2 * squares[2], still[5] - 2 * still[6] + still[7]
    own[0], own[1], own[2] = offset, gain, lag
    own[3] = math.sqrt((sd_df * sd_scale**2 + residuals) / np.random.chisquare(sd_df + moments[:seats, 0].sum()))
    own[4] = math.sqrt((tremor_df * tremor_scale**2 + drift) / np.random.chisquare(tremor_df + still[0]))
    own[5] = np.random.beta(turn_yes + turns, turn_no + still[0])
