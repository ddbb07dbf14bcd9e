import json
import os
import shutil
import tarfile
from dataclasses import replace
from pathlib import Path

import naive_recognizability as naive
import numpy as np
import pytest
from PIL import Image
from scipy.stats import spearmanr

from localscore import recognizability as recog

torch = pytest.importorskip("torch")
pytest.importorskip("safetensors")

STORED = Path(__file__).parents[1] / "stored"
RECIPE = recog.Recipe(learning_rate=1e-3, batch_size=13, epochs=3, augment=True, anneal=0.9)
needs_downloads = pytest.mark.skipif(
    os.environ.get("LOCALSCORE_TEST_DOWNLOADS") != "1", reason="LOCALSCORE_TEST_DOWNLOADS is not 1"
)


def backbone(size=16):
    settings = recog.Preprocessing(size=size)
    return recog.load_encoder(naive.tiny_module(), preprocessing=settings, device="cpu")


@pytest.fixture
def data(tmp_path):
    """Files, an original encoder's embeddings (centred thumbnails), and labels."""
    files = naive.write_pictures(tmp_path / "faces")
    pixels = np.array([np.asarray(Image.open(file), float)[3::6, 3::6].ravel() for file in files])
    return files, pixels - pixels.mean(axis=1, keepdims=True), np.arange(48) // 8


def test_training_moves_a_copy_of_the_backbone_and_keeps_the_best_epoch(data):
    original = backbone()
    before = original.signature()
    network = recog.fine_tune(*data, original, recipe=replace(RECIPE, epochs=8, patience=8))
    losses = [result.loss for result in network.history]
    assert network.epoch == np.argmin(losses) > 0
    held = recog.hold_out(data[2], share=0.2)
    found, true = network.predict(np.array(data[0])[held]), recog.labels(*data[1:])
    errors = np.square([found.ccs - true.ccs[held], found.ccas - true.ccas[held]])
    assert errors.mean(axis=1).sum() == pytest.approx(min(losses), rel=1e-4)
    assert not torch.equal(network.backbone.module[0].weight, original.module[0].weight)
    np.testing.assert_array_equal(original.signature(), before)


def test_early_stopping(data):
    recipe = replace(RECIPE, learning_rate=0.5, epochs=50, patience=2, anneal=1)
    network = recog.fine_tune(*data, backbone(), recipe=recipe)
    assert len(network.history) == network.epoch + 3 < 51


def test_a_run_interrupted_within_an_epoch_resumes_exactly(data, tmp_path, monkeypatch):
    from localscore.recognizability.images import trainer

    whole = recog.fine_tune(*data, backbone(), recipe=RECIPE)
    options, calls, jitter = (
        {"recipe": RECIPE, "checkpoint": tmp_path / "run"},
        [],
        trainer._jittered,
    )

    def interrupted_once(images):
        calls.append(None)
        if len(calls) == 7:
            raise KeyboardInterrupt
        return jitter(images)

    monkeypatch.setattr(trainer, "_jittered", interrupted_once)
    monkeypatch.setattr(trainer, "_SAVE_EVERY_SECONDS", -1)
    with pytest.raises(KeyboardInterrupt):
        recog.fine_tune(*data, backbone(), **options)
    resumed = recog.fine_tune(*data, backbone(), **options)
    assert len(calls) == 3 * 4 + 1
    assert resumed.history == whole.history
    np.testing.assert_array_equal(resumed.signature(), whole.signature())


def test_version_1_checkpoint_resumes_and_refuses_other_runs(data, tmp_path):
    path = Path(shutil.copy(STORED / "tuning-v1.safetensors", tmp_path))
    saved = path.read_bytes()
    for changes, name in [
        ({"recipe": replace(RECIPE, seed=1)}, "seed"),
        ({"backbone": backbone(12)}, "backbone"),
        ({"calibrate": True}, "labels"),
    ]:
        with pytest.raises(ValueError, match=f"other settings.*{name}"):
            recog.fine_tune(
                *data, checkpoint=path, **{"backbone": backbone(), "recipe": RECIPE} | changes
            )
    assert path.read_bytes() == saved
    resumed = recog.fine_tune(*data, backbone(), recipe=RECIPE, checkpoint=path)
    whole = recog.fine_tune(*data, backbone(), recipe=RECIPE)
    assert resumed.history[-1].loss == pytest.approx(whole.history[-1].loss, rel=0.01)


def test_version_1_network_opens_whole():
    path = STORED / "network-v1.safetensors"
    network = recog.Network.load(path, backbone=naive.tiny_module(), device="cpu")
    np.testing.assert_allclose(network.signature(), [0.9852, 0.959], atol=1e-3)
    assert network.calibration.slope > 0
    assert (len(network.history), network.validation.samples) == (2, 8)
    with pytest.raises(ValueError, match="name it again"):
        recog.Network.load(path)
    with pytest.raises(ValueError, match="another model"):
        recog.Network.load(path, backbone=torch.nn.Flatten())


def test_errors_come_before_training(data):
    with pytest.raises(ValueError, match="device"):
        recog.load_encoder(naive.tiny_module(), preprocessing=np.asarray, device="cuda:99")
    with pytest.raises(ValueError, match="--size"):
        recog.load_encoder(naive.tiny_module())
    with pytest.raises(ValueError, match="one image for each"):
        recog.fine_tune(data[0][1:], *data[1:], backbone())
    data[0][5].write_text("damaged")
    with pytest.raises(ValueError, match=r"5\.png"):
        recog.fine_tune(*data, backbone())


def test_commands_from_images_to_pictures(cli, data, tmp_path):
    (tmp_path / "own.py").write_text("from naive_recognizability import tiny_module as build")
    cli(*["embed", "faces", "--model", "own.py:build", "--size", "16x12", "--out", "data.npz"])

    def run(line):
        return cli("recognizability", *line.split()).stdout

    own = "--backbone own.py:build"
    tuned = run(
        f"tune data.npz --images faces {own} --size 16 --epochs 1 --out n.safetensors --json"
    )
    assert len(json.loads(tuned)["history"]) == 2
    run(f"predict data.npz --images faces --head n.safetensors {own} --out a.csv")
    run(f"predict faces --head n.safetensors {own} --out b.csv")
    assert Path("a.csv").read_text() == Path("b.csv").read_text()
    assert "predicted CCS" in run("evaluate data.npz --scores a.csv")
    run("sheet a.csv --images faces --count 4 --out sheet.png")
    found = run(f"explain {data[0][0]} --head n.safetensors {own} --grid 2 --out why.png --json")
    first = float(Path("a.csv").read_text().splitlines()[1].split(",")[2])
    assert json.loads(found)["ccs"] == pytest.approx(first, abs=1e-5)
    assert {path.name for path in tmp_path.glob("*.p[an]*")} == {"sheet.png", "why.png"}


def test_a_timm_transformer_with_own_weights_and_size_needs_no_download(data, tmp_path):
    timm = pytest.importorskip("timm")
    from safetensors.torch import save_file

    weights, path = tmp_path / "own.safetensors", tmp_path / "network.safetensors"
    save_file(timm.create_model("test_vit", img_size=(32, 16)).state_dict(), weights)
    settings = recog.Preprocessing(size=(32, 16))
    encoder = recog.load_encoder("test_vit", preprocessing=settings, weights=weights, device="cpu")
    network = recog.fine_tune(*data, encoder, recipe=recog.Recipe(epochs=0))
    network.save(path)
    loaded = recog.Network.load(path, device="cpu")
    np.testing.assert_array_equal(loaded.signature(), network.signature())


@needs_downloads
def test_timm_model_uses_its_own_preprocessing(data):
    timm = pytest.importorskip("timm")
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    expected = model(transform(Image.open(data[0][0]))[None]).detach()
    encoder = recog.load_encoder("timm/resnet18.a1_in1k", device="cpu")
    np.testing.assert_allclose(recog.embed(data[0][:1], encoder).embeddings, expected, atol=1e-4)


@needs_downloads
def test_short_real_fine_tuning(real_data, tmp_path):
    pytest.importorskip("timm")
    with tarfile.open(real_data / "images/yaleb.tar") as archive:
        archive.extractall(tmp_path, filter="data")
    yale = np.load(real_data / "embeddings/yaleb_dlib.npz")
    rows, names = yale["embeddings"], yale["labels"]
    files = np.array([tmp_path / "yaleb_images" / path for path in yale["paths"]])
    held = recog.hold_out(names)
    resnet = recog.load_encoder("timm/resnet18.a1_in1k", preprocessing=recog.Preprocessing(size=64))
    recipe = recog.Recipe(learning_rate=3e-4, epochs=2, augment=True)
    network = recog.fine_tune(files[~held], rows[~held], names[~held], resnet, recipe=recipe)
    assert network.epoch > 0
    network.save(tmp_path / "network.safetensors")
    found = recog.Network.load(tmp_path / "network.safetensors").predict(files[held])
    assert spearmanr(found.ccs, recog.labels(rows, names).ccs[held]).statistic > 0.55
