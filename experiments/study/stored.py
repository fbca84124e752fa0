"""A study's result as a DataTree, and as the files of a run folder.

| node | what |
|---|---|
| `posterior`, `sample_stats` | ArviZ groups. `effect(contrast, outcome)` holds the draws behind `effects` |
| `observed_data` | each observation's `value` and first-stage `error` by outcome, and its `keys` |
| `effects`, `terms`, `means`, `reliability`, `traits` | the tables of the same names, along `row` |
| `movements` | the `displacement` of each movement, where the outcomes are movements |
"""

from pathlib import Path

import pandas as pd
import xarray as xr

from ..conversation.results import stored_table
from ..runs import finished_record, load_tree, save_tree
from ..tables import write_table

TABLES = ("effects", "terms", "means", "reliability", "traits", "observations")


def study_table(result: xr.DataTree, name: str) -> pd.DataFrame:
    """Return `effects`, `terms`, `means`, `reliability`, `traits` or `observations` as it is written to CSV."""
    if name != "observations":
        return stored_table(result, name)
    observed = result["observed_data"]
    keys, values = (pd.DataFrame(observed[part].to_pandas()) for part in ("keys", "value"))
    return keys.join(values, suffixes=("", " (outcome)")).rename_axis(index=None, columns=None)


def save(result: xr.DataTree, folder: Path) -> None:
    for name in TABLES:
        write_table(study_table(result, name), folder / f"{name}.csv")
    save_tree(result, folder / "posterior.nc")


def load_study(folder: str | Path) -> xr.DataTree:
    """Read a finished run back as `analyse_study` returned it."""
    finished_record(Path(folder), "study")
    return load_tree(Path(folder) / "posterior.nc")
