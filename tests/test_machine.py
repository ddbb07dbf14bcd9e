import sys

import pytest

from localscore import _machine


@pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
@pytest.mark.parametrize(
    ("membership", "file"),
    [
        ("0::/slurm/job_7/step_0\n", "slurm/job_7/memory.max"),
        ("4:cpu:/\n3:memory:/slurm/job_7/step_0\n", "memory/slurm/job_7/memory.limit_in_bytes"),
        ("0::/seen/from/outside\n", "memory.max"),
    ],
)
def test_a_limit_on_any_enclosing_control_group_counts(tmp_path, monkeypatch, membership, file):
    monkeypatch.setattr(_machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(_machine, "_MEMBERSHIP", tmp_path / "self")
    (tmp_path / "self").write_text(membership)
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text("max\n")
    assert _machine.available_memory() > 1000
    (tmp_path / file).write_text("1000\n")
    assert _machine.available_memory() == 0
