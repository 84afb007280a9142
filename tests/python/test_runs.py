"""Streams, background runs and Python functions; and Ctrl-C, forks and exits among them."""

import contextlib
import gc
import itertools
import math
import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
import traceback

import numpy as np
import pytest

import tenq

pytestmark = pytest.mark.usefixtures("main")
exe = tenq.Executor()


@pytest.fixture
def x(main):
    return tenq.data("x", [], "int64")


def feeds(values):
    return ({"x": value} for value in values)


def test_a_stream_keeps_order_and_state(x):
    total = tenq.create_global_var([], 0, "int64", persistable=True)
    tenq.assign(total + x * tenq.data("y", [], "int64"), total)
    exe.run(tenq.default_startup_program())
    dicts = ({"y": 2, "x": i} for i in range(1000))
    results = list(exe.stream(feed=dicts, fetch_list=[x, total]))
    assert results == [[i, i * (i + 1)] for i in range(1000)]
    assert list(exe.stream(feed=[], fetch_list=x)) == []
    assert exe.run(feed={"x": 0, "y": 0}, fetch_list=total) == [999_000]


def test_a_feed_may_wait_for_the_previous_result(x):
    replies = tenq.Queue(shared=False)
    replies.put(1)
    seen = []
    for (y,) in exe.stream(feed=feeds(replies), fetch_list=x * 2, steps=5):
        seen.append(y)
        replies.put(y)
    assert seen == [2, 4, 8, 16, 32]


@pytest.mark.parametrize(
    ("third", "kind"),
    [(lambda: 1 / 0, ZeroDivisionError), (dict, ValueError), (lambda: {"x": [1]}, ValueError)],
)
def test_a_bad_feed_is_raised_after_the_results_before_it(x, third, kind):
    def source():
        yield from feeds([1, 2])
        yield third()

    stream = exe.stream(feed=source(), fetch_list=x)
    assert [next(stream), next(stream)] == [[1], [2]]
    with pytest.raises(kind):
        next(stream)


def test_workers_run_at_once_and_keep_order(x):
    together = threading.Barrier(4, timeout=60)

    def meet(value, offset):
        together.wait()
        return tenq.add(value, offset)

    y = tenq.call(meet, x, 100, workers=4)
    assert list(exe.stream(feed=feeds(range(40)), fetch_list=y)) == [[100 + i] for i in range(40)]


def test_functions_pass_items_and_may_be_sources_or_effects():
    records, seen = ({"name": f"n{i}", "size": [i, 2]} for i in range(3)), []
    record = tenq.call(records.__next__)
    name, size = tenq.call(lambda r: (r["name"], np.array(r["size"])), record, outputs=2)
    tenq.call(lambda *values: seen.append(values), name, size.sum(), outputs=0)
    exe.start().wait()
    assert seen == [("n0", 2), ("n1", 3), ("n2", 4)]


def test_a_function_owns_its_arguments_and_its_thread():
    def spoil(array):
        array[:] = -1
        local.calls = getattr(local, "calls", 0) + 1
        return local.calls

    local, ones = threading.local(), tenq.ones([1000]) * 1
    results = list(exe.stream(fetch_list=[tenq.call(spoil, ones), ones.sum()], steps=200))
    assert {float(total) for _, total in results} == {1000}
    assert max(calls for calls, _ in results) > 1


class Unlucky(Exception):
    pass


def refuse_from_five(value):
    if value >= 5:
        time.sleep(0.02 if value == 5 else 0)
        raise Unlucky(int(value))
    return value


@pytest.mark.parametrize(
    "finish",
    [
        lambda y: [exe.run(feed=feed) for feed in feeds(range(9))],
        lambda y: list(exe.stream(feed=feeds(range(9)), fetch_list=y)),
        lambda y: exe.start(feed=feeds(range(9))).wait(),
    ],
)
def test_the_first_exception_in_step_order_reaches_the_caller(x, finish):
    with pytest.raises(Unlucky) as caught:
        finish(tenq.call(refuse_from_five, x, workers=3))
    assert caught.value.args == (5,) and caught.value.__context__ is None
    assert traceback.extract_tb(caught.value.__traceback__)[-1].name == "refuse_from_five"


def test_a_result_that_is_no_item_is_a_type_error():
    tenq.call(lambda: {"field": object()})
    with pytest.raises(TypeError, match="field"):
        exe.run()


def test_a_failure_reaches_the_readers_of_a_private_queue(x):
    tenq.enqueue(queue := tenq.Queue(capacity=1, shared=False), tenq.call(refuse_from_five, x))
    run = exe.start(feed=feeds(range(9)))
    assert [queue.get() for _ in range(5)] == list(range(5))
    with pytest.raises(tenq.Failed, match="Unlucky: 5"):
        queue.get()
    with pytest.raises(Unlucky):
        run.wait()


@pytest.mark.parametrize("outputs", [0, 1])
def test_ctrl_c_in_a_function_harms_no_item_and_no_queue(new_queue, outputs):
    inbox, outbox, signals = new_queue(max_deliveries=1), new_queue(), [signal.SIGINT]
    item = tenq.dequeue(inbox)
    tenq.call(lambda _: [signals and signal.raise_signal(signals.pop())], item, outputs=outputs)
    tenq.enqueue(outbox, item)
    inbox.put(7)
    with pytest.raises(KeyboardInterrupt):
        exe.run()
    assert inbox.qsize() == 1 and not outbox.closed
    exe.run()
    assert outbox.get() == 7


def test_a_failure_that_nobody_waits_for_is_printed(x, monkeypatch):
    monkeypatch.setattr(sys, "unraisablehook", (printed := []).append)
    tenq.call(refuse_from_five, x)
    run = exe.start(feed=feeds([7]))
    while not run.done():
        time.sleep(0.001)
    del run
    gc.collect()
    assert [report.exc_type for report in printed] == [Unlucky]


def test_leaving_a_stream_stops_it(x):
    count = tenq.create_global_var([], 0, "int64", persistable=True)
    y = tenq.call(lambda value: time.sleep(0.15 if value == 1 else 0) or value, x)
    tenq.increment(count)
    exe.run(tenq.default_startup_program())
    for _ in exe.stream(feed=feeds(itertools.count()), fetch_list=y):
        break
    (first,), (second,) = (exe.run(feed={"x": 0}, fetch_list=count) for _ in range(2))
    assert second == first + 1
    for thread in threading.enumerate():
        if thread.name == "tenq-feed":
            thread.join()


@pytest.mark.parametrize("first", [0, 5])
def test_a_stream_that_is_left_or_fails_lets_go_of_its_feed(x, first):
    def source():
        try:
            yield from feeds(itertools.repeat(first))
        finally:
            closed.set()

    closed = threading.Event()
    gc.disable()
    try:
        with contextlib.suppress(Unlucky):
            next(exe.stream(feed=source(), fetch_list=tenq.call(refuse_from_five, x)))
        while not closed.wait(0.01):
            exe.start(tenq.Program()).wait()  # frees a run that was slow to wind down
    finally:
        gc.enable()


@pytest.mark.parametrize("shared", [False, True])
def test_leaving_a_stream_loses_no_item(shared):
    queue = tenq.Queue(capacity=200, shared=shared)
    for i in range(200):
        queue.put(i)
    queue.close()
    stream = exe.stream(fetch_list=tenq.dequeue(queue) + 0)
    seen = [int(value) for (value,) in itertools.islice(stream, 3)]
    stream.close()
    assert sorted(seen + list(queue)) == list(range(200))


@pytest.mark.parametrize("begin", [lambda y: exe.start(), lambda y: next(exe.stream(fetch_list=y))])
def test_ctrl_c_as_a_run_starts_leaves_none_behind(monkeypatch, begin):
    def start_and_interrupt(*args):
        start(*args)
        raise KeyboardInterrupt

    count = tenq.increment(tenq.create_global_var([], 0, "int64", persistable=True))
    y = tenq.dequeue(queue := tenq.Queue()) + count
    exe.run(tenq.default_startup_program())
    start = tenq._native.Run
    monkeypatch.setattr(tenq._native, "Run", start_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        begin(y)
    queue.put(10)
    assert exe.run(fetch_list=y) == [11]


def test_a_run_goes_on_until_it_is_stopped(main):
    inbox, outbox = tenq.Queue(), tenq.Queue()
    count = tenq.increment(tenq.create_global_var([], 0, "int64", persistable=True))
    (label,) = tenq.dequeue(inbox, fields=["label"])
    tenq.enqueue(outbox, label + count)
    exe.run(tenq.default_startup_program())
    with exe.start() as run:
        tenq.increment(count)
        with pytest.raises(tenq.Conflict):
            exe.run()
        for _ in range(3):
            inbox.put({"name": "a", "label": 10})
        assert [outbox.get() for _ in range(3)] == [11, 12, 13]
        with pytest.raises(TimeoutError):
            run.wait(0.01)
    assert run.done() and run.stats()["steps"] == [3] and not outbox.closed


def test_the_end_of_a_with_block_is_no_second_stop():
    entered, stopped = threading.Event(), threading.Event()
    tenq.call(lambda: (entered.set(), stopped.wait(), time.sleep(0.02)), outputs=0)
    with exe.start() as run:
        entered.wait()
        run.stop()
        stopped.set()
    assert run.stats()["steps"] == [1]


def test_a_second_stop_abandons_a_run():
    tenq.enqueue(queue := tenq.Queue(capacity=1, shared=False), tenq.ones([1]))
    tenq.enqueue(queue, tenq.ones([1]))
    run = exe.start(steps=math.inf)
    while not queue.qsize():
        time.sleep(0.001)
    run.stop()
    run.stop()
    with pytest.raises(tenq.Error, match="abandoned"):
        run.wait()


PREAMBLE = """
import atexit, itertools, math, os, sys, threading, time, tenq
last_words = []
atexit.register(lambda: [function() for function in last_words])
tenq.enable_static()
exe, empty = tenq.Executor(), tenq.Queue()
"""


def launch(code):
    command = [
        sys.executable,
        "-Wignore::DeprecationWarning",
        "-c",
        PREAMBLE + textwrap.dedent(code),
    ]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize(
    "wait",
    [
        "exe.run(fetch_list=tenq.dequeue(empty))",
        "exe.run(fetch_list=tenq.call(time.sleep, 1000))",
        "exe.run(fetch_list=tenq.while_loop(lambda i: i == i, lambda i: i + 1, [0]))",
        "big = tenq.ones([10**7]); tenq.while_loop(lambda i: big.sum() > i, abs, [0]); exe.run()",
        "list(exe.stream(fetch_list=tenq.dequeue(empty)))",
        "list(exe.stream(fetch_list=tenq.call(time.sleep, 1000)))",
        "tenq.call(empty.get); exe.start().wait()",
    ],
)
def test_ctrl_c_ends_a_wait(wait):
    child = launch(f"""
        threading.Timer(0.2, print, ["waiting"], dict(flush=True)).start()
        try:
            {wait}
        except KeyboardInterrupt:
            with tenq.program_guard(tenq.Program()):
                print(*exe.run(fetch_list=tenq.ones([], "int8")))
    """)
    assert child.stdout.readline() == "waiting\n"
    child.send_signal(signal.SIGINT)
    assert child.communicate() == ("1\n", "") and child.returncode == 0


def test_python_exits_with_runs_of_every_kind_still_active():
    child = launch("""
        for make in (
            lambda: tenq.dequeue(empty),
            lambda: tenq.call(time.sleep, 1000),
            lambda: tenq.call(lambda: any(zero for zero in iter(int, 1))),
            lambda: tenq.call(abs, tenq.rand([100]), workers=4),
        ):
            with tenq.program_guard(tenq.Program()):
                make()
                exe.start(steps=math.inf)
        x = tenq.data("x", [], "int64")
        stream = exe.stream(feed=itertools.repeat({"x": 1}), fetch_list=tenq.call(abs, x))
        print(*next(stream))
    """)
    assert child.communicate() == ("1\n", "") and child.returncode == 0


@pytest.mark.parametrize("work", ["run.wait()", "list(iter(exe.run, None))"])
def test_a_daemon_thread_ends_quietly_at_exit(work):
    child = launch(f"""
        tenq.call(abs, tenq.ones([1]))
        run = exe.start(steps=math.inf)
        (thread := threading.Thread(target=lambda: {work}, daemon=True)).start()
        last_words.append(thread.join)
    """)
    assert child.communicate() == ("", "") and child.returncode == 0


def test_a_function_may_exit_as_a_c_library_does():
    child = launch("import ctypes; tenq.call(ctypes.CDLL(None).exit, 3); exe.start().wait()")
    assert child.communicate() == ("", "") and child.returncode == 3


@pytest.mark.skipif("tsan" in os.environ.get("LD_PRELOAD", ""), reason="no threads after a fork")
def test_a_fork_harms_neither_side():
    child = launch("""
        count = tenq.increment(tenq.create_global_var([], 0, "int64", persistable=True))
        y = tenq.call(abs, count, workers=2)
        exe.run(tenq.default_startup_program())
        stream = exe.stream(fetch_list=y, steps=math.inf)
        with tenq.program_guard(tenq.Program()):
            tenq.dequeue(empty)
            run = exe.start()
        for expected in range(1, 9):
            assert next(stream) == [expected]
            if os.fork() == 0:
                try:
                    run.stop()
                except RuntimeError:
                    sys.exit(list(exe.stream(fetch_list=y, steps=2)) != [[1], [2]])
                sys.exit("the child stopped its parent's run")
            assert os.wait()[1] == 0
        empty.put(1)
        empty.close()
        run.wait()
        print(run.stats()["steps"])
    """)
    assert child.communicate() == ("[1]\n", "") and child.returncode == 0


def test_a_fork_amid_another_threads_steps_leaves_the_child_a_free_scope():
    child = launch("""
        tenq.increment(tenq.create_global_var([], 0, "int64", persistable=True))
        exe.run(tenq.default_startup_program())
        threading.Thread(target=list, args=[iter(exe.run, None)], daemon=True).start()
        for _ in range(20):
            if os.fork() == 0:
                exe.run()
                os._exit(0)
            assert os.wait()[1] == 0
    """)
    assert child.communicate()[1] == "" and child.returncode == 0
