"""The conversation analysis: who looks at whom, and who is talking to whom."""

from pathlib import Path

import xarray as xr

from ...features.meeting.file import read_meeting_file
from ...features.meeting.finding import name_of
from ...features.meeting.settings import MeetingFeatures
from ...inference.conversation.settings import Sampler
from ...inference.settings import Mcmc, Seed
from ...models.conversation.priors import Prior
from ...models.conversation.settings import Model
from ..reports.conversation import ConversationReport
from .many import analyse_meetings
from .single import Settings, analyse_meeting
from .stored import load_conversation

__all__ = ["analyse_conversation", "load_conversation"]


def analyse_conversation(
    meeting: str | Path,
    *others: str | Path,
    features: MeetingFeatures = MeetingFeatures(),
    model: Model = Model(),
    prior: Prior = Prior(),
    sampler: Sampler = Sampler(),
    mcmc: Mcmc = Mcmc(),
    seed: Seed = 0,
    report: ConversationReport = ConversationReport(),
    output: str | Path | None = None,
    overwrite: bool = False,
) -> xr.DataTree:
    """Infer each moment's regime and gaze from meeting files. With `output`, also write a run folder there.

    One meeting file gives `fit_conversation`'s ArviZ tree, with the groups `people` and `turns`, and with `scores` and
    `calibration` if the file has `labels`. Several files, or a folder, give a tree with `people` for them all, `files`
    for what became of each, and each finished meeting's tree under `meetings`.
    """
    settings, path = Settings(features, model, prior, sampler, mcmc, seed, report), Path(meeting)
    if others or path.is_dir():
        return analyse_meetings([path, *others], settings, output, overwrite)
    file = read_meeting_file(path)
    name = file.name or name_of(path.parent.resolve() / path.name)
    return analyse_meeting(name, path, file, settings, output, overwrite)
