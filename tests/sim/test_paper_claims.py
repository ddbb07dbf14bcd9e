import dataclasses
import json

import numpy as np
import pandas as pd
import pytest

from localscore import figures, sim, theory

SMALL = {"ks": [1, 2, 5, 10, 20, 30, 50, 100], "sigmas": [0.01, 0.02, 0.04, 0.05]}


@pytest.fixture(scope="module")
def paper():
    return figures.PaperData(trials=10, n_jobs=1, progress=False, **SMALL)


def test_verdicts_count_the_cases(paper):
    cases = figures.paper_cases(paper, numbers=[5, 6])
    claims = figures.paper_claims(paper, numbers=[5, 6]).set_index("claim")
    for claim, own in cases.groupby("claim"):
        expected = {0: "never", len(own): "always"}.get(own["holds"].sum(), "sometimes")
        assert claims.loc[claim, "holds"] == expected
        assert claims.loc[claim, "measured"] == own.loc[own["drawn"], "measured"].item()
    assert {"always", "sometimes"} <= set(claims["holds"])


def test_a_baseline_with_no_errors_is_no_test_of_the_gap(paper):
    cases = figures.paper_cases(paper, numbers=[5]).query("claim.str.contains('larger gain')")
    drawn = cases[cases["case"].str.startswith("as drawn")].set_index("case")
    assert drawn.index.tolist() == ["as drawn, σ from 0.02", "as drawn, σ from 0.03"]
    assert drawn.loc["as drawn, σ from 0.03", "holds"]


def test_the_range_tells_the_two_equations_apart(paper):
    models = [variant.matrices_model.stats for variant in paper.matrices_variants.values()]
    gaps = [abs(theory.mu3_star(stats) - theory.mu3_double_star(stats)) for stats in models]
    assert gaps[0] < 1e-9 < 0.05 < max(gaps)


def test_claims_follow_the_measurements(paper):
    def holds(data):
        cases = figures.paper_cases(data, numbers=[6]).query("drawn").set_index("claim")
        return cases.loc["The best k gains over 15%", "holds"]

    swapped = dataclasses.replace(paper, audit=False)
    values = paper.circle.values[..., [1, 0, 2, 3]]
    vars(swapped)["circle"] = dataclasses.replace(paper.circle, values=values)
    assert holds(paper)
    assert not holds(swapped)


def test_a_saturated_model_leaves_claims_untested():
    data = figures.PaperData(
        trials=2, circle_model=sim.UnitCircle(10, 3, 0.001), audit=False, n_jobs=1, progress=False
    )
    assert set(figures.paper_claims(data, numbers=[6]).query("figure == '6a'")["holds"]) == {
        "untested"
    }
    assert len(figures.paper_figure(9, data).axes) == 2


def test_the_panels_draw_their_tables(paper):
    table = paper.over_gap("fnir").query("sigma == 0.05")
    dots = figures.paper_figure(5, paper).axes[1].collections[-1].get_offsets()
    assert set(map(tuple, dots.tolist())) <= set(
        zip(table["gap"], 100 * table["mean"], strict=True)
    )
    gains = paper.circle.gains().query("metric == 'tar' and k == 30")["mean"]
    line = figures.paper_figure(10, paper).axes[1].lines[-1]
    np.testing.assert_allclose(line.get_ydata(), 100 * gains)


def test_the_command_takes_the_users_parameters(cli):
    flags = (
        "--set classes=30 --set similarity=cosine --set sigma=0.1 --set sigma3=0.05 --set mated=50 "
        "--set matrices.non_mated=60 --vary k=1,2,4 --fpir 5% --trials 2 --no-audit --json"
    )
    record = json.loads(cli("figures", 5, "--out", ".", *flags.split()).stdout)
    circle, matrices = (record["sweeps"][name] for name in ("circle", "matrices"))
    assert circle["model"]["parameters"]["similarity"] == "cosine"
    assert (circle["grid"]["k"], circle["grid"]["sigma"][4], circle["fpir"]) == (
        [1, 2, 4],
        0.1,
        [0.05],
    )
    assert matrices["model"]["parameters"]["non_mated"] == 60
    assert pd.read_csv("cases.csv")["case"].str.startswith("as drawn").all()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--set size=3", "unknown parameter"),
        ("--set sigma=-1", "sigma must be"),
        ("--vary classes=10,20", "unknown axis"),
        ("--vary k=1,2", "3 or more values of k"),
        ("--vary k=1,2,900", "more than the gallery"),
        ("--vary k=1:1000000000000", "coarser grid"),
    ],
)
def test_bad_parameters(cli, flags, message):
    assert message in cli("figures", *flags.split(), code=2).stderr
