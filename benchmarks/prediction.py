"""How well ``theory.predict`` does, against each of its targets, on real and generated data.

    python benchmarks/prediction.py [--draws N] [--figure fig4.png]

Real data are read from the folder named by LOCALSCORE_TEST_DATA, and skipped without it.
"""

import argparse
import os
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import populations

import localscore as ls

KS = [1, 2, 4]
TARGETS = [(0.01, 1e-3), (0.05, 1e-2)]
SIMILARITIES = ("cosine", "euclidean")
FIRST_SEED = 200  # Lower seeds were seen while the constants of the intervals were set.


def data_sets():
    """Group, name, embeddings and labels of every data set."""
    if folder := os.environ.get("LOCALSCORE_TEST_DATA"):
        for path in sorted(Path(folder, "embeddings").glob("*.npz")):
            with np.load(path) as stored:
                yield "real", path.stem, stored["embeddings"], stored["labels"]
    groups = {"generated": populations.DEVELOPMENT, "held out": populations.HELD_OUT}
    for group, generators in groups.items():
        for generate in generators:
            yield group, generate.__name__, *generate(np.random.default_rng(FIRST_SEED))


def halved(embeddings, labels, similarity, seed):
    enrolled = ls.protocol.enrol_half(embeddings, labels, rng=seed)
    gallery = ls.Gallery(embeddings[enrolled], labels[enrolled], similarity=similarity)
    return gallery, embeddings[~enrolled], labels[~enrolled]


def measured_gains(data, targets, **protocol):
    """``evaluate``'s gains, by metric, target and k."""
    fpir, far = zip(*targets, strict=True)
    report = ls.evaluate(
        *data, method=["baseline", "localscore"], k=KS, fpir=fpir, far=far, **protocol
    )
    rates = report.summary().pivot(index=["metric", "target", "k"], columns="method", values="mean")
    change = rates["localscore"] - rates["baseline"]
    return {key: -value if key[0] == "fnir" else value for key, value in change.items()}


def rows(predictor, gains, targets, k, measured):
    for metric, target, gain in zip(("fnir", "tar"), targets, gains, strict=True):
        value, low, high = (
            (gain, np.nan, np.nan) if np.isscalar(gain) else (gain.value, gain.low, gain.high)
        )
        yield {
            "predictor": predictor, "metric": metric, "target": target, "k": k,
            "value": value, "low": low, "high": high, "measured": measured[metric, target, k],
        }  # fmt: skip


def same_subjects(embeddings, labels, similarity, seed):
    """Each predictor against ``evaluate``, on the data that the statistics came from."""
    data = halved(embeddings, labels, similarity, seed)
    stats, measured = ls.measure(*data, k=KS, rng=seed), measured_gains(data, TARGETS, rng=seed)
    for fpir, far in TARGETS:
        for k, gains in ls.theory.predict(stats, fpir=fpir, far=far).by_k.items():
            yield from rows("profile", gains, (fpir, far), k, measured)
    for k in KS if seed == FIRST_SEED else ():
        moments = replace(stats.for_k(k), profile=None)
        eight = replace(moments, rho_mated=None, rho_non_mated=None, mu_top=None, sigma_top=None)
        for name, given in {"moments, correlations, top": moments, "eight moments": eight}.items():
            found = ls.theory.predict(given)
            yield from rows(name, (found.fnir_gain, found.tar_gain), TARGETS[0], k, measured)
        implied = found.theorem.open_set.gain, found.theorem.verification.gain
        yield from rows("Theorem 1", implied, TARGETS[0], k, measured)


def other_subjects(embeddings, labels, similarity, seed):
    """A pilot of a third of the subjects, against ``evaluate`` on the rest."""
    subjects = np.random.default_rng(seed).permutation(np.unique(labels))
    chosen = np.isin(labels, subjects[: len(subjects) // 3])
    pilot, rest = (halved(embeddings[r], labels[r], similarity, seed) for r in (chosen, ~chosen))
    own, measured = (measured_gains(data, TARGETS[:1], rng=seed) for data in (pilot, rest))
    for k, gains in ls.theory.predict(ls.measure(*pilot, k=KS, rng=seed)).by_k.items():
        yield from rows("predict", gains, TARGETS[0], k, measured)
        simple = own["fnir", TARGETS[0][0], k], own["tar", TARGETS[0][1], k]
        yield from rows("measure the pilot", simple, TARGETS[0], k, measured)


def far_beyond(generate, similarity):
    """A pilot of 150 subjects, against ten times the gallery, also at lower rates."""
    embeddings, labels = generate(np.random.default_rng(FIRST_SEED), subjects=150 + 2000)
    pilot = halved(embeddings[labels < 150], labels[labels < 150], similarity, FIRST_SEED)
    half = ls.protocol.enrol_half(embeddings, labels)
    kept, asked = half & (labels >= 150) & (labels < 150 + 1500), ~half & (labels >= 150)
    gallery = ls.Gallery(embeddings[kept], labels[kept], similarity=similarity)
    targets = [(0.01, 1e-3), (1e-3, 1e-5)]
    stats = ls.measure(*pilot, k=KS)
    measured = measured_gains((gallery, embeddings[asked], labels[asked]), targets)
    for fpir, far in targets:
        for k, gains in ls.theory.predict(stats, fpir=fpir, far=far, subjects=1500).by_k.items():
            yield from rows("predict", gains, (fpir, far), k, measured)


def scores(cases):
    """Errors and widths are in points. Signs count where the measured gain passes a point."""
    moved = cases[cases["measured"].abs() > 0.01]
    inside = cases["measured"].between(cases["low"], cases["high"])
    return pd.Series({
        "cases": len(cases),
        "r": cases["value"].corr(cases["measured"]),
        "error": 100 * (cases["value"] - cases["measured"]).abs().mean(),
        "signs": f"{(moved['value'] * moved['measured'] > 0).sum()}/{len(moved)}",
        "covered": inside.mean() if cases["low"].notna().any() else np.nan,
        "width": 100 * (cases["high"] - cases["low"]).median(),
    })  # fmt: skip


def show(title, cases, by):
    table = cases.groupby(by, sort=False).apply(scores, include_groups=False).sort_index()
    print(f"\n{title}\n{table.to_string(float_format='{:.3f}'.format, na_rep='')}", flush=True)
    return table


def show_targets(same, other):
    print("\nTargets, at FPIR 1% and FAR 0.1%")
    for group in same.index.unique("group"):
        fnir, tar = (
            same.loc["fnir", 0.01, "profile", group],
            same.loc["tar", 1e-3, "profile", group],
        )
        covered = other.loc["fnir", "predict", group], other.loc["tar", "predict", group]
        right, moved = fnir["signs"].split("/")
        for claim, value, met in [
            ("FNIR gain r >= 0.95", f"{fnir['r']:.3f}", fnir["r"] >= 0.95),
            ("FNIR gain error <= 1.2 points", f"{fnir['error']:.2f}", fnir["error"] <= 1.2),
            ("FNIR gain sign right", fnir["signs"], right == moved),
            ("TAR gain r >= 0.9", f"{tar['r']:.3f}", tar["r"] >= 0.9),
            *[
                (f"{name} pilot coverage >= 90%", f"{row['covered']:.1%}", row["covered"] >= 0.9)
                for name, row in zip(("FNIR", "TAR"), covered, strict=True)
            ],
        ]:
            print(f"  {group:10} {claim:30} {value:>8}  {'met' if met else 'MISSED'}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draws", type=int, default=5, help="gallery/probe draws of each set")
    parser.add_argument("--figure", type=Path, help="draw Fig. 4 for the first draw")
    arguments = parser.parse_args()
    sets, seeds = list(data_sets()), range(FIRST_SEED, FIRST_SEED + arguments.draws)

    def run(experiment):
        return pd.DataFrame(
            {"group": group, "set": name} | row
            for (group, name, *data), similarity, seed in product(sets, SIMILARITIES, seeds)
            for row in experiment(*data, similarity, seed)
        )

    same = show("The same subjects", run(same_subjects), ["metric", "target", "predictor", "group"])
    pilots = run(other_subjects)
    other = show("From a pilot of a third", pilots, ["metric", "predictor", "group"])
    show("The same, by set", pilots[pilots["predictor"] == "predict"], ["metric", "set"])
    generators = populations.DEVELOPMENT + populations.HELD_OUT
    beyond = [row for case in product(generators, SIMILARITIES) for row in far_beyond(*case)]
    show("From 150 generated subjects to 1,500", pd.DataFrame(beyond), ["metric", "target"])
    show_targets(same, other)
    if arguments.figure:
        named = {
            (name, similarity): halved(*data, similarity, FIRST_SEED)
            for (_, name, *data), similarity in product(sets, SIMILARITIES)
        }
        table = ls.protocol.check_predictions(named, k=KS, rng=FIRST_SEED)
        table["dataset"] = [name for name, _ in table["dataset"]]
        ls.figures.save(ls.figures.figure4(table), arguments.figure, dpi=130)


if __name__ == "__main__":
    main()
