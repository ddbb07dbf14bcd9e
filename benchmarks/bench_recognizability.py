"""Recognizability labels, aggregation, EDC and pair scoring against NumPy and SciPy."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import Race, python, race, time_and_memory
from scipy import sparse

import localscore as ls
from localscore import recognizability as recog
from localscore.io.ijb import read_pairs


def samples(count, identities, dimensions):
    """Noisy float32 samples of random identities, in no order."""
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.arange(count) % identities)
    centres = rng.standard_normal((identities, dimensions), np.float32)
    embeddings = rng.standard_normal((count, dimensions), np.float32)
    for start in range(0, count, 50_000):
        embeddings[start : start + 50_000] += centres[labels[start : start + 50_000]]
    return embeddings, labels


def sparse_sums(embeddings, codes, weights):
    shape = (codes.max() + 1, len(codes))
    return sparse.csr_array((weights, (codes, np.arange(len(codes)))), shape) @ embeddings


def blocked_labels(embeddings, labels):
    """Sparse centre sums, then float32 BLAS in blocks that fit the cache."""
    codes = np.unique(labels, return_inverse=True)[1]
    centres = sparse_sums(embeddings, codes, np.ones(len(codes), np.float32))
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    ccs, nnccs = np.empty((2, len(codes)), np.float32)
    step = max(256, (1 << 21) // len(centres))
    for start in range(0, len(codes), step):
        block = slice(start, start + step)
        scores = embeddings[block] @ centres.T
        own = np.arange(len(scores)), codes[block]
        ccs[block] = scores[own]
        scores[own] = -np.inf
        nnccs[block] = scores.max(axis=1)
    return (ccs - nnccs) / np.sqrt(np.einsum("ij,ij->i", embeddings, embeddings))


def sparse_aggregate(embeddings, templates, ccs, ccas):
    codes = np.unique(templates, return_inverse=True)[1]
    kept = (ccas > 0) | (np.bincount(codes, ccas > 0) == 0)[codes]
    weights = kept * np.maximum(ccs, 0)
    weights = np.where((np.bincount(codes, weights) == 0)[codes], kept, weights)
    weights /= np.bincount(codes, weights)[codes]
    return sparse_sums(embeddings, codes, weights.astype(np.float32))


def argsort_edc(scores, quality, threshold, limit=0.2):
    order = np.argsort(quality)
    ordered, wrong = quality[order], (scores < threshold)[order]
    starts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])
    error = np.cumsum(wrong[::-1])[::-1][starts] / (len(scores) - starts)
    return float(np.diff(np.minimum(starts / len(scores), limit), append=limit) @ error)


def gathered_pairs(templates, first, second):
    unit = templates / np.linalg.norm(templates, axis=1, keepdims=True)
    blocks = (slice(start, start + 256) for start in range(0, len(first), 256))
    return np.concatenate([np.einsum("ij,ij->i", unit[first[b]], unit[second[b]]) for b in blocks])


def close(ours, theirs):
    return np.allclose(ours, theirs, atol=1e-4)


def label_race(count, identities, dimensions):
    data = samples(count, identities, dimensions)
    size = f"{count:,} × {dimensions}, {identities:,} identities"
    peers = {"SciPy and BLAS": lambda: blocked_labels(*data)}
    return race("Recognizability labels", size, lambda: recog.labels(*data).ccas, peers, close)


def aggregation_race(count, templates, dimensions):
    data = samples(count, templates, dimensions)
    ccs, ccas = np.random.default_rng(1).normal(0.3, 0.3, (2, count))
    return race(
        "Template aggregation",
        f"{count:,} × {dimensions}, {templates:,} templates",
        lambda: recog.aggregate(*data, ccs=ccs, ccas=ccas),
        {"SciPy sparse product": lambda: sparse_aggregate(*data, ccs, ccas)},
        close,
    )


def edc_race(count):
    rng = np.random.default_rng(2)
    quality = rng.random(count)
    scores = quality + rng.standard_normal(count)
    threshold = float(np.quantile(scores, 0.05))
    return race(
        "EDC area",
        f"{count:,} pairs",
        lambda: ls.metrics.edc(scores, quality, threshold).area(),
        {"NumPy argsort": lambda: argsort_edc(scores, quality, threshold)},
        lambda ours, theirs: abs(ours - theirs) < 1e-9,
    )


def listed_pairs(count, templates):
    """Pairs in IJB-C's order: each gallery template against every probe template."""
    enrolled = max(1, templates // 6)
    first, second = np.divmod(np.arange(count), templates - enrolled)
    return first % enrolled, second + enrolled


def pair_race(count, templates=23_000):
    rows, pairs = samples(templates, templates, 512)[0], listed_pairs(count, templates)
    return race(
        "Template pair scores",
        f"{count:,} pairs, 512-d",
        lambda: recog.score_pairs(rows, np.arange(templates), *pairs),
        {"NumPy gather": lambda: gathered_pairs(rows, *pairs)},
        close,
    )


def command_race(count, identities, dimensions):
    script = (
        "import sys; import numpy as np; sys.path.insert(0, sys.argv[2]);"
        "from bench_recognizability import blocked_labels; d = np.load(sys.argv[1]);"
        "print(blocked_labels(d['embeddings'], d['labels']).mean(dtype=float))"
    )
    embeddings, labels = samples(count, identities, dimensions)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.npz")
        np.savez(path, embeddings=embeddings, labels=labels)
        command = "-m", "localscore", "recognizability", "label", path, "--json"
        return race(
            "localscore recognizability label",
            f"{count:,} × {dimensions}, {identities:,} identities",
            lambda: json.loads(python(*command))["mean_ccas"],
            {
                "SciPy and BLAS script": lambda: float(
                    python("-c", script, path, Path(__file__).parent)
                )
            },
            close,
        )


def races(quick: bool) -> Iterator[Race]:
    yield label_race(10_000, 1_000, 128)
    yield aggregation_race(10_000, 1_000, 128)
    yield edc_race(100_000)
    yield pair_race(200_000 if quick else 2_000_000)
    if not quick:
        yield label_race(100_000, 10_000, 512)
        yield aggregation_race(470_000, 23_000, 512)
        yield edc_race(5_000_000)
        yield command_race(100_000, 10_000, 512)


def scale() -> Iterator[tuple[str, str, float, float]]:
    """(job, size, seconds, bytes beyond the inputs), at the largest sizes that the docs name."""
    for count in (100_000, 1_000_000):
        data = samples(count, count // 10, 512)
        recog.labels(data[0][:2000], data[1][:2000])  # Compiles.
        size = f"{count:,} × 512, {count // 10:,} identities"
        yield "Recognizability labels", size, *time_and_memory(lambda d=data: recog.labels(*d))
    del data
    embeddings, templates = samples(470_000, 23_000, 512)
    for count in (1_500_000, 15_000_000):
        job = "IJB pairs: read, aggregate, score, TAR"
        yield job, f"{count:,} pairs, 512-d", *_ijb_protocol(embeddings, templates, count)


def _ijb_protocol(embeddings, templates, count):
    import pyarrow as pa
    from pyarrow import csv

    def run():
        first, second, mated = read_pairs(path)
        built = recog.build_templates(embeddings, templates, media=np.arange(len(templates)) % 3)
        scores = recog.score_pairs(built.embeddings, built.ids, first, second)
        ls.metrics.tar_at_far(scores[mated], scores[~mated], [1e-3, 1e-4, 1e-6])

    columns = [*listed_pairs(count, 23_000), (np.arange(count) % 800 == 0).astype(np.uint8)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "template_pair_label.txt")
        plain = csv.WriteOptions(include_header=False, delimiter=" ")
        csv.write_csv(pa.table(columns, names=["a", "b", "mated"]), path, plain)
        return time_and_memory(run)
