"""Accuracy on the real embeddings in the folder named by LOCALSCORE_TEST_DATA, as Markdown.

Each draw enrols another half of every subject's samples, and has splits of its own. Every setting
sees the same draws, so differences are paired.
"""

import argparse
import functools
import os
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

import localscore as ls

NINE = (
    "lfw_dlib", "yaleb_dlib", "librispeech_ge2e", "lfw_facenet", "speechocean_campplus",
    "gaitpdb_force", "pku_reid_osnet", "ecgid_beats", "omniglot_conv4",
)  # fmt: skip
SATURATED = "orl_dlib"
MOST_SUBJECTS = {"omniglot_conv4": 400}
MAIN = {"center": ["baseline", "localscore", "as-norm", "fitted", "learned"], "plda": ["baseline"]}
OWN = {"center": ["baseline", "fitted", "learned"]}
PAPER = {
    "center": ["baseline", "localscore", "one-to-one", "naive", "constant", "double"],
    **{name: ["baseline", "localscore"] for name in ("mean", "max", "min", "evm", "rerank")},
}
METRICS = {"fnir": "FNIR@1%FPIR", "tar": "TAR@0.1%FAR", "rank": "Rank-1"}
# The sets are taken whole, though a few samples in them are duplicates.
EVALUATE = functools.partial(ls.evaluate, fpir=0.01, allow_overlap=True)


def read(name):
    with np.load(Path(os.environ["LOCALSCORE_TEST_DATA"], "embeddings", f"{name}.npz")) as data:
        return data["embeddings"].astype(np.float32), data["labels"]


def drawn(name, seed, subjects=None):
    """Some subjects' embeddings and labels, and which half of them is enrolled."""
    x, y = read(name)
    chosen = np.random.default_rng(seed).permutation(np.unique(y))
    rows = np.isin(y, chosen[: subjects or MOST_SUBJECTS.get(name)])
    return x[rows], y[rows], ls.protocol.enrol_half(x[rows], y[rows], rng=seed)


def one_draw(name, seed, settings, splits, subjects, similarity):
    x, y, half = drawn(name, seed, subjects)
    gallery = ls.Gallery(x[half], y[half], similarity=similarity)
    run = functools.partial(EVALUATE, far=1e-3, splits=splits, rng=seed)
    table = pd.concat(
        run(gallery, x[~half], y[~half], pooling=pooling, method=methods).summary()
        for pooling, methods in settings.items()
    )
    both = (table["pooling"] + ", " + table["method"]).str.removeprefix("center, ")
    return table.assign(set=name, seed=seed, setting=both, mean=100 * table["mean"])


def measured(sets, settings, options, subjects=None, similarity="cosine"):
    """For each metric, a frame in per cent with a row for each set and draw."""
    jobs = (
        joblib.delayed(one_draw)(name, seed, settings, options.splits, subjects, similarity)
        for name in sets
        for seed in range(options.seed, options.seed + options.draws)
    )
    table = pd.concat(joblib.Parallel(options.workers)(jobs))
    return {
        metric: rows.pivot_table("mean", ["set", "seed"], "setting", sort=False)
        for metric, rows in table.groupby("metric")
    }


def means(frame):
    return frame.groupby("set", sort=False).mean()


def show(title, frame):
    print(f"{title}\n")
    rows = ([name, *row] for name, row in zip(frame.index, frame.to_numpy(), strict=True))
    for cells in (["Set", *frame], ["---", *["---:"] * frame.shape[1]], *rows):
        print("|", " | ".join(c if isinstance(c, str) else f"{c:.1f}" for c in cells), "|")
    print(flush=True)


def ratio_row(fnir):
    """Each setting's FNIR as a share of the baseline's, averaged over the nine sets."""
    rates = means(fnir).drop(SATURATED, errors="ignore")
    return rates.div(rates["baseline"], axis=0).mean()


def with_margins(fnir):
    """The mean FNIRs, and what ``learned`` gains on two of them, with a standard error."""
    table = means(fnir).astype(object)
    for other in ("baseline", "fitted"):
        gains = (fnir[other] - fnir["learned"]).groupby("set", sort=False)
        table[f"Gain on {other}"] = gains.apply(lambda one: f"{one.mean():+.1f} ± {one.sem():.1f}")
    table.loc["Mean ratio"] = [*ratio_row(fnir).map("{:.3f}".format), "", ""]
    return table


def main(options):
    found = measured([*NINE, SATURATED], MAIN, options)
    show(METRICS["fnir"], with_margins(found["fnir"]))
    rng, each = np.random.default_rng(0), found["fnir"].groupby("set", sort=False)
    again = [each.sample(frac=1, replace=True, random_state=rng) for _ in range(200)]
    error = np.std([ratio_row(fnir)["learned"] for fnir in again])
    print(f"Standard error of learned's ratio: {error:.3f}\n")
    for metric in ("tar", "rank"):
        show(METRICS[metric], means(found[metric]))


def small(options):
    show("FNIR, 30 subjects", with_margins(measured([*NINE, SATURATED], OWN, options, 30)["fnir"]))


def euclidean(options):
    show("FNIR, euclidean", with_margins(measured(NINE, OWN, options, None, "euclidean")["fnir"]))


def paper(options):
    found = measured(NINE, PAPER, options)
    table = pd.DataFrame({
        "FNIR, as a ratio to the baseline's": ratio_row(found["fnir"]).map("{:.2f}".format),
        **{METRICS[metric]: means(found[metric]).mean() for metric in METRICS},
    })  # fmt: skip
    show("The paper's poolings and methods, as means over the nine sets", table)


def background(options):
    """A third of the subjects enrol one sample each, a third are strangers, a third background."""
    rows = []
    for name in NINE:
        for seed in range(options.seed, options.seed + options.draws):
            x, y, _ = drawn(name, seed)
            distinct = np.unique(x, axis=0, return_index=True)[1]
            order = np.random.default_rng(seed).permutation(distinct)
            _, first, owner = np.unique(y[order], return_index=True, return_inverse=True)
            x, role = x[order], (np.argsort(np.argsort(first)) % 3)[owner]
            enrolled = np.isin(np.arange(len(x)), first) & (role == 0)
            probes, others = ~enrolled & (role < 2), role == 2
            rates = EVALUATE(
                ls.Gallery(x[enrolled], owner[enrolled]), x[probes], owner[probes],
                far=None, method=["baseline", ls.scoring.Learned(x[others], owner[others])],
            ).summary().query("metric == 'fnir'")  # fmt: skip
            rows.append((name, *100 * rates["mean"]))
    fnir = pd.DataFrame(rows, columns=["set", "baseline", "learned"]).set_index("set")
    table = means(fnir).astype(object)
    table.loc["Mean ratio"] = ratio_row(fnir).map("{:.3f}".format)
    show("FNIR, one sample a subject and a background", table)


PARTS = {part.__name__: part for part in (main, small, euclidean, paper, background)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["main"], help=", ".join(PARTS))
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--seed", type=int, default=3000, help="of the first draw")
    parser.add_argument("--workers", type=int, default=-1)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in options.parts:
        PARTS[part](options)
