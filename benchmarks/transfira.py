"""TransFIRA's accuracy on the real data sets, as the Markdown tables that the docs show.

    python benchmarks/transfira.py [SCORES.csv]

The data is the folder named by LOCALSCORE_TEST_DATA. SCORES.csv, if given, holds a fine-tuned
network's predictions for Yale B's held-out identities, from ``localscore recognizability predict``.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from localscore import recognizability as recog
from localscore.io import read_embeddings
from localscore.recognizability.heads.prediction import spearman
from localscore.recognizability.sample_files import read_prediction

SETS = {
    "Yale B": "yaleb_dlib",
    "LFW": "lfw_dlib",
    "ORL": "orl_dlib",
    "LibriSpeech": "librispeech_ge2e",
}
DRAWS = 20
WELL_LIT, DARK = 25, 75  # Degrees between the light and the camera's axis.


def load(name):
    return read_embeddings(Path(os.environ["LOCALSCORE_TEST_DATA"], "embeddings", f"{name}.npz"))


def show(title, rows):
    table = pd.DataFrame(rows)
    lines = [list(table.columns), ["---"] * table.shape[1], *table.to_numpy(str).tolist()]
    print(f"\n{title}\n", *("| " + " | ".join(line) + " |" for line in lines), sep="\n", flush=True)


def head_correlations(name, data):
    """Both heads on a quarter of the identities, over ten draws of that quarter."""
    true = recog.labels(data.embeddings, data.labels)
    for kind in ("linear", "kernel"):
        found = []
        for seed in range(10):
            held = recog.hold_out(data.labels, rng=seed)
            head = recog.Head(kind).fit(data.embeddings[~held], data.labels[~held])
            guess = head.predict(data.embeddings[held])
            found.append(
                [spearman(guess.ccs, true.ccs[held]), spearman(guess.ccas, true.ccas[held])]
            )
        ccs, ccas = (
            f"{c.mean():.2f} ({c.min():.2f} to {c.max():.2f})" for c in np.transpose(found)
        )
        yield {"Set": name, "Head": kind, "CCS": ccs, "CCAS": ccas}


def rejection_areas(name, data, predicted):
    table = recog.assess(data.embeddings, data.labels, predicted, fmr=1e-3).quality
    return {"Set": name} | dict(
        zip(table["source"], table["area"].map("{:.4f}".format), strict=True)
    )


def mixed_templates(data, rng):
    """The rows and ids of disjoint templates, each of one well-lit and three dark images."""
    angle, members = data.extras["light_angle"], []
    for identity in np.unique(data.labels):
        own = data.labels == identity
        lit, dark = (
            rng.permutation(np.flatnonzero(own & m)) for m in (angle <= WELL_LIT, angle >= DARK)
        )
        members += [
            [lit[n], *dark[3 * n : 3 * n + 3]] for n in range(min(len(lit), len(dark) // 3))
        ]
    return np.ravel(members), np.arange(len(members)).repeat(4)


def pairs_of_samples(data, rng):
    return np.arange(len(data.labels)), recog.random_templates(data.labels, size=2, rng=rng)


def template_tars(data, scores, draw, far):
    """Mean TAR over the draws, for each set of scores and each aggregation."""
    from localscore.metrics import tar_at_far
    from localscore.recognizability.assessment.pairs import Pairs
    from localscore.recognizability.templates.aggregation import template_labels

    rng, found = np.random.default_rng(0), {}
    for _ in range(DRAWS):
        rows, ids = draw(data, rng)
        pairs = Pairs.among(template_labels(ids, data.labels[rows]), rng)
        for name, predicted in scores.items():
            for method in recog.AGGREGATIONS:
                given = vars(predicted.take(rows))
                built = recog.aggregate(data.embeddings[rows], ids, method=method, **given)
                point = tar_at_far(*pairs.split_scores(built, "templates"), far)
                found.setdefault(name, {}).setdefault(method, []).append(point.value)
    for name, methods in found.items():
        cells = {m: " / ".join(f"{v:.1%}" for v in np.mean(t, axis=0)) for m, t in methods.items()}
        yield {"Scores": name, **cells}


def all_scores(data):
    """Cross-validated predictions, and the true labels as their ceiling."""
    true = recog.labels(data.embeddings, data.labels)
    sigmoid, calibrated = true.calibrated(), recog.Head(calibrate=True)
    return {
        "head": recog.cross_predict(data.embeddings, data.labels),
        "calibrated head": recog.cross_predict(data.embeddings, data.labels, head=calibrated),
        "true labels": recog.Prediction(true.ccs, true.ccas),
        "calibrated true labels": recog.Prediction(sigmoid.ccs, sigmoid.ccas, True),
    }


def fine_tuned(path):
    """The network beside the stored-embedding head, on the identities that ``split`` holds out."""
    yale = load(SETS["Yale B"])
    held = recog.hold_out(yale.labels)
    train, test = yale.take(~held), yale.take(held)
    scores = {
        "head": recog.Head().fit(train.embeddings, train.labels).predict(test.embeddings),
        "network": read_prediction(path, {"path": test.extras["paths"]}, len(test.labels)),
    }
    true = recog.labels(yale.embeddings, yale.labels)
    rows = [
        {"Scores": name}
        | {
            s.upper(): f"{spearman(getattr(p, s), getattr(true, s)[held]):.3f}"
            for s in ("ccs", "ccas")
        }
        for name, p in scores.items()
    ]
    show("Spearman correlation on Yale B's ten held-out identities", rows)
    show("Mixed templates, TAR at FMR 1e-3", template_tars(test, scores, mixed_templates, [1e-3]))


def main():
    sets = {name: load(file) for name, file in SETS.items()}
    rows = [row for name, data in sets.items() for row in head_correlations(name, data)]
    show("Spearman correlation on held-out identities: mean (range)", rows)
    scores = {name: all_scores(data) for name, data in sets.items()}
    rows = [rejection_areas(name, data, scores[name]["head"]) for name, data in sets.items()]
    show("FNMR-ERC area at FMR 1e-3, up to 20% rejected", rows)
    rows = template_tars(sets["Yale B"], scores["Yale B"], mixed_templates, [1e-3, 1e-4, 1e-6])
    show("Yale B, one well-lit and three dark images: TAR at FMR 1e-3 / 1e-4 / 1e-6", rows)
    rows = [
        {"Set": name} | row
        for name, data in sets.items()
        for row in template_tars(data, scores[name], pairs_of_samples, [1e-3])
        if "head" in row["Scores"]
    ]
    show("Random templates of about two samples: TAR at FMR 1e-3", rows)


if __name__ == "__main__":
    fine_tuned(sys.argv[1]) if sys.argv[1:] else main()
