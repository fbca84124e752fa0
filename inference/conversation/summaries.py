"""What is kept of a draw's floor and gaze: totals over time for each draw, and per-step averages over draws."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from ...models.conversation.floors import KINDS, list_floors, regime_of_floor
from ...models.conversation.meeting import Meeting
from ...models.conversation.settings import Model
from .hmm import delayed
from .paths import FloorPath, GazePaths
from .patterns import gaze_patterns, place_values

DIMS = {
    "regime_share": ["regime"],
    "regime_duration_s": ["regime_kind"],
    "addressing_s": ["speaker", "addressee"],
    "gaze_share": ["person", "target"],
    "attention": ["speaker", "viewer"],
    "mutual_gaze_s": ["person", "target"],
    "gaze_pattern_share": ["pattern"],
}
STEP_DIMS = {"regime_probability": ["regime"], "gaze": ["person", "target"], "addressing": ["speaker", "addressee"]}


def addressing(model: Model, meeting: Meeting, floor: FloorPath) -> Int[Array, " step"]:
    """Return speaker * N + addressee, where the speaker's own index is the group, and N * N for divergence.

    A dyad that has no direction takes as its speaker the member who spoke last.
    """
    people = meeting.people
    floors = list_floors(people, model.directed_dyads)
    speaker, addressee = jnp.array([(f.holders[0], f.holders[-1]) if f.holders else (people, 0) for f in floors])[
        floor
    ].T
    if not model.directed_dyads:
        steps = jnp.arange(len(floor))
        spoke_at = jax.lax.cummax(jnp.where(meeting.speaking == 1, steps[:, None], -1))
        swap = (speaker < people) & (spoke_at[steps, addressee] > spoke_at[steps, speaker % people])
        speaker, addressee = jnp.where(swap, addressee, speaker), jnp.where(swap, speaker, addressee)
    return speaker * people + addressee


def totals(model: Model, meeting: Meeting, floor: FloorPath, gaze: GazePaths) -> dict[str, Array]:
    steps, people = gaze.shape
    regimes, patterns = list_floors(people, False), gaze_patterns(people)
    regime = _regime(model, people, floor)
    in_regime = jnp.bincount(regime, length=len(regimes)).astype(float)
    episodes = jnp.bincount(regime, (regime != delayed(regime, -1)).astype(float), length=len(regimes))
    of_kind = jnp.array([[r.kind == kind for r in regimes] for kind in KINDS], float)
    looks: Float[Array, "step person target"] = jax.nn.one_hot(gaze, people)
    at_people, talking = looks * (1 - np.eye(people)), (meeting.speaking == 1).astype(float)
    addressed = jnp.bincount(addressing(model, meeting, floor), length=people**2 + 1)[:-1].reshape(people, people)
    pattern = jnp.asarray(patterns.of_code)[(gaze * place_values(people)).sum(1)]
    return {
        "regime_share": in_regime / steps,
        "regime_duration_s": model.step_s * (of_kind @ in_regime) / jnp.maximum(of_kind @ episodes, 1),
        "addressing_s": model.step_s * addressed.astype(float),
        "gaze_share": looks.mean(0),
        "attention": ((at_people * talking[:, None]).sum(0) / jnp.maximum(talking.sum(0), 1)).T,
        "mutual_gaze_s": model.step_s * (at_people * at_people.mT).sum(0),
        "gaze_pattern_share": jnp.bincount(pattern, length=len(patterns.chance)) / steps,
    }


def indicators(model: Model, meeting: Meeting, floor: FloorPath, gaze: GazePaths) -> dict[str, Array]:
    people = meeting.people
    return {
        "regime_probability": jax.nn.one_hot(_regime(model, people, floor), len(list_floors(people, False))),
        "gaze": jax.nn.one_hot(gaze, people),
        "addressing": jax.nn.one_hot(addressing(model, meeting, floor), people**2).reshape(-1, people, people),
    }


def _regime(model: Model, people: int, floor: FloorPath) -> Int[Array, " step"]:
    return jnp.asarray(regime_of_floor(people, model.directed_dyads).argmax(1))[floor]
