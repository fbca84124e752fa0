"""Open a run folder, whichever command wrote it."""

from pathlib import Path

import pandas as pd
import xarray as xr

from .. import experiments
from .runs import finished_record, load_tree, read_record

LOADERS = {
    "expressions": "load_expressions",
    "apply": "load_expressions",
    "conversation": "load_conversation",
    "study": "load_study",
}


def load(folder: str | Path) -> xr.DataTree:
    """Read a finished run. An analysis comes back as its function returned it.

    Any other run gives a node for each netCDF or CSV file, under the file's name without its suffix, and the text of
    an RTTM or YAML result in `attrs`.
    """
    folder = Path(folder)
    command = read_record(folder)["command"]
    if command in LOADERS:
        return getattr(experiments, LOADERS[command])(folder)
    result = xr.DataTree()
    for name in finished_record(folder, command)["files"]:
        path, node = folder / name, str(Path(name).with_suffix("").as_posix())
        if path.suffix == ".nc":
            result[node] = load_tree(path)
        elif path.suffix == ".csv" and node not in result:
            rows = pd.read_csv(path, dtype={"person": str, "run": str}, keep_default_na=False, na_values=[""])
            result[node] = xr.Dataset.from_dataframe(rows.rename_axis("row"))
        elif path.suffix in (".rttm", ".yaml"):
            result.attrs[name] = path.read_text("utf-8")
    return result
