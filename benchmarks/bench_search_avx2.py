"""``bench_search`` on x86 with every library held to AVX2, as on a processor without VNNI."""

import os
import platform
from collections.abc import Iterator
from dataclasses import replace

from harness import Race

AVX2_ONLY = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "FAISS_OPT_LEVEL": "avx2",
    "FAISS_SIMD_LEVEL": "AVX2",
}


def races(quick: bool) -> Iterator[Race]:
    if platform.machine() not in ("x86_64", "AMD64"):
        return
    os.environ.update(AVX2_ONLY)  # Each library reads these as it loads.
    from bench_search import against_faiss

    shapes = [(10_000, 128, 4000), (10_000, 512, 4000)]
    for shape in shapes if quick else [*shapes, (50_000, 512, 2000)]:
        for found in against_faiss(*shape):
            yield replace(found, job=f"{found.job}, AVX2 only")
