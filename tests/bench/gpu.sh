#!/usr/bin/env bash
# Runs the acceptance scenes on the GPU, and times weft beside CUDA, JAX and Warp. README.md describes it.
#
#     tests/bench/gpu.sh PATH_TO_WEFT [--help]
set -euo pipefail
python="${PYTHON:-python3}"
if ! "$python" -c 'import tomllib, numpy' 2>/dev/null; then
    echo "gpu.sh needs Python 3.11 or later with NumPy, and \`$python\` is not that: set PYTHON to one" >&2
    exit 2
fi
exec "$python" -u "$(dirname "$0")/compare_gpu.py" "$@"
