"""Accuracy on the real embeddings in the folder named by LOCALSCORE_TEST_DATA, as Markdown.

Usage: python benchmarks/results.py [methods] [fitted]
"""

import os
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import localscore as ls
from localscore.protocol import Experiment, enrol_half
from localscore.scoring import Fit
from localscore.scoring.methods import fitted

SETS = {
    "LFW": "lfw_dlib",
    "Yale B": "yaleb_dlib",
    "LibriSpeech": "librispeech_ge2e",
    "ORL": "orl_dlib",
}
RATES = {"fpir": 0.01, "far": 1e-3}
DRAWS = 10


def halves(name, draw=0, **options):
    with np.load(
        Path(os.environ["LOCALSCORE_TEST_DATA"], "embeddings", f"{SETS[name]}.npz")
    ) as data:
        x, y = data["embeddings"], data["labels"]
    enrol = enrol_half(x, y, rng=draw)
    return ls.Gallery(x[enrol], y[enrol], **options), x[~enrol], y[~enrol]


def print_table(rows):
    columns = list(rows[0])
    for cells in (columns, ["---"] * len(columns), *(row.values() for row in rows)):
        print(f"| {' | '.join(cells)} |")
    print()


def methods():
    """Every pooling and method, on the default halves under cosine."""
    gains, cells = [], {}
    for name in SETS:
        sides = halves(name)
        main = ls.evaluate(*sides, method=ls.scoring.METHODS, **RATES)
        poolings = ["mean", "max", "min", "evm", "rerank"]
        both = {"method": ["baseline", "localscore"], **RATES}
        reports = {
            "": pd.concat(
                [main.summary(), ls.evaluate(*sides, pooling=poolings, **both).summary()]
            ),
            ", 2 clusters": ls.evaluate(
                *halves(name, clusters=2), method="localscore", **RATES
            ).summary(),
        }
        for suffix, table in reports.items():
            for (pooling, method), rows in table.groupby(["pooling", "method"], sort=False):
                text = " / ".join(f"{100 * value:.1f}" for value in rows["mean"][:2])
                cells.setdefault((pooling + suffix, method), {})[name] = text
        for method, rows in main.gains().groupby("method", sort=False):
            if method in ("localscore", "fitted"):
                gains.append({"Set": name, "Method": f"`{method}`"})
                for row in rows.itertuples():
                    interval = (
                        f"{100 * row.gain:+.1f} ({100 * row.low:+.1f}, {100 * row.high:+.1f})"
                    )
                    gains[-1][f"{row.metric.upper()} gain"] = f"{interval}: {row.verdict}"
    print_table(gains)
    print_table([{"Pooling": key[0], "Method": f"`{key[1]}`", **row} for key, row in cells.items()])


def ceiling(sides, draw):
    """The FNIR of the grid point that is best on the probes themselves, which no fit can know."""
    experiment = Experiment(*sides, rng=draw)
    summaries = experiment.summaries("center", depth=fitted.LEADERS)
    grid = product(fitted.KNN_SHARES, fitted.COHORT_SHARES, fitted.COHORTS)
    fits, fnir = [Fit(*point, offset=4.0) for point in grid], []
    for summary in map(summaries.of_split, range(len(experiment.splits))):
        boosts = np.array([fit.boost(summary.leaders, summary.nearest[:, 0]) for fit in fits])
        fnir.append(summary.fnir(boosts, RATES["fpir"]).value)
    return np.mean(fnir, axis=0).min()


def fitted_gain():
    """The three default methods under both similarities, over several gallery/probe draws."""
    found = {}
    for name, similarity in product(SETS, ls.scoring.SIMILARITIES):
        draws = []
        for draw in range(100, 100 + DRAWS):
            sides = halves(name, draw, similarity=similarity)
            values = (
                ls.evaluate(*sides, rng=draw, **RATES).summary()["mean"].to_numpy().reshape(3, 3)
            )
            draws.append([*values[:, 0], ceiling(sides, draw), *values[:, 1]])
        found[f"{name}, {similarity}"] = 100 * np.array(draws)
    found["Mean, without ORL"] = np.concatenate([v for key, v in found.items() if "ORL" not in key])
    rows = []
    for name, draws in found.items():
        mean = [f"{value:.1f}" for value in draws.mean(axis=0)]
        rows.append(
            {
                "Set": name,
                **dict(
                    zip(
                        ["FNIR: baseline", "LocalScore", "`fitted`", "Best weights"],
                        mean,
                        strict=False,
                    )
                ),
                "Least gain of a draw": f"{(draws[:, 0] - draws[:, 2]).min():+.1f}",
                **dict(zip(["TAR: baseline", "LocalScore ", "`fitted` "], mean[4:], strict=True)),
            }
        )
    print_table(rows)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["methods", "fitted"]:
        {"methods": methods, "fitted": fitted_gain}[part]()
