import json
import shutil
import sys
from pathlib import Path

import naive_recognizability as naive
import numpy as np
import pytest
from PIL import Image

import localscore as ls
from localscore import recognizability as recog
from localscore.io.images import list_images, read_image

STORED = Path(__file__).parents[1] / "stored"


class Thumbnail(recog.Encoder):
    """An encoder that needs no extra. It is interrupted after ``budget`` images."""

    def __init__(self, size=2, budget=np.inf):
        self.transform = recog.Preprocessing().completed(size, 0, 1)
        self.budget = budget

    def run(self, batch):
        self.budget -= len(batch)
        if self.budget < 0:
            raise KeyboardInterrupt
        return batch.reshape(len(batch), -1)


@pytest.fixture
def files(tmp_path):
    return naive.write_pictures(tmp_path / "faces")


@pytest.mark.parametrize(
    ("pixel", "dtype", "expected"),
    [
        (90, np.uint8, (90, 90, 90)),
        (90 * 257, np.uint16, (90, 90, 90)),
        ((10, 20, 30, 255), np.uint8, (10, 20, 30)),
        ((10, 20, 30, 0), np.uint8, (0, 0, 0)),
    ],
)
def test_modes_become_rgb(tmp_path, pixel, dtype, expected):
    Image.fromarray(np.full((2, 2, *np.shape(pixel)), pixel, dtype)).save(tmp_path / "a.png")
    assert read_image(tmp_path / "a.png").getpixel((0, 0)) == expected


def test_exif_rotation(tmp_path):
    upright = np.random.default_rng(0).integers(0, 256, (6, 4, 3), np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / "a.png", exif=exif)
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), upright)


def test_listing(files, tmp_path):
    root = tmp_path / "faces"
    (root / "0000/._1.png").touch()
    (root / "README.txt").touch()
    (root / "0000/loop").symlink_to(root)
    listed = list_images(root)
    assert listed.files == files
    assert listed.labels[-1] == "0005"
    assert list_images(root / "0001").labels is None
    (tmp_path / "list.csv").write_text("Path,label,template\nfaces/0001/2.png,007,t\n")
    table = list_images(tmp_path / "list.csv")
    assert (table.files, table.labels[0], table.extras["template"][0]) == ([files[10]], "007", "t")
    shutil.copy(files[0], root)
    with pytest.raises(ValueError, match="no identity"):
        list_images(root)


def test_unreadable_images_are_listed(files):
    files[1].write_bytes(files[1].read_bytes()[:200])
    files[2].write_text("not an image")
    files[3].unlink()
    found = recog.embed(files, Thumbnail(), batch_size=2)
    assert [str(files[row]) in reason for row, reason in found.failures.items()] == [True] * 3
    assert np.flatnonzero(~found.readable).tolist() == [1, 2, 3]
    np.testing.assert_array_equal(
        found.embeddings[1:], recog.embed(files[4:], Thumbnail()).embeddings
    )
    with pytest.raises(ValueError, match="none of the 3"):
        recog.embed(files[1:4], Thumbnail())


def test_an_interrupted_run_keeps_its_work(files, tmp_path):
    options = {"batch_size": 10, "checkpoint": tmp_path / "partial"}
    with pytest.raises(KeyboardInterrupt):
        recog.embed(files, Thumbnail(budget=25), **options)
    with pytest.raises(ValueError, match="another model"):
        recog.embed(files, Thumbnail(size=3), **options)
    shutil.copy(files[-1], files[0])
    found = recog.embed(files, Thumbnail(budget=30), **options)
    assert found.resumed == 19
    np.testing.assert_array_equal(found.embeddings, recog.embed(files, Thumbnail()).embeddings)


def test_version_1_checkpoint_opens(files, tmp_path):
    shutil.copy(STORED / "embedded-v1.npz", tmp_path)
    assert recog.embed(files, Thumbnail(), checkpoint=tmp_path).resumed == 0
    with pytest.raises(ValueError, match="another model"):
        recog.embed(files, Thumbnail(size=3), checkpoint=tmp_path)


@pytest.mark.parametrize(
    ("model", "message"),
    [("resnet18", r"\[torch\]"), ("arcface.onnx", r"\[onnx\]"), ("model.pth", "pickles")],
)
def test_missing_extras_and_pickles(cli, files, monkeypatch, model, message):
    for module in ("torch", "onnxruntime"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ValueError, match=message):
        recog.load_encoder(model)
    assert "Error" in cli("embed", "faces", "--model", model, "--out", "a.npz", code=2).stderr


def write_onnx(path, batch, scales_its_input):
    """A graph that returns its 4 × 4 input, flattened."""
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    make, kind = onnx.helper, onnx.TensorProto.FLOAT
    scaling = [
        make.make_node("Sub", ["x", "mean"], ["centred"], "_minusscalar0"),
        make.make_node("Mul", ["centred", "scale"], ["scaled"], "_mulscalar0"),
    ]
    flatten = make.make_node("Flatten", ["scaled" if scales_its_input else "x"], ["y"])
    graph = make.make_graph(
        [*scaling * scales_its_input, flatten],
        "pixels",
        [make.make_tensor_value_info("x", kind, [batch, 3, 4, 4])],
        [make.make_tensor_value_info("y", kind, [batch, 48])],
        [make.make_tensor(n, kind, [], [v]) for n, v in (("mean", 127.5), ("scale", 1 / 127.5))],
    )
    onnx.save(make.make_model(graph, opset_imports=[make.make_opsetid("", 13)], ir_version=8), path)


@pytest.mark.parametrize(("batch", "scales_its_input"), [("n", False), (1, True), (5, False)])
def test_embed_command_with_onnx(cli, files, tmp_path, batch, scales_its_input):
    write_onnx(tmp_path / "m.onnx", batch, scales_its_input)
    files[0].write_text("damaged")
    done = cli("embed", "faces", "--model", "m.onnx", "--out", "e.npz", "--json")
    assert json.loads(done.stdout)["unreadable"][0]["path"] == "0000/0.png"
    assert "0000/0.png" in done.stderr
    found = ls.io.read_embeddings("e.npz")
    pixels = np.asarray(Image.open(files[-1]).resize((4, 4), Image.Resampling.BILINEAR))
    expected = (pixels.transpose(2, 0, 1).ravel() - 127.5) / 127.5
    np.testing.assert_allclose(found.embeddings[-1], expected, atol=1e-6)
    assert (len(found.labels), found.labels[-1], found.extras["paths"][0]) == (
        47,
        "0005",
        "0000/1.png",
    )
    assert not list(tmp_path.glob("*.partial"))


def test_onnx_overrides_and_faults(tmp_path):
    write_onnx(path := tmp_path / "m.onnx", "n", False)
    settings = recog.Preprocessing(mean=0, std=1 / 255, bgr=True)
    found = recog.load_encoder(path, preprocessing=settings).prepare(
        Image.new("RGB", (9, 9), (1, 2, 3))
    )
    np.testing.assert_allclose(found[:, 0, 0], [3, 2, 1])
    with pytest.raises(ValueError, match="input size"):
        recog.load_encoder(path, preprocessing=recog.Preprocessing(size=5)).signature()
    path.write_text("damaged")
    with pytest.raises(ValueError, match="not a usable ONNX"):
        recog.load_encoder(path)


def test_saliency_finds_the_part_that_matters():
    class TopLeft(Thumbnail):
        def run(self, batch):
            return batch[:, :2, :6, :6].mean(axis=(2, 3))

    pixels = np.zeros((24, 24, 3), np.uint8)
    pixels[:6, :6] = 255
    found = recog.explain(Image.fromarray(pixels), TopLeft(24), grid=8)
    assert np.argmax(found.saliency["ccs"]) in (0, 1, 8, 9)
    assert not found.saliency["ccs"][4:].any()
    blur, cover = (rows["ccs"].to_numpy() for _, rows in found.degradation.groupby("kind"))
    assert blur[0] == cover[0] == found.ccs == 1
    assert (np.diff(blur) <= 0).all()
    assert blur[-1] < 0.9
    assert cover[-1] < cover[-2] == 1
    assert len(ls.figures.explanation_figure(found).axes) == 8


def test_a_stored_head_is_explained_through_its_encoder(files):
    rows = recog.embed(files, Thumbnail()).embeddings
    head = recog.Head().fit(rows, np.arange(48) // 8)
    found = recog.explain(files[0], head, model=Thumbnail(), grid=2)
    assert found.ccs == pytest.approx(head.predict(rows).ccs[0])
    with pytest.raises(ValueError, match="--model"):
        recog.explain(files[0], head)


def test_contact_sheet_runs_from_best_to_worst(files):
    figure = ls.figures.contact_sheet(files[:5], [0.1, 0.5, 0.3, 0.9, 0.2], count=3)
    assert [float(ax.get_title()) for ax in figure.axes] == [0.9, 0.3, 0.1]
    shown = figure.axes[0].images[0].get_array()
    assert shown.mean() == pytest.approx(np.mean(read_image(files[3])), abs=1)
