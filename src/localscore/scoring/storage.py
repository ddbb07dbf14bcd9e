"""The saved gallery: its arrays, and a header that is checked as strictly as they are."""

from dataclasses import asdict
from typing import Any, NamedTuple

from localscore import _checks, _files
from localscore._types import FilePath
from localscore.scoring.enrolled import EnrolledEmbeddings
from localscore.scoring.enrolment import as_arrays, from_arrays
from localscore.scoring.fitted import LEADERS, Fit

_VERSION = 1


class Stored(NamedTuple):
    """The attributes of a ``Gallery``."""

    enrolled: EnrolledEmbeddings
    clusters: int | None
    junk: int


def save_gallery(path: FilePath, stored: Stored) -> None:
    """Write it atomically, with the weights fitted so far."""
    enrolled, clusters, junk = stored
    fits = [
        {"pooling": pooling, "k": k, **asdict(fit)}
        for (pooling, k), fit in enrolled.fits.copy().items()
        if isinstance(pooling, str)
    ]
    similarity = enrolled.samples.similarity
    header = {"similarity": similarity, "clusters": clusters, "junk": junk, "fits": fits}
    _files.save_archive(path, "gallery", _VERSION, header, as_arrays(enrolled))


def load_gallery(path: FilePath) -> Stored:
    """Read what ``save_gallery`` wrote."""
    with _files.open_archive(path, "gallery", _VERSION) as (header, arrays):
        try:
            enrolled = from_arrays(arrays, header["similarity"])
            if (header["clusters"] is None) != (enrolled.sources is None):
                raise ValueError("clusters and source_hashes belong together")
            for fit in header["fits"]:
                key = fit["pooling"], _checks.count(fit["k"], "k")
                enrolled.fits[key] = _checked_fit(fit, len(enrolled.subjects))
            clusters = header["clusters"]
            clusters = None if clusters is None else _checks.count(clusters, "clusters")
            return Stored(enrolled, clusters, _checks.count(header["junk"], "junk", 0))
        except ValueError as error:
            raise ValueError(f"{path} is a damaged gallery: {error}") from error


def _checked_fit(fields: dict[str, Any], subjects: int) -> Fit:
    if fields["fallback"]:
        return Fit(fallback=str(fields["fallback"]))
    if _checks.count(fields["cohort"], "cohort") >= min(LEADERS, subjects):
        raise ValueError(f"a cohort of {fields['cohort']} is too large")
    names = ("knn_share", "cohort_share", "offset")
    shares: dict[str, Any] = {name: _checks.number(fields[name], name) for name in names}
    return Fit(cohort=fields["cohort"], **shares)
