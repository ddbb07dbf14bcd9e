"""One data set in each of the field's formats."""

import json
import logging
import struct
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file

import localscore as ls
from localscore import io

VALUES = np.float32([[0.5, -1.25, 2], [0.125, 1.5, 3], [1.125, 0.75, -4], [0.25, 1, 8]])
LABELS = ["ann", "ann", "bo", "josé"]
KEYS = ["ann/1.jpg", "ann/2.jpg", "bo/1.jpg", "josé/1.jpg"]
ROWS = list(zip(KEYS, LABELS, VALUES.tolist(), strict=True))


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def hdf5(arrays):
    with h5py.File("e.h5", "w") as file:
        file.update(arrays)
    return "e.h5"


def mat73():
    with h5py.File("e.mat", "w", userblock_size=512) as file:

        def stored(name, values, kind):
            file[name] = np.asarray(values).T
            file[name].attrs["MATLAB_class"] = np.bytes_(kind)
            return file[name].ref

        stored("features", VALUES, "single")
        cells = [
            stored(f"#refs#/{n}", np.uint16([list(map(ord, label))]), "char")
            for n, label in enumerate(LABELS)
        ]
        stored("labels", np.array([cells], h5py.ref_dtype), "cell")
    return "e.mat"


def safetensors():
    save_file(dict(zip(KEYS, VALUES, strict=True)), "e.safetensors")
    return "e.safetensors"


def folder(shape=(-1,)):
    for key, _, vector in ROWS:
        Path("e", key).parent.mkdir(parents=True, exist_ok=True)
        np.save(f"e/{key}.npy", np.reshape(vector, shape))
    return "e"


def workbook(*sheets):
    def cell(row, column, value):
        kind, text = ("inlineStr", f"<is><t>{value}</t></is>")
        if not isinstance(value, str):
            kind, text = "n", f"<v>{value}</v>"
        return f'<c r="{"BCDEF"[column]}{row}" t="{kind}">{text}</c>'

    space = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    links = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

    def relationships(targets, kind):
        items = (
            f'<Relationship Id="r{n}" Type="{links}/{kind}" Target="{target}"/>'
            for n, target in enumerate(targets)
        )
        return f"<Relationships>{''.join(items)}</Relationships>"

    numbers = range(len(sheets))
    listed = "".join(f'<sheet name="S{n}" sheetId="{n + 1}" r:id="r{n}"/>' for n in numbers)
    with zipfile.ZipFile("e.xlsx", "w") as file:
        file.writestr("_rels/.rels", relationships(["xl/workbook.xml"], "officeDocument"))
        book = f'<workbook {space} xmlns:r="{links}"><sheets>{listed}</sheets></workbook>'
        file.writestr("xl/workbook.xml", book)
        targets = [f"worksheets/{n}.xml" for n in numbers]
        file.writestr("xl/_rels/workbook.xml.rels", relationships(targets, "worksheet"))
        for target, rows in zip(targets, sheets, strict=True):
            body = "".join(
                f'<row r="{r}">{"".join(cell(r, c, v) for c, v in enumerate(row))}</row>'
                for r, row in enumerate(rows, 2)
            )
            sheet = f"<worksheet {space}><sheetData>{body}</sheetData></worksheet>"
            file.writestr(f"xl/{target}", sheet)
    return "e.xlsx"


def kaldi(header=b"FV \4\3\0\0\0", kind="<f4", name="e.ark"):
    data, lines = b"", []
    for key, _, vector in ROWS:
        data += key.encode() + b" "
        lines.append(f"{key} {name}:{len(data)}\n")
        data += b"\0B" + header + np.array(vector, kind).tobytes()
    write("e.scp", "".join(lines))
    return write(name, data)


def matrix_header(rows, columns):
    return b"DM \4" + struct.pack("<ibi", rows, 4, columns)


SHEET = [["Faces"], [], ["label", "e0", "e1", "e2"], *([label, *v] for _, label, v in ROWS)]
RECORDS = [{"label": label, "embedding": v, "box": {"x": 1}} for _, label, v in ROWS]
TEXT_ARCHIVE = "".join(f"{key}  [ {' '.join(map(str, v))} ]\n" for key, _, v in ROWS)
SAVED = {
    "hdf5": lambda: hdf5({"emb": VALUES, "labels": LABELS}),
    "hdf5 group": lambda: hdf5({"test/feats": VALUES[:, None], "test/speaker": LABELS}),
    "hdf5 by key": lambda: hdf5(dict(zip(KEYS, VALUES, strict=True))),
    "mat 7.3": mat73,
    "safetensors by key": safetensors,
    "folder": folder,
    "folder of batches": lambda: folder((1, -1)),
    "workbook": lambda: workbook([], SHEET),
    "json": lambda: write("e.json", json.dumps(RECORDS, indent=1)),
    "json wrapped": lambda: write("e.json", json.dumps({"model": "m", "data": RECORDS})),
    "json lines": lambda: write("e.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS))),
    "json columns": lambda: write(
        "e.json", json.dumps({"Labels": LABELS, "embeddings": VALUES.tolist(), "size": [3]})
    ),
    "json from pandas": lambda: write("e.json", pd.DataFrame(RECORDS).to_json()),
    "json by key": lambda: write("e.json", json.dumps({key: v for key, _, v in ROWS})),
    "json of paths": lambda: write(
        "e.json", json.dumps([{"identity": f"db/{key}", "embedding": v} for key, _, v in ROWS])
    ),
    "kaldi": kaldi,
    "kaldi by content": lambda: kaldi(name="xvector.1"),
    "kaldi matrices": lambda: kaldi(matrix_header(1, 3), "<f8"),
    "kaldi script": lambda: kaldi() and "e.scp",
    "kaldi text": lambda: write("e.txt", TEXT_ARCHIVE),
    "kaldi text matrices": lambda: write("e.txt", TEXT_ARCHIVE.replace("[", "[\r\n")),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_format_gives_the_same_samples_and_says_so(form, caplog):
    with caplog.at_level(logging.INFO, "localscore"):
        found = io.read_dataset(SAVED[form]())
    assert (found.embeddings.tolist(), found.labels.tolist()) == (VALUES.tolist(), LABELS)
    (line,) = caplog.messages
    assert "4 embeddings of 3 dimensions" in line
    assert "3 subjects" in line


@pytest.mark.parametrize(
    "form", ["hdf5", "mat 7.3", "safetensors by key", "workbook", "json", "kaldi", "kaldi text"]
)
def test_a_truncated_or_missing_file_is_refused_by_name(form, tmp_path):
    path = tmp_path / SAVED[form]()
    path.write_bytes(path.read_bytes()[:-7])
    with pytest.raises(ValueError, match=rf"{path.name}.* (truncated|not valid)"):
        io.read_embeddings(path)
    path.unlink()
    with pytest.raises(ValueError, match="cannot read"):
        io.read_embeddings(path)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: write("e.scp", "a touch ran |\n"), "line 1 names a command"),
        (lambda: write("e.scp", "a gone.ark:3\n"), "no file 'gone.ark'"),
        (lambda: kaldi(matrix_header(3, 1)), "3 rows, like frames"),
        (lambda: write("e.ark", TEXT_ARCHIVE * 2), "repeats"),
        (lambda: write("e.ark", TEXT_ARCHIVE + "x  [ 1 ]"), "'x' has 1 values"),
        (lambda: write("e.json", '{"ann": [[1, 2], [3, 4]]}'), "samples or parts"),
        (lambda: write("e.json", '[{"label": 1}, {"label": "a"}]'), "'label' must be of one type"),
        (lambda: write("e.jsonl", '{"f": [1], "id": 1}\n\n{"id": 2}'), "line 3.*is missing"),
        (lambda: write("e.json", '[{"f": [1, 2]}, {"f": [1, null]}]'), "record 1 .*be finite"),
        (lambda: workbook([*SHEET, ["cy", 1, "x", 2]]), "line 9, column 'e1'"),
        (lambda: (folder() and np.save("e/bo/2.npy", VALUES)) or "e", r"shape \(4, 3\)"),
        (lambda: ".", "no .npy files"),
        (lambda: write("e.pt", ""), "torch.load"),
    ],
)
def test_doubtful_files_say_what_is_wrong(make, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        io.read_embeddings(make())
    assert not (tmp_path / "ran").exists()


def test_other_sheets_are_named():
    with pytest.warns(UserWarning, match="sheet, 'S1', is read, and not 'S0'"):
        io.read_embeddings(workbook([["notes"]], SHEET))


def test_bfloat16_widens():
    data = (VALUES.view("<u4") >> 16).astype("<u2").tobytes()
    header = {"embeddings": {"dtype": "BF16", "shape": [4, 3], "data_offsets": [0, len(data)]}}
    text = json.dumps(header).encode()
    path = write("e.safetensors", struct.pack("<Q", len(text)) + text + data)
    assert io.read_embeddings(path, require_labels=False).embeddings.tolist() == VALUES.tolist()


def test_hdf5_groups_hold_both_sides():
    path = hdf5({f"{side}/{n}": v for side in ("gallery", "query") for n, v in
                 (("features", VALUES), ("pids", [1, 1, 2, 3]))})  # fmt: skip
    assert [side.labels.tolist() for side in io.read_dataset(path)] == [[1, 1, 2, 3]] * 2


@pytest.mark.parametrize(
    "line", ["{} {}", "{}\t{}", "{},{}", " {}   {} ", "path,speaker\n{},{}", "utt,spk\n{},{}"]
)
def test_labels_and_cameras_are_joined_by_id(line):
    header, _, line = line.rpartition("\n")
    pairs = [("cy/9.jpg", "c"), *zip(KEYS[::-1], "zyxw", strict=True)]
    rows = [header, *(line.format(key, label) for key, label in pairs)]
    write("given.txt", "\n".join(rows))
    found = io.read_embeddings(kaldi(), "given.txt", cameras="given.txt")
    assert found.labels.tolist() == found.cameras.tolist() == list("wxyz")
    write("given.txt", "\n".join(rows[:-1]))
    with pytest.raises(ValueError, match=r"no row, or several, for the samples 'ann/1\.jpg'"):
        io.read_embeddings("e.ark", "given.txt")


def test_without_ids_a_keyed_list_is_taken_in_order():
    np.save("e.npy", VALUES)
    found = io.read_embeddings("e.npy", write("utt2spk", "a s\nb s\nc t\nd u\n"))
    assert (found.labels.tolist(), found.extras["key"].tolist()) == (list("sstu"), list("abcd"))
    names = ["Ann Lee", "Bo Lee", "Cy Wu", "Di Wu"]
    assert io.read_embeddings("e.npy", write("l.txt", "\n".join(names))).labels.tolist() == names


def test_a_matrix_takes_camera_files():
    np.savez("m.npz", scores=VALUES, gallery_labels=[1, 2, 3], probe_labels=[1, 1, 2, 3])
    np.save("p.npy", [7, 7, 8, 8])
    found = io.read_matrix(
        "m.npz", gallery_cameras=write("g.csv", "camera\n7\n8\n9\n"), probe_cameras="p.npy"
    )
    assert (found.gallery_cameras.tolist(), found.probe_cameras.tolist()) == (
        [7, 8, 9],
        [7, 7, 8, 8],
    )


@pytest.mark.parametrize("shape", [(4, 1, 3), (4, 3, 1, 1), (4, 1, 1, 3)])
def test_axes_of_length_one_are_not_parts(shape):
    expected = ls.Gallery(VALUES, LABELS).score(VALUES)
    gallery = ls.Gallery(VALUES.reshape(shape), LABELS)
    for probes in (VALUES, VALUES.reshape(shape)):
        np.testing.assert_array_equal(gallery.score(probes), expected)


def test_splits_as_indices():
    np.save("s.npy", [[0, 2], [1, 0]])
    subjects = io.read_subjects(write("p.json", '{"TEST_SET": ["0094", "0007", "0050"]}'))
    splits = io.read_splits("s.npy", subjects)
    assert [split.tolist() for split in splits] == [["0094", "0050"], ["0007", "0094"]]
    with pytest.raises(ValueError, match="from 0 to 2, but there are 2 subjects"):
        io.read_splits("s.npy", subjects[:2])
