"""Print a Markdown table for each topic: a module here that defines `collect_timings`."""

import argparse
import importlib
import os
import sys
from pathlib import Path

from bench.timing import Settings, Timing

TOPICS = (
    "planar",
    "cores",
    "plane",
    "models",
    "spatial_models",
    "measures",
    "spatial",
    "faces_and_routes",
    "crossings",
    "reading",
    "fits",
    "exponents",
    "families",
    "commands",
    "pipeline",
    "estimates",
    "merging",
    "calibration",
    "reports",
)


def _format_row(timing: Timing) -> str:
    ratio = verdict = ""
    if timing.peer_seconds is not None:
        speedup = timing.peer_seconds / timing.seconds
        ratio = f"{speedup:,.0f}×" if speedup >= 100 else f"{speedup:.3g}×"
        if timing.target:
            verdict = f"{timing.target:.3g}×" + ("" if speedup >= timing.target else " MISSED")
    peer = f"{timing.peer}, {timing.peer_seconds:.3g} s" if timing.peer else ""
    cells = [timing.description, f"{timing.seconds:.3g} s", peer, ratio, verdict, timing.note]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench", description="Time pgpu and its peers.")
    parser.add_argument("topics", nargs="*", help=f"any of {', '.join(TOPICS)}; default all")
    parser.add_argument("--baseline", type=Path, help="a Python file with an external baseline")
    parser.add_argument(
        "--beside", type=Path, help="another checkout, in which to time growth and sweeps too"
    )
    options = parser.parse_args()
    if unknown := set(options.topics) - set(TOPICS):
        parser.error(f"no such topic: {', '.join(unknown)}")
    os.environ["OMP_NUM_THREADS"] = "1"  # Peers get one core too.
    baseline = None
    if options.baseline:
        sys.path.append(str(options.baseline.parent))
        baseline = importlib.import_module(options.baseline.stem)
    settings = Settings(baseline, options.beside)
    for topic in options.topics or TOPICS:
        print(f"\n## {topic}\n\n| Work | pgpu | Peer | Ratio | Target | Note |\n{'|---' * 6}|")
        for timing in importlib.import_module(f"bench.{topic}").collect_timings(settings):
            print(_format_row(timing), flush=True)


if __name__ == "__main__":
    main()
