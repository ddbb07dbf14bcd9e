"""Embeddings for timing: one random centre a subject, and noise that leaves some errors."""

import numpy as np


def embeddings(labels, dimensions, seed, *, offset=0.0, out=None):
    """float32 samples of these subjects. ``offset`` moves them all from 0, as dlib's are."""
    rng = np.random.default_rng(seed)
    centres = np.random.default_rng(0).standard_normal((labels.max() + 1, dimensions), np.float32)
    out = np.empty((len(labels), dimensions), np.float32) if out is None else out
    for start in range(0, len(labels), 1 << 15):
        some = labels[start : start + (1 << 15)]
        noise = rng.standard_normal((len(some), dimensions), np.float32)
        out[start : start + len(some)] = centres[some] + 0.13 * dimensions**0.5 * noise + offset
    return out


def sides(samples, probes, dimensions, *, each=10, offset=0.0):
    """A gallery with ``each`` samples a subject, its labels, mated probes, and theirs."""
    labels = np.arange(samples) // each
    truth = np.random.default_rng(3).integers(labels.max() + 1, size=probes)
    gallery = embeddings(labels, dimensions, 1, offset=offset)
    return gallery, labels, embeddings(truth, dimensions, 2, offset=offset), truth


def unit(vectors):
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]


def centres(samples, labels):
    """Unit centres of samples that are sorted by label."""
    return unit(np.add.reduceat(unit(samples), np.flatnonzero(np.diff(labels, prepend=-1))))
