"""Generated embeddings for trying the package without any data of one's own."""

import numpy as np

from localscore import _checks
from localscore._types import Floats, Ints, Seed

_DIMENSIONS = 32
_VIEWS = 3


def demo_embeddings(
    subjects: int = 200, samples: int = 16, *, rng: Seed = 0
) -> tuple[Floats, Ints]:
    """Made-up identities, each seen from three views, as in Fig. 1 of the LocalScore paper.

    The views lie far apart, which is the case that LocalScore is made for. Results on these
    embeddings say nothing about any real system.

    Returns:
        Unit vectors of shape (subjects × samples, 32) in float32, and their integer labels.

    Examples:
        >>> demo_embeddings(10, 4)[0].shape
        (40, 32)
    """
    shape = _checks.count(subjects, "subjects"), _checks.count(samples, "samples")
    generator = np.random.default_rng(rng)
    identities = generator.normal(size=(subjects, 1, _DIMENSIONS))
    views = identities + 0.9 * generator.normal(size=(subjects, _VIEWS, _DIMENSIONS))
    labels = np.repeat(np.arange(shape[0]), shape[1])
    seen = views[labels, generator.integers(_VIEWS, size=len(labels))]
    noise = generator.uniform(0.4, 1.0, size=(len(labels), 1))
    embeddings = seen + noise * generator.normal(size=seen.shape)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    return embeddings.astype(np.float32), labels
