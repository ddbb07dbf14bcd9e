import os
import subprocess
import sys

SCRIPT = """
import gc
import numpy as np
from localscore._jit import kernel
from localscore.cli._output import library_notes

@kernel
def repeated(value, times):
    out = np.empty(times)
    out[:] = value
    return out

@kernel
def total(value, times):
    return repeated(value, 2).sum() + repeated(value, times).sum()

with library_notes():
    print(total(1.5, 4), repeated(1.5, 2).tolist(), gc.isenabled())
"""


def test_only_the_first_run_compiles_and_says_so_once(tmp_path):
    (tmp_path / "kernels.py").write_text(SCRIPT)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_DISABLE_JIT": "0"}
    command = [sys.executable, tmp_path / "kernels.py"]
    first, second = (
        subprocess.run(command, env=environment, capture_output=True, text=True) for _ in range(2)
    )
    assert first.stdout == second.stdout == "9.0 [1.5, 1.5] True\n", first.stderr
    (line,) = first.stderr.splitlines()
    assert line.startswith("Compiling")
    assert second.stderr == ""
