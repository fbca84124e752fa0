"""Runs any NumPyro MCMC kernel in compiled segments: chains across cores, checkpoints, and a stop on NaN.

`numpyro.infer.MCMC` runs the same kernels. This driver adds what the pipelines need: running averages of
per-frame quantities, resumption after a kill, and one compilation shared by all chains and hyperparameters.
"""

import dataclasses
import functools
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer.hmc import HMC
from numpyro.infer.mcmc import MCMCKernel
from tqdm import tqdm

from .blocks import put
from .checkpoints import Checkpoint, Draws, fingerprint
from .contract import deferred, enforce
from .diagnostics import settled
from .errors import SamplerError
from .settings import Mcmc
from .threads import concurrently, stop_if_cancelled

type Statistic = Callable[..., dict[str, jax.Array]]

SEGMENT = 25
TRIAL = 8
MAX_AUTOMATIC_BYTES = 500e6
# NumPyro has one stack of handlers for all threads, so only one may run a model at a time.
TRACING = threading.RLock()


class Chains(NamedTuple):
    draws: Draws
    """What `record` returned, shaped (chain, draw, ...)."""
    means: Draws
    """What `average` returned, averaged over each chain's draws: (chain, ...)."""


@dataclasses.dataclass
class _Chain:
    store: Checkpoint | None
    done: int
    carry: Any
    parts: list[Draws]


def _nothing(*_: Any) -> dict[str, jax.Array]:
    return {}


def run_chains(
    kernel: MCMCKernel,
    model_args: tuple[Any, ...],
    *,
    record: Statistic,
    average: Statistic = _nothing,
    mcmc: Mcmc,
    seed: int,
    checkpoint: Path | None = None,
    label: str = "sampling",
    monitor: Sequence[str] = ("lp",),
    strides: Mapping[str, int] = {},
    crops: Mapping[str, int] = {},
    enough: Callable[[Draws], bool] = lambda _: True,
    starts: Sequence[Any] = (None,),
    merit: Callable[[Draws], float] | None = None,
) -> Chains:
    """Run `mcmc.chains` chains in double precision.

    `record` and `average` are called as `f(state, *model_args)`, and `record` must return an "lp". They and the
    kernel are static arguments of `jax.jit`, for `kernel.init` too; `model_args` is traced. The draws depend only
    on the seed and the chain's number, not on the core count or on where a run was interrupted.

    Without `mcmc.draws`, the chains grow until the `monitor`ed records have settled, and the draws are `enough`.
    `strides` keeps only every so many draws of a large record, and `crops` cuts the padding off its first axis. The
    chains take their `init_params` from `starts` in turn.

    With `merit`, the first half of warm-up is a search for a mode. Each chain's next few records are then scored, and
    all go on from the state of the best, each with its own `rng_key`. So the draws depend on the number of chains too.
    """
    chains = []
    with jax.enable_x64():
        model_args = jax.device_put(model_args)
        warmup = mcmc.discarded * mcmc.thin
        fixed = warmup if isinstance(kernel, HMC) else None  # its schedule of adaptation cannot be traced
        start = _compile(_trace(_start, kernel, average, fixed, warmup, seed, 0, starts[0], model_args))
        fresh = [start(warmup, seed, number, starts[number % len(starts)], model_args) for number in range(mcmc.chains)]
        for breaches in fresh[0][1]:
            enforce(breaches)
        program = _trace(_advance, kernel, record, average, fresh[0][0], model_args, 0, mcmc.thin, False)
        numbers = seed, mcmc.discarded, mcmc.thin, mcmc.chains if merit else 0
        inputs = fingerprint(program, (model_args, starts, *numbers)) if checkpoint else ""
        for number, (carry, _) in enumerate(fresh):
            store = Checkpoint(checkpoint / f"chain{number}", inputs) if checkpoint else None
            chains.append(_Chain(store, *(store.load(carry) if store else (0, carry, []))))
        advance = _compile(program)

    @jax.enable_x64()
    def search(carry: Any) -> tuple[float, Any]:
        for done in range(0, searched, SEGMENT):
            stop_if_cancelled()
            carry = advance(carry, model_args, min(SEGMENT, searched - done), mcmc.thin, False)[0]
        records = advance(carry, model_args, TRIAL, mcmc.thin, True)[1]
        assert merit is not None
        return merit({name: np.asarray(record)[:TRIAL] for name, record in records.items()}), carry

    if (searched := mcmc.discarded // 2 if merit else 0) and not all(chain.done for chain in chains):
        found = concurrently(search, [carry for carry, _ in fresh])
        best = max(found, key=lambda pair: pair[0])[1][0]
        for chain, (_, (state, sums)) in zip(chains, found, strict=True):
            if not chain.done:
                chain.done, chain.carry = searched, (best._replace(rng_key=state.rng_key), sums)

    @jax.enable_x64()
    def extend(chain: _Chain, total: int) -> None:
        saved = time.monotonic()
        while chain.done < total:
            stop_if_cancelled()
            kept = chain.done - mcmc.discarded
            count = min(SEGMENT, total - chain.done if kept >= 0 else -kept)
            chain.carry, buffers = advance(chain.carry, model_args, count, mcmc.thin, kept >= 0)
            lp = np.asarray(buffers["lp"])[:count]
            if not np.isfinite(lp).all():
                raise SamplerError(
                    f"{label}: the log density became {lp[~np.isfinite(lp)][0]}. "
                    "The data hold a value that is not finite, or the prior is too extreme for them."
                )
            if kept >= 0:
                rows = {name: slice(-kept % stride, count, stride) for name, stride in strides.items()}
                part = {name: np.asarray(buffer)[rows.get(name, slice(count))] for name, buffer in buffers.items()}
                chain.parts.append({n: (a[:, : crops[n]] if n in crops else a).copy() for n, a in part.items()})
            chain.done += count
            bar.update(count)
            if chain.store and (chain.done == total or time.monotonic() - saved >= mcmc.checkpoint_s):
                chain.store.save(chain.done, chain.carry, chain.parts)
                saved = time.monotonic()

    def stacked(name: str) -> np.ndarray:
        return np.stack([np.concatenate([part[name] for part in chain.parts]) for chain in chains])

    done, draws = max(chain.done for chain in chains) - mcmc.discarded, 0
    if not (lengths := [length for length in mcmc.lengths() if length >= done]):
        raise SamplerError(f"{checkpoint} already holds {done} draws. Set mcmc.draws higher than that to extend it.")
    with tqdm(initial=sum(chain.done for chain in chains), desc=label, unit="draw", disable=None, leave=False) as bar:
        for draws in lengths:
            bar.total = mcmc.chains * (mcmc.discarded + draws)
            concurrently(functools.partial(extend, total=mcmc.discarded + draws), chains)
            size = sum(array.nbytes for chain in chains for part in chain.parts for array in part.values())
            if draws == lengths[-1] or 2 * size > MAX_AUTOMATIC_BYTES:
                break
            if settled(map(stacked, monitor)) and enough({name: stacked(name) for name in chains[0].parts[0]}):
                break
    means = jax.tree.map(lambda *sums: np.stack(sums) / draws, *[chain.carry[1] for chain in chains])
    return Chains({name: stacked(name) for name in chains[0].parts[0]}, means)


def _trace(function: Any, *arguments: Any) -> jax.stages.Traced:
    with TRACING:
        return function.trace(*arguments)


def _compile(program: jax.stages.Traced) -> Callable[..., Any]:
    """The result takes only the traced arguments. JAX remembers it."""
    return program.lower().compile()


def _strong[Tree](tree: Tree) -> Tree:
    """Drop JAX's weak types, which a checkpoint does not keep and which would cost a second compilation."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.asarray(leaf).dtype), tree)


# It runs once, so optimising it would cost more than it saves.
@functools.partial(jax.jit, static_argnums=(0, 1, 2), compiler_options={"xla_backend_optimization_level": 0})
def _start(
    kernel: MCMCKernel,
    average: Statistic,
    fixed: int | None,
    warmup: int,
    seed: int,
    chain: int,
    given: Any,
    model_args: Any,
) -> Any:
    # Philox has no loop on the CPU, so each use compiles in a quarter of the default generator's time.
    key = jax.random.fold_in(jax.random.key(seed, impl="philox4x32"), chain)
    with deferred() as breaches:
        state = kernel.init(key, warmup if fixed is None else fixed, given, model_args, {})
    shapes = jax.eval_shape(average, state, *model_args)
    return _strong((state, {name: jnp.zeros(shape.shape) for name, shape in shapes.items()})), breaches


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _advance(
    kernel: MCMCKernel,
    record: Statistic,
    average: Statistic,
    carry: Any,
    model_args: Any,
    count: int,
    thin: int,
    keep: bool,
) -> tuple[Any, dict[str, jax.Array]]:
    record = jax.jit(record)  # so that it is traced once, for its shapes and for the loop

    def draw(index: jax.Array, loop: Any) -> Any:
        (state, sums), buffers = loop
        state = jax.lax.fori_loop(0, thin, lambda _, state: kernel.sample(state, model_args, {}), state)
        sums = jax.lax.cond(keep, lambda: jax.tree.map(jnp.add, sums, average(state, *model_args)), lambda: sums)
        rows = jax.lax.cond(keep, lambda: record(state, *model_args), lambda: jax.tree.map(jnp.zeros_like, shapes))
        return (state, sums), {name: put(buffers[name], index, row) for name, row in rows.items()}

    shapes = jax.eval_shape(record, carry[0], *model_args)
    buffers = {name: jnp.zeros((SEGMENT, *shape.shape), shape.dtype) for name, shape in shapes.items()}
    return _strong(jax.lax.fori_loop(0, count, draw, (carry, buffers)))
