"""The one line in which each reader says how it understood a file. Commands print these."""

import logging

from localscore._types import FilePath

LOGGER = logging.getLogger("localscore.io")


def understood(path: FilePath, meaning: str) -> None:
    """Record what ``path`` was taken to hold."""
    LOGGER.info("Read %s: %s", path, meaning)
