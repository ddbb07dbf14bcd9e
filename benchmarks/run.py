"""Time every feature beside its best peer, and print one Markdown table.

Usage: python benchmarks/run.py [--quick] [AREA ...]

Each area runs in a fresh process. Where OPENBLAS_CORETYPE or OPENBLAS_L2_SIZE is set, it runs with
and without them, and each side's time is that of its better setting.
"""

import argparse
import dataclasses
import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

from harness import Race

AREAS = sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)
OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


def run_area(area: str, quick: bool, environment: dict[str, str]) -> list[Race]:
    command = [sys.executable, __file__, "--child", area, *["--quick"] * quick]
    lines = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout
    return [Race(**json.loads(line)) for line in lines.splitlines()]


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def row(runs: tuple[Race, ...]) -> str:
    best = dataclasses.replace(
        min(runs, key=lambda one: one.theirs), ours=min(one.ours for one in runs)
    )
    each = " / ".join(f"{one.ratio:.1f}" for one in runs)
    cells = best.job, best.size, best.peer, duration(best.ours), duration(best.theirs)
    return f"| {' | '.join(cells)} | **{best.ratio:.1f}×** | {each} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", metavar="AREA", help=", ".join(AREAS))
    parser.add_argument("--quick", action="store_true", help="leave out the large inputs")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        for found in importlib.import_module(f"bench_{options.child}").races(options.quick):
            print(json.dumps(dataclasses.asdict(found)))
            print(f"{found.job}, {found.size}: {found.ratio:.1f}×", file=sys.stderr)
        return
    plain = {name: value for name, value in os.environ.items() if name not in OVERRIDES}
    settings = [plain] if len(plain) == len(os.environ) else [plain, dict(os.environ)]
    print("| Job | Size | Best peer | localscore | Peer | Ratio | Overrides unset / set |")
    print("|---|---|---|---:|---:|---:|---:|")
    for area in options.areas or AREAS:
        for runs in zip(*(run_area(area, options.quick, one) for one in settings), strict=True):
            print(row(runs), flush=True)


if __name__ == "__main__":
    main()
