"""The `weft` command."""

import signal
import sys

from . import _native


def main() -> int:
    # Python's handler only sets a flag, which nothing would read while the command runs.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    arguments = sys.argv[1:]
    prefix = sys.orig_argv[1 : len(sys.orig_argv) - len(arguments)]
    return _native.run_command(sys.executable, prefix, arguments)


if __name__ == "__main__":
    sys.exit(main())
