"""The rows that ``localscore score`` prints and writes."""

from pathlib import Path
from typing import Any

import numpy as np

from localscore import io
from localscore._machine import require_memory
from localscore._types import Array
from localscore.cli import _output
from localscore.protocol.loading import as_known
from localscore.scoring import Gallery

Results = dict[str, Array]

_BYTES_PER_RESULT = 500  # As Python values and text.


def scored(
    gallery: Gallery, probes: io.Embeddings, claimed: Any, top: int, share: float
) -> Results:
    """One row for each claim, or for each of a probe's best subjects."""
    count = len(probes.embeddings) * min(top, len(gallery.subjects))
    require_memory(count * _BYTES_PER_RESULT, f"listing {count:,} results", "lower --top")
    if claimed is None:
        matches = gallery.search(probes.embeddings, top=top)
        found = {"rank": np.arange(count) % top + 1, "subject": matches.labels.ravel()}
        found["score"] = matches.scores.ravel()
    else:
        claims = as_known(claimed, gallery)
        found = {"claim": claims, "score": gallery.verify(probes.embeddings, claims)}
    rows = np.arange(count) // top
    comparison = gallery.compare(probes.embeddings)[rows]
    if (chances := gallery.scoring.probabilities(comparison, found["score"], share)) is not None:
        found["probability"] = chances
    results: Results = {"probe": rows}
    if (paths := probes.extras.get("path", probes.extras.get("paths"))) is not None:
        results["path"] = paths[rows].astype(str)
    if len(probes.labels):
        results["label"] = probes.labels[rows]
    return results | found


def decided(gallery: Gallery, results: Results, threshold: float | None) -> Results:
    """The rows with a decision each, by a fixed threshold or else by the gallery's own."""
    if threshold is not None:
        return results | {"accepted": results["score"] > threshold}
    if (calibration := gallery.calibration) is None:
        return results
    searched = "subject" in results
    if not (calibration.targets.fpir if searched else calibration.targets.far):
        _output.note(f"These are scores alone; give --{'fpir' if searched else 'far'} to decide.")
        return results
    rule = calibration.identification if searched else calibration.verification
    decisions = rule.decide(results["subject" if searched else "claim"], results["score"])
    added = {"accepted": decisions.accepted, "p_value": decisions.p_values}
    if searched:
        listed = {"candidate": results["subject"]} if results["rank"].max() > 1 else {}
        added |= {"subject": decisions.labels, **listed}
    return results | added


def show(
    results: Results, gallery: Gallery, saved: Path | None, calibrated: bool, csv: Path | None,
    as_json: bool,
) -> None:  # fmt: skip
    """Write or print the rows. JSON also has the settings, and the thresholds if they were used."""
    columns = {name: values.tolist() for name, values in results.items()}
    if csv is not None:
        io.write_table(columns, csv)
        _output.note(f"Wrote {csv}")
    if as_json:
        (method, pooling, k), calibration = gallery.scoring, calibrated and gallery.calibration
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        _output.print_json({
            "pooling": str(pooling), "method": str(method), "k": k,
            "similarity": gallery.similarity,
            "gallery": {"subjects": len(gallery.subjects), "samples": len(gallery), "saved": saved},
            "calibration": calibration.to_dict() if calibration else None,
            "results": rows,
        })  # fmt: skip
    elif columns and csv is None:
        _output.print_table(columns)
