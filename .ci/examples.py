"""Run the examples of Markdown pages, and notebooks, each in an empty folder of its own.

On a page, ``python`` blocks share one namespace and ``bash`` blocks must succeed. Blocks fenced as
``py`` or ``shell`` need data, downloads or a long time, and are not run.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import nbclient
import nbformat

import localscore as ls

BLOCK = re.compile(r"^```(python|bash)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SWITCH = re.compile(r"^DATA = None", re.MULTILINE)


def run_page(page: Path, folder: str) -> None:
    steps = ["import subprocess"]
    for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        shell = f"subprocess.run(['bash', '-euo', 'pipefail', '-c', {code!r}], check=True)"
        steps.append(code if language == "python" else shell)
    command, environment = [sys.executable, "-c", "\n".join(steps)], {"MPLBACKEND": "Agg"}
    subprocess.run(
        command, cwd=folder, env=os.environ | environment, stdout=subprocess.DEVNULL, check=True
    )


def run_notebook(notebook: Path, folder: str) -> None:
    """Run it as it is, and then with a file in its data switch."""
    cells = nbformat.read(notebook, as_version=4)
    nbclient.execute(cells, cwd=folder, timeout=600)
    (switch,) = (cell for cell in cells.cells if SWITCH.search(cell.source))
    switch.source = SWITCH.sub(f"DATA = {str(data_file(folder))!r}", switch.source)
    nbclient.execute(cells, cwd=folder, timeout=600)


def data_file(folder: str) -> Path:
    """Real embeddings if there are any, and otherwise a table of generated ones."""
    if real := os.environ.get("LOCALSCORE_TEST_DATA"):
        return Path(real).resolve() / "embeddings" / "lfw_dlib.npz"
    embeddings, labels = ls.sim.demo_embeddings(150, 10, rng=1)
    columns = {f"e{place}": values for place, values in enumerate(embeddings.T)}
    ls.io.write_table({"label": labels} | columns, Path(folder) / "embeddings.csv")
    return Path(folder) / "embeddings.csv"


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        print(f"Running {path}", flush=True)
        with tempfile.TemporaryDirectory() as empty:
            (run_notebook if path.suffix == ".ipynb" else run_page)(path, empty)
