"""What ``learned`` costs at scale, and whether its probabilities hold. Prints docs/learned.md's."""

import argparse
import time
from functools import partial

import numpy as np
import seaborn as sns
from harness import best_time, time_and_memory
from matplotlib.figure import Figure
from results import NINE, drawn

import localscore as ls
from localscore.figures import style

EDGES = np.linspace(0, 1, 11)
FEWEST = 100  # Probes in a bin that is drawn.


def people(rng, subjects, samples, width):
    x = 1.5 * rng.standard_normal((subjects, samples, width), np.float32)
    return x + rng.standard_normal((subjects, 1, width), np.float32)


def speed(options):
    for subjects, width in ((2000, 128), (20_000, 512)):
        x = people(np.random.default_rng(0), subjects, 6, width)
        gallery = ls.Gallery(x[:, :5].reshape(-1, width), np.arange(subjects).repeat(5))
        probes, size = x[:4000, 5].copy(), f"{len(gallery):,} x {width}"
        ls.Gallery(x[:500, :5].reshape(-1, width), np.arange(500).repeat(5)).calibrate(
            method="learned"
        )

        seconds, memory = time_and_memory(partial(gallery.search, probes[0], method="learned"))
        print(f"{size}: fit and first search {seconds:.1f} s, {memory / 1e6:.0f} MB")
        for batch in (probes, probes[:1]):
            ours, theirs = (
                best_time(partial(gallery.search, batch, method=method))[0]
                for method in ("learned", "localscore")
            )
            print(f"{size}: {len(batch):,} probes {1e3 * ours:.2f} ms, {ours / theirs:.1f}x Alg. 1")
        started = time.perf_counter()
        gallery.calibrate(0.01, method="learned")
        print(f"{size}: fit and calibrate {time.perf_counter() - started:.1f} s", flush=True)


def decisions(name, seed, share):
    """Each probe's probability, whether its best subject is right, and its weight in that mix."""
    x, y, half = drawn(name, seed)
    rows = half & np.isin(
        y, np.random.default_rng(seed).permutation(np.unique(y))[len(set(y)) // 5 :]
    )
    gallery = ls.Gallery(x[rows], y[rows])
    gallery.use(method="learned")
    best, truth = gallery.search(x[~half]), y[~half]
    chances = gallery.scoring.probabilities(gallery.compare(x[~half]), best.scores[:, 0], share)
    mated = np.isin(truth, gallery.subjects)
    weights = np.where(mated, share / mated.sum(), (1 - share) / (~mated).sum())
    return chances, best.labels[:, 0] == truth, weights


def reliability(options):
    figure = Figure(figsize=(9, 4), layout="constrained")
    axes, colours = figure.subplots(1, 2, sharey=True), sns.color_palette("colorblind")
    for ax, share in zip(axes, (0.5, 0.1), strict=True):
        ax.plot([0, 1], [0, 1], color="black", linewidth=0.8, linestyle="--")
        for name, colour in zip(NINE, colours, strict=False):
            draws = (decisions(name, seed, share) for seed in range(3000, 3000 + options.draws))
            chances, right, weights = map(np.concatenate, zip(*draws, strict=True))
            bins = np.digitize(chances, EDGES[1:-1])
            mass, said, seen = (np.bincount(bins, weights * v) for v in (1, chances, right))
            full = np.bincount(bins) >= FEWEST
            ax.plot(
                said[full] / mass[full],
                seen[full] / mass[full],
                marker="o",
                markersize=3,
                color=colour,
                label=name,
            )
            sure = chances > 0.99
            off, held = (
                np.abs(said - seen).sum() / mass.sum(),
                np.average(right[sure], 0, weights[sure]),
            )
            print(f"{share:.0%} enrolled, {name}: off by {off:.1%}; past 0.99, {held:.2%} right")
        ax.set(title=f"{share:.0%} of the probes are enrolled", xlabel="Stated probability")
    axes[0].set_ylabel("Share of best subjects that are right")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False)
    style.save(figure, options.plot)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "reliability"])
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--plot", default="reliability.png")
    options = parser.parse_args()
    for part in options.parts:
        {"speed": speed, "reliability": reliability}[part](options)
