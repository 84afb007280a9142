"""usage: transfer.py CONTENDER BYTES|HEIGHTxWIDTH items|bytes CAPACITY [pinned]

One process puts arrays of BYTES bytes, or records with an image of that size, and another gets each
as its own array or record. Prints the items or the bytes per second.
"""

import itertools
import multiprocessing
import os
import sys
import time

import numpy as np
from contenders import CONTENDERS, Ends, Item, array_of

SECONDS = float(os.environ.get("BENCH_SECONDS", 1))
VARIANTS = 4  # that are sent in turn; one more ends a round
BYTES_PER_BURST, MOST_PER_BURST = 1 << 22, 255  # between looks at the clock
MISSING = 77


def make_item(size: str, mark: int) -> Item:
    if "x" not in size:
        return np.full(int(size) // 4, mark, np.float32)
    image = np.full((*map(int, size.split("x")), 3), mark, np.uint8)
    return {"image": image, "label": mark, "name": f"train/{mark:08}.jpg"}


def mark_of(item: Item, items: list[Item]) -> int:
    """Which of the items this is. It must have arrived whole."""
    array = np.asarray(array_of(item))
    mark = int(array.flat[0])
    sent = array_of(items[mark])
    assert (array.shape, array.dtype, array.flat[-1]) == (sent.shape, sent.dtype, mark)
    assert not isinstance(item, dict) or (item["label"], item["name"]) == (
        mark,
        items[mark]["name"],
    )
    return mark


def produce(ends: Ends, items: list[Item], burst: int) -> None:
    put, turns = ends.sender(), itertools.cycle(items[:VARIANTS])
    for seconds in SECONDS / 2, SECONDS:
        deadline = time.perf_counter() + seconds
        while time.perf_counter() < deadline:
            for item in itertools.islice(turns, burst):
                put(item)
        for _ in range(burst):
            put(items[VARIANTS])
    time.sleep(60)  # some peers lose what an exiting sender has put


def consume(ends: Ends, items: list[Item], burst: int) -> float:
    get, total = ends.receiver(), 0
    for _ in "warm-up", "measurement":
        start, before = time.perf_counter(), total
        while True:
            for _ in range(burst):
                item = get()
            if (mark := mark_of(item, items)) == VARIANTS:
                break
            total += burst
            assert mark == (total - 1) % VARIANTS, "an item was lost"
    return (total - before + burst) / (time.perf_counter() - start)


def main(contender: str, size: str, unit: str, capacity: str, *flags: str) -> None:
    items = [make_item(size, mark) for mark in range(VARIANTS + 1)]
    size_in_bytes = array_of(items[0]).nbytes
    burst = min(BYTES_PER_BURST // size_in_bytes, MOST_PER_BURST) | 1
    try:
        ends = CONTENDERS[contender](items[0], int(capacity))
    except ImportError:
        if contender.startswith("tenq"):
            raise
        sys.exit(MISSING)
    producer = multiprocessing.get_context("fork").Process(
        target=produce, args=(ends, items, burst)
    )
    producer.start()
    try:
        if "pinned" in flags:
            cores = sorted(os.sched_getaffinity(0))
            os.sched_setaffinity(producer.pid, cores[:1])
            os.sched_setaffinity(0, cores[-1:])
        rate = consume(ends, items, burst)
    finally:
        producer.kill()
    print(rate if unit == "items" else rate * size_in_bytes)


if __name__ == "__main__":
    main(*sys.argv[1:])
