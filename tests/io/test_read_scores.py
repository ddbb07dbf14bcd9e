import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from localscore import io


@pytest.fixture
def file(tmp_path):
    def write(text, name="scores.txt"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


FOUR = "a a p1 0.9\nb a p1 nan\na c p2 0.25\nb c p2 0.5\n"


@pytest.mark.parametrize(
    "text",
    [
        FOUR,
        "# claimed real probe score\n" + FOUR.replace(" ", " \t ") + "\n# end\n",
        FOUR.replace(".", ","),
        FOUR.replace("p2", "p1"),
        FOUR.replace("\n", " \n", 1),
        "a m1 a p1 0.9\nb m2 a p1 NaN\na m1 c p2 0.25\nb m2 c p2 0.5\n",
        "probe_key,probe_subject_id,bio_ref_subject_id,score,age\n"
        "p1,a,a,0.9,3\np1,a,b,,3\np2,c,a,0.25,4\np2,c,b,0.5,4\n",
    ],
)
def test_bob_formats_agree_and_count_failures(file, text):
    lists = io.read_scores(file(text))
    assert (lists.genuine.tolist(), lists.impostor.tolist()) == ([0.9], [0.25, 0.5])
    assert (lists.genuine_failures, lists.impostor_failures) == (0, 1)
    np.testing.assert_array_equal(lists.matrix, [[0.9, np.nan], [0.25, 0.5]])
    assert lists.mates.tolist() == [0, -1]


def test_padded_ids_are_what_the_user_says_and_sparse_lists_have_no_matrix(file):
    path = file("2 2 p 0.9\n0002 2 p 0.1\n3 2 q 0.1\n2 2 q 0.8\n")
    with pytest.raises(ValueError, match="'0002' and '2'"):
        io.read_scores(path)
    assert len(io.read_scores(path, similar_labels="same").genuine) == 3
    lists = io.read_scores(path, similar_labels="distinct")
    assert (lists.impostor.tolist(), lists.matrix) == ([0.1, 0.1], None)


def test_flagged_scores(file):
    assert io.read_scores(file("1 0.9\n-1 0.25\n")).impostor.tolist() == [0.25]
    assert io.read_scores(file("Distance,Mated\n0.1,TRUE\n0.9,FALSE\n")).distance
    with pytest.raises(ValueError, match=r"line 2.*'7' must be 1"):
        io.read_scores(file("1 0.9\n7 0.25\n"))


@pytest.mark.parametrize(
    "text",
    [
        "0.9\nnan\n0.05\n",
        "0,9\nn/a\n\n0,05\n",
        "None\n0.9\n0.05",
        "Genuine scores\n0.9\nnan\n0.05\n",
        "a b 0.9\na c nan\nb c 0.05\n",
        "score,pair\n0.9,1\n,2\n0.05,3\n",
    ],
)
def test_score_lists(file, text):
    lists = io.read_score_lists(file(text), file(text))
    assert (lists.genuine.tolist(), lists.genuine_failures) == ([0.9, 0.05], 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,87\n2,55\n", "decimals or separate columns"),
        ("0.1 0.2 0.3\n", "one score on each line"),
        ("nan\n", "no genuine scores"),
        ("0.5\ninf\n", "line 2.*infinite"),
    ],
)
def test_doubtful_score_lists(file, text, message):
    with pytest.raises(ValueError, match=message):
        io.read_score_lists(file(text), file(text))


def test_matrices_in_every_form(file, tmp_path):
    matrix, gallery, probes = [[0.9, 0.8, 0.1], [0.2, 0.1, 0.7]], [1, 1, 2], ["1", "x"]
    np.savez(tmp_path / "m.npz", distmat=matrix, g_pids=gallery, q_pids=probes)
    np.save(tmp_path / "m.npy", matrix)
    np.savetxt(tmp_path / "bare.txt", matrix)
    pd.DataFrame(matrix, probes, gallery).to_csv(tmp_path / "m.csv")
    labels = {"gallery_labels": file("1\n1\n2\n", "g.txt"), "probe_labels": file("1\nx\n", "p.txt")}
    found = [io.read_dataset(tmp_path / "m.npz"), io.read_matrix(tmp_path / "m.csv")]
    found += [io.read_matrix(tmp_path / name, **labels) for name in ("m.npy", "bare.txt")]
    assert [each.distance for each in found] == [True, False, False, False]
    for each in found:
        assert each.matrix.tolist() == matrix
        assert (each.gallery_labels.tolist(), each.probe_labels.tolist()) == (list("112"), probes)
    with pytest.raises(ValueError, match="for a bare matrix"):
        io.read_matrix(tmp_path / "bare.txt")


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ('[["0002", "b"], ["c"]]', "s.json"),
        ("0002 b\n\nc\n", "s.txt"),
        ("0002; b\nc;\n", "s.csv"),
        ("Split,Label\n1,0002\n2,c\n1,b\n", "s.csv"),
    ],
)
def test_splits(file, text, name):
    assert [split.tolist() for split in io.read_splits(file(text, name))] == [["0002", "b"], ["c"]]


def test_written_text_cannot_run_as_a_formula_and_reads_back(tmp_path):
    labels = ["=SUM(A1)", "-1", "@x", "0002", 'a,"b"\nc', "NA"]
    io.write_table(pd.DataFrame({"label": labels, "score": -0.5}), tmp_path / "t.csv")
    assert "\n'=SUM(A1),-0.5\n-1,-0.5\n'@x" in (tmp_path / "t.csv").read_text()
    assert io.read_table(tmp_path / "t.csv")["label"].tolist() == labels


PIECES = [*',;\t \n\r"#[]-', "label", "score", "e0", "e1", "0.5", "1", "2,5", "nan", "a", "é"]


@pytest.mark.filterwarnings("ignore:.*spelled almost alike")
@pytest.mark.parametrize(
    "reader",
    [io.read_embeddings, io.read_scores, io.read_matrix, io.read_splits, io.read_table],
)
@given(pieces=st.lists(st.sampled_from(PIECES), max_size=30))
def test_any_text_is_read_or_refused_by_name(tmp_path_factory, reader, pieces):
    path = tmp_path_factory.getbasetemp() / "soup.csv"
    path.write_text("".join(pieces), encoding="utf-8")
    try:
        outcome = reader(path)
    except ValueError as error:
        outcome = error
    assert not isinstance(outcome, ValueError) or "soup.csv" in str(outcome)
