"""What goes through a queue, and how it comes back."""

import collections
import json
import random
import subprocess
import sys
import weakref

import ml_dtypes
import numpy as np
import pytest

import tenq

DTYPES = [np.dtype(code) for code in "?bhiqBHIQefdFD"] + [np.dtype(ml_dtypes.bfloat16)]


def assert_same(got, sent):
    assert type(got) is type(sent)
    if isinstance(sent, np.ndarray):
        native = sent.astype(sent.dtype.newbyteorder("="))
        assert (got.dtype, got.shape, got.tobytes()) == (native.dtype, sent.shape, native.tobytes())
    elif isinstance(sent, dict):
        assert list(got) == list(sent)
        assert_same(list(got.values()), list(sent.values()))
    elif isinstance(sent, list | tuple):
        for pair in zip(got, sent, strict=True):
            assert_same(*pair)
    else:
        assert repr(got) == repr(sent)


def through(queue, value):
    queue.put(value)
    return queue.get_nowait()


@pytest.mark.parametrize("side", [3, 300])
def test_arrays_of_any_dtype_stride_and_byte_order(new_queue, side):
    q = new_queue()
    for dtype in DTYPES:
        a = (np.arange(side * 4 * 5) % 101).astype(dtype).reshape(side, 4, 5)
        unaligned = np.frombuffer(b"\0" + a.tobytes(), dtype, offset=1)
        swapped = a.astype(dtype.newbyteorder()) if dtype.kind != "V" else a
        views = [a, a.T, a[::-1], a[:, :2], np.broadcast_to(a[0], (7, 4, 5)), a[0, 0, 0, ...]]
        for sent in [
            *views,
            a[:0],
            a[:, :0].T,
            swapped,
            unaligned,
            a[None, None, None, None, None],
        ]:
            got = through(q, sent)
            assert_same(got, sent)
            assert got.flags.writeable and got.flags.c_contiguous and got.flags.aligned


PLAIN = [None, True, 0, -(2**63), 2**64 - 1, -0.0, float("nan"), 1 - 2j, "", "a\0é😀", "\udcff.jpg"]
PLAIN += [b"", b"\0\xff", "x" * 999, b"x" * 999, [], (), {}, np.float32(0.1), np.int8(-3)]
KEYS = ["", "a", "b", "0", 0, -1, "a.b", "[0]", "(", "\\", "{1}", "é"]


def random_value(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice([*PLAIN, np.arange(rng.randrange(200))])
    members = [random_value(rng, depth - 1) for _ in range(rng.randrange(1, 4))]
    return rng.choice(
        [members, tuple(members), dict(zip(rng.sample(KEYS, 3), members, strict=False))]
    )


def test_nested_values_come_back_as_they_went_in(new_queue):
    q, rng = new_queue(), random.Random(4)
    for sent in PLAIN + [random_value(rng, 4) for _ in range(500)]:
        assert_same(through(q, sent), sent)
        q.put(sent)
        with q.take() as view:
            assert_same(view, sent)


def test_relatives_come_back_as_the_plain_type(new_queue):
    ordered = collections.OrderedDict(a=1, b=2)
    ordered.move_to_end("a")
    sent = [
        ordered,
        bytearray(b"ab"),
        np.int64(3),
        {np.int32(1): np.True_},
        np.eye(2).view(np.recarray),
    ]
    assert_same(through(new_queue(), sent), [{"b": 2, "a": 1}, b"ab", 3, {1: True}, np.eye(2)])


@pytest.mark.parametrize(
    ("value", "error"),
    [
        (object(), TypeError),
        ({1}, TypeError),
        (np.ndarray, TypeError),
        (np.array(["a"]), TypeError),
        (np.array([None]), TypeError),
        (np.zeros(1, "i4,i4"), TypeError),
        (np.zeros(1, np.longdouble), TypeError),
        (np.zeros(1, ml_dtypes.float8_e5m2), TypeError),
        (np.datetime64("2020"), TypeError),
        (np.ma.array([1], mask=[True]), TypeError),
        (collections.namedtuple("Point", "x")(1), TypeError),
        ({"a": 1, 1.5: 1}, TypeError),
        ({True: 1}, TypeError),
        ({"\0": 1}, ValueError),
        ({"k" * 2000: 1}, ValueError),
        ("\ud800", ValueError),
        (np.zeros((1,) * 9), ValueError),
        (2**64, OverflowError),
        (-(2**63) - 1, OverflowError),
    ],
)
def test_anything_else_is_refused_by_its_field(new_queue, value, error):
    q, image = new_queue(), np.zeros(1000)
    references = sys.getrefcount(image)
    with pytest.raises(error, match=r"field 'meta\.extra\[1\]':"):
        q.put({"image": image, "meta": {"extra": [0, value]}})
    with pytest.raises(error):
        q.put(value)
    assert q.empty() and sys.getrefcount(image) == references


def test_values_past_the_limits_are_refused_at_once(new_queue):
    q, cycle, bomb = new_queue(), [], 0
    cycle.append(cycle)
    for _ in range(64):
        bomb = [bomb, bomb]
    with pytest.raises(ValueError, match="longer than 1024"):
        q.put(cycle)
    with pytest.raises(ValueError, match="at most 65536"):
        q.put(bomb)
    assert through(q, list(range(65536))) == list(range(65536))


@pytest.mark.parametrize("size", [2, 2000, 200_000])
def test_sender_and_receiver_share_no_bytes(new_queue, size):
    q, sent = new_queue(), np.ones(size)
    q.put({"a": sent, "b": sent})
    sent[:] = 2
    alive = weakref.ref(sent)
    del sent
    got = q.get()
    got["a"][:] = 3
    assert (got["b"] == 1).all() and alive() is None


class Foreign:
    """A tensor that has nothing but DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class OldForeign(Foreign):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


@pytest.mark.parametrize("wrap", [Foreign, OldForeign])
def test_dlpack_tensors_come_back_as_arrays(new_queue, wrap):
    q = new_queue()
    for dtype in DTYPES[:-1]:
        a = np.arange(1200).astype(dtype).reshape(3, 400)
        for sent in [a, a.T, a[::-1, 5::2], a[0, 0, ...], a[:0]]:
            references = sys.getrefcount(sent)
            assert_same(through(q, {"x": wrap(sent)}), {"x": sent})
            assert sys.getrefcount(sent) == references
    with pytest.raises(BufferError, match="field 'x'"):
        q.put({"x": wrap(np.array(["a"]))})


def test_a_lazily_negated_tensor_keeps_its_sign():
    class Negated(Foreign):
        def resolve_neg(self):
            return Foreign(-self.array)

    assert through(tenq.Queue(), Negated(np.ones(1))) == -1


def test_bfloat16_passes_as_bits_where_ml_dtypes_is_missing():
    q = tenq.Queue("halves")
    q.put(np.array([1.5, -2], ml_dtypes.bfloat16))
    relay = """import sys; sys.modules["ml_dtypes"] = None
import tenq
q = tenq.Queue("halves")
bits = q.get()
assert bits["bfloat16"].tolist() == [0x3FC0, 0xC000]
q.put(bits[::-1])"""
    subprocess.run([sys.executable, "-c", relay], check=True)
    assert_same(q.get_nowait(), np.array([-2, 1.5], ml_dtypes.bfloat16))


def test_items_pass_through_the_command_and_a_program(command, tmp_path):
    first, second = tenq.Queue("first"), tenq.Queue("second")
    subprocess.run([command, "put", "first", "--dtype", "int16"], input=b"[1, 2]\n", check=True)
    first.put({"x": first.get_nowait(), "meta": ("cat", None)})
    first.finish()
    (tmp_path / "double.tq").write_text(
        """queue first(shared=true)
        queue second(shared=true)
        program double {
            x, meta = dequeue(first)
            enqueue(second, x * 2, meta, fields=["y", "meta"])
            enqueue(second, x)
        }"""
    )
    subprocess.run([command, "run", tmp_path / "double.tq"], check=True)
    assert_same(second.get_nowait(), {"y": np.array([2, 4], "int16"), "meta": ("cat", None)})
    assert json.loads(subprocess.check_output([command, "get", "second"])) == [1, 2]
