import dataclasses
import subprocess
import sys

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure

from localscore import figures, sim

SMALL = sim.UnitCircle(classes=30, samples=5, sigma=0.08)


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def crossed():
    stats = dataclasses.replace(sim.ScoreMatrices().stats, mated=200, non_mated=200, subjects=10)
    grid = {"mu3": [0.7, 0.3, 0.5], "mu4": [0.3, 0.4]}
    return sim.sweep(sim.ScoreMatrices(stats), grid, trials=5, rng=0, progress=False)


@pytest.fixture(scope="module")
def paper():
    return figures.PaperData(trials=30, progress=False)


def test_lines_and_bands_are_the_results_own(crossed, ax):
    assert crossed.plot(ax=ax, at={"mu4": 0.4}) is ax
    rows = crossed.summary().query("mu4 == 0.4 and metric == 'fnir'").sort_values("mu3")
    for line, band, (_, part) in zip(ax.lines, ax.collections, rows.groupby("method"), strict=True):
        np.testing.assert_allclose(line.get_ydata(), 100 * part["mean"])
        assert set(band.get_paths()[0].vertices[:, 1]) == {*100 * part["low"], *100 * part["high"]}


def test_two_names_give_a_heat_map_with_the_break_even(crossed, ax):
    mesh, *_, contour = crossed.plot("tar", ax=ax).collections
    gains = crossed.gains().query("metric == 'tar'").pivot_table("mean", "mu4", "mu3")
    np.testing.assert_allclose(mesh.get_array(), 100 * gains)
    assert list(contour.levels) == [0]


def test_by_draws_one_gain_line_per_value(crossed, ax):
    crossed.plot(ax=ax, by="mu4", gain=True)
    assert [text.get_text()[-3:] for text in ax.get_legend().get_texts()] == ["0.3", "0.4"]


@pytest.mark.parametrize(
    "options", [{"metric": "eer"}, {"at": {"mu4": 9.0}}, {"target": 0.5}, {"by": "k"}]
)
def test_a_choice_that_the_sweep_lacks_is_refused(crossed, ax, options):
    with pytest.raises(ValueError, match=r"unknown|it has"):
        crossed.plot(ax=ax, **options)


@dataclasses.dataclass
class Named:
    name: str = "<b>$x^$</b>"
    other: str = "<i>"

    def draw(self, rng):
        return SMALL.draw(rng)


@pytest.mark.parametrize(
    "grid", [{}, {"name": ["$x^$", "<b>"]}, {"name": ["$x^$", "_"], "k": [1, 2]}]
)
def test_users_text_stays_text(grid, ax):
    result = sim.sweep(Named(), grid, trials=2, rng=0, n_jobs=1, progress=False)
    result.plot(ax=ax).figure.draw_without_rendering()
    page = result._repr_html_()
    assert "<b>" not in page
    assert "&lt;i&gt;" in page


def test_pictures_of_drawn_data_show_every_sample():
    data = SMALL.draw(0)
    wide = dataclasses.replace(
        data, gallery=np.tile(data.gallery, 3), probes=np.tile(data.probes, 3)
    )
    for drawn, sizes in [
        (data, [120, 120, 30]),
        (wide, [120, 120, 30]),
        (sim.ScoreMatrices().draw(0), [2000, 2000]),
    ]:
        dots = drawn.plot(ax=Figure().subplots()).collections
        assert [len(group.get_offsets()) for group in dots] == sizes


def test_figures_leave_matplotlib_as_it_was(paper):
    before = mpl.rcParams.copy()
    left, right = figures.paper_figure(5, paper).axes
    assert mpl.rcParams == before
    marks = [line.get_xdata()[0] for line in left.lines[2:]]
    assert marks == pytest.approx([0.552, 0.566], abs=0.001)
    assert len(right.get_legend().get_texts()) == 5
    check = (
        "import matplotlib as m; before = m.rcParams.copy()\n"
        "from localscore.figures import paper_figure, plot_scores\n"
        "assert dict.__eq__(m.rcParams, before)"
    )
    subprocess.run([sys.executable, "-c", check], check=True)
