"""Do calibrated thresholds hold for people who played no part in them? Prints docs/watchlist.md's.

Each draw enrols half of the samples of some subjects, and calibrates on those alone. Every sample
of the other subjects is then a stranger.
"""

import argparse
import os
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import localscore as ls

SETS = (
    "lfw_dlib", "yaleb_dlib", "librispeech_ge2e", "lfw_facenet", "speechocean_campplus",
    "gaitpdb_force", "pku_reid_osnet", "ecgid_beats", "omniglot_conv4",
)  # fmt: skip
METHODS = ("baseline", "localscore", "fitted", "learned")
FPIR, FAR = 0.01, 0.001
MOST_STRANGERS = 2000


def ratios(gallery, strangers):
    """FPIR and FAR as multiples of their targets. Each stranger claims every subject in turn."""
    scores = gallery.score(strangers)
    fpir = gallery.identify(strangers).accepted.mean()
    return fpir / FPIR, (scores > gallery.calibration.far_threshold).mean() / FAR


def one_draw(x, y, method, seed, path):
    """The ratios with all the subjects at once, and after tripling a saved gallery."""
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(seed)
    people = rng.permutation(np.unique(y))
    half = ls.protocol.enrol_half(x, y, rng=rng)
    count = min(100, 2 * len(people) // 3)
    start = min(100, 2 * len(people) // 9)
    found = []
    for first, last in ((count, count), (start, 3 * start)):
        strangers = rng.permutation(x[np.isin(y, people[last:])])[:MOST_STRANGERS]
        rows, later = (half & np.isin(y, some) for some in (people[:first], people[first:last]))
        gallery = ls.Gallery(x[rows], y[rows])
        try:
            gallery.calibrate(FPIR, FAR, method)
        except ValueError:  # Too few samples so far. Start from a rate that they resolve.
            gallery.calibrate(0.05, 0.05, method)
        gallery.save(path)
        if later.any():
            with ls.Gallery.updating(path) as gallery:
                gallery.add(x[later], y[later])
                if gallery.calibration.targets.fpir != FPIR:
                    gallery.calibrate(FPIR, FAR)
        found += ratios(ls.Gallery.load(path), strangers)
    return count, *found


def real_sets(methods, draws):
    data, rows = Path(os.environ["LOCALSCORE_TEST_DATA"]) / "embeddings", []
    with tempfile.TemporaryDirectory() as folder:
        for name in SETS:
            samples = ls.io.read_embeddings(data / f"{name}.npz")
            x, y = samples.embeddings.astype(np.float32), samples.labels
            for method in methods:
                found = Parallel(-1)(
                    delayed(one_draw)(x, y, method, seed, Path(folder, f"{seed}.npz"))
                    for seed in range(1000, 1000 + draws)
                )
                rows.append((name, method, *np.mean(found, axis=0)))
    names = ["subjects", "FPIR", "FAR", "FPIR, tripled", "FAR, tripled"]
    table = pd.DataFrame(rows, columns=["set", "method", *names])
    print(table.round(2).to_string(index=False))
    print(table.groupby("method", sort=False)[names[1:]].mean().round(2))


def people(rng, subjects, samples, width=32):
    """Subjects whose samples score much alike, and who differ in how noisy they are."""
    centres = rng.normal(size=(subjects, 1, width))
    noise = 0.6 * rng.lognormal(0, 0.3, (subjects, 1, 1))
    x = centres + noise * rng.normal(size=(subjects, samples, width))
    return x.reshape(-1, width).astype(np.float32), np.arange(subjects).repeat(samples)


def confidence(methods, draws):
    for subjects, fpir in ((100, 0.05), (400, 0.01)):
        for method in methods:
            found = []
            for rng in map(np.random.default_rng, range(1000, 1000 + draws)):
                gallery = ls.Gallery(*people(rng, subjects, 6))
                gallery.calibrate(fpir, method=method, confidence=0.95)
                found.append(gallery.identify(people(rng, 100_000, 1)[0]).accepted.mean() / fpir)
            held, mean = np.mean(np.array(found) <= 1), np.mean(found)
            print(f"{subjects} subjects, FPIR {fpir:.0%}, {method}: held {held:.0%}, {mean:.2f}x")


def speed(methods):
    x, y = people(np.random.default_rng(0), 20_000, 5, 512)
    for method in methods:
        ls.Gallery(x[:2000], y[:2000]).calibrate(FPIR, FAR, method)
        for far in (None, FAR):
            gallery, started = ls.Gallery(x, y), time.perf_counter()
            gallery.calibrate(FPIR, far, method)
            print(f"100,000 x 512, {method}, far={far}: {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["real", "confidence", "speed"])
    parser.add_argument("--methods", nargs="+", default=METHODS)
    parser.add_argument("--draws", type=int, default=100)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if "real" in options.parts:
        real_sets(options.methods, options.draws)
    if "confidence" in options.parts:
        confidence(options.methods, options.draws)
    if "speed" in options.parts:
        speed(options.methods)
