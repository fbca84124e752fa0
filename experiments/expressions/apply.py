"""Label new recordings with a finished run's movements."""

import json
import logging
from pathlib import Path

import numpy as np
import xarray as xr

from ...features.errors import InputError
from ...features.expression.extract import FEW_WINDOWS, extract_windows
from ...features.expression.recordings import find_recordings, input_files
from ...features.expression.scores import is_pooled, project
from ...features.expression.settings import ExpressionFeatures
from ...features.expression.tracks import require_one_tracker
from ..reports.expressions import ExpressionReport
from ..runs import describe, finished_record, open_run, plain
from .catalogue import UNLIKE, components, label, likeness
from .results import assemble, findings, load_expressions
from .saving import WRITES, save

log = logging.getLogger(__name__)

# New recordings fit poorly if this share of their windows is as unlike the movements as the run's own worst tenth.
POOR_FIT = 0.3


def apply_expressions(
    run: str | Path,
    source: str | Path,
    *,
    face_id: int | None = None,
    frame_rate: float | None = None,
    report: ExpressionReport = ExpressionReport(),
    output: str | Path | None = None,
    overwrite: bool = False,
) -> xr.DataTree:
    """Return the windows, movements and profiles of `source` in the terms of the expressions run in `run`.

    The features are the run's, except for what described its files. `face_id` and `frame_rate` are for the new ones;
    the run's own frame rate is used only for files that have no times.
    """
    config = plain(finished_record(Path(run), "expressions")["config"]["features"])
    stored = load_expressions(run)
    basis, parts = stored["basis"].to_dataset(), stored["parts"].to_dataset()
    if not parts.sizes["part"]:
        raise InputError(f"{run} has no movement to look for. {stored.attrs['replication']}")
    config |= {
        "pool": is_pooled(basis),
        "face_id": face_id,
        "following": config["following"] | {"face": None, "people": None},
    }
    config |= {"frame_rate": frame_rate or config["frame_rate"], "own_times": frame_rate is None}
    features, recordings = ExpressionFeatures(**config), find_recordings(source)
    settings = {"run": Path(run).resolve(), "input": Path(source).resolve(), "features": features, "report": report}
    inputs = [run, *input_files(source, recordings)]
    with open_run(output, "apply", settings, inputs=inputs, writes=WRITES, overwrite=overwrite) as new:
        windows = extract_windows(source, features, recordings)
        require_one_tracker({str(run): stored["windows"].attrs.get("tracker", ""), str(source): windows.tracker})
        if not stored["windows"].sizes.get("overlap") and stored["windows"].sizes["window"] <= FEW_WINDOWS:
            windows = windows.isel(overlap=slice(0))  # the run found its overlapping windows to be blends
        fits = {str(name): components(tree) for name, tree in stored["posterior"].children.items()}
        windows = label(windows, basis, project(windows, basis), fits)
        attrs = {"settings": json.dumps(describe(settings)), "checked": stored.attrs["checked"]}
        attrs |= {"replication": f"In the run that was applied: {stored.attrs['replication']}"} | _fit(windows, parts)
        result = assemble(windows, parts, basis, stored["replication"].to_dataset(), {}, attrs)
        del windows  # a corpus's shapes are not part of the result
        log.log(logging.INFO if attrs["fits"] else logging.WARNING, "%s", findings(result))
        if new.files and output:
            save(result, new.files, Path(output), report)
    return result


def _fit(windows: xr.Dataset, parts: xr.Dataset) -> dict[str, str | int]:
    unlike = likeness(windows, parts) < parts.attrs["usual_likeness"]
    if not len(unlike):
        return {"fits": 1, "fit": "Nothing moves in the new recordings."}
    fits = unlike.mean() < max(POOR_FIT, UNLIKE + 3 * np.sqrt(UNLIKE * (1 - UNLIKE) / len(unlike)))
    verdict = "The new recordings fit the movements" + (": " if fits else " poorly, so fit them afresh: ")
    shares = f"{unlike.mean():.0%} of their moving windows are unlike every movement, against {UNLIKE:.0%} in the run."
    return {"fits": int(fits), "fit": verdict + shares}
