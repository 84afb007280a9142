"""Queues between processes."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tenq


def start(method, function, *args, daemon=True):
    process = multiprocessing.get_context(method).Process(target=function, args=args, daemon=daemon)
    process.start()
    return process


def exit_code(process):
    process.join()
    return process.exitcode


def double(numbers, doubled, twin):
    for number in numbers:
        doubled.put({"twice": number * 2})
    del twin
    doubled.finish()


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_child_gets_the_queue_on_the_stream_it_was_sent(method):
    numbers, doubled = tenq.Queue("numbers"), tenq.Queue(capacity=1)
    for number in range(3):
        numbers.put(np.full(1000, number))
    numbers.close()
    child = start(method, double, numbers, doubled, doubled.dup())
    numbers.reopen()
    assert [item["twice"][-1] for item in doubled] == [0, 2, 4]
    assert exit_code(child) == 0


def test_a_queue_is_an_argument_for_a_pool():
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        for q in tenq.Queue(), tenq.Queue("named"):
            list(pool.map(tenq.Queue.put, [q, q], [1, 2]))
            q.close()
            assert list(q) == [1, 2]


def test_a_private_queue_refuses_to_leave_its_process():
    q = tenq.Queue(shared=False)
    q.put(1)
    items = iter(q)
    next(items)
    waiter = threading.Thread(target=list, args=(q,))
    waiter.start()

    def child():
        for call in q.get, q.qsize, q.close, q.finish, q.dup, lambda: q.put(1), items.__next__:
            with pytest.raises(RuntimeError, match="private queue cannot be used in a forked"):
                call()
        own = tenq.Queue(shared=False)
        own.put(2)
        assert own.get() == 2

    assert exit_code(start("fork", child)) == 0
    with pytest.raises(TypeError, match="shared=True"):
        pickle.dumps(q)
    q.close()
    assert list(items) == []
    waiter.join()


def test_what_the_parent_holds_stays_the_parents():
    q = tenq.Queue(producers=2)
    q.put(1)
    q.finish()
    lease = q.take()

    def child():
        lease.__exit__(None, None, None)
        q.put(2)
        q.finish()

    assert exit_code(start("fork", child)) == 0
    lease.__exit__(KeyboardInterrupt, None, None)
    assert list(q) == [1, 2]


def test_a_forked_child_keeps_a_view_that_its_parent_drops():
    q, moved_on = tenq.Queue(), tenq.Queue()
    q.put({"a": np.full(5000, 7), "b": np.full(3, 8)})

    def child(item, generations):
        moved_on.get()
        if generations > 1:
            moved_on.put(None)
            assert exit_code(start("fork", child, item, generations - 1, daemon=False)) == 0
        assert (q.get() == 0).all()
        assert (item["a"] == 7).all() and (item["b"] == 8).all()

    with q.take() as item:
        process = start("fork", child, item, 2, daemon=False)
    del item
    for _ in range(200):
        q.put(np.zeros(5000))
        if q.qsize() > 2:
            q.get()
    moved_on.put(None)
    assert exit_code(process) == 0


def test_a_killed_loop_gives_its_item_back():
    def die_at_one():
        for number in q:
            if number == 1:
                os.kill(os.getpid(), signal.SIGKILL)

    q = tenq.Queue()
    for number in range(3):
        q.put(number)
    q.finish()
    assert exit_code(start("fork", die_at_one)) == -signal.SIGKILL
    assert sorted(q) == [1, 2]


def test_the_interpreter_exits_while_threads_wait():
    script = """import threading, tenq
for q in tenq.Queue(), tenq.Queue(shared=False):
    threading.Thread(target=q.get, daemon=True).start()
q = tenq.Queue("held")
q.put(1)
items = iter(q)
for item in items:
    raise SystemExit(7)"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 7
    assert tenq.Queue("held").get() == 1


def test_the_example_loses_no_sample():
    example = Path(__file__).parents[2] / "examples" / "data_loader.py"
    output = subprocess.check_output([sys.executable, example], text=True)
    assert "killed" in output and output.count("512 of 512 samples") == 3
