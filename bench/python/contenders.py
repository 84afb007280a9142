"""Each contender's way to move an item, lossless and bounded, to a receiver that then owns it.

Those that carry only bytes are spared the dtype and the shape: both sides know them beforehand.
"""

import atexit
import ctypes
import mmap
import multiprocessing
import os
import shutil
import struct
import tempfile
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Item = Any  # an array, or a dict of image, label and name
FIELDS = struct.Struct("q56p")  # label and name


class Ends(NamedTuple):
    """Each is called once, in its own process, and returns the put or the get."""

    sender: Callable[[], Callable[[Item], object]]
    receiver: Callable[[], Callable[[], Item]]


def array_of(item: Item) -> np.ndarray:
    return item["image"] if isinstance(item, dict) else item


def record_of(image: np.ndarray, fields: Any) -> Item:
    label, name = FIELDS.unpack_from(fields)
    return {"image": image, "label": label, "name": name.decode()}


def pack_fields(record: Item) -> bytes:
    return FIELDS.pack(record["label"], record["name"].encode())


def scratch_folder() -> str:
    folder = tempfile.mkdtemp(dir="/dev/shm")
    atexit.register(shutil.rmtree, folder)
    return folder


def with_tenq(like: Item, capacity: int) -> Ends:
    import tenq

    queue = tenq.Queue(capacity=capacity)
    return Ends(lambda: queue.put, lambda: queue.get)


def with_multiprocessing(like: Item, capacity: int) -> Ends:
    queue = multiprocessing.get_context("fork").Queue(capacity)
    return Ends(lambda: queue.put, lambda: queue.get)


def with_torch(like: Item, capacity: int) -> Ends:
    import torch.multiprocessing

    torch.set_num_threads(1)
    tempfile.tempdir = scratch_folder()
    queue = torch.multiprocessing.get_context("fork").Queue(capacity)

    def put(item: Item) -> None:
        tensor = torch.from_numpy(array_of(item))  # the put copies it to shared memory
        queue.put({**item, "image": tensor} if isinstance(item, dict) else tensor)

    return Ends(lambda: put, lambda: queue.get)


def with_faster_fifo(like: Item, capacity: int) -> Ends:
    import faster_fifo

    shape, dtype, size = array_of(like).shape, array_of(like).dtype, array_of(like).nbytes

    def loads(message: memoryview) -> Item:
        array = np.ndarray(shape, dtype, message).copy()
        return record_of(array, message[size:]) if len(message) > size else array

    def dumps_record(record: Item) -> bytes:
        return b"".join((record["image"], pack_fields(record)))

    dumps = dumps_record if isinstance(like, dict) else np.ndarray.tobytes
    queue = faster_fifo.Queue(capacity * (size + 128), loads=loads, dumps=dumps)
    return Ends(lambda: queue.put, lambda: queue.get)


def with_pyzmq(like: Item, capacity: int) -> Ends:
    import zmq

    address = f"ipc://{scratch_folder()}/socket"
    shape, dtype = array_of(like).shape, array_of(like).dtype
    copy = array_of(like).nbytes < zmq.COPY_THRESHOLD

    def open_socket(kind: int) -> zmq.Socket:
        socket = zmq.Context.instance().socket(kind)
        socket.hwm = capacity
        (socket.bind if kind == zmq.PULL else socket.connect)(address)
        return socket

    def sender() -> Callable[[Item], object]:
        send = open_socket(zmq.PUSH).send

        def put_record(record: Item) -> None:
            send(record["image"], zmq.SNDMORE, copy)
            send(pack_fields(record))

        if isinstance(like, dict):
            return put_record
        return send if copy else lambda array: send(array, 0, False)

    def receiver() -> Callable[[], Item]:
        receive = open_socket(zmq.PULL).recv
        if isinstance(like, dict):
            return lambda: record_of(np.ndarray(shape, dtype, receive(0, copy)), receive())
        return lambda: np.ndarray(shape, dtype, receive(0, copy))

    return Ends(sender, receiver)


def with_iceoryx2(like: Item, capacity: int) -> Ends:
    """The receiver polls, which is its fastest way."""
    import iceoryx2 as iox

    iox.set_log_level(iox.LogLevel.Error)
    shape, dtype, size = array_of(like).shape, array_of(like).dtype, array_of(like).nbytes
    is_record = isinstance(like, dict)
    folder, both = scratch_folder(), multiprocessing.get_context("fork").Barrier(2)
    prefix = f"tenq-bench-{os.getpid()}-"
    atexit.register(os.system, f"rm -f /dev/shm/{prefix}*")

    class Payload(ctypes.Structure):
        _fields_ = (("bytes", ctypes.c_uint8 * (size + is_record * FIELDS.size)),)

    def open_service() -> Any:
        config = iox.config.default()
        config.global_cfg.root_path = iox.Path.new(folder)
        config.global_cfg.prefix = iox.FileName.new(prefix)
        node = iox.NodeBuilder.new().config(config).create(iox.ServiceType.Ipc)
        builder = node.service_builder(iox.ServiceName.new("items")).publish_subscribe(Payload)
        builder = builder.max_publishers(1).max_subscribers(1).enable_safe_overflow(False)
        return builder.subscriber_max_buffer_size(capacity).open_or_create()

    def sender() -> Callable[[Item], object]:
        both.wait()
        publisher = open_service().publisher_builder().create()  # it waits for room by default
        both.wait()
        both.wait()

        def put(item: Item) -> None:
            sample = publisher.loan_uninit()
            payload = Payload.from_address(sample.payload_ptr)
            np.ndarray(shape, dtype, payload)[...] = item["image"] if is_record else item
            if is_record:
                FIELDS.pack_into(payload, size, item["label"], item["name"].encode())
            sample.assume_init().send()

        return put

    def receiver() -> Callable[[], Item]:
        receive = open_service().subscriber_builder().create().receive
        both.wait()
        both.wait()
        receive()  # until this has connected it, the publisher drops what does not fit
        both.wait()

        def get() -> Item:
            while (sample := receive()) is None:
                pass
            payload = Payload.from_address(sample.payload_ptr)
            array = np.ndarray(shape, dtype, payload).copy()
            return record_of(array, memoryview(payload).cast("B")[size:]) if is_record else array

        return get

    return Ends(sender, receiver)


def with_two_copies(like: Item, capacity: int) -> Ends:
    """The limit: a copy into shared memory and one out, with spinning on two counters."""
    memory = mmap.mmap(-1, 256 + capacity * like.nbytes)
    put_count, got_count = (memoryview(memory)[at : at + 8].cast("q") for at in (0, 128))
    slots = list(np.ndarray((capacity, *like.shape), like.dtype, memory, offset=256))
    own = np.empty_like(like)

    def put(array: Item) -> None:
        while put_count[0] - got_count[0] == capacity:
            pass
        slots[put_count[0] % capacity][...] = array
        put_count[0] += 1

    def get() -> Item:
        while put_count[0] == got_count[0]:
            pass
        own[...] = slots[got_count[0] % capacity]
        got_count[0] += 1
        return own

    return Ends(lambda: put, lambda: get)


CONTENDERS = {name[5:]: value for name, value in globals().items() if name.startswith("with_")}
