"""A user's own TAR and EER from two text files. Arguments: numpy|pandas genuine impostor."""

import json
import sys

import numpy as np


def read(path):
    if sys.argv[1] == "numpy":
        return np.loadtxt(path)
    import pandas as pd

    return pd.read_csv(path, header=None, engine="pyarrow")[0].to_numpy()


genuine, impostor = (np.sort(read(path)) for path in sys.argv[2:])
tars = [np.mean(genuine > impostor[-1 - int(far * len(impostor) + 1e-9)]) for far in (1e-3, 1e-2)]
accepted = 1 - np.searchsorted(impostor, genuine) / len(impostor)
rejected = np.arange(len(genuine)) / len(genuine)
print(json.dumps([*tars, accepted[np.abs(accepted - rejected).argmin()]]))
