"""The user's table of variables, joined to a study's recordings or to the people of its meetings."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from ...features.errors import InputError
from ...features.tables import column_names, read_table
from .formula import column_key
from .names import listed, matches

# A table's heading, and the column of the runs that it names.
KEYS = {"file": "file", "recording": "file", "person": "person", "meeting": "meeting"}
SPECIAL = ("meeting", "participant", "offset_s")


def headings(path: Path, expected: Collection[str]) -> dict[str, str]:
    """The table's headings under the names that a formula calls them by."""
    if path.suffix.lower() in {".xlsx", ".xls", ".ods", ".numbers", ".sav"}:
        raise InputError(f'{path} is not a CSV file. Save its sheet as "CSV UTF-8".')
    return {column_key(name): name for name in column_names(path, [*KEYS, *expected]) if name}


def read_text(path: Path, columns: dict[str, str], wanted: Collection[str]) -> pd.DataFrame:
    """Those of the wanted columns that the table has. `recording` is read as `file`."""
    names = {columns[name]: name for name in wanted if name in columns}
    table = read_table(path, dict.fromkeys(names, "text")).rename(columns=names)
    return table if "file" in table else table.rename(columns={"recording": "file"})


def in_their_words(ours: pd.DataFrame, table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Our key columns as the table spells them, with NaN for a name that it lacks."""
    return pd.DataFrame(
        {key: ours[key].map(matches(ours[key], table[key], files=key == "file").get) for key in keys}, ours.index
    )


def join_design(rows: pd.DataFrame, path: Path, variables: list[str], notes: list[str]) -> tuple[pd.DataFrame, list]:
    """Add the table's variables to `rows`, matching on each key that both have. Also returns all its headings."""
    columns = headings(path, variables)
    keys = list(dict.fromkeys(key for name, key in KEYS.items() if name in columns and key in rows))
    if not keys:
        choice = " or ".join(key for key in ("person", "file", "meeting") if key in rows)
        raise InputError(f"{path} needs a column named {choice}. Its columns are: {listed(columns, 20) or 'none'}.")
    table = read_text(path, columns, [*KEYS, *SPECIAL, *variables])
    added = [name for name in table if name in {*SPECIAL, *variables} - {*keys, "person"}]
    table = table[[*keys, *added]].drop_duplicates()
    table = table.loc[(table[keys] != "").any(axis=1)]
    if len(clash := table.loc[table.duplicated(keys, keep=False)]):
        clash = clash.loc[(clash[keys] == clash[keys].iloc[0]).all(axis=1)]
        differing = [name for name in added if clash[name].nunique() > 1]
        finer = "file" if "file" in rows else "meeting" if "meeting" not in keys else "person"
        raise InputError(
            f"{path}, lines {listed(clash.index)}: {_described(clash[keys])[0]} has more than one {listed(differing)}."
            + (f" If it changes, add a column `{finer}`." if finer not in keys else "")
        )
    spelt = pd.MultiIndex.from_frame(in_their_words(rows, table, keys).astype(object))
    found = pd.MultiIndex.from_frame(table[keys]).get_indexer(spelt)
    unused = table.drop(table.index[found[found >= 0]])
    if (found < 0).any():
        raise InputError(
            f"{path} has no row for {listed(_described(rows.loc[found < 0, keys]))}. "
            + (f"Its rows that match nothing are {listed(_described(unused[keys]))}. " if len(unused) else "")
            + "To leave someone out, give them a row with empty cells."
        )
    if len(unused):
        notes.append(f"{path.name} has rows with no data in the runs: {listed(_described(unused[keys]))}.")
    values = table[added].iloc[found].set_axis(rows.index)
    if replaced := [name for name in added if name in rows and (rows[name] != values[name]).any()]:
        notes.append(f"{path.name} and the manifest differ in {listed(replaced)}. The values are {path.name}'s.")
    return rows.assign(**{name: values[name] for name in added}), list(columns)


def _described(keys: pd.DataFrame) -> list[str]:
    return [
        " in ".join(f"{key} {row[key]}" for key in ("person", "file", "meeting") if key in row)
        for row in keys.to_dict("records")
    ]
