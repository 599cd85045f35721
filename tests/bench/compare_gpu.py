#!/usr/bin/env python3
"""Run the acceptance scenes on the GPU, and time weft beside CUDA, JAX and Warp. README.md describes the method."""

import argparse
import json
import os
import sys
import time
from dataclasses import asdict
from pathlib import Path

from gpu.card import Card, run_acceptance
from gpu.cases import CASES
from gpu.measure import CUDA, Comparison
from gpu.table import markdown
from harness.cli import executable
from harness.model import EngineError, Result

HERE = Path(__file__).resolve().parent
PEERS = (CUDA, "jax", "warp")
ACCEPTANCE_SHARE = 0.25  # Of the time limit, at most.


def parse() -> argparse.Namespace:
    names = [case.name for case in CASES]
    parser = argparse.ArgumentParser(prog="gpu.sh", description=__doc__)
    parser.add_argument("weft", type=executable, help="weft's executable")
    parser.add_argument("--adapter", default="0", help="as for weft; the peers take their own first GPU")
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="NAME", help="of: %(choices)s")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=[*PEERS], metavar="NAME", help="of: %(choices)s")
    parser.add_argument("--no-acceptance", action="store_true", help="only the comparison")
    parser.add_argument("--small", action="store_true", help="tiny sizes, as a software adapter always gets")
    parser.add_argument("--rehearse", action="store_true", help="tiny sizes, with the peers on the CPU")
    parser.add_argument("--seconds", type=float, default=540.0, help="the time limit (default: %(default)g)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    args = parser.parse_args()
    if args.json and not args.json.parent.is_dir():
        parser.error(f"--json: there is no folder {args.json.parent}")
    return args


def main() -> int:
    """Returns the exit status: 1 if a result is wrong or missing, and 3 without an adapter. Speed does not count."""
    args = parse()
    end = time.monotonic() + args.seconds
    try:
        card = Card.find(args.weft, args.adapter)
    except EngineError as error:
        print(error, file=sys.stderr)
        return 3
    print(card.description, file=sys.stderr)
    if args.rehearse:
        search_path = [str(HERE / "gpu/rehearsal"), *filter(None, [os.environ.get("PYTHONPATH")])]
        os.environ["PYTHONPATH"] = os.pathsep.join(search_path)
        sys.path.insert(0, search_path[0])

    acceptance = None if args.no_acceptance else run_acceptance(card, ACCEPTANCE_SHARE * args.seconds)
    comparison = Comparison(
        card=card,
        peers=[peer for peer in PEERS if peer in args.peers],
        peer_device="cpu" if args.rehearse else "gpu",
        is_small=args.small or args.rehearse or card.is_software,
        end=end,
    )
    cases = [case for case in CASES if case.name in args.only]
    results: list[Result] = []
    for done, case in enumerate(cases):
        results.append(comparison.measure(case, seconds=(end - time.monotonic()) / (len(cases) - done)))

    print(markdown(comparison, acceptance, results))
    if args.json:
        record = {
            "adapter": card.description,
            "small": comparison.is_small,
            "acceptance": acceptance and asdict(acceptance),
            "results": [asdict(result) for result in results],
        }
        args.json.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    return 1 if (acceptance and acceptance.failures) or any(result.failed for result in results) else 0


if __name__ == "__main__":
    raise SystemExit(main())
