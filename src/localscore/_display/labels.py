"""How a metric at one target is named."""

from typing import NamedTuple


class Column(NamedTuple):
    """One metric at one target: a column of a table of rates.

    Attributes:
        metric: Its name, such as "fnir".
        target: Its false rate or rank, or None.
        label: Such as "FNIR@1%FPIR".
        group: A heading for all the metric's targets, such as "FNIR@FPIR", or "" for none.
        short: What then stands under that heading, such as "1%".
        higher_is_better: The direction of a gain.
        compared: Whether methods' gains in it are reported.
    """

    metric: str
    target: float | None
    label: str
    group: str
    short: str
    higher_is_better: bool
    compared: bool

    @property
    def sign(self) -> int:
        """Turns a rise into a gain."""
        return 1 if self.higher_is_better else -1

    def starred(self) -> "Column":
        """The column marked as having too few negatives for its target."""
        return self._replace(label=f"{self.label}*", short=self.short and f"{self.short}*")
