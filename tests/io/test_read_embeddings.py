import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from localscore import io

pytestmark = pytest.mark.filterwarnings("ignore:.*spelled almost alike")

VALUES = [[0.5, -1.25], [0.125, 1.5], [1.125, 0.75]]
LABELS = ["0002", "2", "ann"]
CLEAN = "label,e0,e1\n0002,0.5,-1.25\n2,0.125,1.5\nann,1.125,0.75\n"
ROWS = CLEAN.partition("\n")[2]


def read(tmp_path, text, name="data.csv", **options):
    path = tmp_path / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return io.read_embeddings(path, **options)


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "excel": "\ufeffsep=;\r\n" + CLEAN.replace(",", ";").replace("\n", ";\r\n") + ";;;\r\n",
    "old mac": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "padded": CLEAN.replace(",", " , "),
    "other names": "Subject ID,Dim 1,Dim 2\n" + ROWS,
    "title": "Faces, 2024\n\nExported by,me,\n" + CLEAN,
    "gaps": CLEAN.replace("\n2,", "\n\n  \n,,\n# checked, twice\n2,"),
    "savetxt header": "# " + CLEAN,
    "no header": ROWS,
    "pandas": ",0,1,label\n0,0.5,-1.25,0002\n1,0.125,1.5,2\n2,1.125,0.75,ann\n",
    "reordered": "e1,e0,label\n-1.25,0.5,0002\n1.5,0.125,2\n0.75,1.125,ann\n",
    "typographic minus": CLEAN.replace("-", "−"),
    "vectors": 'label,embedding\n0002,"[0.5, -1.25]"\n2,"[0.125\n 1.5]"\nann,"[ 1.125  0.75 ]"\n',
    "named": "id,quality,x,y,label\n7,.1,0.5,-1.25,0002\n8,.2,0.125,1.5,2\n9,.3,1.125,0.75,ann\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_alike_however_it_was_saved(tmp_path, form):
    found = read(tmp_path, SAVED[form])
    assert found.embeddings.tolist() == VALUES
    assert found.labels.tolist() == LABELS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("label,e0,e1\n", "no rows of data"),
        (CLEAN + "bob,0.5", "line 5 has 2 cells"),
        (CLEAN + "\n\nbob,0.5,abc\n", "line 7, column 'e1': 'abc' is not a number"),
        (CLEAN + "bob,nan,1\n", "line 5, column 'e0'.*must be finite"),
        (CLEAN + "bob,,1\n", "line 5, column 'e0': a number is missing"),
        (CLEAN + ",1,1\n", "line 5, column 'label': the cell is empty"),
        (CLEAN + "Total,1.75,1\n", "row of totals"),
        (CLEAN.replace(".", ","), "header has 3 names, but the rows have 5"),
        ('label,e0,e1\na,"1,234",5\nb,"2,345",6\n', "decimals or thousands"),
        ("label,e0,e1,e3\na,1,2,3\n", "missing or repeated before 'e3'"),
        ("label,a0,a1,b0,b1\na,.1,.2,.3,.4\n", "two runs"),
        ("subject,person,e0,e1\na,b,.1,.2\n", "--label-column"),
        ("who,0,1\na,0.5,0.25\nb,0.5,0.75\n", "no labels; choose one of 'who'"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("ann", "José").encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        "label,visit,x,y\na,1,0.5,0.25\nb,2,0.75,0.5\n",
        "label,0,1,2\na,1,0.5,0.25\nb,2,0.75,0.5\n",
        "a,1,0.5,0.25\nb,1,0.75,0.5\n",
        "1.0 0.5 0.25\n2.0 0.75 0.5\n",
    ],
)
def test_whole_numbers_never_silently_become_a_dimension(tmp_path, text):
    with pytest.raises(ValueError, match="only whole numbers"):
        read(tmp_path, text)


@pytest.mark.parametrize("header", ["label,e0,e1\n", ""])
@pytest.mark.parametrize("label", ["# 1", "# ann", "#12"])
def test_a_label_may_start_with_a_hash(tmp_path, header, label):
    comments = "# checked, twice, today\n# saved by Excel,,\n# 1\n#\n"
    text = f"{header}{label},0.5,-1.25\n{comments}b,0.125,1.5\n{label},1.125,0.75\n"
    found = read(tmp_path, text)
    assert (found.labels.tolist(), found.embeddings.tolist()) == ([label, "b", label], VALUES)
    with pytest.raises(ValueError, match=f"line {8 + bool(header)}, column"):
        read(tmp_path, text + "c,0.5,x\n")


def test_a_list_of_labels_may_hold_numbers_after_a_hash(tmp_path):
    (tmp_path / "l.txt").write_text("# 1\n# from the door\n# 2\nann\n")
    assert io.read_labels(tmp_path / "l.txt").tolist() == ["# 1", "# 2", "ann"]


def test_other_columns_are_kept_beside_the_embedding(tmp_path):
    text = "visit,pid,CamID,Quality,path,f_0,f_1\n1,7,2,0.5,a.jpg,1,0\n2,-1,3,0.25,b.jpg,0,1\n"
    found = read(tmp_path, text)
    assert found.columns == ("f_0", "f_1")
    assert (found.labels.tolist(), found.cameras.tolist()) == ([7, -1], [2, 3])
    extras = {name: values.tolist() for name, values in found.extras.items()}
    assert extras == {"visit": [1, 2], "quality": [0.5, 0.25], "path": ["a.jpg", "b.jpg"]}


def test_columns_can_be_chosen(tmp_path):
    found = read(tmp_path, "7,1,2,3\n8,4,5,6\n", columns="3:4", label_column="1")
    assert (found.embeddings.tolist(), found.labels.tolist()) == ([[2, 3], [5, 6]], [7, 8])
    found = read(tmp_path, "who,a0,a1,b0,b1\nx,1,2,3,4\n", columns="B*", label_column="Who")
    assert found.embeddings.tolist() == [[3, 4]]


def test_accents_compose_and_near_twins_warn(tmp_path):
    assert len(set(read(tmp_path, "label,x\nJose\u0301,.5\nJos\u00e9,.25\n").labels)) == 1
    with pytest.warns(UserWarning, match="'Ann' and 'ann'"):
        read(tmp_path, "label,x\nann,.5\nAnn,.25\n")


def test_npy_is_mapped_on_request_and_takes_a_labels_file(tmp_path):
    np.save(tmp_path / "e.npy", np.array(VALUES, np.float16))
    (tmp_path / "l.txt").write_text("0002\nJohn Smith\nJane Doe\n")
    found = io.read_embeddings(tmp_path / "e.npy", tmp_path / "l.txt", mmap=True)
    assert isinstance(found.embeddings, np.memmap)
    assert found.labels.tolist() == ["0002", "John Smith", "Jane Doe"]
    np.savetxt(tmp_path / "l.txt", [3, 10, -1])
    assert io.read_embeddings(tmp_path / "e.npy", tmp_path / "l.txt").labels.tolist() == [3, 10, -1]
    (tmp_path / "l.txt").write_text("a\nb\n")
    with pytest.raises(ValueError, match="2 labels for 3 samples"):
        io.read_embeddings(tmp_path / "e.npy", tmp_path / "l.txt")
    with pytest.raises(ValueError, match="no labels"):
        io.read_embeddings(tmp_path / "e.npy")


def test_parquet_with_columns_vectors_or_parts(tmp_path):
    path = tmp_path / "e.parquet"
    frame = pd.DataFrame(np.float32(VALUES), columns=["e0", "e1"], index=[5, 9, 2])
    frame.assign(label=pd.Categorical(LABELS), image=[b"\xff"] * 3).to_parquet(path)
    found = io.read_embeddings(path)
    assert (found.embeddings.tolist(), found.labels.tolist()) == (VALUES, LABELS)
    assert found.embeddings.dtype == np.float32
    parts = np.arange(12.0).reshape(3, 2, 2).tolist()
    for vectors in (VALUES, parts):
        pd.DataFrame({"embedding": vectors, "label": [1, 2, 3]}).to_parquet(path)
        assert io.read_embeddings(path).embeddings.tolist() == vectors
    pd.DataFrame({"embedding": [[1.0], [1.0, 2.0]], "label": [1, 2]}).to_parquet(path)
    with pytest.raises(ValueError, match=r"row 1 .*not as long"):
        io.read_embeddings(path)


def test_reid_mat_holds_a_gallery_and_queries(tmp_path):
    stored = {"gallery_f": VALUES, "gallery_label": [4, -1, 5], "gallery_cam": [1, 2, 1]}
    names = np.array(["ann", "0002"], object)
    stored |= {"query_f": VALUES[:2], "query_label": names, "query_cam": [2.0, 2.0]}
    savemat(tmp_path / "r.mat", stored)
    gallery, probes = io.read_dataset(tmp_path / "r.mat")
    assert (gallery.labels.tolist(), gallery.cameras.tolist()) == ([4, -1, 5], [1, 2, 1])
    assert (probes.embeddings.tolist(), probes.labels.tolist()) == (VALUES[:2], ["ann", "0002"])
    assert io.read_embeddings(tmp_path / "r.mat", part="probes").cameras.tolist() == [2, 2]
    with pytest.raises(ValueError, match="both a gallery and probes"):
        io.read_embeddings(tmp_path / "r.mat")


def test_a_mat_file_that_crashes_scipy_is_an_ordinary_error(tmp_path):
    savemat(tmp_path / "e.mat", {"f": VALUES})
    doubles = (9).to_bytes(4, "little") + (48).to_bytes(4, "little")
    data = (tmp_path / "e.mat").read_bytes().replace(doubles, b"\0" + doubles[1:])
    with pytest.raises(ValueError, match="damaged"):
        read(tmp_path, data, "e.mat")


def test_npz_mistakes_say_what_to_do(tmp_path):
    path = tmp_path / "e.npz"
    for arrays, message in [
        ({"x": VALUES}, "no 'embeddings' .it has 'x'"),
        ({"embeddings": VALUES, "labels": [1, 2]}, "2 values for 3 rows"),
        ({"embeddings": VALUES, "labels": np.array(LABELS, object)}, "Pickles are never loaded"),
    ]:
        np.savez(path, **arrays)
        with pytest.raises(ValueError, match=message):
            io.read_embeddings(path)


@pytest.mark.parametrize("suffix", [".npz", ".npy", ".mat", ".parquet"])
def test_truncated_files_are_refused(tmp_path, suffix):
    path, values = tmp_path / f"e{suffix}", np.ones((40, 4))
    {
        ".npz": lambda: np.savez(path, embeddings=values),
        ".npy": lambda: np.save(path, values),
        ".mat": lambda: savemat(path, {"embeddings": values}),
        ".parquet": lambda: pd.DataFrame(values).add_prefix("e").to_parquet(path),
    }[suffix]()
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match="truncated"):
        io.read_embeddings(path)


@pytest.mark.parametrize("name", ["e.pkl", "e.pt", "e.npy"])
def test_pickles_are_never_loaded(tmp_path, name):
    with pytest.raises(ValueError, match="ickles are never loaded"):
        read(tmp_path, pickle.dumps(VALUES), name)
