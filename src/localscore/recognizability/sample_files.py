"""Per-sample files: embeddings with their columns, and tables of scores matched to samples."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from localscore import _checks
from localscore._files import atomic
from localscore._log import understood
from localscore._types import Array, FilePath, Floats
from localscore.io import read_table, write_table
from localscore.recognizability.heads.prediction import Prediction

CALIBRATED = "calibrated_"


def write_samples(path: FilePath, embeddings: Floats, columns: Mapping[str, Array]) -> None:
    """Atomically write an ``.npz`` file that ``io.read_embeddings`` and ``numpy.load`` open."""
    # A column with one of these names would be taken for an argument of numpy.savez.
    reserved = ("file", "allow_pickle", "embeddings")
    arrays: dict[str, Any] = {
        name + "_column" * (name in reserved): values.astype(str)
        if values.dtype.hasobject
        else values
        for name, values in columns.items()
    }
    with atomic(path) as stream:
        np.savez(stream, embeddings=embeddings, **arrays)


def write_scores(
    path: FilePath, keys: Mapping[str, Array], scores: Mapping[str, Array], calibrated: bool
) -> None:
    """One row per sample: ``keys``, which say whose row it is, and then ``scores``."""
    prefix = CALIBRATED * calibrated
    named = {(prefix if "cc" in name else "") + name: values for name, values in scores.items()}
    write_table(pd.DataFrame({**keys, **named}), path)


def matched_table(path: FilePath, keys: Mapping[str, Array], count: int) -> pd.DataFrame:
    """A table's other columns, with one row for each of ``count`` samples.

    Rows are matched by ``path`` where both sides have one. Otherwise they are taken in order,
    and any ``label`` column must agree.
    """
    table = read_table(path).rename(columns={"paths": "path", "labels": "label"})
    by_path = "path" in table and "path" in keys
    by_label = "label" in table and "label" in keys and not by_path
    if by_path and table["path"].tolist() != keys["path"].tolist():
        table = table.drop_duplicates()
        if (repeated := table["path"][table["path"].duplicated()]).size:
            raise ValueError(f"{path} has differing rows for {_checks.listing(repeated)}; keep one")
        rows = pd.Index(table["path"]).get_indexer(pd.Index(keys["path"]))
        if (rows < 0).any():
            raise ValueError(f"{path} has no row for {_checks.listing(keys['path'][rows < 0])}")
        table = table.iloc[rows]
    elif len(table) != count:
        raise ValueError(f"{path} has {len(table):,} rows for {count:,} samples; give one for each")
    elif by_label and (table["label"].to_numpy(str) != keys["label"].astype(str)).any():
        raise ValueError(f"{path} has other labels than the samples, or another order")
    table = table.drop(columns=["path", "label", ""], errors="ignore")
    how = "joined by path" if by_path else "row by row"
    understood(path, f"the columns {_checks.listing(table.columns)} of {count:,} samples, {how}")
    return table


def numbers(cells: "Array | pd.Series[str]", name: str) -> Floats:
    """A column of text or numbers as finite doubles."""
    values = np.asarray(pd.to_numeric(pd.Series(cells), errors="coerce"), np.float64)
    if (bad := np.flatnonzero(~np.isfinite(values))).size:
        raise ValueError(f"{name} needs a number in rows {_checks.listing(bad)} (from 0)")
    return values


def read_prediction(path: FilePath, keys: Mapping[str, Array], count: int) -> Prediction:
    """The CCS and CCAS columns that `write_scores` wrote."""
    table = matched_table(path, keys, count)
    calibrated = f"{CALIBRATED}ccs" in table
    names = [CALIBRATED * calibrated + name for name in ("ccs", "ccas")]
    if not set(names) <= set(table):
        raise ValueError(f"{path} needs the columns {' and '.join(names)}, as predict writes them")
    ccs, ccas = (numbers(table[name], f"{name!r} in {path}") for name in names)
    return Prediction(ccs, ccas, calibrated)
