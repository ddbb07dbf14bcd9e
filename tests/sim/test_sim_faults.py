"""Checkpoints and workers under real faults: signals, killed processes and a full disk."""

import contextlib
import dataclasses
import functools
import json
import os
import signal
import subprocess
import sys
import threading
import time
import types
from pathlib import Path

import joblib
import numpy as np
import pytest
from naive_sim import Fragile

from localscore import sim

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")

sweep = functools.partial(sim.sweep, rng=0, n_jobs=1, progress=False)
SMALL, GRID = sim.UnitCircle(classes=20, samples=4, sigma=0.1), {"k": [1, 5]}
COMMAND = [sys.executable, "-m", "localscore", "sweep", "--vary", "k=1,5"]
COMMAND += ["--set", "classes=20", "--set", "samples=4", "--set", "sigma=0.1"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "checkpoint.npz"


def kept(path):
    return sim.SweepResult.load(path).trials if path.exists() else 0


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def assert_resumes(path):
    trials = kept(path) + 20
    resumed = sweep(SMALL, GRID, trials=trials, checkpoint=path)
    np.testing.assert_array_equal(resumed.values, sweep(SMALL, GRID, trials=trials).values)
    assert kept(path) == trials


@pytest.mark.parametrize(
    ("send", "fault", "code"), [("killpg", "SIGINT", 130), ("kill", "SIGKILL", -9)]
)
def test_a_stopped_command_resumes_to_the_same_numbers(path, send, fault, code):
    with subprocess.Popen(
        [*COMMAND, "--trials", "1000000", "--jobs", "2", "--checkpoint", path],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            wait_for(lambda: kept(path) > 50)
        finally:
            getattr(os, send)(process.pid, getattr(signal, fault))
        errors = process.communicate(timeout=60)[1]  # Ends only once no worker is left.
    assert process.returncode == code
    assert "Traceback" not in errors
    assert_resumes(path)


def test_a_full_disk_leaves_the_last_checkpoint_whole(path):
    import resource

    sweep(SMALL, GRID, trials=5, checkpoint=path)
    before = path.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    # The kernel then refuses each write past this size, as it does on a full disk.
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before), limits[1]))
    try:
        with pytest.raises(OSError, match="still holds 5 trials"):
            sweep(SMALL, GRID, trials=50, checkpoint=path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
    assert_resumes(path)


def undisturbed(trials):
    """The values of `Fragile` where no worker is lost."""
    return sweep(Fragile(), GRID, trials=trials, n_jobs=1).values


def test_a_dead_worker_is_replaced(tmp_path, path):
    trap = tmp_path / "trap"
    trap.touch()
    result = sweep(Fragile(str(trap), os.getpid()), GRID, trials=30, n_jobs=2, checkpoint=path)
    assert not trap.exists()
    np.testing.assert_array_equal(result.values, undisturbed(30))


def test_workers_that_always_die_end_in_an_error_and_a_checkpoint(tmp_path, path):
    trap = tmp_path / "trap"
    trap.touch()
    model = Fragile(str(trap), os.getpid(), once=False)
    with pytest.raises(OSError, match="workers were lost"):
        sweep(model, GRID, trials=30, n_jobs=2, checkpoint=path)
    resumed = sweep(model, GRID, trials=30, checkpoint=path)
    np.testing.assert_array_equal(resumed.values, undisturbed(30))


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({"rng": 1}, "seed"),
        ({"far": 0.01}, "far"),
        ({"rank": 2}, "rank"),
        ({"grid": {"k": [5, 1]}}, "grid"),
        ({"model": dataclasses.replace(SMALL, sigma=0.2)}, "model"),
    ],
)
def test_a_checkpoint_of_other_settings_is_refused_and_untouched(path, changes, name):
    call = {"model": SMALL, "grid": GRID, "trials": 3, "checkpoint": path}
    sweep(**call)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=rf"other settings \({name}\)"):
        sweep(**call | changes | {"trials": 9})
    assert path.read_bytes() == before


def test_a_checkpoint_that_another_sweep_writes_meanwhile_is_kept(path):
    def draw(rng):
        sweep(SMALL, GRID, trials=3, checkpoint=path)
        return SMALL.draw(rng)

    with pytest.raises(ValueError, match="other settings"):
        sweep(types.SimpleNamespace(draw=draw), trials=9, checkpoint=path)
    assert kept(path) == 3


def test_a_model_that_cannot_travel_gets_a_clear_error():
    with pytest.raises(ValueError, match="n_jobs=1"):
        sweep(types.SimpleNamespace(draw=SMALL.draw, lock=threading.Lock()), trials=9, n_jobs=2)


def test_a_checkpoint_of_changed_code_is_refused(path):
    sweep(types.SimpleNamespace(draw=lambda rng: SMALL.draw(rng)), trials=3, checkpoint=path)
    edited = types.SimpleNamespace(draw=lambda rng: sim.UnitCircle(20, 4, 0.11).draw(rng))
    with pytest.raises(ValueError, match="trial 0 now gives other numbers"):
        sweep(edited, trials=9, checkpoint=path)


def test_a_shorter_run_keeps_the_longer_checkpoint_and_its_seed(path):
    longer = sweep(SMALL, GRID, trials=9, rng=None, checkpoint=path)
    shorter = sweep(SMALL, GRID, trials=4, rng=None, checkpoint=path)
    np.testing.assert_array_equal(shorter.values, longer.values[:4])
    assert kept(path) == 9


def test_a_run_until_a_width_resumes_to_the_same_stop(path):
    sweep(SMALL, GRID, trials=70, checkpoint=path)
    resumed = sweep(SMALL, GRID, width=0.06, checkpoint=path)
    np.testing.assert_array_equal(resumed.values, sweep(SMALL, GRID, width=0.06).values)


def test_another_file_is_never_overwritten(path):
    path.write_text("notes")
    with pytest.raises(ValueError, match="damaged"):
        sweep(SMALL, GRID, trials=3, checkpoint=path)
    assert path.read_text() == "notes"


@pytest.mark.parametrize("damage", [{"rank": "a"}, {"fpir": [None]}, {"grid": {"k": [1]}}])
def test_a_file_with_a_damaged_header_is_refused(path, damage):
    result = sweep(SMALL, GRID, trials=2)
    dataclasses.replace(result, settings=dataclasses.replace(result.settings, **damage)).save(path)
    with pytest.raises(ValueError, match=r"must be|damaged"):
        sim.SweepResult.load(path)


def test_a_version_1_file_opens_whole():
    result = sim.SweepResult.load(Path(__file__).parents[1] / "stored" / "sweep-v1.npz")
    assert result.model == SMALL
    assert (result.settings.grid, result.settings.entropy, result.trials) == (GRID, 0, 3)
    assert result.versions["localscore"] == "0.1.0"
    np.testing.assert_allclose(result.values, sweep(SMALL, GRID, trials=3).values, rtol=1e-6)


@pytest.fixture
def cluster(tmp_path):
    """A client of a real scheduler and two worker processes, all on loopback."""
    distributed = pytest.importorskip("distributed")
    contact = tmp_path / "scheduler.json"
    shared = ["--host", "127.0.0.1", "--scheduler-file", contact, "--no-dashboard"]
    shared += ["--dashboard-address", "127.0.0.1:0"]
    worker = ["dask_worker", "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with contextlib.ExitStack() as stack:
        processes = []
        for module, *options in (["dask_scheduler", "--port", "0"], worker, worker):
            command = [sys.executable, "-m", f"distributed.cli.{module}", *options, *shared]
            process = subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        client = stack.enter_context(distributed.Client(scheduler_file=str(contact), timeout=120))
        client.wait_for_workers(2, timeout=120)
        yield client, processes[1:]


def test_dask_gives_the_local_numbers_and_outlives_a_worker(cluster, cli, path):
    client, workers = cluster
    local = sweep(SMALL, GRID, trials=80)

    def tasks_run():
        return sorted(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    printed = cli(*COMMAND[3:], "--trials", 80, "--scheduler", client.scheduler.address, "--json")
    assert json.loads(printed.stdout)["summary"] == local.to_dict()["summary"]
    before = tasks_run()
    assert before[0] > 0

    def kill_one_midway():
        wait_for(lambda: sum(tasks_run()) > sum(before) + 1)
        workers[0].kill()

    killer = threading.Thread(target=kill_one_midway)
    killer.start()
    with joblib.parallel_config(backend="dask"):
        result = sweep(Fragile(seconds=0.04), GRID, trials=80, n_jobs=-1, checkpoint=path)
    assert workers[0].poll() == -9
    killer.join()
    np.testing.assert_array_equal(result.values, undisturbed(80))
