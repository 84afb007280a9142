"""Queues between threads, under signals, and in asyncio."""

import asyncio
import ctypes
import os
import queue
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenq


def test_threads_that_share_an_object_each_finish(new_queue):
    q = new_queue(capacity=1, producers=3)

    def produce(numbers):
        for number in numbers:
            q.put(np.full(40_000 if number % 50 == 0 else 1, number))
        q.finish()

    shares = range(500), range(500, 1000), []
    producers = [threading.Thread(target=produce, args=(share,)) for share in shares]
    with ThreadPoolExecutor() as pool:
        consumers = [pool.submit(lambda: [a[-1] for a in q]) for _ in range(3)]
        for producer in producers:
            producer.start()
    assert sorted(n for consumer in consumers for n in consumer.result()) == list(range(1000))


def test_one_finish_covers_the_puts_of_a_pool(new_queue):
    q = new_queue()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(q.put, range(20)))
        q.finish()
        assert sorted(q) == list(range(20))


def test_the_end_waits_for_what_another_thread_holds(new_queue):
    q = new_queue()
    q.put(1)
    q.close()
    with ThreadPoolExecutor(1) as pool:
        with pytest.raises(KeyError), q.take():
            assert isinstance(pool.submit(q.get, timeout=0.01).exception(), queue.Empty)
            rest = pool.submit(list, q)
            raise KeyError
        assert rest.result() == [1]


def test_a_loop_stays_on_its_stream(new_queue):
    q = new_queue()
    q.put(1)
    items = iter(q)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(next, items).result() == 1
        q.close()
        q.reopen()
        q.put(2)
        assert pool.submit(list, items).result() == []
        assert pool.submit(q.get).result() == 2


def fill(q):
    with q.reserve(1, "int8"):
        pass


@pytest.mark.parametrize(
    ("waiting", "wait"),
    [
        (0, lambda q: q.get()),
        (0, lambda q: q.take()),
        (0, list),
        (1, lambda q: q.get_batch(2)),
        (1, lambda q: q.put(2)),
        (1, lambda q: q.put(np.zeros(100_000))),
        (1, fill),
    ],
)
def test_ctrl_c_ends_a_wait_and_changes_nothing(new_queue, waiting, wait):
    q = new_queue(capacity=1)
    for _ in range(waiting):
        q.put(1)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGINT)).start()
        wait(q)
    q.close()
    assert list(q) == [1] * waiting


def test_ctrl_c_ends_a_loop_in_c_that_never_waits(new_queue):
    q = new_queue()
    for number in signal.SIGINT, 0, 0:
        q.put(number)
    q.close()
    with pytest.raises(KeyboardInterrupt):
        list(map(ctypes.CDLL(None)["raise"], q))
    assert list(q) == [0, 0]


def test_a_signal_handler_may_use_the_queue(new_queue):
    q = new_queue()
    old = signal.signal(signal.SIGUSR1, lambda *_: q.put(np.ones(100_000)))
    threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGUSR1)).start()
    assert q.get().all()
    signal.signal(signal.SIGUSR1, old)


def test_many_tasks_wait_with_no_thread_or_descriptor_each(new_queue):
    async def main():
        q = new_queue(capacity=1)
        before = len(os.listdir("/proc/self/fd")) + len(os.listdir("/proc/self/task"))
        gets = asyncio.gather(*(q.aget() for _ in range(1000)))
        await asyncio.sleep(0)
        assert len(os.listdir("/proc/self/fd")) + len(os.listdir("/proc/self/task")) < before + 5
        await asyncio.gather(*(q.aput(number) for number in range(1000)))
        assert sorted(await gets) == list(range(1000))

    asyncio.run(main())


def test_tasks_time_out_and_see_the_end(new_queue):
    async def main():
        q = new_queue(capacity=1)
        first = asyncio.create_task(q.aget())
        await asyncio.sleep(0)
        for timeout in 0, 0.01:
            with pytest.raises(queue.Empty):
                await q.aget(timeout=timeout)
        await q.aput(1)
        assert await first == 1
        await q.aput(2)
        with pytest.raises(queue.Full):
            await q.aput(3, timeout=0.01)
        asyncio.get_running_loop().call_soon(q.close)
        with pytest.raises(tenq.Closed):
            await q.aput(3)
        assert list(q) == [2]

    asyncio.run(main())


def test_cancelling_loses_and_repeats_nothing(new_queue):
    q, rng = new_queue(capacity=2), random.Random(1)

    async def outcome(call):
        task = asyncio.create_task(call)
        for _ in range(rng.randrange(4)):
            await asyncio.sleep(0)
        task.cancel()
        return (await asyncio.gather(task, return_exceptions=True))[0]

    async def produce():
        for number in range(60):
            while await outcome(q.aput(number)) is not None:
                pass
        q.finish()

    async def consume():
        got = []
        while not isinstance(result := await outcome(q.aget()), tenq.Closed):
            got += [] if isinstance(result, asyncio.CancelledError) else [result]
        return got

    with ThreadPoolExecutor(1) as pool:
        pool.submit(asyncio.run, produce())
        assert asyncio.run(consume()) == list(range(60))
