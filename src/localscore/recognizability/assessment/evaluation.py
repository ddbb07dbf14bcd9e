"""The poster's tables: how well scores rank samples, and how much they improve templates."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from localscore import _checks
from localscore._codes import encode
from localscore._display.verdicts import verdict
from localscore._types import Array, Floats, Seed
from localscore.metrics import RULES, DiscardCurve, OperatingPoint, edc, tar_at_far
from localscore.recognizability import geometry
from localscore.recognizability.assessment.gains import Redraws
from localscore.recognizability.assessment.pairs import Pairs, random_templates
from localscore.recognizability.assessment.result import Assessment
from localscore.recognizability.heads.prediction import Prediction, spearman
from localscore.recognizability.templates.aggregation import (
    AGGREGATIONS,
    Templates,
    build_templates,
    per_sample,
    template_labels,
)

FMRS = (1e-3, 1e-4, 1e-6)
_MOST_CURVE_POINTS = 2000


def assess(
    embeddings: ArrayLike,
    labels: ArrayLike,
    predicted: Prediction,
    *,
    quality: Mapping[str, ArrayLike] | None = None,
    fmr: ArrayLike = FMRS,
    limit: float = 0.2,
    rule: str = "strict",
    templates: ArrayLike | None = None,
    media: ArrayLike | None = None,
    pairs: tuple[ArrayLike, ArrayLike, ArrayLike] | None = None,
    true: geometry.Labels | None = None,
    rng: Seed = 0,
) -> Assessment:
    """Compare predictions with random order, the embedding's norm, and the true labels.

    Thresholds come from `metrics.tar_at_far`, and a mated pair is an error unless it scores
    strictly above the threshold. A pair's quality is the lower of its samples'.

    Args:
        embeddings: From the original encoder, of identities that the head has not seen.
        labels: Each sample's identity.
        predicted: From a `Head`, a `Network` or `cross_predict`.
        quality: Other methods' scores by name, one per sample; higher is better. As template
            weights, scores that go below 0 are shifted to start at 0.
        fmr: One false match rate or several.
        limit: The share of mated pairs rejected up to which a curve's area is taken.
        rule: The threshold rule of the templates' TAR. InsightFace's is ``nearest``.
        templates: Each sample's template; by default, `random_templates`.
        media: Each sample's medium, for media pooling.
        pairs: The template pairs to score, as (first ids, second ids, mated); by default all.
        true: The true labels, if not ``labels(embeddings, labels)``.
        rng: Seeds the random order, random templates, any sampling of pairs and the bootstrap.

    Returns:
        Both tables, a verdict on aggregation, and the error-versus-reject curves.

    Examples:
        >>> from localscore.recognizability import cross_predict
        >>> from localscore.sim import ViewClusters
        >>> embeddings, labels, _ = ViewClusters(classes=12, samples=8, dimensions=32).identities(0)
        >>> result = assess(embeddings, labels, cross_predict(embeddings, labels), fmr=0.01)
        >>> result.templates["aggregation"].unique().tolist()
        ['average', 'weight', 'filter', 'both']
    """
    rates = check_targets(fmr, limit)
    _checks.choice(rule, "rule", RULES)
    rows = _checks.embeddings(embeddings)
    names = _checks.labels(labels, "labels", len(rows))
    generator = np.random.default_rng(rng)
    others = _other_sources(rows, quality or {}, generator)
    if templates is None and pairs is not None:
        raise ValueError("pairs name templates, so give each sample's template too")
    ids = random_templates(names, rng=generator) if templates is None else templates
    ids = _checks.labels(ids, "templates", len(rows))
    if pairs is None:
        template_pairs = Pairs.among(template_labels(ids, names), generator)
    else:
        template_pairs = Pairs.listed(np.unique(ids), *pairs)
    true = true or geometry.labels(rows, names)
    true = true.calibrated() if predicted.calibrated else true
    heads = _with_ceiling(predicted, true)
    sources = others | {
        f"{kind} {score.upper()}": getattr(found, score)
        for kind, found in heads.items()
        for score in ("ccs", "ccas")
    }
    ranking, curves, point = _ranking(
        rows, Pairs.among(names, generator), sources, true, rates, limit
    )
    owners = encode(names)[1][np.unique(ids, return_index=True)[1]]
    built = _aggregations(rows, ids, media, others, heads)
    redraws = Redraws(template_pairs, owners, generator)
    table = pd.DataFrame(_template_rows(built, template_pairs, redraws, rates, rule))
    protocol = {
        "samples": len(rows),
        "identities": len(np.unique(names)),
        "mated_pairs": point.positives,
        "impostor_pairs": point.negatives,
        "templates": len(np.unique(ids)),
        "mated_template_pairs": int(template_pairs.mated.sum()),
        "impostor_template_pairs": int((~template_pairs.mated).sum()),
        "limit": limit,
        "calibrated": predicted.calibrated,
    }
    return Assessment(ranking, table, curves, protocol)


def check_targets(fmr: ArrayLike, limit: float) -> list[float]:
    """The FMRs as a list, once they and the discard limit make sense."""
    if not 0 < _checks.number(limit, "limit") <= 1:
        raise ValueError(f"limit must be a share above 0 and at most 1, not {limit}")
    return [_checks.rate(value, "fmr") for value in _checks.several(fmr, "fmr")]


def _other_sources(
    rows: Floats, quality: Mapping[str, ArrayLike], rng: np.random.Generator
) -> dict[str, Floats]:
    flat = rows.reshape(len(rows), -1)
    norms = np.sqrt(np.einsum("ij,ij->i", flat, flat))
    if np.ptp(norms) < 1e-5 * norms.max():  # Normalised embeddings differ only by rounding.
        norms[:] = 1
    sources = {"random": rng.random(len(rows)), "norm": norms}
    for name, values in quality.items():
        if name in (*sources, "none") or str(name).split(" CC")[0] in ("predicted", "true"):
            raise ValueError(f"the quality name {name!r} is taken by a built-in row; rename it")
        sources[str(name)] = per_sample(values, f"the quality {name!r}", len(rows))
    return sources


def _with_ceiling(predicted: Prediction, true: geometry.Labels) -> dict[str, Prediction]:
    ccs = per_sample(predicted.ccs, "the predicted ccs", len(true.ccs))
    ccas = per_sample(predicted.ccas, "the predicted ccas", len(true.ccs))
    # A sample without a true label keeps its predicted one, so the ceiling uses every sample.
    best = np.where(true.usable, [true.ccs, true.ccas], [ccs, ccas])
    return {
        "predicted": Prediction(ccs, ccas, predicted.calibrated),
        "true": Prediction(best[0], best[1], predicted.calibrated),
    }


def _ranking(
    rows: Floats,
    pairs: Pairs,
    sources: dict[str, Floats],
    true: geometry.Labels,
    rates: list[float],
    limit: float,
) -> tuple[pd.DataFrame, dict[tuple[str, float], DiscardCurve], OperatingPoint]:
    genuine, impostor = pairs.split_scores(rows, "samples")
    point = tar_at_far(genuine, impostor, rates, distance=False)
    first, second = pairs.first[pairs.mated], pairs.second[pairs.mated]
    records, curves = [], {}
    for source, scores in sources.items():
        correlations = {
            f"spearman_{name}": spearman(scores[true.usable], getattr(true, name)[true.usable])
            for name in ("ccs", "ccas")
        }
        worse = np.minimum(scores[first], scores[second])
        for rate, threshold, resolved in zip(rates, point.threshold, point.resolved, strict=True):
            # edc accepts a score equal to its threshold, and tar_at_far does not.
            curve = edc(genuine, worse, float(np.nextafter(threshold, np.inf)))
            step = -(-len(curve.error) // _MOST_CURVE_POINTS)
            curves[source, rate] = DiscardCurve(*(v[::step].copy() for v in vars(curve).values()))
            records.append(
                {"source": source, **correlations, "fmr": rate, "threshold": threshold}
                | {"resolved": resolved, "fnmr": curve.error[0], "area": curve.area(limit)}
            )
    return pd.DataFrame(records), curves, point


def _aggregations(
    rows: Floats,
    ids: Array,
    media: ArrayLike | None,
    others: dict[str, Floats],
    heads: dict[str, Prediction],
) -> Iterator[tuple[str, str, Templates]]:
    """Each source of scores with each aggregation that it allows. The plain average is first."""
    plans: list[tuple[str, str, dict[str, Any]]] = [("none", "average", {})]
    plans += [(name, "weight", {"ccs": s - min(0, s.min())}) for name, s in others.items()]
    plans += [(name, how, vars(found)) for name, found in heads.items() for how in AGGREGATIONS[1:]]
    for source, method, scores in plans:
        yield source, method, build_templates(rows, ids, method=method, media=media, **scores)


def _template_rows(
    aggregations: Iterator[tuple[str, str, Templates]],
    pairs: Pairs,
    redraws: Redraws,
    rates: list[float],
    rule: str,
) -> Iterator[dict[str, Any]]:
    plain = None
    for source, method, built in aggregations:
        scored = pairs.split_scores(built.embeddings, "templates")
        point = tar_at_far(*scored, rates, rule=rule, distance=False)
        redrawn = redraws.tars(*scored, rates)
        plain = plain or (point.value, redrawn)
        low, high = np.nanquantile(redrawn - plain[1], [0.025, 0.975], axis=1)
        for place, rate in enumerate(rates):
            yield {
                "source": source,
                "aggregation": method,
                "fmr": rate,
                "tar": point.value[place],
                "achieved": point.achieved[place],
                "resolved": point.resolved[place],
                "emptied": built.emptied,
                "gain": point.value[place] - plain[0][place],
                "low": low[place],
                "high": high[place],
                "verdict": verdict(low[place], high[place]),
            }
