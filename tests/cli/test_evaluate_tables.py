from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import localscore as ls
from localscore._display import latex
from localscore._display.table import Table
from localscore.figures.evaluation import KINDS
from localscore.metrics import Curve
from localscore.protocol.tables import Tables


def evaluated(name=None, **options):
    embeddings, labels = ls.sim.demo_embeddings(60, 12)
    gallery, probes = ls.Gallery(embeddings[::2], labels[::2]), embeddings[1::2]
    sides = (gallery, probes) if name is None else ({name: gallery}, {name: probes})
    options = {"method": ["baseline", "localscore"], "splits": 4, "fpir": [0.05, 0.001]} | options
    return ls.evaluate(*sides, labels[1::2], **options)


@pytest.fixture(scope="module")
def report():
    return evaluated(k=[1, 2])


@pytest.fixture
def ax():
    return Figure().add_subplot()


def value(frame, column, method, metric, target, k=1):
    return frame.set_index(["method", "k", "metric", "target"])[column][method, k, metric, target]


def test_the_table_shows_the_summary_in_per_cent_with_one_baseline(report):
    table, summary = report.tables().rate_table(), report.summary()
    assert table[["Method", "k"]].to_numpy().tolist() == [
        ["baseline", "–"],
        ["localscore", "1"],
        ["localscore", "2"],
    ]
    mean, high, median = (
        100 * value(summary, name, "localscore", "fnir", 0.05, 2)
        for name in ("mean", "high", "median")
    )
    assert table["FNIR@5%FPIR"][2] == f"{mean:.2f}±{high - mean:.2f}"
    assert report.tables(median=True).rate_table()["FNIR@5%FPIR"][2] == f"{median:.2f}"
    assert "FNIR@0.1%FPIR*" in table


def test_the_verdict_is_the_bootstraps(report):
    gains = report.gains()
    assert value(gains, "verdict", "localscore", "fnir", 0.05) == "helps"
    gain = 100 * value(gains, "gain", "localscore", "fnir", 0.05)
    assert f"localscore, k = 1: helps FNIR@5%FPIR ({gain:+.2f} points)" in report.to_text()


def test_many_settings_get_a_tally():
    verdict = evaluated(k=range(1, 8)).tables(replicates=100).comparisons()
    assert len(verdict) == 1
    assert verdict[0].endswith("of 7 settings.")


def test_showing_a_report_runs_no_bootstrap(monkeypatch):
    shown = evaluated("<b>")
    monkeypatch.delattr(ls.Report, "gains")
    assert "TAR@0.1%FAR" in repr(shown)
    assert "<td>&lt;b&gt;</td>" in shown._repr_html_()


def test_thresholds_are_rounded_up(report):
    printed = report.tables().threshold_table()["TAR@1%FAR"][0]
    assert (
        0 <= float(printed) - value(report.summary(), "threshold", "baseline", "tar", 0.01) < 1e-6
    )


def test_latex_groups_targets_and_marks_the_best(report):
    source, table = report.to_latex(t_tests=True), report.tables().rate_table()
    assert source.count(r"\begin{tabular}") == 3
    assert r"\multicolumn{2}{c}{FNIR@FPIR $\downarrow$}" in source
    cells = sorted(table["FNIR@5%FPIR"], key=lambda cell: float(cell.partition("±")[0]))
    assert [rf"\textbf{{{latex.escape(cell)}}}" in source for cell in cells] == [True, False, False]


def test_users_text_stays_text():
    assert latex.escape(r"[a_b] \x 5%") == r"{[}a\_b{]} \textbackslash{}x 5\%"
    assert Table({"who": ["\x1b[2J", "李"], "n": [1, 10]}).to_text().splitlines()[2:] == [
        r"\x1b[2J   1",
        "李       10",
    ]


def test_reports_stack_only_with_equal_targets(report):
    assert Tables({"a": report, "b": report}).rate_table()["Data"].tolist() == list("aaabbb")
    with pytest.raises(ValueError, match="same targets"):
        Tables({"a": report, "b": evaluated(far=0.1)})


def test_figure_3_adds_up_three_rates(report, ax):
    summary = report.summary()
    terms = [("fnir", 0.05), ("tar", 1e-3), ("rank", 1)]
    fnir, tar, rank = (value(summary, "mean", "localscore", *term, 2) for term in terms)
    baseline, line = report.plot("k", ax=ax).lines
    assert baseline.get_linestyle() == "--"
    assert line.get_xydata()[1] == pytest.approx([2, 100 * (1 - fnir + tar + rank)])


def test_figure_7_shows_gains_relative_to_the_baseline(report, ax):
    gains = report.gains().eval("share = 100 * gain / baseline")
    expected = [
        value(gains, "share", "localscore", *term) for term in [("tar", 1e-3), ("fnir", 0.05)]
    ]
    assert report.plot("gains", ax=ax).lines[0].get_xydata()[0] == pytest.approx(expected)


@pytest.mark.parametrize("kind", KINDS)
def test_every_plot_draws_on_the_given_axes(report, ax, kind):
    assert report.plot(kind, ax=ax) is ax
    assert "localscore" in " ".join(text.get_text() for text in ax.get_legend().get_texts())


def test_a_plot_names_what_it_lacks(ax):
    with pytest.raises(ValueError, match="several values of k"):
        evaluated().plot("k", ax=ax)
    assert evaluated(fpir=None).plot(ax=ax).get_ylabel() == "TAR (%)"


def test_a_det_claims_no_errors_only_when_there_are_none(ax):
    from localscore.figures.evaluation_curves import plot_det

    curve = Curve(np.zeros(2), np.array([0.05, 0.5]), np.array([0.9, 1.0]))
    assert not plot_det({"": curve}, ax=ax).texts
    assert plot_det({"": replace(curve, true_rate=np.ones(2))}, ax=ax).texts
