"""One thread's view of a queue."""

import copy
import gc
import itertools
import os
import queue

import numpy as np
import pytest

import tenq


def filled(q, items, close=True):
    for item in items:
        q.put(item)
    if close:
        q.close()
    return q


def test_the_habits_of_the_standard_queue(new_queue):
    q = new_queue(capacity=2)
    assert (q.empty(), q.full(), q.qsize(), q.maxsize) == (True, False, 0, 2)
    for get in q.get_nowait, lambda: q.get(False, 9), lambda: q.get(timeout=0.01):
        with pytest.raises(queue.Empty):
            get()
    q.put(1, True, None)
    q.put(item=2, block=False)
    assert (q.empty(), q.full(), q.qsize()) == (False, True, 2)
    for put in q.put_nowait, lambda x: q.put(x, False), lambda x: q.put(x, timeout=0.01):
        for item in 3, np.zeros(100_000):
            with pytest.raises(queue.Full):
                put(item)
    assert [q.get(), q.get(block=True, timeout=0)] == [1, 2]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda q: q.put(), TypeError),
        (lambda q: q.put(1, item=1), TypeError),
        (lambda q: q.put(1, True, 1, 1), TypeError),
        (lambda q: q.get(item=1), TypeError),
        (lambda q: q.get(timeout="1"), TypeError),
        (lambda q: q.get(timeout=-1), ValueError),
        (lambda q: q.get(timeout=float("nan")), ValueError),
        (lambda q: q.get_batch(0), ValueError),
        (lambda q: q.get_batch(2**70), ValueError),
        (lambda q: q.batches(2, linger=-1), ValueError),
        (lambda q: q.take(batch=1.5), TypeError),
        (lambda q: q.reserve((2, -1), "uint8"), ValueError),
        (lambda q: q.reserve((1,) * 9, "uint8"), ValueError),
        (lambda q: q.reserve(2, object), TypeError),
        (lambda q: q.__init__(), ValueError),
        (lambda q: tenq.Queue.__new__(tenq.Queue).get(), ValueError),
        (lambda q: tenq.Queue(10), TypeError),
        (lambda q: tenq.Queue("a/b"), ValueError),
        (lambda q: tenq.Queue(capacity=0), ValueError),
        (lambda q: tenq.Queue(producers=2**32), ValueError),
        (lambda q: tenq.Queue(bytes="lots"), ValueError),
        (lambda q: tenq.Queue(bytes="1M").put(np.zeros(2**20)), ValueError),
        (lambda q: tenq.Queue("absent", create=False), tenq.NotFound),
    ],
)
def test_a_wrong_call_changes_nothing(call, error):
    q = filled(tenq.Queue(), [1])
    with pytest.raises(error):
        call(q)
    assert list(q) == [1]


def test_a_closed_queue_drains_and_can_be_reopened(new_queue):
    q = filled(new_queue(), [1])
    with pytest.raises(tenq.Closed):
        q.put(2)
    assert q.closed and q.get() == 1
    for get in q.get, q.get_nowait, q.take, lambda: q.get_batch(2):
        with pytest.raises(tenq.Closed):
            get()
    behind = q.dup()
    for epoch in 1, 2:
        q.reopen()
        assert (q.stream, q.closed, behind.closed) == (epoch, False, True)
        q.put(epoch)
        q.finish()
        assert (list(behind), list(q)) == ([], [epoch])


def test_a_producer_finishes_once(new_queue):
    q = new_queue(producers=2)
    other = copy.copy(q)
    q.finish()
    q.finish()
    with pytest.raises(tenq.Closed, match="finished"):
        q.put(1)
    with other.reserve((), "int8") as number:
        number[...] = 2
        other.finish()
        assert not q.closed
    assert list(q) == [2]


def test_a_failure_reaches_the_reader_after_the_items(new_queue):
    q = filled(new_queue(), [1], close=False)
    q.fail(OSError("no disk"))
    items = iter(q)
    assert next(items) == 1
    with pytest.raises(tenq.Failed, match="OSError: no disk"):
        next(items)


def test_a_tap_keeps_the_newest(new_queue):
    q = filled(new_queue(capacity=2, drop_oldest=True), range(5))
    assert list(q) == [3, 4] and q.stats()["dropped"] == 3


def test_names():
    q = filled(tenq.Queue("frames", capacity=3), [1, 2], close=False)
    assert tenq.Queue("frames").get() == 1
    with pytest.raises(tenq.Conflict, match=r"frames.*capacity"):
        tenq.Queue("frames", capacity=4)
    with pytest.raises(tenq.Conflict, match="1 waiting"):
        q.unlink(force=False)
    q.unlink()
    with pytest.raises(tenq.Closed):
        list(q)
    assert tenq.Queue("frames").empty()


def test_batches_stack_field_by_field(new_queue):
    q = filled(new_queue(), [{"x": np.full(2, i), "label": i, "name": f"n{i}"} for i in range(10)])
    batch = q.get_batch(3)
    assert batch["x"].tolist() == [[0, 0], [1, 1], [2, 2]] and batch["x"].flags.writeable
    assert (batch["label"].tolist(), batch["name"]) == ([0, 1, 2], ["n0", "n1", "n2"])
    with pytest.raises(KeyError), q.take(batch=1) as batch:
        raise KeyError
    assert [b["label"].tolist() for b in q.batches(4)] == [[3], [4, 5, 6, 7], [8, 9]]


@pytest.mark.parametrize("limit", [{"linger": 0.01}, {"timeout": 0.01}, {"block": False}])
def test_a_batch_comes_short_at_its_limit(new_queue, limit):
    q = filled(new_queue(), [1, 2], close=False)
    assert q.get_batch(4, **limit).tolist() == [1, 2]
    with pytest.raises(queue.Empty):
        next(q.batches(4, timeout=0.01))


def test_items_that_cannot_be_stacked_stay(new_queue):
    q = filled(new_queue(), [np.zeros((1,) * 8)])
    with pytest.raises(ValueError, match="rank"):
        q.get_batch(2)
    assert q.get().ndim == 8


def test_a_take_is_given_back_unless_its_block_succeeds(new_queue):
    q = filled(new_queue(max_deliveries=2), [1, 2])
    q.take()
    for error in KeyboardInterrupt, SystemExit, KeyError, KeyError:
        with pytest.raises(error), q.take() as item:
            assert (item, q.stats()["held"]) == (1, 1)
            raise error
    with q.take() as item:
        assert item == 2
    with pytest.raises(tenq.Failed, match="1 item was set aside"):
        q.get()
    assert not q.shared or list(q.set_aside()) == [1]


def test_a_loop_holds_each_item_until_it_moves_on_or_is_left(new_queue):
    q = filled(new_queue(), range(8))
    for item in q:
        assert (q.stats()["held"], q.stats()["settled"]) == (1, item)
        if item == 1:
            break
    assert list(itertools.islice(q, 2)) == [2, 3]
    assert next(item for item in q) == 4
    assert q.stats()["held"] == 0 and list(q) == [5, 6, 7]


@pytest.mark.parametrize("size", [2, 2000])
def test_an_exception_in_a_loop_gives_the_item_back_unchanged(new_queue, size):
    q = filled(new_queue(), [{"x": np.ones(size)}])
    with pytest.raises(KeyError):
        for _, item in enumerate(q):
            item["x"][:] = 2
            raise KeyError
    assert (q.get()["x"] == 1).all()


def test_a_thread_never_waits_for_what_it_holds_itself(new_queue):
    q = filled(new_queue(), [1, 2])
    with q.take():
        assert list(q) == [2]
        q.reopen()
        assert list(filled(q, [3])) == [3]


def churn(q, size):
    for _ in range(200):
        q.put(np.zeros(size, "uint8"))
        q.get()


@pytest.mark.parametrize("size", [16, 100_000])
def test_a_view_that_outlives_its_block_keeps_its_bytes(new_queue, size):
    q = new_queue()
    with q.reserve(size, "uint8") as frame:
        frame[:] = 7
    with q.take() as item:
        assert not (q.shared and size > 16) or not item.flags.owndata
    views = [frame[1:][::2], item[1:][::2], np.from_dlpack(item), np.asarray(memoryview(item))]
    for view in frame, item:
        with pytest.raises(ValueError, match="read-only"):
            view[0] = 0
        with pytest.raises(ValueError, match="WRITEABLE"):
            view.flags.writeable = True
    del frame, item, view
    churn(q, size)
    del q
    gc.collect()
    assert all((view == 7).all() for view in views)


def test_a_reservation_that_is_not_put_keeps_its_bytes_too(new_queue):
    q = new_queue(capacity=1)
    with pytest.raises(KeyError), q.reserve((10, 1000), np.uint8) as frame:
        frame[:] = 7
        raise KeyError
    q.reserve(10_000, "uint8")
    churn(q, 10_000)
    q.put(1)
    with pytest.raises(queue.Full), q.reserve(3, "bfloat16", timeout=0.01):
        pass
    assert (frame == 7).all() and q.qsize() == 1


def test_a_queue_leaves_no_descriptor_behind():
    gc.collect()
    before = os.listdir("/proc/self/fd")
    assert next(filled(tenq.Queue(), [np.zeros(1000)]).dup().batches(2)).shape == (1, 1000)
    assert os.listdir("/proc/self/fd") == before
