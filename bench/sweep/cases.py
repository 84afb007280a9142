"""What the sweep times: pairs of statements, tenq's and NumPy's, on arrays with these names.

x, y: of the case's dtype and shape, from 1 to 9     mask: bools of that shape
row, column: y[0] and y[:, :1]                      index: a permutation of the shorter side
"""

FLOATS = ["float16", "float32", "float64"]
BITS = ["bool", "int8", "uint8", "int16", "int32", "int64"]
REALS = BITS + FLOATS
NUMBERS = REALS[1:]
COMPLEX = ["complex64"]
ALL = [*REALS, "uint16", "uint32", "uint64", "complex64", "complex128"]
WIDTHS = ["uint8", "int16", "float32", "float64"]

SQUARES = [(8, 8), (128, 128), (1024, 1024)]
SHAPES = [*SQUARES, (16384, 3), (3, 16384), (2048, 10)]

NUMPY_NAMES = {
    "neg": "negative",
    "less_than": "less",
    "greater_than": "greater",
    "concat": "concatenate",
}


def same(op, arguments):
    return f"tenq.{op}({arguments})", f"np.{NUMPY_NAMES.get(op, op)}({arguments})"


def elementwise():
    kinds = [
        ("add multiply divide equal not_equal", "x, y", REALS + COMPLEX),
        ("subtract pow", "x, y", NUMBERS + COMPLEX),
        ("floor_divide remainder maximum minimum", "x, y", NUMBERS),
        ("less_than less_equal greater_than greater_equal", "x, y", REALS),
        ("logical_and logical_or logical_xor", "x, y", ["bool", "uint8", "float32"]),
        ("bitwise_and bitwise_or bitwise_xor", "x, y", BITS),
        ("add multiply floor_divide remainder pow less_than", "x, 3", NUMBERS),
        ("pow", "x, 2", FLOATS),
        ("neg abs square isnan isfinite", "x", NUMBERS + COMPLEX),
        ("sqrt exp log sin cos tanh", "x", ["uint8", "int32", *FLOATS, *COMPLEX]),
        ("floor ceil round", "x", FLOATS),
        ("logical_not bitwise_not", "x", BITS),
        ("clip", "x, 2, 7", NUMBERS),
        ("where", "mask, x, y", REALS + COMPLEX),
        ("where", "mask, x, 0", NUMBERS),
    ]
    for ops, arguments, dtypes in kinds:
        for op in ops.split():
            yield *same(op, arguments), dtypes, SQUARES
    yield "tenq.relu(x)", "np.maximum(x, 0)", NUMBERS, SQUARES
    yield "tenq.sigmoid(x)", "1 / (1 + np.exp(-x))", FLOATS, SQUARES
    for arguments in "x, row", "x, column", "column, row", "x, mask":
        yield *same("add", arguments), [*WIDTHS, "float16"], SHAPES


def casts():
    for target in ALL:
        sources = [source for source in ALL if source != target]
        yield f"tenq.cast(x, '{target}')", f"x.astype('{target}')", sources, SQUARES[:2]
    for target in "uint8", "float32":
        yield f"tenq.cast(x, '{target}')", f"x.astype('{target}')", NUMBERS[2:6], SQUARES[2:]


def reductions():
    for axis in None, 0, 1:
        for op in "sum", "mean", "max", "min", "argmax", "argmin", "std", "any", "all":
            dtypes = ["bool", "uint8", "int32", "int64", *FLOATS]
            options = ", ddof=1" if op == "std" else ""
            yield f"tenq.{op}(x, {axis})", f"x.{op}({axis}{options})", dtypes, SHAPES
    for axis in 0, 1:
        powers = f"e = np.exp(x - x.max({axis}, keepdims=True))"
        yield (
            f"tenq.softmax(x, {axis})",
            f"{powers}; e / e.sum({axis}, keepdims=True)",
            FLOATS,
            SHAPES,
        )


def products():
    sides = [(8, 8), (64, 64), (128, 128), (256, 256), (1024, 1024)]
    yield *same("matmul", "x, y"), FLOATS[1:], sides
    yield *same("matmul", "x, y"), ["uint8", "int32", "int64", "float16", "complex64"], sides[:3]
    yield "tenq.matmul(x, y, True)", "x.T @ y", FLOATS[1:], SHAPES[:4]
    for arguments in "x, row", "row, row":
        yield *same("matmul", arguments), FLOATS[1:], [*SHAPES, (2, 1 << 20)]
    yield *same("matmul", "row, x"), FLOATS[1:], SQUARES
    yield *same("matmul", "x, y"), FLOATS[1:], [(1000, 4, 4), (64, 32, 32), (16, 128, 128)]


def shapes():
    """tenq's tensors are dense, so NumPy is asked for a dense result too."""
    pairs = [
        ("tenq.shape(x)", "np.array(x.shape)"),
        ("tenq.reshape(x, [-1])", "np.reshape(x, [-1])"),
        ("tenq.unsqueeze(x, 0)", "np.expand_dims(x, 0)"),
        same("squeeze", "column"),
        ("tenq.transpose(x)", "np.ascontiguousarray(x.T)"),
        ("tenq.pad(x, [1, 1, 1, 1])", "np.pad(x, 1)"),
        ("tenq.pad(x, [1, 1, 1, 1], 'reflect')", "np.pad(x, 1, 'reflect')"),
    ]
    for index in "1:", ":, 1:", "::2", ":, ::2", ":, ::-1", ":, 0":
        pairs.append((f"x[{index}]", f"np.ascontiguousarray(x[{index}])"))
    for axis in 0, 1:
        pairs += [same("concat", f"[x, y], {axis}"), same("stack", f"[x, y], {2 * axis}")]
        pairs.append((f"tenq.gather(x, index, {axis})", f"x.take(index, {axis})"))
        parts = f"[np.ascontiguousarray(part) for part in np.split(x, [1], {axis})]"
        pairs.append((f"tenq.split(x, [1, -1], {axis})", parts))
    for pair in pairs:
        yield *pair, WIDTHS, SHAPES
    for perm, shape in ([2, 0, 1], (224, 224, 3)), ([1, 2, 0], (3, 224, 224)):
        yield f"tenq.transpose(x, {perm})", f"x.transpose({perm}).copy()", WIDTHS, [shape]


def makers():
    for op, arguments in ("ones_like", "x"), ("full_like", "x, 3"), ("zeros_like", "x"):
        yield *same(op, arguments), WIDTHS, SQUARES
    for size in 64, 16384, 1 << 20:
        for dtype in "float32", "float64":
            pairs = [
                same("full", f"[{size}], 3, '{dtype}'"),
                same("ones", f"[{size}], '{dtype}'"),
                same("arange", f"0, {size}, 1, '{dtype}'"),
                (f"tenq.rand([{size}], '{dtype}')", f"rng.random({size}, '{dtype}')"),
                (f"tenq.randn([{size}], '{dtype}')", f"rng.standard_normal({size}, '{dtype}')"),
            ]
            yield from ((*pair, [dtype], [(1, 1)]) for pair in pairs)
        yield *same("arange", str(size)), ["int64"], [(1, 1)]


FAMILIES = {
    each.__name__: each for each in (elementwise, casts, reductions, products, shapes, makers)
}
