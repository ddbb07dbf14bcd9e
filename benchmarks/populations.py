"""Generated populations, unlike each other, on which to test the gain predictor.

Each function returns embeddings and labels. ``DEVELOPMENT`` guided the choice of the model;
``HELD_OUT`` played no part in that.
"""

import numpy as np

import localscore as ls


def _unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def views(rng, subjects=240, samples=16, dimensions=32):
    """Each subject has three view clusters, as in the paper's Fig. 1."""
    labels = np.repeat(np.arange(subjects), samples)
    centres = rng.normal(size=(subjects, 1, dimensions))
    clusters = centres + 0.8 * rng.normal(size=(subjects, 3, dimensions))
    points = clusters[labels, rng.integers(3, size=len(labels))]
    return points + 0.65 * rng.normal(size=points.shape), labels


def quality(rng, subjects=300, dimensions=64):
    """Uneven numbers of samples, of which the poor ones drift to a common direction."""
    labels = np.repeat(np.arange(subjects), rng.integers(4, 24, size=subjects))
    good = rng.beta(4, 1.5, size=(len(labels), 1))
    centres, sink = rng.normal(size=(subjects, dimensions)), rng.normal(size=dimensions)
    noise = 0.8 * rng.normal(size=(len(labels), dimensions))
    return _unit(good * centres[labels] + 0.7 * (1 - good) * sink + noise), labels


def timings(rng, subjects=51, samples=120, dimensions=31):
    """Skewed positive features, with a tempo, a steadiness and drifting sessions per subject."""
    labels = np.repeat(np.arange(subjects), samples)
    habits = 0.35 * rng.normal(size=(subjects, 1, dimensions))
    habits += 0.25 * rng.normal(size=(subjects, 1, 1))
    sessions = habits + 0.08 * rng.normal(size=(subjects, 8, dimensions)).cumsum(axis=1)
    steadiness = rng.lognormal(-1.6, 0.3, size=(subjects, 1))
    logs = sessions[labels, rng.integers(8, size=len(labels))]
    logs += steadiness[labels] * rng.standard_t(5, size=logs.shape)
    return np.exp(logs + rng.normal(-1.8, 0.4, size=dimensions)), labels


def blobs(rng, subjects=150, samples=12, dimensions=16):
    """Plain Gaussian clusters, where the centre is already the best summary."""
    labels = np.repeat(np.arange(subjects), samples)
    centres = rng.normal(size=(subjects, dimensions))
    return centres[labels] + 0.55 * rng.normal(size=(len(labels), dimensions)), labels


def filaments(rng, subjects=120, samples=30, dimensions=20):
    """Each subject's samples lie along a curve, like a gait cycle."""
    labels = np.repeat(np.arange(subjects), samples)
    angle = rng.uniform(0, 2 * np.pi, size=len(labels))
    weights = np.c_[np.ones_like(angle), np.cos(angle), 0.7 * np.sin(2 * angle)]
    points = np.einsum("nb,nbd->nd", weights, rng.normal(size=(subjects, 3, dimensions))[labels])
    return points + 0.55 * rng.normal(size=points.shape), labels


def families(rng, subjects=270, samples=10, dimensions=48):
    """Subjects come in look-alike threes, in an uncentred space, with heavy-tailed noise."""
    labels = np.repeat(np.arange(subjects), samples)
    centres = rng.normal(size=(subjects // 3 + 1, dimensions))[np.arange(subjects) // 3]
    centres += 2 + 0.8 * rng.normal(size=centres.shape)
    scale = np.sqrt(8 / rng.chisquare(8, size=(len(labels), 1)))
    return centres[labels] + 0.8 * scale * rng.normal(size=(len(labels), dimensions)), labels


def cameras(rng, subjects=180, samples=20, dimensions=40):
    """Sparse non-negative features, with offsets that all subjects on one camera share."""
    labels = np.repeat(np.arange(subjects), samples)
    offsets = 0.7 * rng.normal(size=(6, dimensions))[rng.integers(6, size=len(labels))]
    points = rng.normal(size=(subjects, dimensions))[labels] + offsets
    return np.maximum(points + 0.6 * rng.normal(size=points.shape), 0), labels


def mislabelled(rng, subjects=240):
    """Classes of uneven size with two views, where one sample in fifty has the wrong label."""
    model = ls.sim.Sphere(
        subjects + 1, 12, 0.6, 1.5 / (subjects + 1), views=2, uneven=0.5, label_noise=0.02
    )
    drawn = model.draw(rng)
    return drawn.gallery, drawn.gallery_labels


def blurred(rng, subjects=210):
    """Three views in 128 dimensions, with one sample in ten close to unrecognizable."""
    return ls.sim.ViewClusters(subjects, 14, sigma=0.6, poor=0.1).identities(rng)[:2]


def crowded(rng, subjects=180, samples=14, dimensions=8):
    """Few dimensions, skewed centres, and a stretch of each subject's own."""
    labels = np.repeat(np.arange(subjects), samples)
    centres = rng.gamma(3, size=(subjects, dimensions)) - 3
    stretch = rng.lognormal(-1.1, 0.5, size=(subjects, dimensions))
    return centres[labels] + stretch[labels] * rng.laplace(size=(len(labels), dimensions)), labels


def sessions(rng, subjects=300, dimensions=96):
    """Two to six sessions of three samples, each session with an offset in a shared subspace."""
    owners = np.repeat(np.arange(subjects), rng.integers(2, 7, size=subjects))
    channel = rng.normal(size=(len(owners), 8)) @ rng.normal(size=(8, dimensions))
    points = (rng.normal(size=(subjects, dimensions))[owners] + 0.35 * channel).repeat(3, axis=0)
    return points + 1.1 * rng.normal(size=points.shape), owners.repeat(3)


DEVELOPMENT = (views, quality, timings, blobs, filaments, families, cameras)
HELD_OUT = (mislabelled, blurred, crowded, sessions)
