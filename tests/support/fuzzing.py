"""Run a compiled helper on damaged input, under the address sanitizer."""

import os
import shutil
import subprocess
import sys

import pytest

from support import REPOSITORY
from tracewh import native

FLAGS = ("-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")
ROUNDS = int(os.environ.get("TRACEWH_FUZZ_ROUNDS", "20000"))
needs_helpers = pytest.mark.skipif(not native.library(), reason="the helpers are not compiled")


def share_taken(driver, helper, seed):
    """Of the damaged copies of the seed file, as valid. A fault fails the test."""
    program, sources = seed.with_name("fuzz"), [REPOSITORY / "tools" / driver, native.HOME / helper]
    if not shutil.which("cc") or subprocess.run(["cc", *FLAGS, "-o", program, *sources]).returncode:
        pytest.skip("there is no C compiler with sanitizers")
    done = subprocess.run([program, seed, str(ROUNDS)], stdout=subprocess.PIPE, stderr=sys.stderr, check=True)
    return int(done.stdout) / ROUNDS
