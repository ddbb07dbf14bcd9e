"""What an interval of a gain says, in a word."""

HELPS, HURTS, NO_CHANGE, CANT_TELL = "helps", "hurts", "no change", "can't tell"

_VISIBLE = 5e-5  # An interval that prints as reaching 0.00 points gives no verdict.


def verdict(low: float, high: float) -> str:
    """Helps or hurts if the interval excludes 0, no change if it is 0 alone, or can't tell."""
    if low == high == 0:
        return NO_CHANGE
    return HELPS if low >= _VISIBLE else HURTS if high <= -_VISIBLE else CANT_TELL
