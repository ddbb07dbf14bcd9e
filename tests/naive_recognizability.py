"""Slow, obvious twins of the recognizability kernels, and small generated inputs."""

import numpy as np
from PIL import Image, ImageFilter


def cosine(a, b):
    """Averaged over the last axis for part embeddings."""
    a, b = np.asarray(a, float), np.asarray(b, float)
    return np.mean((a * b).sum(axis=0) / np.linalg.norm(a, axis=0) / np.linalg.norm(b, axis=0))


def labels(embeddings, names, leave_one_out=False):
    embeddings, found = np.asarray(embeddings, float), []
    for row, (sample, name) in enumerate(zip(embeddings, names, strict=True)):
        own = (names == name) & ~(leave_one_out & (np.arange(len(names)) == row))
        ccs = cosine(sample, embeddings[own].mean(axis=0)) if own.any() else np.nan
        rivals = [embeddings[names == other].mean(axis=0) for other in set(names) - {name}]
        found.append((ccs, max(cosine(sample, rival) for rival in rivals)))
    return np.transpose(found)


def aggregate(embeddings, templates, ccs, ccas, method, media):
    found = []
    for template in np.unique(templates):
        rows = np.flatnonzero(templates == template)
        if method in ("filter", "both") and (ccas[rows] > 0).any():
            rows = rows[ccas[rows] > 0]
        weigh = method in ("weight", "both") and (ccs[rows] > 0).any()
        weights = np.maximum(ccs, 0) if weigh else np.ones(len(ccs))
        clips = [rows[media[rows] == medium] for medium in np.unique(media[rows])]
        clips = [clip for clip in clips if weights[clip].any()]
        means = [np.average(embeddings[clip], axis=0, weights=weights[clip]) for clip in clips]
        found.append(np.average(means, axis=0, weights=[weights[clip].mean() for clip in clips]))
    return np.array(found)


def place(noise, views, chosen, quality, sigma):
    q, unit = quality[:, None], noise.shape[1] ** -0.5
    points = q * views[chosen] + (1 - q) / 2 * unit + (2 - q) * sigma * unit * noise
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def write_pictures(folder, identities=6, each=8):
    """A pattern per identity, fading and blurring from sample to sample. Returns the files."""
    rng, files = np.random.default_rng(0), []
    for identity in range(identities):
        pattern = Image.fromarray(rng.integers(0, 256, (4, 4, 3), np.uint8)).resize((24, 24))
        (folder / f"{identity:04}").mkdir(parents=True)
        for sample in range(each):
            faded = np.asarray(pattern.filter(ImageFilter.GaussianBlur(sample / 3))) / (1 + sample)
            pixels = np.clip(faded + 20 * rng.random(faded.shape), 0, 255).astype(np.uint8)
            files.append(folder / f"{identity:04}" / f"{sample}.png")
            Image.fromarray(pixels).save(files[-1])
    return files


def tiny_module():
    """A seeded torch encoder with batch normalisation and dropout."""
    import torch
    from torch import nn

    torch.manual_seed(0)
    layers = nn.Conv2d(3, 6, 3, 2), nn.BatchNorm2d(6), nn.ReLU(), nn.Dropout(0.1)
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(2), nn.Flatten())
