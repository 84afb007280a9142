import functools
import os
import signal
from pathlib import Path

import pytest

import tenq

ROOT = Path(__file__).parents[2]

# A shell's background job starts with Ctrl-C ignored, and so would the tests' children.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def queue_folder(tmp_path, monkeypatch):
    """Each test has its own shared queues."""
    monkeypatch.setenv("TENQ_DIR", str(tmp_path / "queues"))


@pytest.fixture
def command():
    """The path of the `tenq` command."""
    return str(Path(os.environ.get("TENQ_BUILD", ROOT / "build"), "tenq"))


@pytest.fixture(params=[False, True], ids=["private", "shared"])
def new_queue(request):
    """Makes queues, of each kind in turn."""
    return functools.partial(tenq.Queue, shared=request.param)


@pytest.fixture
def main():
    """A new main program, with its own startup program and scope."""
    program = tenq.Program()
    with tenq.program_guard(program, tenq.Program()), tenq.scope_guard(tenq.Scope()):
        yield program
