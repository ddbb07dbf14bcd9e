"""Slow, obvious twins of the field's metrics."""

import numpy as np


def min_dcf(genuine, impostor, prior):
    costs = [
        prior * np.mean(genuine <= threshold) + (1 - prior) * np.mean(impostor > threshold)
        for threshold in [-np.inf, *genuine, *impostor]
    ]
    return min(costs) / min(prior, 1 - prior)


def fold_accuracies(scores, mated, folds):
    found = []
    for fold in np.unique(folds):
        test = folds == fold
        levels = np.unique(scores[~test])
        cuts = [-np.inf, *(levels[1:] + levels[:-1]) / 2, np.inf]
        right = [np.sum((scores[~test] > cut) == mated[~test]) for cut in cuts]
        found.append(np.mean((scores[test] > cuts[np.argmax(right)]) == mated[test]))
    return found


def retrieval(scores, labels, truth, cameras=None, own=None, trapezoid=False):
    """Each probe's average precision and first rank, for the probes that have a mate."""
    found = []
    for probe, (row, label) in enumerate(zip(scores, truth, strict=True)):
        kept = np.ones(len(labels), bool)
        if cameras is not None:
            kept = (labels != -1) & ~((labels == label) & (cameras == own[probe]))
        same = labels[kept] == label
        same = same[np.lexsort((same, -row[kept]))]
        if same.any() and label != -1:
            precision = np.cumsum(same) / np.arange(1, len(same) + 1)
            if trapezoid:
                precision = (precision + np.r_[1, precision[:-1]]) / 2
            found.append((precision[same].mean(), same.argmax() + 1))
    return np.array(found).T


def group_counts(errors, groups, first, second):
    """Each group's errors, trials and distinct subjects."""
    masks = [groups == group for group in np.unique(groups)]
    return np.array([(errors[m].sum(), m.sum(), len({*first[m], *second[m]})) for m in masks]).T
