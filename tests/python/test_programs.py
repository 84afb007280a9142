"""Building programs, single steps, scopes and files."""

import gc
import subprocess
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tenq
from tenq import fluid
from tenq.fluid import core, layers

pytestmark = pytest.mark.usefixtures("main")
exe = tenq.Executor()


def test_feeds_are_cast_or_checked_and_left_as_they_were():
    y = tenq.data("x", [None], "float32") * 2
    feed = {"x": [1, 2], "other": 0}
    with pytest.warns(UserWarning, match="other") as caught:
        assert_array_equal(exe.run(feed=feed, fetch_list=y)[0], np.float32([2, 4]), strict=True)
    assert feed == {"x": [1, 2], "other": 0} and caught[0].filename == __file__
    assert exe.run(feed=[{"x": 4}], fetch_list=[[y.name], y]) == [8, 8]
    for wrong in {"x": np.zeros(2)}, {"x": np.zeros((2, 2), "float32")}, {}:
        with pytest.raises(ValueError, match="'x'"):
            exe.run(feed=wrong, fetch_list=[y])


def test_what_outlives_a_step_is_a_copy_of_the_feed():
    x = tenq.data("x", [None], "float64")
    kept, queue = tenq.create_tensor("float64", persistable=True), tenq.Queue(shared=False)
    tenq.assign(tenq.reshape(x, [-1, 2]), kept)
    tenq.enqueue(queue, x, x[1:], fields=["all", "part"])
    array = np.ones(10_000)
    fetched = exe.run(feed={"x": array}, fetch_list=[x, kept])
    array[:] = 0
    assert all(value.all() for value in (*fetched, *queue.get().values()))
    fetched[1][:] = 0
    assert np.array(tenq.global_scope().find_var(kept.name).get_tensor()).all()


def test_a_program_keeps_the_constants_that_it_was_given():
    array, shape = np.ones(3), [3]
    total = tenq.zeros(shape) + array
    array[:], shape[0] = 5, 7
    assert exe.run(fetch_list=total)[0].tolist() == [1, 1, 1]


def test_wrong_calls_have_paddles_exceptions(main):
    for kind, mistake in [
        (TypeError, lambda: exe.run(feed=3)),
        (TypeError, lambda: exe.run(fetch_list=[3])),
        (TypeError, lambda: exe.run("main")),
        (RuntimeError, lambda: exe.run(fetch_list=["nowhere"])),
        (TypeError, lambda: tenq.program_guard("main").__enter__()),
        (TypeError, lambda: layers.zeros([2], "int8")),
        (TypeError, lambda: layers.ones(2, "int64")),
        (TypeError, lambda: layers.less_than(1, tenq.ones([1]))),
        (TypeError, lambda: bool(tenq.ones([1]))),
        (ValueError, lambda: main.global_block().var("nowhere")),
        (ValueError, lambda: main.global_block().append_op("no_such_op")),
        (ValueError, lambda: main.global_block().append_op("fill_constant")),
        (AssertionError, lambda: main.global_block().append_op("abs", outputs={"Out": []})),
        (ValueError, lambda: main.global_block().append_op("queue_generator")),
    ]:
        with pytest.raises(kind):
            mistake()
    closed = tenq.Executor()
    closed.close()
    with pytest.raises(RuntimeError):
        closed.run()
    assert exe.run(fetch_list=tenq.zeros([1], "int8")) == [0]


def test_a_name_may_be_declared_again_only_in_agreement(main):
    block = main.global_block()
    first = block.create_var(name="v", shape=[2], dtype="int32")
    assert block.create_var(name="v", dtype=tenq.int32) is first is block.var("v")
    for change in {"shape": [3]}, {"dtype": "int64"}, {"persistable": True}:
        with pytest.raises(ValueError):
            block.create_var(name="v", **change)
    assert exe.run(fetch_list=[first]) == [None]


def test_a_bare_fill_prefers_tensors_to_text_to_numbers(main):
    block, outputs = main.global_block(), []
    value, shape = tenq.data("value", [1], "int32"), tenq.to_tensor([3])
    for inputs, text in [
        ({}, ""),
        ({}, "0.1"),
        ({"ValueTensor": value, "ShapeTensor": shape}, "1"),
    ]:
        outputs.append(block.create_var())
        attrs = {"shape": [2], "dtype": 6, "value": 0.3, "str_value": text, "unknown": 1}
        block.append_op("fill_constant", inputs, {"Out": outputs[-1].name}, attrs)
    values = exe.run(feed={"value": -4}, fetch_list=outputs)
    assert [value.tolist() for value in values] == [[0.3] * 2, [0.1] * 2, [-4.0] * 3]


def test_bare_ops_go_by_paddles_names(main):
    block, x = main.global_block(), tenq.to_tensor([[1, 2], [3, 4]])
    for type, inputs, attrs, expected in [
        ("elementwise_sub", {"X": x, "Y": x[0]}, {"axis": -1}, [[0, 0], [2, 2]]),
        ("reduce_sum", {"X": x}, {"dim": [0], "keep_dim": True}, [[4, 6]]),
        ("reduce_max", {"X": x}, {"dim": [0], "reduce_all": True}, 4),
        ("cast", {"X": x[0] - 1}, {"in_dtype": 3, "out_dtype": 0}, [False, True]),
        ("concat", {"X": [x[0], x[1]]}, {"axis": 0}, [1, 2, 3, 4]),
        ("transpose2", {"X": x}, {"axis": [1, 0]}, [[1, 3], [2, 4]]),
    ]:
        out = block.create_var()
        assert block.append_op(type, inputs, {"Out": out}, attrs)
        assert exe.run(fetch_list=out)[0].tolist() == expected


def test_bare_queue_ops_keep_program_order_and_values(main):
    startup, block = tenq.default_startup_program(), main.global_block()
    startup.global_block().create_var(name="q", persistable=True, type=core.VarDesc.VarType.RAW)
    startup.global_block().append_op("queue_generator", attrs={"names": ["q"], "capacity": 2})
    count = layers.create_global_var([1], np.array([5.0]), "int64", persistable=True)
    outputs = [block.create_var(), block.create_var()]
    for _ in outputs:
        block.append_op("enqueue", {"X": count}, attrs={"queue_name": "q"})
        layers.increment(count)
    block.append_op("dequeue", outputs={"Out": outputs}, attrs={"queue_name": "q"})
    with pytest.raises(RuntimeError, match="'q'"):
        exe.run()
    exe.run(startup)
    assert [exe.run(fetch_list=outputs) for _ in range(2)] == [[5, 6], [7, 8]]
    with pytest.raises(RuntimeError, match="already"):
        exe.run(startup)


def test_a_closed_queue_is_an_error_at_both_ends():
    source = core.init_lod_tensor_blocking_queue(tenq.global_scope().var("source"), 2, False)
    sink = tenq.Queue()
    tenq.enqueue(sink, tenq.dequeue("source"))
    assert source.push([np.ones(2)]) and source.size() == 1
    sink.close()
    with pytest.raises(tenq.Closed, match="enqueue"):
        exe.run()
    sink.reopen()
    source.close()
    exe.run()
    assert sink.get().tolist() == [1, 1] and not source.push([np.ones(2)])
    with pytest.raises(core.EOFException):
        exe.run()


def test_programs_share_variables_through_their_scope(main):
    count = tenq.create_global_var([1], 10, "int64", persistable=True, name="count")
    tenq.increment(count)
    with tenq.program_guard(reader := tenq.Program()):
        double = count * 2
    scope = tenq.Scope()
    exe.run(tenq.default_startup_program(), scope=scope)
    exe.run(scope=scope)
    exe.run(scope=scope.new_scope())
    assert exe.run(reader, fetch_list=double, scope=scope) == [24]
    assert scope.local_var_names() == ["count"] and not tenq.global_scope().find_var("count")
    scope.var("count").get_tensor().set(np.array([1]), tenq.CPUPlace())
    with tenq.scope_guard(scope):
        assert exe.run(fetch_list=count) == [2]
        assert exe.run(feed={"count": 7}, fetch_list=count) == [8]
        scope.erase(["count"])
        with pytest.raises(RuntimeError, match="count"):
            exe.run()
    with tenq.program_guard(reader), pytest.raises(ValueError, match="another program"):
        tenq.abs(main.global_block().create_var())


def test_a_result_can_be_made_persistable():
    result = tenq.ones([2]) + 1
    result.persistable = True
    exe.run()
    assert np.array(tenq.global_scope().find_var(result.name).get_tensor()).tolist() == [2, 2]


def test_a_clone_grows_apart(main):
    x = tenq.ones([1])
    with tenq.program_guard(clone := main.clone()):
        tenq.increment(x)
    assert exe.run(clone, fetch_list=x) == [2]
    assert exe.run(main, fetch_list=x, return_numpy=False)[0].shape == [1]
    assert exe.run(main, fetch_list=x) == [1]


def test_threads_share_a_program_and_its_queue(main):
    queue = tenq.Queue(capacity=1000, shared=False)
    tenq.enqueue(queue, tenq.data("x", [], "int64"))

    def steps(first):
        assert tenq.in_dynamic_mode()
        for x in range(first, 800, 4):
            exe.run(main, {"x": x})

    threads = [threading.Thread(target=steps, args=[first]) for first in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(queue.get_batch(800, linger=0)) == list(range(800))


def test_a_program_is_collected_with_its_functions():
    def make():
        program = tenq.Program()
        with tenq.program_guard(program):
            assert exe.run(fetch_list=tenq.call(lambda: program.num_blocks)) == [1]
        return weakref.ref(program)

    program = make()
    gc.collect()
    assert program() is None


def test_a_saved_program_needs_no_startup(main, tmp_path, command):
    total = tenq.create_global_var([1], 0.1, "float64", persistable=True, name="total")
    x = tenq.data("x", [1], "float64")
    with tenq.Switch() as switch:
        with switch.case(x < 0):
            pass
        with switch.case(x < 10):
            tenq.assign(total + x, total)
    tenq.enqueue(queue := tenq.Queue("totals"), total)
    main.save(tmp_path / "sum.tq")
    subprocess.run([command, "check", tmp_path / "sum.tq"], check=True)
    loaded = tenq.load(tmp_path / "sum.tq")
    assert str(loaded) == str(main)
    for value in 2, -1, 20, 3:
        exe.run(loaded, {"x": value}, [loaded.global_block().var("total")])
    assert queue.get_batch(4).ravel().tolist() == [2.1, 2.1, 2.1, 5.1]
    with tenq.program_guard(loaded), pytest.raises(ValueError, match="loaded"):
        tenq.ones([1])


def test_a_file_takes_parameters_and_queues(tmp_path):
    path = tmp_path / "scale.tq"
    path.write_text(
        """queue rows; queue out
        program load { enqueue(rows, read($input)) }
        program scale { enqueue(out, dequeue(rows) * $factors) }"""
    )
    np.save(tmp_path / "in.npy", np.ones((3, 2)))
    tenq.global_scope().set_queue("out", out := tenq.Queue(shared=False))
    run = exe.start(tenq.load(path, input=tmp_path / "in.npy", factors=[2, 0.5]))
    assert [row.tolist() for row in out] == [[2, 0.5]] * 3
    run.wait()
    assert run.stats()["steps"] == [3, 3]
    with pytest.raises(Exception, match=r"scale.tq:\d+.*input"):
        tenq.load(path)
    with pytest.raises(FileNotFoundError):
        tenq.load(tmp_path / "missing.tq")


def test_a_python_function_cannot_be_saved(main, tmp_path):
    tenq.call(print, outputs=0)
    assert "python_print()" in str(main)
    with pytest.raises(ValueError, match="code"):
        main.save(tmp_path / "p.tq")
    assert not (tmp_path / "p.tq").exists()


def test_paddles_namespaces_hold_the_same_objects():
    assert tenq.static.Executor is fluid.executor.Executor is tenq.Executor
    assert fluid.framework.default_main_program() is tenq.static.default_main_program()
    assert core.VarDesc.VarType.FP32 is tenq.float32 and int(tenq.float32) == 5
    x = layers.data("x", [2])
    total = layers.reduce_sum(layers.elementwise_add(x, x, act="relu"), dim=1)
    assert exe.run(feed={"x": [[1, -2], [3, 4]]}, fetch_list=total)[0].tolist() == [2, 14]


def test_the_manuals_first_example_runs():
    page = (Path(__file__).parents[2] / "docs/python-programs.md").read_text()
    with fluid.dygraph.guard():
        exec(page.split("```python")[1].split("```")[0], {})
