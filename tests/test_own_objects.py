"""Every entry of the three tables, and a user's own beside them, through every interface."""

import pickle
from dataclasses import dataclass, replace
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import localscore as ls
from localscore.metrics import METRICS, Statistic
from localscore.scoring import METHODS, POOLINGS, Boost, Method, Needs, Pool

pytestmark = pytest.mark.filterwarnings("ignore:.*falls back")

MINE = Boost("mine", lambda top, nearest: nearest[:, -1])
BEST = Pool("best", lambda scores: scores.max(axis=-1))
CLEAR = Statistic("clear", lambda mated, strangers: (mated > strangers.max()).mean())


class Crowding(Method):
    """Fits in place, on every subject: the likeliest way to leak."""

    name, needs = "crowding", Needs(leaders=1)

    def fit(self, gallery, pooling, k):
        centres = gallery.centres.samples
        self.crowd = centres.scores(centres).mean(axis=0)
        return self

    def boost(self, ranking):
        return 1 - 5 * self.crowd[ranking.columns[:, 0]]


class Standardised(Method):
    name = "standardised"

    def rescore(self, block, context):
        assert (context.comparison.mates < 0).all()
        return (block - block.mean(axis=1, keepdims=True)) / block.std(axis=1, keepdims=True)


@pytest.fixture(scope="module")
def data():
    x, y = ls.sim.demo_embeddings(50, 10)
    return x[::2], y[::2], x[1::2], y[1::2]


@pytest.mark.parametrize(
    ("method", "pooling"),
    [(one, "center") for one in (*METHODS, MINE, Crowding(), Standardised())]
    + [("localscore", one) for one in (*POOLINGS, BEST)],
    ids=str,
)
def test_nothing_of_a_departed_subject_reaches_a_split(data, method, pooling):
    x, y, probes, truth = data
    splits, options = [range(10), range(25, 40)], {"method": method, "pooling": pooling, "k": 2}

    def enrolled(rows):
        return ls.Gallery(x[rows], y[rows], templates=x[rows][::5])

    options |= {"fpir": [0.02, 0.1, 0.3], "metric": CLEAR}
    found = ls.evaluate(enrolled(slice(None)), probes, truth, splits=splits, **options).splits()
    for number, leaving in enumerate(splits):
        alone = ls.evaluate(enrolled(~np.isin(y, leaving)), probes, truth, **options).splits()
        assert_allclose(found["value"][found["split"] == number], alone["value"])


def test_own_objects_equal_the_packages_where_they_say_the_same(data):
    x, y, probes, truth = data
    gallery, cameras = ls.Gallery(x, y, cameras=np.arange(250) % 3), np.arange(250) % 2
    hidden = {"probe_labels": truth, "probe_cameras": cameras, "k": 3}
    assert_array_equal(
        gallery.score(probes, method=MINE, pooling=BEST, **hidden),
        gallery.score(probes, method="localscore", pooling="max", **hidden),
    )
    report = ls.evaluate(
        ls.Gallery(x, y),
        probes,
        truth,
        method=["localscore", MINE],
        fpir=1e-3,
        metric=CLEAR,
        splits=3,
    )
    gains = report.gains(100).set_index(["method", "metric"])[["gain", "low", "high"]].sort_index()
    assert_allclose(gains.loc["mine"], gains.loc["localscore"])
    assert_allclose(gains.loc["mine", "clear"], gains.loc["mine", "fnir"], atol=1e-12)
    assert "clear" in report.to_latex()
    assert report.plot("gains").get_legend().get_texts()[-1].get_text() == "mine"


@pytest.mark.parametrize("name", METRICS)
def test_every_metric_is_measured_by_name(data, name):
    x, y, probes, truth = data
    report = ls.evaluate(
        ls.Gallery(x, y),
        probes,
        truth,
        method="baseline",
        metric=name,
        fpir=None,
        far=None,
        splits=2,
    )
    assert 0 <= report.summary().set_index("metric")["mean"][name] <= 1


@dataclass
class Mutable(Method):
    name: str = "mutable"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "lokalscore"}, "unknown method 'lokalscore'; choose from baseline"),
        ({"method": np.max}, "subclass of Method"),
        ({"method": Boost("fitted", np.max)}, "is taken"),
        ({"method": [MINE, Boost("mine", np.max)]}, "share a name"),
        ({"method": Mutable()}, "frozen=True"),
        ({"method": Boost("wide", lambda top, nearest: nearest)}, r"gave shape \(250, 1\)"),
        ({"method": Boost("nan", lambda top, nearest: top * np.nan)}, "must give finite boosts"),
        ({"method": Boost("writes", lambda top, nearest: top.__imul__(2))}, "read-only"),
        ({"pooling": Pool("all", lambda scores: scores.max())}, "reducing the last axis"),
        ({"metric": Statistic("mean", lambda mated, strangers: mated.mean())}, "scores -inf"),
    ],
)
def test_a_mistake_in_an_own_object_is_named(data, options, message):
    with pytest.raises(ValueError, match=message):
        ls.evaluate(ls.Gallery(*data[:2]), *data[2:], splits=2, **{"method": "baseline"} | options)


def test_a_saved_gallery_asks_for_the_code_again(data, tmp_path):
    gallery, path = ls.Gallery(*data[:2]), tmp_path / "people.npz"
    threshold = gallery.calibrate(method=MINE, pooling=BEST).threshold
    gallery.save(path)
    with pytest.raises(ValueError, match="your own pooling 'best'"):
        ls.Gallery.load(path, method=MINE)
    assert ls.Gallery.load(path, method=MINE, pooling=BEST).calibration.threshold == threshold
    changed = Boost("mine", lambda top, nearest: nearest[:, -1] + 1)
    assert ls.Gallery.load(
        path, method=changed, pooling=BEST
    ).calibration.threshold == pytest.approx(threshold + 1)


def same_reports(first, second):
    for table in ("summary", "gains", "splits", "t_tests", "audit"):
        pd.testing.assert_frame_equal(getattr(first, table)(), getattr(second, table)())
    assert first.to_text(thresholds=True) == second.to_text(thresholds=True)
    for ours, theirs in zip(first.curves().values(), second.curves().values(), strict=True):
        assert_array_equal(ours.roc.true_rate, theirs.roc.true_rate)


def test_a_report_pickles_and_saves_without_code(data, tmp_path):
    def run():
        options = {
            "method": ["baseline", MINE],
            "metric": [CLEAR, "eer"],
            "k": [1, 2],
            "threshold": 1.2,
        }
        return ls.evaluate(ls.Gallery(*data[:2]), *data[2:], splits=3, **options)

    report = run()
    report.save(tmp_path / "report.npz")
    loaded = ls.Report.load(tmp_path / "report.npz")
    for copy in (
        loaded,
        pickle.loads(pickle.dumps(report)),
        *joblib.Parallel(2)([joblib.delayed(run)()]),
    ):
        same_reports(report, copy)
    loaded.write_page(tmp_path / "report.html")
    with pytest.raises(ValueError, match=r"call gains\(200\) before saving"):
        loaded.gains(200)


def test_the_version_1_report_opens_whole():
    report = ls.Report.load(Path(__file__).parent / "stored" / "report-v1.npz")
    assert report.gains()["method"].tolist() == ["localscore"] * 2
    assert report.summary()["threshold"].notna().sum() == 4
    assert len(report.plot("roc").lines) == 2


def test_commands_load_own_objects_from_a_file(cli, data):
    Path("idea.py").write_text(
        "import localscore as ls\n"
        "half = ls.scoring.Boost('half', lambda top, nearest: nearest[:, -1] / 2)\n"
        "class Circle(ls.sim.UnitCircle): pass\n"
    )
    np.savez("data.npz", embeddings=data[0], labels=data[1])
    own = "--method", "idea.py:half"
    assert "half" in cli("evaluate", "data.npz", "--splits", 2, *own).stdout
    cli("score", "--gallery", "data.npz", "--fpir", "5%", "--save", "people.npz", *own)
    assert (
        "--method FILE.py:NAME"
        in cli("score", "--gallery", "people.npz", "--probes", "data.npz", code=2).stderr
    )
    assert "p_value" in cli("score", "--gallery", "people.npz", "--probes", "data.npz", *own).stdout
    run = cli(
        "sweep",
        "--model",
        "idea.py:Circle",
        "--set",
        "classes=20",
        "--trials",
        3,
        "--jobs",
        1,
        *own,
    )
    assert "Circle(classes=20" in run.stdout
    assert "half %" in run.stdout
    Path("sweep.toml").write_text('model = "idea.py:Circle"')
    assert "never runs code" in cli("sweep", "sweep.toml", code=2).stderr


def test_files_load_in_python_as_in_the_command(cli, data):
    np.savez("data.npz", embeddings=data[0], labels=data[1])
    report = ls.evaluate(
        **ls.protocol.load("data.npz", clusters=2)._asdict(),
        splits=2,
        method="localscore",
        timed=True,
    )
    cli(
        "evaluate",
        "data.npz",
        "--clusters",
        2,
        "--splits",
        2,
        "--method",
        "localscore",
        "--csv",
        "out.csv",
    )
    assert_allclose(pd.read_csv("out.csv")["mean"], report.summary()["mean"])
    assert report.protocol["search_seconds"] > 0


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize("cameras", [False, True])
def test_a_subclass_of_a_pooling_is_not_searched_as_its_parent(indexed, cameras):
    class First(ls.scoring.POOLINGS["center"]):
        name = "first"

        def bind(self, gallery):
            return lambda probes, _: gallery.samples[gallery.starts[:-1]].scores(probes)

    class Indexed(First):
        def index(self, gallery):
            return ls.scoring.Index(gallery.samples[gallery.starts[:-1]])

    drawn, pooling = ls.sim.Sphere(300, 4, 1.2, probes=1).draw(0), Indexed() if indexed else First()
    seen_by = np.arange(len(drawn.gallery)) % 2 if cameras else None
    gallery = ls.Gallery(drawn.gallery, drawn.gallery_labels, cameras=seen_by)
    comparison = gallery.compare(drawn.probes, drawn.probe_labels)
    comparison = replace(comparison, cameras=np.zeros(300, int) if cameras else None)
    whole, searched = (comparison.summary(pooling, far=far) for far in (0.01, None))
    np.testing.assert_array_equal(searched.rank, whole.rank)
    np.testing.assert_array_equal(searched.top, whole.top)
