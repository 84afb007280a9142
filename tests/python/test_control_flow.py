"""Switches, branches and loops."""

import random

import pytest

import tenq
from tenq import fluid
from tenq.fluid import layers

pytestmark = pytest.mark.usefixtures("main")
exe = tenq.Executor()


def number(value):
    return tenq.full([1], value, "int64")


def values_of(result, xs):
    exe.run(tenq.default_startup_program())
    return [exe.run(feed={"x": x}, fetch_list=result) for x in xs]


@pytest.fixture
def x(main):
    return tenq.data("x", [1], "int64")


@pytest.mark.parametrize("inline", [False, True])
def test_the_first_true_case_wins(x, inline):
    result, tests = tenq.create_tensor("int64"), (x < bound for bound in (0, 10, 20))
    with tenq.Switch() as switch:
        for index, test in enumerate(tests if inline else list(tests)):
            with switch.case(test):
                tenq.assign(index, result)
        with switch.default():
            tenq.assign(x, result)
    assert values_of(result + 100, [-1, 0, 15, 20]) == [[100], [101], [102], [120]]


def test_every_condition_is_computed_after_the_earlier_bodies(x):
    count = tenq.create_global_var([1], 0, "int64", persistable=True)
    with tenq.Switch() as switch:
        with switch.case(first := x < 0):
            tenq.assign(x + 100, x)
            tenq.assign(False, first)
        with switch.case(second := x > 50):
            tenq.increment(count)
    assert values_of([count, second], [-1, 60, 5]) == [[0, True], [1, True], [1, False]]


def test_a_variable_that_some_path_leaves_unset_cannot_be_read(x):
    y = tenq.create_tensor("int64")
    with tenq.Switch() as switch:
        with switch.case(x < 0):
            tenq.assign(x, y)
        with switch.case(x < 5):
            inner = x + 1
    for variable in y, inner:
        with pytest.raises(ValueError, match="may have no value"):
            tenq.abs(variable)
    assert values_of(y, [-3, 3]) == [[-3], [None]]


def test_a_body_may_declare_feeds_and_global_variables(x):
    with tenq.Switch() as switch, switch.case(x > 0):
        total = tenq.create_global_var([1], 1, "int64")
        tenq.assign(total + tenq.data("x", [1], "int64"), total)
    assert values_of(total * 1, [2, -1, 3]) == [[3], [3], [6]]


def test_mistakes_leave_a_program_that_runs(x):
    switch, true = tenq.Switch(), x == x
    with pytest.raises(ValueError):
        switch.case(true)
    with switch:
        for wrong in True, x:
            with pytest.raises(TypeError):
                switch.case(wrong)
        with pytest.raises(ValueError):
            switch.default()
        with pytest.raises(KeyError), switch.case(~true):
            raise KeyError
        with switch.default():
            tenq.increment(x)
        with pytest.raises(ValueError):
            switch.case(true)
        with pytest.raises(ValueError):
            switch.default()
    for kind, mistake in [
        (TypeError, lambda: tenq.While(x)),
        (TypeError, lambda: tenq.While(tenq.ones([2], "bool"))),
        (TypeError, lambda: tenq.cond(true, 1)),
        (TypeError, lambda: tenq.cond(x, lambda: x, lambda: x)),
        (ValueError, lambda: tenq.cond(true, lambda: x)),
        (ValueError, lambda: tenq.cond(true, lambda: [x], lambda: [x, x])),
        (TypeError, lambda: tenq.case([[true, lambda: x]])),
        (TypeError, lambda: tenq.switch_case(true, [lambda: x])),
        (TypeError, lambda: tenq.switch_case(x, [("a", lambda: x)])),
        (ValueError, lambda: tenq.switch_case(x, [(1, lambda: x), (1, lambda: x)])),
        (TypeError, lambda: tenq.while_loop(lambda i: i, lambda i: i, [x])),
        (TypeError, lambda: tenq.while_loop(lambda i: ~true, lambda i: i, x)),
        (ValueError, lambda: tenq.while_loop(lambda: true, lambda: [], [])),
        (ValueError, lambda: tenq.while_loop(lambda i: ~true, lambda i: [i, i], [x])),
    ]:
        with pytest.raises(kind):
            mistake()
    assert values_of(x, [1]) == [[2]]


def test_while_repeats_until_its_variable_is_false(x):
    i, total = number(0), number(0)
    going = layers.less_than(i, x)
    with layers.While(going).block():
        layers.assign(total + layers.increment(i), total)
        layers.less_than(i, x, cond=going)
    assert values_of(total, [0, 4]) == [[0], [10]]


def test_a_result_has_the_type_that_its_branches_share(x):
    wide = x.astype("float64")
    number_or_wide = tenq.cond(x > 0, lambda: wide, lambda: 0.1)
    assert (number_or_wide.dtype, number_or_wide.shape) == (tenq.float64, None)
    assert tenq.cond(x > 0, lambda: wide, lambda: x).dtype is None
    assert values_of(number_or_wide, [0]) == [[0.1]]


def fibonacci(x):
    zero = number(0)
    _, pair = tenq.while_loop(
        lambda i, _: i < x,
        lambda i, pair: [i + 1, {"b": pair["a"] + pair["b"], "a": pair["b"]}],
        [zero, {"a": zero, "b": number(1)}],
    )
    return pair["a"]


def swaps(x):
    return tenq.while_loop(lambda i, *_: i > 0, lambda i, a, b: (i - 1, b, a), [x * 1, 1, 2])[1]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (fibonacci, [0, 1, 2, 13]),
        (swaps, [1, 2, 2, 2]),
        (lambda x: tenq.cond(x > 0, lambda: (21 // x, None), lambda: (x, None))[0], [0, 21, 7, 3]),
        (lambda x: tenq.case([(x < 2, lambda: x), (x < 0, lambda: -x)]), [0, 1, -3, -7]),
        (lambda x: tenq.switch_case(x, {3: lambda: -x, 0: lambda: x + 9}), [9, -1, -3, -7]),
        (lambda x: tenq.switch_case(x, [lambda: 5, lambda: 6], lambda: x), [5, 6, 3, 7]),
    ],
)
def test_functions_mean_the_same_in_a_program_and_at_once(x, function, expected):
    assert values_of(function(x), [0, 1, 3, 7]) == [[value] for value in expected]
    with fluid.dygraph.guard():
        assert [int(function(number(value))) for value in (0, 1, 3, 7)] == expected


def random_block(rng, depth):
    """Each statement is (target, source, addend), or a list of (gap, variable, bound, block)."""

    def assignment():
        return rng.randrange(3), rng.randrange(3), rng.randrange(-3, 4)

    def arm():
        gap = [assignment()] if rng.random() < 0.3 else []
        return gap, rng.randrange(3), rng.randrange(-3, 4), random_block(rng, depth - 1)

    return [
        [arm() for _ in range(rng.randrange(1, 4))]
        if depth and rng.random() < 0.6
        else assignment()
        for _ in range(rng.randrange(3))
    ]


def build(block, variables):
    for statement in block:
        if isinstance(statement, tuple):
            tenq.assign(variables[statement[1]] + statement[2], variables[statement[0]])
            continue
        with tenq.Switch() as switch:
            for gap, tested, bound, body in statement:
                build(gap, variables)
                with switch.case(variables[tested] < bound):
                    build(body, variables)


def interpret(block, values):
    for statement in block:
        if isinstance(statement, tuple):
            values[statement[0]] = values[statement[1]] + statement[2]
            continue
        taken = False
        for gap, tested, bound, body in statement:
            interpret(gap, values)
            if not taken and values[tested] < bound:
                taken = True
                interpret(body, values)
    return values


@pytest.mark.parametrize("seed", range(3))
def test_random_switches_do_what_python_does(seed):
    rng, xs = random.Random(seed), range(-4, 5)
    for _ in range(30):
        block = random_block(rng, 3)
        with tenq.program_guard(tenq.Program()):
            x = tenq.data("x", [1], "int64")
            variables = [x, -x, number(0)]
            build(block, variables)
            expected = [interpret(block, [value, -value, 0]) for value in xs]
            assert values_of(variables, xs) == expected
            assert list(exe.stream(feed=({"x": x} for x in xs), fetch_list=variables)) == expected
