"""How well ``theory.predict`` and simulations of a profile agree with ``evaluate``.

    python benchmarks/prediction.py [whole] [typed] [pilots] [settle] [swept] [--figure fig4.png]

Real data are read from the folder named by LOCALSCORE_TEST_DATA, and skipped without it.
"""

import argparse
import functools
import io
import os
import tarfile
import warnings
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import populations
from PIL import Image

import localscore as ls

KS = [1, 2, 4]
SIMILARITIES = ("cosine", "euclidean")
SEED = 200  # Lower seeds were seen while the model was chosen.
PILOTS, DRAWS = 40, 5
OPTIONAL = dict.fromkeys(["rho_mated", "rho_non_mated", "mu_top", "sigma_top"])


def eigenfaces(archive):
    """Whitened principal components of small pictures: a weak system, unlike any encoder."""
    with tarfile.open(archive) as tar:
        files = [member for member in tar if member.isfile()]
        contents = [io.BytesIO(tar.extractfile(one).read()) for one in files]
    pictures = [np.ravel(Image.open(one).resize((24, 28))) for one in contents]
    pixels = np.array(pictures, float)
    components = np.linalg.svd(pixels - pixels.mean(axis=0), full_matrices=False)[0]
    return components[:, :60], np.array([Path(one.name).parent.name for one in files])


def data_sets():
    """Group, name, embeddings and labels of every data set."""
    if folder := os.environ.get("LOCALSCORE_TEST_DATA"):
        for path in sorted(Path(folder, "embeddings").glob("*.npz")):
            with np.load(path) as stored:
                if path.stem != "orl_dlib":  # It has no errors to remove.
                    yield "real", path.stem, stored["embeddings"], stored["labels"]
        for path in sorted(Path(folder, "images").glob("*.tar")):
            yield "held out", f"{path.stem}_eigenfaces", *eigenfaces(path)
    groups = {"generated": populations.DEVELOPMENT, "held out": populations.HELD_OUT}
    for group, generators in groups.items():
        for generate in generators:
            yield group, generate.__name__, *generate(np.random.default_rng(SEED))


def halved(embeddings, labels, seed, similarity="cosine"):
    distinct = np.sort(np.unique(embeddings, axis=0, return_index=True)[1])
    embeddings, labels = embeddings[distinct], labels[distinct]
    enrolled = ls.protocol.enrol_half(embeddings, labels, rng=seed)
    gallery = ls.Gallery(embeddings[enrolled], labels[enrolled], similarity=similarity)
    return gallery, embeddings[~enrolled], labels[~enrolled]


def measured(embeddings, labels, seed, similarity="cosine", rank=1):
    """The statistics, and ``evaluate``'s gains by metric and k."""
    data = halved(embeddings, labels, seed, similarity)
    options = {"k": KS, "rng": seed, "allow_overlap": True}
    methods = ["baseline", "localscore"]
    report = ls.evaluate(*data, method=methods, fpir=0.01, far=1e-3, rank=rank, **options)
    gains = report.gains(500).set_index(["metric", "k"], drop=False)
    return ls.measure(*data, **options), gains


def beside(prediction, gains):
    """Each of ``evaluate``'s rows, with the predicted gain for it."""
    for row in gains.itertuples():
        yield row, getattr(prediction.by_k[row.k], row.metric)


def whole(embeddings, labels):
    """The profile against ``evaluate``, on the data that the statistics came from."""
    for similarity, rank in product(SIMILARITIES, (1, 20)):
        stats, gains = measured(embeddings, labels, SEED, similarity, rank)
        for row, gain in beside(ls.theory.predict(stats, rank=rank), gains):
            decided = row.verdict in ("helps", "hurts")
            if rank == 1 or row.metric == "fnir":
                yield {
                    "case": f"{row.metric}, rank {rank}",
                    "error": 100 * abs(gain.value - row.gain),
                    "baseline error": 100 * abs(gain.baseline - row.baseline),
                    "same verdict": float(gain.verdict == row.verdict) if decided else np.nan,
                    "opposite": float({gain.verdict, row.verdict} == {"helps", "hurts"}),
                }


def typed(embeddings, labels):
    """Moments and the baseline, against ``evaluate`` and against always saying "no change"."""
    for similarity in SIMILARITIES:
        stats, gains = measured(embeddings, labels, SEED, similarity)
        for row in gains.itertuples():
            twelve = replace(stats.for_k(row.k), profile=None, rank1=None)
            cases = {"8 moments": replace(twelve, **OPTIONAL), "12 moments": twelve}
            if row.metric == "tar":
                cases["12 and rank-1"] = replace(twelve, rank1=stats.profile.whole.rank1)
            sides = ls.theory.predict(twelve).theorem
            implied = (sides.open_set if row.metric == "fnir" else sides.verification).gain
            yield {
                "case": f"{row.metric}, Theorem 1",
                "error": 100 * abs(implied - row.gain),
                "no change": 100 * abs(row.gain),
            }
            for case, given in cases.items():
                prediction = ls.theory.predict(given, **{f"baseline_{row.metric}": row.baseline})
                gain = getattr(prediction, f"{row.metric}_gain")
                yield {
                    "case": f"{row.metric}, {case}",
                    "error": 100 * abs(gain.value - row.gain),
                    "no change": 100 * abs(row.gain),
                    "covered": float(gain.low <= row.gain <= gain.high),
                    "width": 100 * (gain.high - gain.low),
                }


def pilots(embeddings, labels):
    """Pilots of a third of the subjects, or a ninth of many, and galleries 3 or 9 times theirs."""
    subjects, rng = np.unique(labels), np.random.default_rng(SEED)

    @functools.cache
    def drawn(part):
        runs = []
        for seed in range(SEED, SEED + (PILOTS if part > 1 else DRAWS)):
            chosen = np.isin(labels, rng.choice(subjects, len(subjects) // part, replace=False))
            runs.append(measured(embeddings[chosen], labels[chosen], seed))
        return runs, sum(gains[["gain", "baseline"]] for _, gains in runs) / len(runs)

    for part in (3, 9) if len(subjects) > 600 else (3,):
        runs, mean = drawn(part)
        for stats, gains in runs:
            for row, gain in beside(ls.theory.predict(stats), gains):
                own = mean.loc[row.Index]
                yield covering(f"{row.metric}, k = {row.k}, 1/{part}", gain, own) | {
                    "evaluate covered": float(row.low <= own["gain"] <= row.high),
                    "width over evaluate's": (gain.high - gain.low) / max(row.high - row.low, 1e-9),
                }
        for times in sorted({3, part}):
            ((large, _), *_), mean = drawn(part // times)
            sizes = {"fnir": large.subjects, "tar": large.profile.whole.subjects}
            for (stats, _), (metric, size) in product(runs, sizes.items()):
                for k, gains in ls.theory.predict(stats, subjects=size).by_k.items():
                    case = f"{metric}, k = {k}, 1/{part}, times {times}"
                    yield covering(case, getattr(gains, metric), mean.loc[metric, k])


def covering(case, gain, truth):
    return {
        "case": case,
        "covered": float(gain.low <= truth["gain"] <= gain.high),
        "baseline covered": float(gain.baseline_low <= truth["baseline"] <= gain.baseline_high),
        "width": 100 * (gain.high - gain.low),
    }


def settle(embeddings, labels):
    """Where a pilot of a sixth can't tell, and the set is as large as it asks for: does that?"""
    subjects, rng = np.unique(labels), np.random.default_rng(SEED)

    def predicted(size, seed):
        chosen = np.isin(labels, rng.choice(subjects, size, replace=False))
        data = halved(embeddings[chosen], labels[chosen], seed)
        return ls.theory.predict(ls.measure(*data, k=KS, rng=seed, allow_overlap=True)).by_k

    for seed in range(SEED, SEED + 20) if len(subjects) >= 120 else ():
        for k, gains in predicted(min(len(subjects) // 6, 60), seed).items():
            if (size := gains.fnir.subjects_to_settle or np.inf) <= len(subjects):
                verdict = predicted(size, seed)[k].fnir.verdict
                yield {"case": "fnir", "settled": float(verdict != "can't tell")}


def swept(embeddings, labels):
    """A sweep of the measured profile against ``evaluate``."""
    stats, gains = measured(embeddings, labels, SEED)
    trials = int(np.clip(3e8 / stats.impostor_scores, 20, 400))
    for k in KS[::2]:
        model = ls.sim.ScoreMatrices(stats.for_k(k))
        result = ls.sim.sweep(model, trials=trials, rng=SEED, n_jobs=1, progress=False)
        for metric, rows in result.summary().groupby("metric"):
            baseline, localscore = rows["mean"]
            gain = (localscore - baseline) * (-1 if metric == "fnir" else 1)
            errors = 100 * abs(gains.loc[(metric, k), ["gain", "baseline"]] - [gain, baseline])
            yield {
                "case": f"{metric}, k = {k}",
                "error": errors["gain"],
                "baseline error": errors["baseline"],
                "within 1.5": float(errors.max() <= 1.5),
            }


def show(cases, by):
    """Means, but medians of widths. Errors and widths are in points."""
    columns = cases.select_dtypes("number").columns
    groups = cases.groupby(by)
    table = groups.agg({name: "median" if "width" in name else "mean" for name in columns})
    table.insert(0, "cases", groups.size())
    if "no change" in table:
        table["ratio"] = table["error"] / table["no change"]
    print(table.to_string(float_format="{:.2f}".format, na_rep=""), end="\n\n", flush=True)


def main():
    experiments = {one.__name__: one for one in (whole, typed, pilots, settle, swept)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(experiments)}")
    parser.add_argument("--by-set", action="store_true", help="also show each data set")
    parser.add_argument("--figure", type=Path, help="draw Fig. 4 for the real sets")
    arguments, sets = parser.parse_args(), list(data_sets())
    warnings.simplefilter("ignore")
    for name in arguments.names or (() if arguments.figure else experiments):
        print(experiments[name].__doc__)
        cases = pd.DataFrame(
            {"group": group, "set": label} | row
            for group, label, *data in sets
            for row in experiments[name](*data)
        )
        show(cases, ["case", "group"])
        if arguments.by_set:
            show(cases, ["case", "set"])
    if arguments.figure:
        real = {name: halved(*data, SEED) for group, name, *data in sets if group == "real"}
        table = ls.protocol.check_predictions(real, k=KS, rng=SEED, allow_overlap=True)
        ls.figures.save(ls.figures.figure4(table), arguments.figure, dpi=130)


if __name__ == "__main__":
    main()
