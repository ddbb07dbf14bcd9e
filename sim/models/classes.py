"""Which classes of a draw are left out of the gallery."""

from localscore import _checks
from localscore.metrics.thresholds import allowed_false_accepts


def absent_classes(classes: int, non_mated: float, name: str = "classes") -> int:
    """How many of ``classes`` are non-mated: that share, rounded down, and neither none nor all."""
    total, share = _checks.count(classes, name, 2), _checks.rate(non_mated, "non_mated")
    absent = allowed_false_accepts(share, total)
    if not 0 < absent < total:
        raise ValueError(
            f"non_mated={non_mated} of {classes} {name} leaves no "
            f"{'mated' if absent else 'non-mated'} class; use more {name} or another share"
        )
    return absent
