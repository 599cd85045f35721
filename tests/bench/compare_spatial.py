#!/usr/bin/env python3
"""Time weft's HashGrid and Mesh beside Warp's. README.md describes the method."""

import sys
from pathlib import Path

from harness.cli import main
from harness.model import Suite
from spatial.workloads import WORKLOADS

HERE = Path(__file__).resolve().parent / "spatial"

if __name__ == "__main__":
    suite = Suite(WORKLOADS, scenes=HERE / "scenes", peers=HERE / "peers")
    raise SystemExit(main(suite, ["--peers", "warp", *sys.argv[1:]]))
