import io
import re
import shutil
import xml.etree.ElementTree as ET
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pandas as pd
import pytest
from browser import DESKTOP, PHONE, cells, open_report, tab_to
from PIL import Image
from planted_faces import FRAMES, RATE, acting, track, write_track
from small_study import SETTINGS

from shigusa.experiments import analyse_expressions, apply_expressions, compare_runs, load_expressions, table
from shigusa.experiments.reports.expressions import ExpressionReport, write_report
from shigusa.experiments.reports.movements import figures, people
from shigusa.experiments.reports.movements.face import drawn_ends, svg_path
from shigusa.experiments.reports.page import percent
from shigusa.features.errors import InputError
from shigusa.features.video.decode import probe
from shigusa.features.video.encode import write_video

NAMES = ["01", "<b>=1+1</b>", "</script>$x$&lt;", "NA", "山田"]
SMILER = NAMES[1]
AT_BOTH_ENDS = "(svgs, what) => svgs.map(svg => [0.1, 1.8].map(time => (svg.setCurrentTime(time), eval(what))))"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Five people, twice each. One of them smiles far more than the rest."""
    folder, rows = tmp_path_factory.mktemp("report"), ["file,person", "gone.csv,01"]
    for seed, name in enumerate(NAMES * 2):
        shares = [0.2, 0.1, 0.7] if name == SMILER else [0.45, 0.4, 0.15]
        write_track(folder / f"{seed}.csv", acting(40, seed, ("jaw", "brows", "smile"), shares)[0])
        rows.append(f"{seed}.csv,{name}")
    (folder / "list.csv").write_text("\n".join(rows), encoding="utf-8")
    analyse_expressions(folder / "list.csv", **SETTINGS, output=folder / "run")
    return folder / "run"


@pytest.fixture(scope="module")
def result(run):
    return load_expressions(run)


@pytest.fixture(scope="module")
def filmed(result, tmp_path_factory):
    """The first recording has a video, which grows lighter through each window."""
    video, filmed = tmp_path_factory.mktemp("video") / "0.mp4", result.copy(deep=True)
    write_video(video, (np.full((64, 64, 3), 20 * ((n - 1) % FRAMES), np.uint8) for n in range(41 * FRAMES)), RATE)
    windows = filmed["windows"].to_dataset()
    windows["video"] = windows["video"].astype(object).where(windows["recording_file"] != "0.csv", str(video))
    windows["box"][:] = [32, 32, 30]
    filmed["windows"] = windows
    return filmed


def words(path, section):
    text = re.search(rf'<section id="{section}">\s*<h2>.*?</h2>(.*?)</section>', path.read_text("utf-8"), re.DOTALL)[1]
    return " ".join(re.sub(r"<[^>]*>", "", text).split())


def test_the_page_gives_the_tables_numbers_and_a_person_can_be_looked_up_by_keyboard(run):
    clusters, profiles = (pd.read_csv(run / f"{name}.csv", keep_default_na=False) for name in ("clusters", "profiles"))
    with open_report(run / "report.html", DESKTOP) as page:
        findings = page.inner_text("#findings")
        assert "3 facial movements came back" in findings and "1 of 11 recordings could not be used" in findings
        assert page.locator(".movement h3 bdi").all_text_contents() == list(clusters.movement)
        assert page.locator(".movement .share").all_text_contents() == [percent(share) for share in clusters.share]
        for column in ("stability", "reliability"):
            assert page.locator(f".movement .{column}").all_text_contents() == [f"{x:.2f}" for x in clusters[column]]
        methods = page.inner_text("#methods")
        assert "2 chains of 100 draws" in methods and "of the 5 people" in methods
        assert not re.search(r"\b[a-z]+_[a-z_]+\b|=\S", methods)

        tab_to(page, "#animate")
        page.keyboard.press("Space")
        drawn = page.locator(".movement", has_text="as shown: brows rise").locator("svg")
        assert drawn.evaluate_all("svgs => svgs.every(svg => svg.animationsPaused())")
        tops = np.array(drawn.evaluate_all(AT_BOTH_ENDS, "svg.lastElementChild.getBBox().y"))
        assert len(tops) == 4 and (tops[:, 1] < tops[:, 0]).all()

        tab_to(page, "#lookup")
        for name in sorted(NAMES):
            own = profiles[profiles.person == name]
            others = profiles[profiles.person != name].groupby("movement").share.mean()
            expected = [
                [
                    r.movement,
                    f"{percent(r.share)} ({100 * r.lower:.0f}\N{EN DASH}{r.upper:.0%})",
                    percent(others[r.movement]),
                ]
                for r in own.itertuples()
            ]
            assert page.inner_text("#person h3") == name and [row[:3] for row in cells(page, "#person")] == expected
            files = {f"{seed}.csv" for seed, owner in enumerate(NAMES * 2) if owner == name}
            assert set() < set(page.locator("#person .file").all_text_contents()) <= files
            assert ("Distinctive of this person: mouth" in page.inner_text("#person")) == (name == SMILER)
            page.keyboard.press("ArrowDown")

        with page.expect_download() as saved:
            page.locator("#figure-profiles button").click()
        texts = [
            [text.text for text in ET.parse(path).findall(".//{*}text")]
            for path in (saved.value.path(), run / "figures/profiles.svg")
        ]
        assert texts[0] == texts[1] and set(NAMES) <= set(texts[0])


def test_on_a_phone_real_moments_move_the_way_that_their_name_says(filmed, tmp_path):
    brows = table(filmed, "clusters").query("forward == 'brows rise'").iloc[0]
    windows = table(filmed, "windows").query("file == '0.csv'")
    path = write_report(filmed, tmp_path / "report.html", ExpressionReport(exemplars=12, movies=True))
    with open_report(path, PHONE) as page:
        page.uncheck("#animate")
        card = page.locator(f"#all-{brows.cluster}")
        played = page.locator("figure:has(image)")
        offsets = played.locator("svg").evaluate_all(AT_BOTH_ENDS, "svg.firstElementChild.x.animVal.value")
        assert offsets and offsets == [[0, -500]] * len(offsets)
        ways = set()
        for moment in played.all():
            backwards = "played backwards" in moment.inner_text()
            start_s = float(moment.locator(".time").inner_text().partition(":")[2])
            assert windows.sign[np.isclose(windows.start_s, start_s, atol=0.01)].item() == (-1 if backwards else 1)
            strip = Image.open(urlopen(moment.locator("image").get_attribute("href")))
            light = np.asarray(strip.convert("L")).reshape(strip.height, 6, -1).mean(axis=(0, 2))
            assert (light[4] < light[1]) == backwards
            ways.add(backwards)
        assert ways == {True, False} and "pictures of people's faces" in page.inner_text("#privacy")
        movie = tmp_path / card.get_by_role("link", name="movie").get_attribute("href")
        assert probe(movie).duration_s > 1


def test_faces_false_leaves_no_recorded_face_in_any_file(filmed, tmp_path):
    """Whatever the faces looked like, the files are the same."""
    other, written = filmed.copy(deep=True), {}
    identity = np.random.default_rng(0).normal(0, 0.125, (68, 2)).round(1)
    for name in ("before", "after"):
        other["windows"][name] = other["windows"][name] + identity
    other["windows"]["video"] = other["windows"]["video"].copy(data=[""] * other["windows"].sizes["recording"])
    for faces in (True, False):
        for name, each in {"one": filmed, "other": other}.items():
            (folder := tmp_path / f"{name}-{faces}").mkdir()
            write_report(each, folder / "report.html", ExpressionReport(faces=faces))
            written[name, faces] = {file.name: file.read_bytes() for file in folder.rglob("*.*")}
    assert written["one", False] == written["other", False] and written["one", True] != written["other", True]
    assert b"no image of anyone's face" in written["one", False]["report.html"]


def test_a_video_that_has_moved_costs_only_its_pictures_and_a_corpus_needs_no_landmarks(filmed, tmp_path):
    video, corpus = Path(max(filmed["windows"]["video"].values)), filmed.copy()
    corpus["windows"] = corpus["windows"].to_dataset().drop_vars(["before", "after"])
    moved = shutil.move(video, tmp_path)
    try:
        assert "but no photographs" in words(write_report(filmed, tmp_path / "report.html"), "trust")
        assert "no image of anyone" in words(write_report(corpus, tmp_path / "report.html"), "trust")
    finally:
        shutil.move(moved, video)


def test_new_recordings_that_fit_poorly_are_said_to_first(run, tmp_path):
    write_track(tmp_path / "new.csv", acting(60, 20, ("blink", "sideways"))[0])
    apply_expressions(run, tmp_path / "new.csv", output=tmp_path / "applied")
    assert words(tmp_path / "applied/report.html", "findings").startswith("These recordings fit the movements poorly")
    assert "without refitting" in words(tmp_path / "applied/report.html", "methods")


def test_runs_without_a_movement_say_why_and_can_be_compared(run, tmp_path):
    write_track(tmp_path / "short.csv", acting(30, 0)[0])
    write_track(tmp_path / "still.csv", track(np.zeros((120, 68, 2)), np.random.default_rng(0)))
    for name, opening in {"short": "There is too little data", "still": "The faces are still"}.items():
        analyse_expressions(tmp_path / f"{name}.csv", output=tmp_path / name)
        assert words(tmp_path / name / "report.html", "findings").startswith(opening)
    with open_report(tmp_path / "still/report.html", PHONE) as page:
        assert "100% of the windows are still" in page.inner_text("#stillness")
    compared = compare_runs(run, tmp_path / "still", output=tmp_path / "compared")
    assert list(compared["effect"].values) == ["", "Of 3 movements, 3 vanish."] and compared["rank"].isnull().all()


def test_the_papers_clusters_are_called_unchecked(tmp_path):
    stored = load_expressions(Path(__file__).parents[1] / "format_1" / "expressions")
    path = write_report(stored, tmp_path / "report.html")
    assert words(path, "findings").startswith("These movements were not checked")
    assert "Noise was not set aside" in words(path, "trust") and "4 strata" in words(path, "methods")


def test_enlarging_never_shuts_the_eyes_or_lips_through_each_other(result):
    shape, shift = result["movements"]["shape"].to_numpy(), np.zeros((68, 2))
    shift[[37, 38, 43, 44], 1], shift[[65, 66, 67], 1] = 0.02, -0.02
    before, after, times = drawn_ends(shape, shift)
    lips, eyes = ([face[low, 1] - face[high, 1] for face in (before, after)] for low, high in [(66, 62), (41, 37)])
    assert times > 1 and lips[0] > lips[1] + 0.01 > 0 and eyes[0] > eyes[1] >= 0
    assert svg_path(before) != svg_path(after)


def test_similarity_is_the_overlap_of_profiles(result):
    shares = people.shares(result)
    expected = np.minimum(shares.loc["01"], shares.loc["山田"]).sum()
    assert people.similarity(shares).loc["01", "山田"] == pytest.approx(expected)
    counted = table(result, "windows").query("stratum == 'medium' and file == '3.csv'").movement.value_counts(True)
    assert people.shares(result, "file", "medium").loc["3.csv", counted.index].tolist() == pytest.approx(list(counted))


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize(
    ("plot", "arguments", "text"),
    [
        (figures.plot_fem, (), "weak2"),
        (figures.plot_profiles, ("person", "medium"), SMILER),
        (figures.plot_similarity, (), NAMES[2]),
        (figures.plot_distinctive, (), SMILER),
        (figures.plot_movement, ("medium", 1), "share of travel"),
        (figures.plot_exemplars, ("all", 1), "0.csv"),
    ],
)
def test_the_figures_that_the_page_leaves_out(filmed, plot, arguments, text):
    figure = plot(filmed, *arguments)
    figure.savefig(io.BytesIO(), dpi=30)
    assert any(text in artist.get_text() for artist in figure.findobj(lambda artist: hasattr(artist, "get_text")))


def test_an_unknown_cluster_is_named(result):
    with pytest.raises(InputError, match="no cluster 99"):
        figures.plot_movement(result, "all", 99)
