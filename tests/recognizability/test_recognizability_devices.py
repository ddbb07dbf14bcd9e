"""What ONNX graphs do to their input, and what devices do to a run."""

import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from localscore import recognizability as recog
from localscore.recognizability.images.encoders import same_signature

PIXELS = np.random.default_rng(0).integers(0, 256, (4, 4, 3), np.uint8)
RAW = PIXELS.transpose(2, 0, 1).astype(float)
MEAN = np.reshape([0.485, 0.456, 0.406], (3, 1, 1))


def graph(path, steps=(), size=(4, 4), external=False):
    """Arithmetic with constants, under PyTorch's names, before a layer that changes nothing."""
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    make, kind, nodes = onnx.helper, onnx.TensorProto.FLOAT, []
    values = [
        onnx.numpy_helper.from_array(np.float32(v), f"c{n}") for n, (_, v) in enumerate(steps)
    ]
    for n, (operator, _) in enumerate(steps):
        nodes.append(make.make_node("Identity", [f"c{n}"], [f"k{n}"]))
        nodes.append(make.make_node(operator, [f"x{n}", f"k{n}"], [f"x{n + 1}"], f"/node_{n}"))
    nodes.append(make.make_node("MaxPool", [f"x{len(steps)}"], ["y"], kernel_shape=[1, 1]))
    ends = ([make.make_tensor_value_info(name, kind, ["n", 3, *size])] for name in ("x0", "y"))
    model = make.make_model(
        make.make_graph(nodes, "g", *ends, values),
        opset_imports=[make.make_opsetid("", 13)],
        ir_version=8,
    )
    onnx.save(model, path, save_as_external_data=external, size_threshold=0)
    return path


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([], RAW / 127.5 - 1),
        ([("Sub", 127.5), ("Div", 128)], (RAW - 127.5) / 128),
        ([("Mul", 1 / 127.5), ("Add", -1)], RAW / 127.5 - 1),
        ([("Div", 255), ("Sub", MEAN), ("Div", 0.25)], (RAW / 255 - MEAN) / 0.25),
        ([("Sub", MEAN), ("Div", 0.25)], (RAW / 255 - MEAN) / 0.25),
        ([("Sub", 255 * MEAN)], RAW - 255 * MEAN),
        ([("Add", 1), ("Mul", 0.5)], RAW / 255),
    ],
)
def test_an_image_is_normalised_once(tmp_path, steps, expected, external):
    encoder = recog.load_encoder(graph(tmp_path / "m.onnx", steps, external=external))
    found = encoder.run(encoder.prepare(Image.fromarray(PIXELS))[None])[0]
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_square_input_crops_and_another_stretches(tmp_path):
    wide = Image.fromarray(np.pad(PIXELS, ((0, 0), (3, 3), (0, 0))))

    def prepared(size, crop=None):
        settings = recog.Preprocessing(mean=0, std=1 / 255, crop=crop)
        return recog.load_encoder(graph(tmp_path / "m.onnx", size=size), preprocessing=settings)

    np.testing.assert_allclose(prepared((4, 4)).prepare(wide), RAW, atol=1e-4)
    assert not prepared((4, 8)).prepare(wide)[:, :, 0].any()
    assert prepared((4, 4), False).prepare(wide)[:, :, 0].max() < RAW[:, :, 0].max() / 2


def test_cuda_never_quietly_becomes_the_cpu(tmp_path, monkeypatch):
    path, runtime = graph(tmp_path / "m.onnx"), pytest.importorskip("onnxruntime")
    start = runtime.InferenceSession
    on_cpu = {"providers": ["CPUExecutionProvider"]}
    monkeypatch.setattr(runtime, "InferenceSession", lambda *given, **_: start(*given, **on_cpu))
    monkeypatch.setattr(runtime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    recog.load_encoder(path, device="auto")
    with pytest.raises(ValueError, match="could not start on cuda:0"):
        recog.load_encoder(path, device="cuda:0")


class Pixels(recog.Encoder):
    transform = recog.Preprocessing().completed(4, 0, 1 / 255)

    def run(self, batch):
        return batch.reshape(len(batch), -1)


def test_flip_adds_the_mirror_image(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a.png")
    found = recog.embed([tmp_path / "a.png"], Pixels(), flip=True).embeddings
    np.testing.assert_allclose(found[0], (RAW + RAW[..., ::-1]).ravel(), atol=1e-3)


def test_signatures_allow_for_tf32_but_not_for_another_model():
    signature, noise = np.random.default_rng(0).normal(size=(2, 512))
    assert same_signature(signature, signature + 5e-3 * noise)
    assert not same_signature(signature, signature + 5e-2 * noise)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_tensors_do_not_keep_their_file_mapped(tmp_path):
    torch = pytest.importorskip("torch")
    from safetensors.torch import save_file

    from localscore.recognizability.images.torch_encoder import read_tensors

    save_file({"w": torch.ones(1000)}, path := tmp_path / "held.safetensors")
    tensors, _ = read_tensors(path)
    assert str(path) not in Path("/proc/self/maps").read_text()
    assert tensors["w"].sum() == 1000


def test_a_full_device_is_one_plain_message(cli, monkeypatch):
    class Full(Pixels):
        def run(self, batch):
            if len(batch) > 1:
                raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
            return super().run(batch)

    Path("faces").mkdir()
    for name in "ab":
        Image.fromarray(PIXELS).save(f"faces/{name}.png")
    monkeypatch.setattr(recog, "load_encoder", lambda *_, **__: Full())
    done = cli("embed", "faces", "--model", "any", "--out", "e.npz", code=2)
    assert "lower --batch-size" in done.stderr
