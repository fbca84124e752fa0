"""From runs, formulas and tables to a design, and what a user is told when they do not fit together."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from shigusa.experiments import analyse_study, load_conversation, load_expressions, load_study, table
from shigusa.experiments.conversation.people import people_table
from shigusa.experiments.study.formula import parse_formula
from shigusa.experiments.study.names import matches
from shigusa.experiments.study.observations import prepare_study
from shigusa.features import InputError
from shigusa.inference import Mcmc

STORED = Path(__file__).parents[1] / "format_1"
SHEET = """\
Our study;;;;;;
Person;Group;Years of school;Site;Twin;Mood;Ward
Talker;none;12,5;1;x;calm;03
smiler;drug;9;1;y;Calm;04
brow-raiser;drug;16;1;y;tense;05
absent;drug;11;1;y;tense;06
"""


@pytest.fixture(scope="module")
def faces():
    return {"faces": load_expressions(STORED / "expressions")}


@pytest.fixture
def prepare(faces, tmp_path):
    def prepared(formula, sheet=SHEET, **options):
        (tmp_path / "people.csv").write_text(sheet, "utf-8-sig")
        return prepare_study(faces, {}, parse_formula(formula), design=tmp_path / "people.csv", **options)

    return prepared


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("1", []),
        ("~ Emotion + 性別", [("emotion",), ("性別",)]),
        ("a:b + `Big five`", [("a",), ("b",), ("big_five",), ("a", "b")]),
        ("b * C(a) + a:b", [("b",), ("a",), ("b", "a")]),
    ],
)
def test_a_formula_gives_its_terms(formula, terms):
    assert sorted(parse_formula(formula).terms) == sorted(terms)


@pytest.mark.parametrize(
    "formula", ["{}", "I({})", "C({})", "{{{}}}", "a + (1|b)", "y ~ a", "a +", "a - 1", "(a+b)**99", "a*b*c*d", "."]
)
def test_a_formula_is_never_run(formula, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="formula="):
        parse_formula(formula.format("open('ran', 'w')"))
    assert not list(tmp_path.iterdir())


def test_a_columns_name_is_only_a_name(prepare, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = prepare("`open('ran','w')`", SHEET.replace("Group", "open('ran','w')"))
    assert [term.name for term in study.design.terms] == ["open('ran','w')"]
    assert not (tmp_path / "ran").exists()


def test_a_spreadsheet_joins_a_stored_run(prepare, faces):
    study = prepare("group")
    assert study.rows.keys.groupby("person")["group"].first().to_dict() == {
        "brow-raiser": "drug",
        "smiler": "drug",
        "talker": "none",
    }
    assert list(study.variables["group"].contrasts) == ["drug - none"]
    assert "person absent" in study.notes[0]
    np.testing.assert_allclose(study.rows.outcomes.values.sum(1), 1)
    profiles = table(faces["faces"], "profiles").pivot(index="person", columns="movement", values="share")
    counts = pd.DataFrame(study.rows.outcomes.values * study.rows.weight, columns=study.rows.outcomes.names)
    counts = counts.groupby(study.rows.keys["person"].to_numpy()).sum()
    np.testing.assert_allclose(counts.div(counts.sum(axis=1), axis=0)[profiles.columns], profiles, atol=0.02)
    assert prepare("`years of school`").variables["years_of_school"].step == pytest.approx(3.5)


@pytest.mark.parametrize(
    ("formula", "sheet", "message"),
    [
        ("site", SHEET, "site is 1 in every observation"),
        ("group + twin", SHEET, "twin is confounded with group"),
        ("ward", SHEET, "ward is confounded with the person"),
        ("mood", SHEET, "both 'Calm' and 'calm'"),
        ("grup", SHEET, "no variable grup. The variables are: group, years_of_school"),
        ("person", SHEET, "Take person out"),
        ("group", SHEET.replace("smiler", "smiller"), "no row for person smiler. .* person smiller"),
        ("group", SHEET + "smiler;none\n", "lines 4, 7: person smiler has more than one group"),
        ("group", SHEET.replace("Person", "Name"), "needs a column named person or file"),
    ],
)
def test_a_design_that_cannot_answer_says_why(prepare, formula, sheet, message):
    with pytest.raises(InputError, match=message):
        prepare(formula, sheet)


def test_a_table_of_recordings_with_an_empty_cell_and_a_slip(prepare, faces):
    files = table(faces["faces"], "recordings")["file"]

    def sheet(*scores):
        return pd.DataFrame({"recording": files.str.replace("/", "\\"), "score": scores}).to_csv(index=False)

    study = prepare("score", sheet(1, 5, "NA", 2, 8, 3))
    assert list(study.rows.keys["score"]) == ["1", "5", "2", "8", "3"]
    assert study.notes == [f"Left out for having no score: {files[2]}."]
    with pytest.raises(InputError, match="score holds numbers, but also '4o'"):
        prepare("score", sheet(1, 5, "4o", 2, 8, 3))


def test_chosen_movements_are_set_against_the_rest(prepare):
    every = prepare("group").rows.outcomes
    chosen = prepare("group", outcomes=every.names[:1]).rows.outcomes
    assert chosen.names == [every.names[0], "other movements"]
    np.testing.assert_allclose(chosen.values[:, 0], every.values[:, 0], atol=0.01)


def test_loose_names_match_only_where_one_candidate_remains():
    assert matches(["01", "Ben", "007", "07"], ["1", "ben", "7"]) == {"01": "1", "Ben": "ben"}
    assert matches(["a/x.csv", "b/x.csv", "b/y.csv"], ["x", "y.mp4"], files=True) == {"b/y.csv": "y.mp4"}


def test_meetings_give_their_peoples_measures_and_say_who_is_who(tmp_path):
    one = load_conversation(STORED / "conversation")
    runs = {}
    for name in ("first", "second"):
        runs[name] = one.copy()
        runs[name].attrs["settings"] = f'{{"name": "{name}"}}'
        people = one["people"].to_dataset()
        runs[name]["people"] = people.assign_coords(meeting=("row", [name] * people.sizes["row"]))
    measured = people_table(one).query("measure == 'speaking_share'").set_index("person").sort_index()
    pd.DataFrame({"seat": list("wxyz")}, measured.index).to_csv(tmp_path / "seats.csv")
    options = {"design": tmp_path / "seats.csv", "outcomes": ["speaking_share"]}
    with pytest.raises(InputError, match=r"seat is confounded with the person.*same_names=false"):
        prepare_study({}, runs, parse_formula("seat"), **options)
    study = prepare_study({}, runs, parse_formula("seat"), same_names=False, **options)
    assert study.design.person.max() == 7 and study.design.meeting.max() == 1
    np.testing.assert_allclose(study.rows.outcomes.values[:4, 0], measured["mean"], atol=1e-4)
    widths = (measured["upper"] - measured["lower"]) / 3.92
    np.testing.assert_allclose(np.sqrt(study.rows.outcomes.variance[:4, 0]), widths, rtol=0.5)  # the draws are skewed


@pytest.mark.parametrize(
    ("runs", "message"),
    [
        (["landmarks"], "is a run of `landmarks`"),
        (["expressions", "expressions"], "given twice"),
        (["expressions", "sweep/1"], "movements of their own|counted twice"),
        (["expressions", "conversation"], "the meetings give each moment a `role`"),
    ],
)
def test_runs_that_do_not_go_together_are_refused(runs, message, tmp_path):
    with pytest.raises(InputError, match=message):
        analyse_study(*(STORED / run for run in runs), output=tmp_path / "study")
    assert not (tmp_path / "study").exists()


def test_a_stored_run_without_a_formula_gives_its_traits(tmp_path):
    result = analyse_study(STORED / "expressions", mcmc=Mcmc(chains=2, warmup=50, draws=50), output=tmp_path)
    assert load_study(tmp_path).identical(result)
    assert pd.read_csv(tmp_path / "effects.csv").empty
    traits = pd.read_csv(tmp_path / "traits.csv")
    np.testing.assert_allclose(traits.groupby("person")["mean"].sum(), 1, atol=1e-6)
    assert set(pd.read_csv(tmp_path / "reliability.csv")["people"]) == {3}
    assert "No formula was given" in (tmp_path / "report.html").read_text("utf-8")
