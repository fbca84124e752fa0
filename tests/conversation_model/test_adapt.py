"""`adapt` on simulated meetings."""

import pandas as pd
import pytest
import yaml

from shigusa.experiments import adapt_prior
from shigusa.experiments.demo.conversation import write_meeting
from shigusa.features import InputError
from shigusa.inference import Mcmc
from shigusa.inference.conversation.fit import check_prior
from shigusa.models import Model, Prior


def edited(path, **keys):
    path.write_text(yaml.safe_dump({k: v for k, v in (yaml.safe_load(path.read_text()) | keys).items() if v}))
    return path


def test_a_prior_that_does_not_suit_the_lab_gains_on_minutes_that_were_left_out(tmp_path):
    """The prior expects nearly all speech to be to the group."""
    (unsuited := tmp_path / "unsuited.yaml").write_text(
        yaml.safe_dump(
            {
                "directed": {
                    "floor_change": {"dyad": 3, "*": 10},
                    "floor_next": {"*: to all": 0.99, "*": 0.5},
                    "gaze_change": {"* at centre": 4, "* at speaker": 4, "speaker at addressee": 4, "*": 2},
                    "gaze_next": {"*": 0.5},
                    "speech_change": {"centre starts": 1, "speaker starts": 1, "*": 8},
                }
            },
            sort_keys=False,
        )
    )
    meeting, mcmc = write_meeting(tmp_path / "meeting"), Mcmc(chains=1, warmup=40, draws=60)
    result = adapt_prior(meeting, prior=Prior(typical=unsuited), mcmc=mcmc, output=tmp_path / "run")
    gain = pd.read_csv(tmp_path / "run" / "gain.csv", index_col="measure")
    assert gain["after"]["log_loss"] < 0.8 * gain["before"]["log_loss"]
    assert gain["after"]["regime_accuracy"] > gain["before"]["regime_accuracy"]
    adapted = yaml.safe_load(result.attrs["typical"])["directed"]
    assert adapted["floor_next"]["convergence, new speaker: to all"] < 0.99
    assert adapted["gaze_change"]["audience at centre"] == 4, "inferred gaze must not move the gaze table"
    for people in (2, 3, 8):
        check_prior(Model(), Prior(typical=tmp_path / "run" / "typical.yaml"), people)


def test_meetings_that_cannot_teach_anything_are_refused(tmp_path):
    meeting = write_meeting(tmp_path)
    with pytest.raises(InputError, match="given twice"):
        adapt_prior(meeting, meeting)
    pd.read_csv(tmp_path / "addressees.csv").head(2).to_csv(tmp_path / "addressees.csv", index=False)
    with pytest.raises(InputError, match="Label 60 s or more"):
        adapt_prior(meeting)
    with pytest.raises(InputError, match="has no `labels"):
        adapt_prior(edited(meeting, labels=None))
