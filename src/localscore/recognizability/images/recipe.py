"""The settings of fine-tuning."""

from dataclasses import dataclass

from localscore import _checks


@dataclass(frozen=True)
class Recipe:
    """How to train. The rate, decay and batch size are the authors'.

    Attributes:
        learning_rate: AdamW's. The default suits a backbone already trained on faces; one from
            ImageNet needs far more, such as 6e-4.
        weight_decay: AdamW's.
        batch_size: Images per step, at most.
        epochs: The most passes over the images.
        patience: Stop after this many epochs without a lower loss on the held-out identities.
        held_out: The share of the identities that is held out for that.
        anneal: Multiply the learning rate by this after each epoch. Our addition.
        augment: Mirror, shift, turn and zoom each training image a little at random, so that
            a few identities are not learned by heart. The network then predicts the mean
            over an image and its mirror image. Our addition.
        seed: Fixes the held-out identities, the order of the images and any dropout.
    """

    learning_rate: float = 1e-6
    weight_decay: float = 1e-4
    batch_size: int = 64
    epochs: int = 20
    patience: int = 3
    held_out: float = 0.2
    anneal: float = 1.0
    augment: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        _checks.positive(self.learning_rate, "learning_rate")
        if _checks.number(self.weight_decay, "weight_decay") < 0:
            raise ValueError(f"weight_decay must be 0 or more, not {self.weight_decay}")
        _checks.rate(self.held_out, "held_out")
        if _checks.positive(self.anneal, "anneal") > 1:
            raise ValueError(f"anneal must be at most 1, not {self.anneal}")
        for name, minimum in (("batch_size", 2), ("epochs", 0), ("patience", 1), ("seed", 0)):
            _checks.count(getattr(self, name), name, minimum)
