"""Hands a command to Hydra, and runs each of its jobs: here, or on whichever machine a launcher picks."""

import contextlib
import functools
import inspect
import logging
import os
import sys
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, cast

import hydra
import pydantic
from hydra.core.hydra_config import HydraConfig
from hydra.errors import CompactHydraException, InstantiationException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ..conf.defaults import register_resolver
from ..features.errors import InputError
from ..inference.errors import SamplerError
from .compiled import compilation_cache
from .objective import COMPARED, DEFAULT, objective_value
from .overrides import as_typed, quoted
from .runs import OVERRIDES, AlreadyFinishedError, open_run

log = logging.getLogger(__name__)


class JobError(CompactHydraException):
    """Hydra prints this without a traceback, and exits with status 1."""


def launch(
    command: str, config_folders: list[Path], paths: list[Path], output: Path, flags: list[str], overrides: list[str]
) -> None:
    overrides = [as_typed(override, "--multirun" in flags) for override in overrides]
    if "hydra/launcher=ray" in overrides:
        overrides.insert(0, "++hydra.launcher.ray.init.include_dashboard=false")
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        # Under `uv run`, Ray would otherwise copy the working folder, recordings and all, to its workers.
        os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    arguments = [
        *[f"hydra.{mode}.dir={quoted(str(output.absolute()))}" for mode in ("run", "sweep")],
        _search_path(config_folders),
        *overrides,
        *flags,
    ]
    try:
        _hydra(
            f"shigusa {command}", config_folders[0], arguments, functools.partial(run_job, command, paths, Path.cwd())
        )
    except KeyboardInterrupt:
        print(f"Interrupted. The same command with -o {output} resumes it.", file=sys.stderr)
        sys.exit(130)


def complete(config_folders: list[Path], arguments: list[str], overrides: list[str]) -> None:
    """Have Hydra install its shell completion, or complete the last of the overrides."""
    os.environ["COMP_LINE"] = " ".join(["shigusa", _search_path(config_folders), *overrides])
    _hydra("shigusa", config_folders[0], ["--shell-completion", *arguments], functools.partial(run_job))


def _search_path(config_folders: list[Path]) -> str:
    """By package and not by path, since completion splits its line at any space."""
    return f"hydra.searchpath=[{','.join(f'pkg://shigusa.conf.{folder.name}' for folder in config_folders[1:])}]"


def _hydra(program: str, config_folder: Path, arguments: list[str], job: functools.partial[Any]) -> None:
    register_resolver()
    sys.argv = [program, *arguments]
    hydra.main(str(config_folder), "config", execution_whitelist="logging.*")(functools.update_wrapper(job, run_job))()


def run_job(command: str, paths: list[Path], working_folder: Path, config: DictConfig) -> float | None:
    """Run one job, and return its objective."""
    os.chdir(working_folder)  # a launcher's worker starts elsewhere
    _prepare_process()
    job = HydraConfig.get()
    output, in_sweep = Path(job.runtime.output_dir), job.mode == RunMode.MULTIRUN
    if in_sweep:
        log.info("Job %s: %s", job.job.num, " ".join(job.overrides.task))
    # The predictive score takes a while, so it is computed unasked only if something waits for a number.
    awaited = job.callbacks or (in_sweep and not job.sweeper["_target_"].endswith(".BasicSweeper"))
    objective = config.get("objective") or (DEFAULT if awaited and command in COMPARED else None)
    unset = OVERRIDES.set(tuple(job.overrides.task))
    try:
        result = None
        try:
            with compilation_cache():
                result = _function(config)(*paths, output=output)
            log.info("Results are in %s", output)
        except AlreadyFinishedError:
            if not in_sweep:
                raise
            log.info("Already finished in %s.", output)
        if not objective:
            return None
        log.info(
            "The objective, %s, is %g.", objective, value := objective_value(str(objective), command, output, result)
        )
        return value
    except (InputError, SamplerError, OSError) as error:
        unnamed = isinstance(error, OSError) and error.strerror and not error.filename
        print(f"error: {error}{f' while writing to {output}' if unnamed else ''}", file=sys.stderr)
        if not in_sweep:
            with contextlib.suppress(OSError):
                output.rmdir()  # only if it is empty
            sys.exit(1)
        if not (output / "run.json").exists():
            with contextlib.suppress(InputError, SamplerError, OSError), open_run(output, command, {}):
                raise
        raise JobError(f"error: a job failed. `shigusa compare {output.parent}` lists each job's status.") from None
    finally:
        OVERRIDES.reset(unset)


def _function(config: DictConfig) -> Callable[..., Any]:
    """Build every setting, so that a misspelt key or a value out of range stops the job before any work."""
    settings = {}
    for key in (str(key) for key in config if key != "objective"):
        try:
            node = config[key]
            if OmegaConf.is_config(node):
                allowed = list(_targets(OmegaConf.to_container(node, resolve=True)))
                node = hydra.utils.instantiate(node, _convert_="all", _execution_whitelist_=allowed)
            settings[key] = node
        except (InstantiationException, OmegaConfBaseException, ValueError, TypeError) as error:
            raise InputError(_explain(key, error.__cause__ or error)) from None
    function = hydra.utils.get_method(cast(str, settings.pop("_target_")))
    parameters = inspect.signature(function, eval_str=True).parameters
    for key, value in settings.items():
        if key not in parameters or parameters[key].kind != inspect.Parameter.KEYWORD_ONLY or key == "output":
            raise InputError(f"{key} is not a setting of this command. --cfg job lists them.")
        try:
            # Inside a list, because a pydantic model may not be given a configuration of its own.
            expected: Any = types.GenericAlias(list, parameters[key].annotation)
            pydantic.TypeAdapter(expected, config={"arbitrary_types_allowed": True}).validate_python([value])
        except pydantic.ValidationError as error:
            raise InputError(f"{key}={value}: {error.errors()[0]['msg']}.") from None
    return functools.partial(function, **settings)


def _targets(node: Any) -> Iterator[str]:
    """What the settings name. They are the user's own, and may name the user's code; a stored run's are never built."""
    if isinstance(node, dict) and "_target_" in node:
        # Hydra checks the name where the target is defined too, which may be deeper in its package.
        yield from (target := str(node["_target_"]), f"{target.partition('.')[0]}.*")
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _targets(child)


def _explain(key: str, error: BaseException) -> str:
    if not isinstance(error, pydantic.ValidationError):
        return f"{key}: {str(error).splitlines()[0]}"
    problem = error.errors()[0]
    name = ".".join([key, *map(str, problem["loc"][:1])])
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"{name} is not a setting. --cfg job lists them."
    return f"{name}={problem['input']}: {problem['msg']}." if problem["loc"] else f"{name}: {problem['msg']}"


def _prepare_process() -> None:
    register_resolver()
    logger = logging.getLogger("shigusa")
    logger.handlers, logger.propagate = [logging.StreamHandler(sys.stdout)], False
    logger.setLevel(logging.INFO)
