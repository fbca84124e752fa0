"""What is kept of a draw's floor and gaze: totals over time for each draw, and per-step averages over draws."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from ...models.conversation.floors import KINDS, floor_holders, list_floors, regime_of_floor
from ...models.conversation.layout import target_of
from ...models.conversation.meeting import Meeting
from ...models.conversation.settings import Model
from .factors import FloorPath, GazePaths, sum_steps
from .hmm import delayed
from .patterns import gaze_patterns, place_values

DIMS = {
    "regime_share": ["regime"],
    "regime_duration_s": ["regime_kind"],
    "addressing_s": ["speaker", "addressee"],
    "gaze_share": ["person", "target"],
    "attention": ["speaker", "viewer"],
    "mutual_gaze_s": ["person", "target"],
    "gaze_pattern_share": ["pattern"],
    "gaze_while_speaking": ["person"],
    "gaze_while_listening": ["person"],
    "place_share": ["person", "place"],
}
STEP_DIMS = {
    "regime_probability": ["regime"],
    "gaze": ["person", "target"],
    "addressing": ["speaker", "addressee"],
    "place_probability": ["person", "place"],
}


def addressing(model: Model, meeting: Meeting, floor: FloorPath) -> Int[Array, " step"]:
    """Return speaker * N + addressee, where the speaker's own index is the group, and N * N for divergence.

    A dyad that has no direction takes as its speaker the member who spoke last.
    """
    people = meeting.people
    speaker, addressee = jnp.asarray(floor_holders(people, model.directed_dyads))[floor].T
    if not model.directed_dyads:
        steps = jnp.arange(len(floor))
        spoke_at = jax.lax.cummax(jnp.where(meeting.values["speaking"] == 1, steps[:, None], -1))
        swap = spoke_at[steps, addressee] > spoke_at[steps, speaker]
        speaker, addressee = jnp.where(swap, addressee, speaker), jnp.where(swap, speaker, addressee)
    return jnp.where(speaker < 0, people**2, speaker * people + addressee)


def totals(model: Model, meeting: Meeting, floor: FloorPath, gaze: GazePaths) -> dict[str, Array]:
    """The floor counts in the steps that are covered, and a person's gaze in those in which they are seen."""
    people, everyone, layout = meeting.people, np.arange(meeting.people), meeting.layout(model)
    regimes, patterns = list_floors(people, False), gaze_patterns(people)

    def count(
        covered: Array, seen: Array, regime: Array, starts: Array, said: Array, speaks: Array, gaze: Array
    ) -> Any:
        together = covered * (seen == ever_seen).all(1)
        covered, seen, target = 1.0 * covered, 1.0 * seen, target_of(gaze)
        looks: Float[Array, "step person target"] = jax.nn.one_hot(target, people) * seen[..., None]
        at_people, talking = looks * (1 - np.eye(people)), 1.0 * (speaks == 1)
        doing = jnp.stack([talking, (speaks == 0) * talking.max(1, keepdims=True)]) * seen
        pattern = jnp.asarray(patterns.of_code)[(target * place_values(people)).sum(1)]
        return {
            "regime": jnp.bincount(regime, covered, length=len(regimes)),
            "episodes": jnp.bincount(regime, covered * starts, length=len(regimes)),
            "addressed": jnp.bincount(said, covered, length=people**2 + 1)[:-1].reshape(people, people),
            "looks": looks.sum(0),
            "attention": ((at_people * talking[:, None]).sum(0).T, talking.T @ seen),
            "mutual": (at_people * at_people.mT).sum(0),
            "pattern": jnp.bincount(pattern, 1.0 * together, length=len(patterns.chance)),
            "while": ((doing * (target != everyone)).sum(1), doing.sum(1)),
            "places": (jax.nn.one_hot(gaze - layout.first_place, layout.places) * seen[..., None]).sum(0),
        }

    regime, ever_seen = _regime(model, people, floor), meeting.seen.any(0)
    starts = regime != delayed(jnp.where(meeting.covered, regime, -1), -1)
    inputs = regime, starts, addressing(model, meeting, floor), meeting.values["speaking"], gaze
    counts = sum_steps(count, meeting.steps, meeting.covered, meeting.seen, *inputs)
    of_kind = jnp.array([[r.kind == kind for r in regimes] for kind in KINDS], float)
    seen, (speaking, listening) = counts["looks"].sum(1, keepdims=True), _share(*counts["while"])
    return {
        "regime_share": _share(counts["regime"], counts["regime"].sum()),
        "regime_duration_s": model.step_s * _share(of_kind @ counts["regime"], of_kind @ counts["episodes"]),
        "addressing_s": model.step_s * counts["addressed"],
        "gaze_share": _share(counts["looks"], seen),
        "attention": _share(*counts["attention"]),
        "mutual_gaze_s": model.step_s * counts["mutual"],
        "gaze_pattern_share": _share(counts["pattern"], counts["pattern"].sum()),
        "gaze_while_speaking": speaking,
        "gaze_while_listening": listening,
    } | ({"place_share": _share(counts["places"], seen)} if layout.places else {})


def indicators(model: Model, meeting: Meeting, floor: FloorPath, gaze: GazePaths) -> dict[str, Array]:
    people, layout = meeting.people, meeting.layout(model)
    found = {
        "regime_probability": jax.nn.one_hot(_regime(model, people, floor), len(list_floors(people, False))),
        "gaze": jax.nn.one_hot(target_of(gaze), people),
        "addressing": jax.nn.one_hot(addressing(model, meeting, floor), people**2).reshape(-1, people, people),
    }
    if layout.places:
        found["place_probability"] = jax.nn.one_hot(gaze - layout.first_place, layout.places)
    return found


def _share(part: Array, whole: Array) -> Array:
    return part / jnp.maximum(whole, 1)


def _regime(model: Model, people: int, floor: FloorPath) -> Int[Array, " step"]:
    return jnp.asarray(regime_of_floor(people, model.directed_dyads).argmax(1))[floor]
