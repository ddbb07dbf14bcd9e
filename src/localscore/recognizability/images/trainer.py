"""The training loop behind `fine_tune`, with its checkpoint. Needs PyTorch to import."""

import copy
import hashlib
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from localscore._types import FilePath, Floats, Ints
from localscore.recognizability.heads import regression
from localscore.recognizability.heads.prediction import Validation
from localscore.recognizability.heads.training_set import TrainingSet, deal, hold_out
from localscore.recognizability.images.embedding import embed, prepare_files
from localscore.recognizability.images.encoders import same_signature
from localscore.recognizability.images.network import Network, read_stamped, save_tensors
from localscore.recognizability.images.recipe import Recipe
from localscore.recognizability.images.torch_encoder import TorchEncoder, load_state

_FORMAT = ("fine-tuning checkpoint", 1)
_SAVE_EVERY_SECONDS = 300.0
_START_BATCHES = 64


class Trainer:
    """One run. Each step's images and random numbers depend only on the seed and its number."""

    def __init__(
        self,
        backbone: TorchEncoder,
        files: Sequence[FilePath],
        data: TrainingSet,
        recipe: Recipe,
        checkpoint: Path | None,
        progress: bool,
    ) -> None:
        held = hold_out(data.identities, share=recipe.held_out, rng=recipe.seed)
        self.training, self.held_out = data.take(~held), data.take(held)
        self.files, self.recipe, self.checkpoint, self.progress = (
            files,
            recipe,
            checkpoint,
            progress,
        )
        self.signature = backbone.signature()
        self.backbone = copy.copy(backbone)
        self.backbone.module = copy.deepcopy(backbone.module).float().requires_grad_()
        self.data = data
        self.step = 0
        self.best: dict[str, torch.Tensor] = {}
        # Batches of nearly equal size, and never of one image, which batch normalisation refuses.
        samples = len(self.training.rows)
        self.steps_per_epoch = max(1, min(-(-samples // recipe.batch_size), samples // 2))

    def train(self) -> Network:
        """Run or resume, and return the best epoch's network."""
        device = self.backbone.device
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            self.network = network = Network(
                self.backbone, self.data.calibration, self.recipe.augment
            )
            self.optimiser = torch.optim.AdamW(
                network.layers.parameters(),
                lr=self.recipe.learning_rate,
                weight_decay=self.recipe.weight_decay,
            )
            if self.checkpoint is not None and self.checkpoint.exists():
                self._resume(self.checkpoint)
            else:
                self._start()
                self._validate()
            while (epoch := len(network.history)) <= min(
                self.recipe.epochs, network.epoch + self.recipe.patience
            ):
                self._run_epoch(epoch)
                self._validate()
        network.layers.load_state_dict(self.best)
        network.layers.eval().zero_grad()
        return network

    def _batches(self, epoch: int) -> list[Ints]:
        order = np.random.default_rng([self.recipe.seed, epoch]).permutation(
            len(self.training.rows)
        )
        return np.array_split(order, self.steps_per_epoch)

    def _inputs(self, batch: Ints) -> torch.Tensor:
        """A batch of training images, with the generator seeded for the pass that follows."""
        inputs = []
        files = [self.files[row] for row in self.training.rows[batch]]
        for prepared in prepare_files(files, self.backbone):
            if isinstance(prepared, str):
                raise ValueError(prepared)
            inputs.append(prepared)
        torch.manual_seed(int(np.random.default_rng([self.recipe.seed, *batch]).integers(1 << 62)))
        return torch.from_numpy(np.stack(inputs))

    def _start(self) -> None:
        """Set the two outputs by ridge regression: at the authors' rate they would barely move."""
        batches = self._batches(0)[:_START_BATCHES]
        self.network.layers.train()  # This also moves batch normalisation to the new images.
        with torch.no_grad():
            bar = tqdm(batches, "epoch 0", unit="batch", leave=False, disable=not self.progress)
            outputs = [self.backbone.forward(self._inputs(batch)).flatten(1).cpu() for batch in bar]
            seen = self.training.take(np.concatenate(batches))
            folds = deal(seen.identities, 5, np.random.default_rng(self.recipe.seed))
            rows = self._finite(torch.cat(outputs).numpy())
            ridge, _ = regression.fit_linear(rows, seen.targets, folds)
            self.network.head.weight.copy_(torch.from_numpy(ridge.weights.T))
            self.network.head.bias.copy_(torch.from_numpy(ridge.offsets))

    def _run_epoch(self, epoch: int) -> None:
        self.network.layers.train()
        for group in self.optimiser.param_groups:
            group["lr"] = self.recipe.learning_rate * self.recipe.anneal ** (epoch - 1)
        batches = self._batches(epoch)[self.step :]
        saved_at = time.monotonic()
        bar = tqdm(batches, f"epoch {epoch}", unit="batch", leave=False, disable=not self.progress)
        for batch in bar:
            inputs = self._inputs(batch)
            predicted = self.network.forward(_jittered(inputs) if self.recipe.augment else inputs)
            targets = torch.from_numpy(self.training.targets[batch]).float().to(predicted.device)
            loss = (predicted - targets).square().mean(dim=0).sum()
            self._finite(np.array(loss.item()))
            self.optimiser.zero_grad()
            torch.autograd.backward(loss)
            self.optimiser.step()
            self.step += 1
            if time.monotonic() - saved_at > _SAVE_EVERY_SECONDS:
                self._save()
                saved_at = time.monotonic()
        self.step = 0

    @staticmethod
    def _finite(values: Floats) -> Floats:
        if not np.isfinite(values).all():
            raise ValueError("training diverged to NaN or infinity; lower the learning rate")
        return values

    def _validate(self) -> None:
        network, held = self.network, self.held_out
        self._finite(network.signature())
        files = [self.files[row] for row in held.rows]
        found = embed(files, network, batch_size=self.recipe.batch_size)
        if found.failures:
            raise ValueError(next(iter(found.failures.values())))
        result = Validation.of(found.embeddings, held.targets, len(np.unique(held.identities)))
        if not network.history or result.loss < network.validation.loss:
            network.epoch = len(network.history)
            self.best = {k: v.to("cpu", copy=True) for k, v in network.layers.state_dict().items()}
        network.history.append(result)
        self._save()
        if self.progress:
            tqdm.write(
                f"epoch {len(network.history) - 1}: held-out loss {result.loss:.3g}, Spearman "
                f"{result.spearman_ccs:.3f} (CCS) and {result.spearman_ccas:.3f} (CCAS)",
                file=sys.stderr,
            )

    def _settings(self) -> dict[str, Any]:
        """What must be the same for a checkpoint to be resumed, beside backbone and targets."""
        fixed = {k: v for k, v in vars(self.recipe).items() if k not in ("epochs", "patience")}
        names = [Path(self.files[row]).parts[-2:] for row in self.data.rows]
        listed = ascii([names, self.data.identities.tolist()])
        return {**fixed, "images": hashlib.sha256(listed.encode()).hexdigest()}

    def _save(self) -> None:
        if self.checkpoint is None:
            return
        parts = {
            "now": self.network.layers.state_dict(),
            "best": self.best,
            "data": {
                "signature": torch.tensor(self.signature),
                "targets": torch.tensor(self.data.targets),
            },
            **{str(place): state for place, state in self.optimiser.state_dict()["state"].items()},
        }
        header = {
            "settings": self._settings(),
            "history": [vars(result) for result in self.network.history],
            "epoch": self.network.epoch,
            "step": self.step,
        }
        tensors = {f"{part}/{k}": v for part, state in parts.items() for k, v in state.items()}
        save_tensors(self.checkpoint, _FORMAT, header, tensors)

    def _resume(self, path: Path) -> None:
        header, tensors = read_stamped(path, _FORMAT)
        parts: dict[str, dict[str, torch.Tensor]] = {}
        for name, tensor in tensors.items():
            part, _, key = name.partition("/")
            parts.setdefault(part, {})[key] = tensor
        try:
            self._refuse_other_run(path, header["settings"], parts.pop("data"))
            self.best = parts.pop("best")
            load_state(self.network.layers, parts.pop("now"), path)
            self.network.history = [Validation.stored(result) for result in header["history"]]
            self.network.epoch, self.step = int(header["epoch"]), int(header["step"])
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"{path} is a damaged checkpoint: wrong field {error}") from error
        state = {int(place): moments for place, moments in parts.items()}
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": state})

    def _refuse_other_run(
        self, path: Path, settings: dict[str, Any], data: dict[str, torch.Tensor]
    ) -> None:
        changed = [name for name, value in self._settings().items() if settings.get(name) != value]
        if not same_signature(data["signature"].numpy(), self.signature):
            changed.append("backbone or preprocessing")
        targets = data["targets"].numpy()
        if targets.shape != self.data.targets.shape or not np.allclose(
            targets, self.data.targets, rtol=0, atol=1e-5
        ):
            changed.append("labels")
        if changed:
            raise ValueError(
                f"{path} is from a run with other settings ({', '.join(changed)}); restore them "
                "to resume it, or choose another checkpoint file"
            )


def _jittered(images: torch.Tensor) -> torch.Tensor:
    """Mirror half the images; shift by up to 6%, turn by up to 6° and zoom by up to 10%."""
    mirror, turn, zoom, across, down = 2 * torch.rand(5, len(images)) - 1
    cos, sin = (1 + 0.1 * zoom) * torch.stack([(0.1 * turn).cos(), (0.1 * turn).sin()])
    side = torch.where(mirror < 0, -1.0, 1.0)
    rows = torch.stack([side * cos, -sin, 0.12 * across, side * sin, cos, 0.12 * down], dim=1)
    grid = torch.nn.functional.affine_grid(rows.view(-1, 2, 3), list(images.shape), False)
    return torch.nn.functional.grid_sample(images, grid, "bilinear", "border", False)
