import os
import signal
import subprocess
import sys
import textwrap

import pytest

import weft_engine as weft


@pytest.fixture(scope="session", autouse=True)
def ctrl_c():
    """A shell starts a background job with SIGINT ignored. Tests that press Ctrl-C would then never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def gpu():
    try:
        return weft.Device("gpu")
    except weft.Error as error:
        if os.environ.get("WEFT_REQUIRE_ALL"):
            raise
        pytest.skip(str(error))


@pytest.fixture
def python(tmp_path):
    """Runs a program in a process of its own, where a crash or a hang is a failure. It gives what that printed."""

    def run(program, **environment):
        source = "import os, sys, threading, time\nimport numpy as np\nimport weft_engine as weft\n"
        outcome = subprocess.run(
            [sys.executable, "-c", source + textwrap.dedent(program)],
            capture_output=True,
            text=True,
            timeout=120,
            cwd=tmp_path,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1", **environment},
            check=False,
        )
        assert outcome.returncode == 0, outcome.stdout + outcome.stderr
        return outcome.stdout

    return run
