"""Learn the conversation's typical values and the traits' spreads from meetings with addressee labels.

Usage: fit_conversation_prior.py AMI_FOLDER OUTPUT_YAML

Each sub-folder holds `labelled_gaze.yaml` and `addressees.csv` (start_s, end_s, speaker, addressees). Head direction is
not used.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import xarray as xr
import yaml

from shigusa.experiments.adapt import read_labelled
from shigusa.features.meeting.file import read_meeting_file
from shigusa.inference.conversation.learning import labelled_arrays, learn_spreads, learn_typical
from shigusa.models.conversation.hierarchy import section_of
from shigusa.models.conversation.settings import Model

EVERY_MODEL = [Model(directed_dyads=d, speech_memory=s) for d in (False, True) for s in (False, True)]
HEADER = """\
# Mean seconds between changes (`_change`), probabilities, and the spread of each trait between meetings. Written by
# benchmarks/fit_conversation_prior.py from seven meetings of the AMI corpus (manual annotations 1.6.2; Carletta et al.
# 2005; CC BY 4.0).
"""


def read_ami(folder: Path) -> xr.Dataset:
    file = read_meeting_file(folder / "labelled_gaze.yaml")
    labels = type(file.labels)(addressees=folder / "addressees.csv")
    return read_labelled(file.model_copy(update={"labels": labels}), Model().step_s)[1]


def two_people(directed: dict[str, dict[str, float]]) -> dict[str, dict[str, float]]:
    """Two people behave like the speaker and the addressee of a dyad, and keep the floor as long as in a group."""

    def renamed(question: str) -> str:
        return question.replace("speaker", "centre").replace("addressee", "audience")

    section = {site: values for site, values in directed.items() if site != "gaze_next"}
    for site in section.keys() - {"floor_change", "floor_next"}:
        kept = {q: value for q, value in section[site].items() if not {"centre", "audience", "side"} & set(q.split())}
        section[site] = {renamed(question): value for question, value in kept.items()}
    section["floor_change"] = {q: value for q, value in section["floor_change"].items() if q != "dyad"}
    return section | {"floor_next": {"convergence: divergence": section["floor_next"]["convergence: divergence"]}}


def write_typical(meetings: Sequence[xr.Dataset], path: Path, models: Sequence[Model] = EVERY_MODEL) -> None:
    """Where two models share a site, the later one's values stand. The spreads are the last model's."""
    sections: dict[str, Any] = {}
    for model in models:
        labelled = [labelled_arrays(data, model) for data in meetings]
        sections.setdefault(section_of(model, 4), {}).update(learn_typical(labelled, model, 4))
        if model == Model():
            path.write_text(yaml.safe_dump(sections), "utf-8")
            sections["traits"] = {"spread": learn_spreads(labelled, model, 4, path)}
            sections["two people"] = two_people(sections["directed"])
    path.write_text(HEADER + yaml.safe_dump(sections), "utf-8")


if __name__ == "__main__":
    write_typical([read_ami(folder) for folder in sorted(Path(sys.argv[1]).iterdir())], Path(sys.argv[2]))
