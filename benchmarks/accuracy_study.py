"""How often the study's tests and intervals are right: on random splits of real actors, and on planted effects.

Usage: accuracy_study.py [RUN]. RUN is a finished expressions run of the shared RAVDESS clips; without it, one is made.
"""

import sys
from pathlib import Path

import numpy as np

from shigusa.experiments import analyse_expressions, load_expressions
from shigusa.experiments.study.effects import DETECTABLE
from shigusa.experiments.study.movements import movement_rows
from shigusa.experiments.study.rows import Rows
from shigusa.experiments.study.traits import trait_tables
from shigusa.inference import Mcmc
from shigusa.inference.study.design import Design, Outcomes, Term, labels
from shigusa.inference.study.fit import fit_study
from shigusa.inference.study.permutation import permutation_test

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from simulated_study import HALF, planted  # noqa: E402

SPLITS = 200
PLANTED = {"group": 200, "score": 200, "role": 100}
MCMC = Mcmc(chains=1, warmup=100, draws=400)


def judged(outcomes: Outcomes, design: Design, seed: int) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """The term's p, and the mean, lower and upper end of its coefficients."""
    draws = fit_study(outcomes, design, mcmc=MCMC, seed=seed)["posterior"]["coefficient"].to_numpy()[0]
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
    return permutation_test(outcomes, design, design.terms[0], 999, seed).p, draws.mean(0), lower, upper


def random_splits(rows: Rows) -> None:
    rng, person = np.random.default_rng(0), np.unique(rows.keys["person"], return_inverse=True)[1]
    results = []
    for seed in range(SPLITS):
        group = np.where(rng.permutation(person.max() + 1) % 2, HALF, -HALF)[person, None]
        results.append(judged(rows.outcomes, Design([Term(("group",), group)], person, labels(rows.keys.index)), seed))
    p, _, lower, upper = map(np.array, zip(*results, strict=True))
    print(
        f"{SPLITS} splits: p < 0.05 in {np.mean(p < 0.05):.1%}, {np.mean(lower * upper > 0):.1%} of intervals exclude 0"
    )


def distinctive(rows: Rows) -> None:
    """Judge on half of each actor's clips, and look in the other half. A field of the file's name gives the halves."""
    rng = np.random.default_rng(0)
    fields = rows.keys["file"].str.rsplit("/").str[-1].str.split("-")
    called = above = clearly = 0
    for field in (3, 4, 5):
        first = (fields.str[field] == "01").to_numpy()
        halves = [trait_tables(rows.select(half))["traits"] for half in (first, ~first)]
        for one, other in (halves, halves[::-1]):
            again = other.loc[one["distinctive"]]
            called, above = called + len(again), above + (again["mean"] > again["others"]).sum()
            clearly += (again["lower"] > again["others"]).sum()
    shuffled = (rows._replace(keys=rows.keys.assign(person=rng.permutation(rows.keys["person"]))) for _ in range(100))
    false = np.mean([trait_tables(one)["traits"]["distinctive"].any() for one in shuffled])
    print(f"distinctive in one half: {called}; above the others in the other half: {above}; clearly: {clearly}")
    print(f"with the clips dealt out at random, any is distinctive in {false:.0%} of studies")


def planted_effects(kind: str, studies: int, size: float = 1.0) -> None:
    rng, results, truth = np.random.default_rng(7), [], np.zeros(0)
    for seed in range(studies):
        outcomes, design, truth = planted(kind, rng, size=size)
        results.append(judged(outcomes, design, seed))
    p, mean, lower, upper = map(np.array, zip(*results, strict=True))
    covered, real = (lower <= truth) & (truth <= upper), np.abs(truth) > 1e-9
    seen = (DETECTABLE * (upper - lower) / 2)[:, real].mean() / np.abs(truth[real]).mean()
    print(
        f"{kind} x {size}, {studies} studies: intervals cover {covered.mean():.1%}, and {covered[:, real].mean():.1%} "
        f"of the planted; estimate / truth {(mean * truth).sum() / studies / (truth**2).sum():.2f}; "
        f"p < 0.05 in {np.mean(p < 0.05):.0%}; planted clear of 0 in {(lower * upper > 0)[:, real].mean():.0%}; "
        f"detectable / planted {seen:.2f}",
        flush=True,
    )


if __name__ == "__main__":
    ravdess = ROOT.parent / "shared" / "data" / "ravdess"
    recordings = movement_rows(load_expressions(sys.argv[1]) if sys.argv[1:] else analyse_expressions(ravdess))
    distinctive(recordings)
    random_splits(recordings)
    for name, count in PLANTED.items():
        planted_effects(name, count)
    planted_effects("group", 100, 0.75)
