import itertools

import numpy as np
import pandas as pd
import pytest

from localscore import io

TRIALS = [
    ("a/1.wav", "a/2.wav", True, 0.9), ("a/1.wav", "b/1.wav", False, 0.25),
    ("b/1.wav", "b/1.wav", True, 1.5), ("b/1.wav", "c/1.wav", False, -0.5),
    ("c/1.wav", "a/2.wav", False, 0.125),
]  # fmt: skip
EXPECTED = [0.9, 1.5], [0.25, -0.5, 0.125]
MARKS = [("0", "1"), ("-1", "1"), ("nontarget", "target"), ("False", "True"), ("imp", "tgt")]


@pytest.fixture
def file(tmp_path):
    def write(text, name="scores.txt"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


def lines(order, marks=MARKS[0], trials=TRIALS, gap=" "):
    """``order`` spells the columns: e and t for the ids, m for the mark, s for the score."""
    rows = ({"e": e, "t": t, "m": marks[m], "s": str(s)} for e, t, m, s in trials)
    return "".join(gap.join(row[column] for column in order) + "\n" for row in rows)


def both(lists):
    return lists.genuine.tolist(), lists.impostor.tolist()


@pytest.mark.parametrize("marks", MARKS)
@pytest.mark.parametrize(
    "order", ["etms", "etsm", "mets", "smet", "mset", "setm", "sm", "ms", "tms"]
)
def test_columns_in_any_order(file, order, marks):
    assert both(io.read_scores(file(lines(order, marks)))) == EXPECTED


@pytest.mark.parametrize(
    "header", ["enrol,test,label,score", "Model ID,Segment ID,targettype,LLR", "a,b,is_same,score"]
)
def test_columns_by_name(file, header):
    found = io.read_trials(file(f"{header}\n{lines('etms', MARKS[2], gap=',')}"))
    assert both(found.lists()) == EXPECTED
    assert found.ids[found.pairs[:, 1]].tolist() == ["a/1.wav", "b/1.wav"]


@pytest.mark.parametrize("marks", MARKS[::2])
@pytest.mark.parametrize(("scored", "key"), [("ets", "etm"), ("ets", "met"), ("set", "etm")])
def test_scores_are_joined_to_their_key_by_id(file, scored, key, marks):
    scores, truth = file(lines(scored, trials=TRIALS[::-1])), file(lines(key, marks), "key")
    assert both(io.read_scores(scores, truth)) == EXPECTED
    assert both(io.read_score_lists(scores, truth)) == EXPECTED
    assert both(io.read_score_lists(truth, scores)) == EXPECTED


def test_scores_without_ids_follow_the_key(file, tmp_path):
    np.save(tmp_path / "s.npy", [trial[3] for trial in TRIALS])
    for scores, key in itertools.product((file(lines("s")), tmp_path / "s.npy"), ("met", "m")):
        assert both(io.read_scores(scores, file(lines(key), "key"))) == EXPECTED
    with pytest.raises(ValueError, match="give it as --key"):
        io.read_score_lists(file(lines("s")), file(lines("m"), "key"))


def test_a_join_names_what_does_not_match(file):
    key = file(lines("etm"), "key")
    for text, message in [
        (lines("ets", trials=TRIALS[1:]), "no score for 1 of the 5 .* 'a/1.wav a/2.wav'"),
        (lines("ets") + "a/1.wav a/2.wav 0.1\n", "two different scores"),
        (lines("s") + "0.5\n", "6 scores for the 5 trials"),
    ]:
        with pytest.raises(ValueError, match=message):
            io.read_scores(file(text), key)
    with pytest.warns(UserWarning, match="1 scores .* are left out"):
        io.read_scores(file("x y 0.5\n" + lines("ets")), key)
    assert both(io.read_scores(file(lines("ets").replace(".wav", "")), key)) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (lines("ets"), "give the trial key"),
        (lines("met"), "no scores"),
        (lines("etms", ("N", "P")), "could name probes or mark"),
        ("0,1,2,3\na,a,1,90\na,b,0,12\n", "header that pandas writes"),
        ("7 7 90 1\n7 8 12 0\n8 8 70 1\n", "3 and 4 could each be"),
        (lines("ssm"), "could each be the scores"),
        (lines("etms", MARKS[2]) * 20 + "a b traget 0.5\n", "line 101.*'traget'"),
    ],
)
def test_doubtful_trials(file, text, message):
    with pytest.raises(ValueError, match=message):
        io.read_scores(file(text))


@pytest.mark.parametrize(
    ("models", "people", "probes"), [("ab", "abc", "01"), ("01", "012", "pq"), ("01", "01", "01")]
)
def test_bob_may_name_subjects_and_probes_0_and_1(file, models, people, probes):
    rows = itertools.product(models, people, probes)
    found = io.read_scores(file("".join(f"{m} {s} {p} {0.25 + (m == s)}\n" for m, s, p in rows)))
    assert (set(found.genuine), set(found.impostor)) == ({1.25}, {0.25})


@pytest.mark.parametrize(
    "text",
    [
        "bio_ref_subject_id,probe_subject_id,probe_attack_type,score\n"
        "a,a,,0.9\na,a,print,0.8\na,b,None,0.25\n",
        "a a p 0.9\na attack/print q 0.8\na b r 0.25\n",
        "a p target 0.9\na q spoof 0.8\na r nontarget 0.25\n",
    ],
)
def test_attacks_are_left_out_and_counted(file, text):
    found = io.read_scores(file(text))
    assert (both(found), found.trials.attacks) == (([0.9], [0.25]), 1)


def test_lists_as_pandas_and_people_save_them(file):
    scores = pd.Series([0.9, 0.25, 0.5, 0.125])
    for text in (scores.to_csv(), "0.9 1\n0.25 1\n0.5 1\n0.125 1\n", "0.9,a\n.25,b\n.5,c\n.125,d"):
        assert io.read_score_lists(file(text), file(text)).genuine.tolist() == scores.tolist()
    assert io.read_score_lists(file("0\n7\n0.5\n"), file("0.5", "i")).genuine.tolist() == [
        0,
        7,
        0.5,
    ]
    for text, message in [
        (scores.to_csv(index=False), "header that pandas writes"),
        ("0.1 0.2 0.3\n" * 9, "more than one could be scores"),
        (lines("sm"), "both genuine and impostor"),
        ("label,score\n" + lines("ms", gap=","), "both genuine and impostor"),
    ]:
        with pytest.raises(ValueError, match=message):
            io.read_score_lists(file(text), file("0.5\n", "impostor.txt"))


LFW = "2\t1\nAnn\t1\t2\nAnn\t1\tBo\t3\nBo\t3\t10\nCy\t1\tBo\t3\n"


@pytest.mark.parametrize(
    "text",
    [
        LFW,
        "\ufeff" + LFW.replace("\t", "  ").replace("\n", "\r\n\r\n"),
        "name,imagenum1,imagenum2,\n" + LFW[4:].replace("\t", ",").replace("2\n", "2,\n"),
    ],
)
def test_lfw_pairs(file, text):
    found = io.read_trials(file(text))
    assert (found.mated.tolist(), found.folds.tolist()) == ([1, 0, 1, 0], [1, 1, 2, 2])
    assert found.ids[found.pairs[:, 2]].tolist() == ["Bo/Bo_0003", "Bo/Bo_0010"]


@pytest.mark.parametrize(
    ("text", "message"), [(LFW + "Di\tx\t2\n", "line 6 must be"), (LFW[:-10], "announces 2 folds")]
)
def test_damaged_lfw_pairs(file, text, message):
    with pytest.raises(ValueError, match=message):
        io.read_trials(file(text))


def test_bob_may_score_with_0_and_1(file):
    rows = itertools.product("123", "1234", "pq")
    found = io.read_scores(file("".join(f"{m} {s} {p} {int(m == s)}\n" for m, s, p in rows)))
    assert both(found) == ([1] * 6, [0] * 18)


@pytest.mark.parametrize("order", ["etms", "etsm", "mets", "smet"])
def test_ids_and_scores_may_all_be_whole_numbers(file, order):
    ids = {name: str(n) for n, name in enumerate(sorted({i for t in TRIALS for i in t[:2]}), 10)}
    whole = [(ids[e], ids[t], m, int(80 * s)) for e, t, m, s in TRIALS]
    assert both(io.read_scores(file(lines(order, trials=whole)))) == ([72, 120], [20, -40, 10])


@pytest.mark.parametrize("order", ["etss", "etmss", "etsms"])
def test_further_columns_do_not_make_a_bob_file(file, order):
    with pytest.raises(ValueError, match="give it a header"):
        io.read_scores(file(lines(order)))


def test_numbered_rows_do_not_make_a_bob_file(file):
    rows = (f"{n},{e},{t},{int(m)},{s}\n" for n, (e, t, m, s) in enumerate(TRIALS))
    with pytest.raises(ValueError, match="5 columns and no header"):
        io.read_scores(file("".join(rows)))


def test_whole_scores_are_not_mistaken_for_their_mark(file):
    with pytest.raises(ValueError, match="could be the scores, or mark their kind"):
        io.read_score_lists(file("57 1\n80 1\n61 1\n"), file("3\n", "impostor.txt"))


def test_trials_in_an_array_file(tmp_path):
    _, _, mated, scores = zip(*TRIALS, strict=True)
    np.savez(tmp_path / "t.npz", scores=scores, labels=mated, model="any")
    assert both(io.read_scores(tmp_path / "t.npz")) == EXPECTED


@pytest.mark.parametrize("headers", [("", ""), ("id score\n", "id label\n")])
def test_scores_and_a_key_with_one_id_each_are_joined_by_it(file, headers):
    named = [(f"trial_{row}", *trial[1:]) for row, trial in enumerate(TRIALS)]
    scores = file(headers[0] + lines("es", trials=named))
    key = file(headers[1] + lines("em", trials=named[::-1]), "key.txt")
    lists = io.read_scores(scores, key)
    assert (lists.genuine.tolist()[::-1], lists.impostor.tolist()[::-1]) == EXPECTED
    for names, order in (("id score note", "est"), ("note id score more", "test")):
        noted = file(f"{names}\n{lines(order, trials=named)}")
        assert io.read_scores(noted, key).genuine.tolist() == lists.genuine.tolist()
    with pytest.raises(ValueError, match=r"no score for 1 .* such as 'trial_0'"):
        io.read_scores(file(headers[0] + lines("es", trials=named[1:])), key)


def test_a_grid_of_whole_scores_is_not_taken_for_ids_and_a_score(file):
    rng = np.random.default_rng(0)
    grid, ids = rng.integers(300, 600, (40, 3)), np.c_[np.arange(40), rng.integers(2, 9, 40)]
    paths = [
        file("\n".join(" ".join(map(str, row)) for row in rows), f"{name}.txt")
        for name, rows in (("grid", grid), ("ids", np.c_[ids, grid[:, 0]]))
    ]
    assert io.read_score_lists(paths[1], paths[1]).genuine.tolist() == grid[:, 0].tolist()
    with pytest.raises(ValueError, match="more than one could be scores"):
        io.read_score_lists(*paths)
