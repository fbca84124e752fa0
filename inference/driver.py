"""Runs any NumPyro MCMC kernel in compiled segments: chains across cores, checkpoints, and a stop on NaN.

`numpyro.infer.MCMC` runs the same kernels. This driver adds what the pipelines need: running averages of
per-frame quantities, resumption after a kill, and one compilation shared by all chains and hyperparameters.
"""

import functools
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer.mcmc import MCMCKernel
from tqdm import tqdm

from .checkpoints import Checkpoint, Draws, fingerprint, join_draws
from .errors import SamplerError
from .settings import Mcmc

type Statistic = Callable[..., dict[str, jax.Array]]

SEGMENT = 25


class Chains(NamedTuple):
    draws: Draws
    """What `record` returned, shaped (chain, draw, ...)."""
    means: Draws
    """What `average` returned, averaged over each chain's draws: (chain, ...)."""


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
) -> Chains:
    """Run `mcmc.chains` chains in double precision.

    `record` and `average` are called as `f(state, *model_args)`, and `record` must return an "lp". They and the
    kernel are static arguments of `jax.jit`, for `kernel.init` too; `model_args` is traced. The draws depend only
    on the seed and the chain's number, not on the core count or on where a run was interrupted.
    """
    total = mcmc.warmup + mcmc.draws
    inputs = fingerprint((model_args, seed, mcmc.warmup, mcmc.thin))
    stop = threading.Event()
    advance = functools.partial(_advance, kernel, record, average)
    with jax.enable_x64():
        model_args = jax.device_put(model_args)
        starts = [_start(kernel, average, mcmc.warmup * mcmc.thin, seed, c, model_args) for c in range(mcmc.chains)]
        # Zero steps: compiles once here, not once in each thread.
        advance(starts[0], model_args, 0, mcmc.thin, False)

    @jax.enable_x64()
    def run(chain: int) -> Chains:
        store = Checkpoint(checkpoint / f"chain{chain}", inputs) if checkpoint else None
        done, carry, parts = store.load(starts[chain]) if store else (0, starts[chain], [])
        if done > total:
            raise SamplerError(f"{checkpoint} already holds more than {mcmc.draws} draws. Ask for more, not fewer.")
        bar.update(done)
        saved = time.monotonic()
        while done < total and not stop.is_set():
            keep = done >= mcmc.warmup
            count = min(SEGMENT, (total if keep else mcmc.warmup) - done)
            carry, buffers = advance(carry, model_args, count, mcmc.thin, keep)
            part = {name: np.asarray(buffer)[:count] for name, buffer in buffers.items()}
            if not np.isfinite(part["lp"]).all():
                raise SamplerError(
                    f"{label}: the log density became {part['lp'][~np.isfinite(part['lp'])][0]} in chain {chain}. "
                    "The data hold a value that is not finite, or the prior is too extreme for them."
                )
            parts += [part] if keep else []
            done += count
            bar.update(count)
            if store and (done == total or time.monotonic() - saved >= mcmc.checkpoint_s):
                store.save(done, carry, parts)
                saved = time.monotonic()
        if stop.is_set():
            return Chains({}, {})
        return Chains(join_draws(parts), {name: np.asarray(value) / mcmc.draws for name, value in carry[1].items()})

    with (
        tqdm(total=mcmc.chains * total, desc=label, unit="draw", disable=None, leave=False) as bar,
        ThreadPoolExecutor(min(mcmc.chains, os.cpu_count() or 1)) as pool,
    ):
        try:
            futures = [pool.submit(run, chain) for chain in range(mcmc.chains)]
            wait(futures, return_when=FIRST_EXCEPTION)
        finally:
            stop.set()
    return jax.tree.map(lambda *arrays: np.stack(arrays), *[future.result() for future in futures])


def _strong[Tree](tree: Tree) -> Tree:
    """Drop JAX's weak types, which a checkpoint does not keep and which would cost a second compilation."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.asarray(leaf).dtype), tree)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _start(kernel: MCMCKernel, average: Statistic, warmup: int, seed: int, chain: int, model_args: Any) -> Any:
    state = kernel.init(jax.random.fold_in(jax.random.key(seed), chain), warmup, None, model_args, {})
    shapes = jax.eval_shape(average, state, *model_args)
    return _strong((state, {name: jnp.zeros(shape.shape) for name, shape in shapes.items()}))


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
        return (state, sums), {name: buffers[name].at[index].set(v) for name, v in record(state, *model_args).items()}

    shapes = jax.eval_shape(record, carry[0], *model_args)
    buffers = {name: jnp.zeros((SEGMENT, *shape.shape), shape.dtype) for name, shape in shapes.items()}
    return _strong(jax.lax.fori_loop(0, count, draw, (carry, buffers)))
