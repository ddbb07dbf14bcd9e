"""Time and memory as jobs grow tenfold, and on the largest inputs, as a Markdown table.

Usage: python benchmarks/scale.py [growth] [evaluate] [uneven] [mapped] [recognizability] [figures]

Memory is the peak beyond the inputs. ``mapped`` writes a temporary file of 4 GB.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import generated
import numba
import numpy as np
from harness import best_time, python, time_and_memory

import localscore as ls
from localscore._machine import thread_count


def _compared(x, y, probes, truth):
    methods = "baseline", "localscore", "fitted"
    return ls.evaluate(ls.Gallery(x, y, copy=False), probes, truth, method=methods)


def _jobs(factor):
    """Each job with one of its sizes multiplied by ``factor``."""
    x, y, probes, truth = generated.sides(20_000 * factor, 2000, 128)
    small = generated.sides(2000, 2000 * factor, 128)
    scores = np.random.default_rng(0).normal(size=15_000_000 * factor)
    model, ks = ls.sim.UnitCircle(), {"k": range(1, 101)}

    def score(pooling):
        return ls.Gallery(*small[:2]).search(small[2], pooling=pooling)

    return {
        "Build and search, 20,000 samples": lambda: ls.Gallery(x, y).search(probes),
        "`evaluate`, 20,000 samples": lambda: _compared(x, y, probes, truth),
        "`evaluate` and `gains`, 2,000 probes": lambda: _compared(*small).gains(),
        "`measure`, 2,000 probes": lambda: ls.measure(ls.Gallery(*small[:2]), *small[2:]),
        "Clustering, 20,000 samples": lambda: ls.Gallery(x, y, clusters=3),
        "Fitting `fitted`, 20,000 samples": lambda: ls.Gallery(x, y).fit(),
        "Fitting `learned`, 20,000 samples": lambda: ls.Gallery(x, y).fit(method="learned"),
        "EVM, 2,000 probes": partial(score, "evm"),
        "Re-ranking, 2,000 probes": partial(score, "rerank"),
        "TAR, 15 million scores": lambda: ls.metrics.tar_at_far(scores[:9999] + 4, scores),
        "Sweep of k, 1,000 trials": lambda: ls.sim.sweep(
            model, ks, trials=1000 * factor, rng=0, n_jobs=1, progress=False
        ),
    }


def growth():
    usual, tenfold = _jobs(1), _jobs(10)
    for job, run in usual.items():
        run()
        yield job, "As named", *time_and_memory(run)
        yield job, "Tenfold", *time_and_memory(tenfold[job])


def _warm():
    _compared(*generated.sides(20_000, 500, 32)).gains()


def _evaluate(x, y, probes, truth):
    _warm()
    return time_and_memory(lambda: _compared(x, y, probes, truth).gains())


def evaluate():
    sides = generated.sides(200_000, 20_000, 512)
    yield "Gallery, `evaluate` and `gains`", "20,000 × 200,000 × 512", *_evaluate(*sides)


def uneven():
    y = np.r_[np.zeros(100_000, int), np.arange(1, 5001)]
    truth = np.r_[np.zeros(2000, int), np.arange(1, 5001)]
    sides = generated.embeddings(y, 512, 1), y, generated.embeddings(truth, 512, 2), truth
    size = "7,000 probes; one subject of 100,000 samples and 5,000 of one; 512-d"
    yield "Gallery, `evaluate` and `gains`", size, *_evaluate(*sides)


@numba.njit
def _four_cycles_each(steps):
    value = steps
    for step in range(steps):
        value = (value * value) ^ step  # Three cycles and one, and each waits for the last.
    return value


def mapped():
    _warm()
    y, truth = np.arange(2_000_000) // 10, np.arange(10_000) * 20
    probes, built = generated.embeddings(truth, 512, 2), []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "gallery.npy")
        generated.embeddings(
            y, 512, 1, out=np.lib.format.open_memmap(path, "w+", "f4", (len(y), 512))
        )

        def build():
            built.append(ls.Gallery(np.load(path, mmap_mode="r"), y, copy=False))
            built[0].search(probes[0])

        yield (
            "Centres and index of a memory-mapped gallery",
            "2,000,000 × 512",
            *time_and_memory(build),
        )
        seconds, size = time_and_memory(lambda: built[0].search(probes))
        built.clear()
    rate, clock = (
        2 * 10_000 * 2_200_000 * 512 / seconds,
        4e8 / best_time(partial(_four_cycles_each, 10**8))[0],
    )
    share = rate / (
        256 * clock * thread_count()
    )  # Two 512-bit VNNI units make 256 operations a cycle.
    reached = f"{rate / 1e12:.2f} Top/s, {share:.0%} of the int8 peak at {clock / 1e9:.1f} GHz"
    yield "Search in it", f"10,000 probes: {reached}", seconds, size


def recognizability():
    from bench_recognizability import scale

    return scale()


def figures():
    from bench_sweeps import figures_cost

    yield (
        "`localscore figures`, first compile included",
        "1,000 trials; all memory counted",
        *figures_cost(),
    )


PARTS = {
    part.__name__: part for part in (growth, evaluate, uneven, mapped, recognizability, figures)
}

if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        for job, size, seconds, memory in PARTS[sys.argv[2]]():
            print(f"| {job} | {size} | {seconds:.3g} s | {memory / 1e6:,.0f} MB |")
    else:
        print("| Job | Size | Time | Memory |\n|---|---|---:|---:|")
        for name in sys.argv[1:] or PARTS:
            print(python(__file__, "--child", name), end="", flush=True)
