"""Which of the `shigusa landmarks` runs in a folder make up a study: every shard, once, of the latest tracking."""

import json
import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError

logger = logging.getLogger(__name__)


class StoredRun(NamedTuple):
    folder: Path
    record: dict[str, Any]

    @property
    def started(self) -> float:
        return self.record.get("started") or (self.folder / "run.json").stat().st_mtime


def stored_run(folder: Path) -> StoredRun | None:
    """The run in this folder, if its `run.json` is ours. Other programs use that name too."""
    try:
        record = json.loads((folder / "run.json").read_bytes())
    except OSError, ValueError:
        return None
    ours = isinstance(record, dict) and {"format", "command", "config", "status"} <= record.keys()
    return StoredRun(folder, record) if ours else None


def current_shards(runs: Sequence[StoredRun], root: Path) -> list[Path]:
    """The folders to read. Shards of an earlier split are left out, and a split that is not whole is refused."""
    splits: dict[str, dict[str, list[StoredRun]]] = defaultdict(lambda: defaultdict(list))
    for run in sorted(runs, key=lambda run: -run.started):
        config = run.record["config"]
        if "input" in config:
            splits[config["input"]][json.dumps(config | {"shard": None}, sort_keys=True)].append(run)
        else:
            logger.warning("Left out %s, where `shigusa landmarks` could not start.", run.folder)
    folders = []
    for source, by_settings in splits.items():
        latest, *earlier = by_settings.values()
        config, finished = latest[0].record["config"], _finished(latest)
        for other in earlier:
            if other[0].record["config"]["features"] != config["features"] and not _missing(other):
                raise InputError(
                    f"{latest[0].folder} and {other[0].folder} hold landmarks of {source} under different settings. "
                    "Give only one of them, or a manifest that says whose each file is."
                )
        if (missing := _missing(latest)) and latest[0].folder == root and finished:
            logger.warning("%s is only one of %d shards of %s.", root, config["shards"], source)
        elif missing:
            failed = next((run.folder for run in latest if run.record["config"]["shard"] == missing[0]), None)
            others = ", or was made with other settings or of other files" if earlier else ""
            raise InputError(
                f"The landmarks of {source} in {root} are not complete: shard {missing[0]} of {config['shards']} "
                f"{f'did not finish in {failed}' if failed else f'is missing{others}'}. "
                f"Run `shigusa landmarks` again for shard={','.join(map(str, missing))} shards={config['shards']}."
            )
        folders += finished.values()
        for run in (run for split in by_settings.values() for run in split if run.folder not in finished.values()):
            logger.warning("Left out %s, which is from an earlier tracking of %s.", run.folder, source)
    return folders


def _finished(split: Sequence[StoredRun]) -> dict[int, Path]:
    return {run.record["config"]["shard"]: run.folder for run in reversed(split) if run.record["status"] == "finished"}


def _missing(split: Sequence[StoredRun]) -> list[int]:
    return sorted(set(range(split[0].record["config"]["shards"])) - _finished(split).keys())
