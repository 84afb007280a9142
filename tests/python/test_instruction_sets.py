import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="a sanitizer's build has only the baseline")
@pytest.mark.parametrize("ceiling", ["baseline", "avx2"])
def test_the_lower_sets_agree_with_numpy_too(ceiling):
    """This process has the best set that the machine offers."""
    files = sorted(Path(__file__).parent.glob("test_numpy_*.py"))
    command = [sys.executable, "-m", "pytest", "-qx", *files]
    subprocess.run(command, env=os.environ | {"TENQ_ISA": ceiling}, check=True)
