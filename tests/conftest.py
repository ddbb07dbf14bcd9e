import os
import sys
from pathlib import Path
from types import SimpleNamespace

import matplotlib as mpl
import pytest
from hypothesis import settings

mpl.use("Agg")
settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real embeddings, images and scores. Tests that use it skip without it."""
    folder = os.environ.get("LOCALSCORE_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("LOCALSCORE_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Run the command line in this process, inside ``tmp_path``, and check its exit code.

    The lines that say how each file was understood are in ``read``, and not in ``stderr``.
    Nor is the line about compiling, which depends on what ran before.
    """
    from localscore.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["localscore", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        assert (stop.value.code or 0) == code, err
        lines = err.splitlines(keepends=True)
        read = [line for line in lines if line.startswith("Read ")]
        rest = "".join(
            line for line in lines if line not in read and not line.startswith("Compiling")
        )
        return SimpleNamespace(stdout=out, stderr=rest, read=read, returncode=code)

    return run
