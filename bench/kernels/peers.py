"""Prints the tensors a second of a peer, in the best of the ways that it can be written.

usage: peers.py numpy|torch|numexpr|blocked chain|fill|image|copy [BYTES]
"""

import importlib
import itertools
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

CORES = len(os.sched_getaffinity(0))
AVERAGE = np.float32([0.485, 0.456, 0.406]).reshape(3, 1, 1)
SPREAD = np.float32([0.229, 0.224, 0.225]).reshape(3, 1, 1)
BLOCK_BYTES = 256 << 10

# ---- Each way takes the library, the input and a buffer, and returns the result ----


def numpy_chain(_, x, _out):
    return np.maximum(((x * 0.5 + 1) * x - 0.5) * 0.5 + 1, 0) * x


def numpy_chain_in_place(_, x, out):
    np.multiply(x, 0.5, out=out)
    out += 1
    out *= x
    out -= 0.5
    out *= 0.5
    out += 1
    np.maximum(out, 0, out=out)
    out *= x
    return out


def numpy_image(_, x, _out):
    return (x.transpose(0, 3, 1, 2).astype(np.float32, order="C") / 255 - AVERAGE) / SPREAD


def numpy_image_in_place(_, x, out):
    out[...] = x.transpose(0, 3, 1, 2)
    out /= 255
    out -= AVERAGE
    out /= SPREAD
    return out


def numpy_fill(_, _x, out):
    out.fill(1.5)
    return out


def torch_chain(torch, x, _out):
    return torch.relu(((x * 0.5 + 1) * x - 0.5) * 0.5 + 1) * x


def torch_chain_in_place(torch, x, out):
    return torch.mul(x, 0.5, out=out).add_(1).mul_(x).sub_(0.5).mul_(0.5).add_(1).relu_().mul_(x)


def torch_image(torch, x, _out):
    planes = x.permute(0, 3, 1, 2).contiguous().float()
    return planes.div_(255).sub_(torch.from_numpy(AVERAGE)).div_(torch.from_numpy(SPREAD))


def torch_image_in_place(torch, x, out):
    out.copy_(x.permute(0, 3, 1, 2))
    return out.div_(255).sub_(torch.from_numpy(AVERAGE)).div_(torch.from_numpy(SPREAD))


def torch_copy(_, x, out):
    return out.copy_(x)


def torch_fill(_, _x, out):
    return out.fill_(1.5)


# A literal would be a float64 there, and make all the arithmetic so.
NUMBERS = {"half": np.float32(0.5), "one": np.float32(1), "zero": np.float32(0)}
IMAGE_NUMBERS = {"top": np.float32(255), "average": AVERAGE, "spread": SPREAD}


def numexpr_chain(numexpr, x, out):
    text = "maximum(((x * half + one) * x - half) * half + one, zero) * x"
    return numexpr.evaluate(text, NUMBERS | {"x": x}, out=out)


def numexpr_image(numexpr, x, out):
    out[...] = x.transpose(0, 3, 1, 2)
    return numexpr.evaluate("(x / top - average) / spread", IMAGE_NUMBERS | {"x": out}, out=out)


WAYS = {
    "numpy": {
        "chain": [numpy_chain, numpy_chain_in_place],
        "image": [numpy_image, numpy_image_in_place],
        "fill": [numpy_fill],
    },
    "torch": {
        "chain": [torch_chain, torch_chain_in_place],
        "image": [torch_image, torch_image_in_place],
        "fill": [torch_fill],
        "copy": [torch_copy],
    },
    "numexpr": {"chain": [numexpr_chain], "image": [numexpr_image]},
}

# ---- Threads ----


def in_threads(way, threads, blocks):
    """NumPy has no threads of its own, so each of ours takes some blocks of the first axis."""
    pool = ThreadPoolExecutor(threads)

    def share(thread, x, out):
        for block in range(thread * blocks // threads, (thread + 1) * blocks // threads):
            rows = slice(block * len(x) // blocks, (block + 1) * len(x) // blocks)
            way(np, x[rows], out[rows])

    def whole(_, x, out):
        others = [pool.submit(share, thread, x, out) for thread in range(1, threads)]
        share(0, x, out)
        for other in others:
            other.result()
        return out

    return whole


def contenders(peer, case, out):
    """Pairs of a way and the threads that its library is to use."""
    if peer == "blocked":
        blocks = max(CORES, min(len(out), out.nbytes // BLOCK_BYTES))
        return [(in_threads(WAYS["numpy"][case][-1], n, blocks), 1) for n in {1, CORES}]
    ways = WAYS[peer][case]
    if peer == "numpy":
        return [(way, 1) for way in [*ways, in_threads(ways[-1], CORES, CORES)]]
    return list(itertools.product(ways, {1, CORES}))


# ---- Measuring ----


def operands(case, size):
    if case == "image":
        x = (np.arange(32 * 224 * 224 * 3) % 251).astype(np.uint8).reshape(32, 224, 224, 3)
        return x, np.zeros((32, 3, 224, 224), np.float32)
    x = (np.arange(size // 4, dtype=np.int32) % 251).astype(np.float32) / 32 - 4
    return x, np.zeros_like(x)


def main(peer, case, size=0):
    try:
        library = importlib.import_module("numpy" if peer == "blocked" else peer)
    except ImportError:
        sys.exit(77)
    x, out = operands(case, int(size))
    expected = x if case == "copy" else WAYS["numpy"][case][0](np, x, out.copy())
    if peer == "torch":
        x, out = library.from_numpy(x), library.from_numpy(out)

    def rate(contender, seconds):
        way, threads = contender
        if library is not np:
            library.set_num_threads(threads)
        result = way(library, x, out)
        start, count = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < seconds:
            result = way(library, x, out)
            count += 1
        assert np.allclose(np.asarray(result).ravel()[::1009], expected.ravel()[::1009], atol=1e-5)
        return count / elapsed

    seconds = float(os.environ.get("BENCH_SECONDS", "1"))
    best = max(contenders(peer, case, out), key=lambda contender: rate(contender, seconds / 4))
    print(rate(best, seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
