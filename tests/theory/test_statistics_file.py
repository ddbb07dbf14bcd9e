import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from naive_prediction import halves, views

import localscore as ls
from localscore.theory import ScoreStats, predict

STORED = Path(__file__).parents[1] / "stored" / "statistics-v1.json"


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, key))
    else:
        yield path


def edited(folder, path, value):
    """The stored file with one field replaced, or removed if ``value`` is ``...``."""
    root = parent = json.loads(STORED.read_text())
    for key in path[:-1]:
        parent = parent[key]
    if value is ...:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    (folder / "edited.json").write_text(json.dumps(root))
    return folder / "edited.json"


def test_version_1_opens_whole(tmp_path):
    stats = ScoreStats.load(STORED)
    assert stats.to_dict() == json.loads(STORED.read_text())
    assert predict(stats).fnir_gain.value > 0.05
    stats.save(tmp_path / "again.json")
    assert ScoreStats.load(tmp_path / "again.json") == stats


def test_the_file_stays_small(tmp_path):
    for subjects in (100, 600):
        ls.measure(*halves(*views(0, subjects)), splits=5).save(tmp_path / "stats.json")
        assert (tmp_path / "stats.json").stat().st_size < 9000
        paths = leaves(json.loads((tmp_path / "stats.json").read_text()))
        assert max(path[-1] for path in paths if isinstance(path[-1], int)) < 13


def test_moments_written_by_hand(tmp_path):
    numbers = ScoreStats.load(STORED).numbers()
    (tmp_path / "hand.json").write_text(json.dumps(numbers))
    assert ScoreStats.load(tmp_path / "hand.json") == ScoreStats(**numbers)


def test_switching_k_and_back():
    stats = ScoreStats.load(STORED)
    assert stats.for_k(2).mu3 < stats.mu3
    assert stats.for_k(2).for_k(1) == stats


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["sigma3"], -1, "sigma3 must be a standard deviation"),
        (["rho_mated"], 1.5, "rho_mated must be a correlation"),
        (["mu4"], ..., "missing field mu4"),
        (["rank1"], ..., "also need rank1"),
        (["mu5"], 1, "unknown field mu5"),
        (["k"], 7, "no entry for k = 7"),
        (["version"], 2, "upgrade localscore"),
        (["format"], "other", "not a saved localscore statistics"),
        (["profile", "whole", "rank1"], 2, r"profile\.whole\.rank1"),
        (["profile", "correct", "top"], ..., r"missing field profile\.correct\.top"),
        (["profile", "non_mated", "knn", "1", "spread", 0], -1, r"non_mated\.knn\.1\.spread"),
        (["profile", "other_k", "2", "sigma4"], 0, r"other_k\.2\.sigma4"),
    ],
)
def test_errors_name_the_field(tmp_path, path, value, message):
    with pytest.raises(ValueError, match=message):
        ScoreStats.load(edited(tmp_path, path, value))


@pytest.mark.parametrize(
    "content", [b"", b"[]", b'{"mu1": 0.', b"\xff\xfe\x00", b"[" * 99999, b" " * 2**21], ids=len
)
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(ValueError, match=r"bad\.json"):
        ScoreStats.load(tmp_path / "bad.json")


@given(
    st.sampled_from(list(leaves(json.loads(STORED.read_text())))),
    st.integers(1, 6),
    st.sampled_from([..., None, "x", [], {}, [1, 2], True, 0, -1, 1, 0.5, 1e8, 1e300, 10**400]),
)
def test_any_edit_gives_an_answer_or_a_clear_error(tmp_path_factory, path, depth, value):
    try:
        prediction = predict(
            ScoreStats.load(edited(tmp_path_factory.mktemp("fuzz"), path[:depth], value))
        )
    except ValueError:
        return
    for gain in (prediction.fnir_gain, prediction.tar_gain):
        assert not gain.known or -1 <= gain.low <= gain.value <= gain.high <= 1
