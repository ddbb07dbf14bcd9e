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

BLOCK = re.compile(r"^```(python|bash)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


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
    nbclient.execute(nbformat.read(notebook, as_version=4), cwd=folder, timeout=600)


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        print(f"Running {path}", flush=True)
        with tempfile.TemporaryDirectory() as empty:
            (run_notebook if path.suffix == ".ipynb" else run_page)(path, empty)
