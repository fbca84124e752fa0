import io
import re
import shutil

import numpy as np
import pytest
from browser import PHONE, open_report
from landmark_tables import openface, save

from shigusa.experiments.expressions.analyse import analyse_expressions
from shigusa.experiments.expressions.results import load_expressions
from shigusa.experiments.rendering.scene import Head, render
from shigusa.experiments.reports.expressions import ExpressionReport, write_report
from shigusa.experiments.reports.movements import figures, people
from shigusa.experiments.reports.movements.clusters import find_movements
from shigusa.experiments.reports.movements.face import in_words, outward, region_shares
from shigusa.features.errors import InputError
from shigusa.features.expression.lfm import lfm_pairs
from shigusa.features.expression.settings import ExpressionFeatures
from shigusa.features.video.decode import probe
from shigusa.features.video.encode import write_video
from shigusa.inference.settings import Mcmc

NAMES = ["01", "<b>=1+1</b>", "山田", "</script>$x$%{x}&lt;"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    for seed in range(3):
        save(folder / f"{seed}.csv", openface(20, seed=seed))
    heads = (Head(mouth_opening=opening) for opening in np.sin(np.arange(80) / 4) ** 2)
    write_video(folder / "3.mp4", (render([head], (240, 240)) for head in heads), 10)
    files = ["0.csv", "1.csv", "2.csv", "3.mp4"]
    rows = [f"{file},{name},{'ab'[index % 2]}" for index, (file, name) in enumerate(zip(files, NAMES, strict=True))]
    (folder / "list.csv").write_text("\n".join(["file,person,group", *rows, "gone.mp4,01,a"]), encoding="utf-8")
    # Two strata of one size compile the sampler once.
    features = ExpressionFeatures(top_share=0.5, bottom_share=0.5, outlier_iqr=100, variance=1, max_components=2)
    mcmc = Mcmc(chains=2, warmup=20, draws=20)
    analyse_expressions(folder / "list.csv", features=features, mcmc=mcmc, output=folder / "run")
    return folder / "run"


@pytest.fixture(scope="module")
def result(run):
    return load_expressions(run)


def test_report_in_a_browser(run, result):
    with open_report(run / "report.html", PHONE) as page:
        assert page.locator("#profiles .ytick").all_text_contents() == sorted(NAMES)
        assert set(NAMES) <= set(page.locator("#recordings td").all_text_contents())
        assert page.locator(".cluster .js-plotly-plot").count() == result["clusters"].sizes["row"]
        findings = page.inner_text("#findings")
        assert "NOT converged" in findings and "1 of 5 recordings could not be used" in findings
        assert "pictures of people's faces" in findings
        assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") >= 2
        assert "2 chains of 20 draws" in page.inner_text("#methods")
        heights = page.locator("svg.animated").first.evaluate(
            "face => [0, 1].map(time => (face.setCurrentTime(time), face.lastElementChild.getTotalLength()))"
        )
        assert heights[0] != heights[1]


def test_faces_false_leaves_out_pictures_and_outlines(run, result, tmp_path):
    def body(path):
        return re.search(r"<main>.*</main>", path.read_text("utf-8"), re.DOTALL)[0]

    without = body(write_report(result, tmp_path / "report.html", ExpressionReport(faces=False)))
    for mark in ("data:image", 'class="outline"'):
        assert mark in body(run / "report.html") and mark not in without
    assert "no image of anyone's face" in without


def test_movies_are_written_and_linked(result, tmp_path):
    page = write_report(result, tmp_path / "report.html", ExpressionReport(movies=True)).read_text("utf-8")
    movies = list((tmp_path / "exemplars").iterdir())
    assert movies
    for movie in movies:
        assert f'href="exemplars/{movie.name}"' in page and probe(movie).duration_s > 1


def test_a_video_that_has_moved_costs_only_its_pictures(run, result, tmp_path):
    shutil.move(run.parent / "3.mp4", tmp_path)
    try:
        assert "but no photographs" in write_report(result, tmp_path / "report.html").read_text("utf-8")
    finally:
        shutil.move(tmp_path / "3.mp4", run.parent)


def test_a_movement_is_what_its_windows_do(result):
    windows = result["windows"]
    for movement in find_movements(result):
        lfms = lfm_pairs(windows["before"].values[movement.windows], windows["after"].values[movement.windows])
        mean = np.where(movement.forward[:, None], lfms, -lfms).mean(axis=0)
        drawn = movement.lfm[np.triu_indices(68, 1)]
        assert mean @ drawn > 0.9 * np.linalg.norm(mean) * np.linalg.norm(drawn)
        assert np.mean((windows["sign"].values[movement.windows] == movement.sign) == movement.forward) >= 0.5


@pytest.mark.parametrize(
    ("points", "step", "words", "reverse", "region"),
    [
        ([56, 57, 58, 65, 66, 67], 0.2, "lips part", "lips close", "mouth"),
        (range(17, 27), -0.1, "brows rise", "brows lower", "brows"),
        ([37, 38, 43, 44], 0.08, "eyes close", "eyes open", "eyes"),
    ],
)
def test_movements_in_words(points, step, words, reverse, region):
    shift = np.zeros((68, 2))
    shift[points, 1] = step
    assert (in_words(shift), in_words(-shift), outward(shift), outward(-shift)) == (words, reverse, 1, -1)
    assert region_shares(shift)[region] == 1


def test_similarity_is_the_overlap_of_profiles(result):
    shares = people.shares(result)
    expected = np.minimum(shares.loc["01"], shares.loc["山田"]).sum()
    assert people.similarity(shares).loc["01", "山田"] == pytest.approx(expected)
    np.testing.assert_allclose(people.shares(result, "file").sum(axis=1), 1)


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize(
    ("plot", "arguments", "text"),
    [
        (figures.plot_fem, (), "weak2"),
        (figures.plot_profiles, (), "<b>=1+1</b>"),
        (figures.plot_profiles, ("file", "medium"), "3.mp4"),
        (figures.plot_similarity, (), NAMES[3]),
        (figures.plot_distinctive, (), "the others"),
        (figures.plot_movement, ("medium", 1), "mouth"),
        (figures.plot_exemplars, ("medium", 1), "medium #1"),
    ],
)
def test_figures_for_a_paper(result, plot, arguments, text):
    figure = plot(result, *arguments)
    figure.savefig(io.BytesIO(), dpi=40)
    assert any(text in artist.get_text() for artist in figure.findobj(lambda artist: hasattr(artist, "get_text")))


def test_an_unknown_cluster_is_named(result):
    with pytest.raises(InputError, match="no cluster 99"):
        figures.plot_movement(result, "medium", 99)
