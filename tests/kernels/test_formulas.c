/* Every elementwise op and cast against a scalar reference, on every dtype and instruction set. */
#include "kernels/reference.h"

#include <float.h>

/* clang-format off */
enum { ADD, SUBTRACT, MULTIPLY, DIVIDE, FLOOR_DIVIDE, REMAINDER, MAXIMUM, MINIMUM,
       BIT_AND, BIT_OR, BIT_XOR, EQUAL, NOT_EQUAL, LESS, AT_MOST, GREATER, AT_LEAST,
       AND, OR, XOR, NOT, BIT_NOT, NEG, ABS, OPS };
static const char *const names[OPS] = {
    "add", "subtract", "multiply", "divide", "floor_divide", "remainder", "maximum", "minimum",
    "bitwise_and", "bitwise_or", "bitwise_xor", "equal", "not_equal", "less_than", "less_equal",
    "greater_than", "greater_equal", "logical_and", "logical_or", "logical_xor", "logical_not",
    "bitwise_not", "neg", "abs"};

/* What NumPy 2 with ml_dtypes gives for a sum, in its type codes. */
static const char codes[] = "?bhilBHILeEfdFD";
static const char *const promotions[TQ_DTYPE_COUNT] = {
    "?bhilBHILeEfdFD", "bbhilhildeEfdFD", "hhhilhildfffdFD", "iiiiliildddddDD", "lllllllldddddDD",
    "BhhilBHILeEfdFD", "HiiilHHILfffdFD", "IllllIIILddddDD", "LddddLLLLddddDD", "eefddefddeffdFD",
    "EEfddEfddfEfdFD", "fffddffddfffdFD", "dddddddddddddDD", "FFFDDFFDDFFFDFD", "DDDDDDDDDDDDDDD"};
/* The same beside a Python number. */
static const char *const weak_promotions[] = {
    [TQ_ARG_BOOL] = codes, [TQ_ARG_INT] = "lbhilBHILeEfdFD", [TQ_ARG_UINT] = "lbhilBHILeEfdFD",
    [TQ_ARG_FLOAT] = "dddddddddeEfdFD", [TQ_ARG_COMPLEX] = "DDDDDDDDDFFFDFD"};
/* clang-format on */

static bool is_comparison(int op) {
    return op >= EQUAL && op <= AT_LEAST;
}

static bool is_logical(int op) {
    return op >= AND && op <= NOT;
}

/* ---- Dtypes ---- */

static tq_dtype operand_dtype(int op, const tq_arg *x, const tq_arg *y) {
    if (x->kind != TQ_ARG_TENSOR)
        return operand_dtype(op, y, x);
    const char *row =
        y->kind == TQ_ARG_TENSOR ? promotions[y->as.tensor->dtype] : weak_promotions[y->kind];
    tq_dtype dtype = (tq_dtype)(strchr(codes, row[x->as.tensor->dtype]) - codes);
    if (op == DIVIDE && family_of(dtype) < TQ_FAMILY_FLOAT)
        return TQ_FLOAT64;
    if ((op == FLOOR_DIVIDE || op == REMAINDER) && dtype == TQ_BOOL)
        return TQ_INT8;
    return is_logical(op) ? TQ_BOOL : dtype;
}

static bool takes(int op, tq_dtype dtype) {
    if (dtype == TQ_BOOL)
        return op != SUBTRACT && op != NEG;
    if (family_of(dtype) == TQ_FAMILY_COMPLEX)
        return op <= DIVIDE || op == EQUAL || op == NOT_EQUAL || op >= NEG;
    return is_integer_dtype(dtype) || !(op == BIT_NOT || (op >= BIT_AND && op <= BIT_XOR));
}

static tq_dtype result_dtype(int op, tq_dtype dtype) {
    if (op == ABS && family_of(dtype) == TQ_FAMILY_COMPLEX)
        return dtype == TQ_COMPLEX64 ? TQ_FLOAT32 : TQ_FLOAT64;
    return is_comparison(op) ? TQ_BOOL : dtype;
}

/* ---- One element ---- */

static bool test_of(int op, exact a, exact b) {
    bool equal = a.re == b.re && a.im == b.im, x = a.re != 0, y = b.re != 0;
    bool results[] = {equal,        !equal, a.re<b.re, a.re <= b.re, a.re> b.re,
                      a.re >= b.re, x && y, x || y,
                      x != y,       !x};
    return results[op - EQUAL];
}

static exact on_integers(int op, __int128 a, __int128 b, tq_dtype dtype) {
    __int128 rest = b ? (a % b + b) % b : 0;
    __int128 results[OPS] = {
        [ADD] = a + b,
        [SUBTRACT] = a - b,
        [MULTIPLY] = (uint64_t)a * (uint64_t)b,
        [FLOOR_DIVIDE] = b ? (a - rest) / b : 0,
        [REMAINDER] = rest,
        [MAXIMUM] = TQ_MAX(a, b),
        [MINIMUM] = TQ_MIN(a, b),
        [BIT_AND] = a & b,
        [BIT_OR] = a | b,
        [BIT_XOR] = a ^ b,
        [BIT_NOT] = dtype == TQ_BOOL ? !a : ~a,
        [NEG] = -a,
        [ABS] = a < 0 ? -a : a,
    };
    return dtype == TQ_BOOL ? (exact){results[op] != 0, 0} : wrapped(results[op], dtype);
}

/* A double operation rounded to float gives what the float operation gives. */
static bool is_single;
static double rounded(double value) {
    return is_single ? (float)value : value;
}

/* Python's divmod on floats. */
static double divide_down(double a, double b, bool wants_rest) {
    double rest = fmod(a, b), quotient = rounded(rounded(a - rest) / b);
    if (b == 0)
        return wants_rest ? rest : a / b;
    if (rest != 0 && (rest < 0) != (b < 0))
        rest += b, quotient = rounded(quotient - 1);
    if (wants_rest)
        return rest == 0 ? copysign(0, b) : rest;
    if (quotient == 0)
        return copysign(0, a / b);
    return floor(quotient) + (quotient - floor(quotient) > 0.5);
}

static double on_reals(int op, double a, double b) {
    if (op == FLOOR_DIVIDE || op == REMAINDER)
        return divide_down(a, b, op == REMAINDER);
    bool has_nan = isnan(a) || isnan(b);
    double results[OPS] = {
        [ADD] = a + b,
        [SUBTRACT] = a - b,
        [MULTIPLY] = a * b,
        [DIVIDE] = a / b,
        [MAXIMUM] = has_nan ? NAN : TQ_MAX(a, b),
        [MINIMUM] = has_nan ? NAN : TQ_MIN(a, b),
        [NEG] = -a,
        [ABS] = fabs(a),
    };
    return results[op];
}

/* Smith's division of p + qi by r + si. */
static exact complex_quotient(double p, double q, double r, double s) {
    if (r == 0 && s == 0)
        return (exact){p / fabs(r), q / fabs(s)};
    if (fabs(r) >= fabs(s)) {
        double ratio = rounded(s / r), scale = rounded(1 / rounded(r + rounded(s * ratio)));
        return (exact){rounded(p + rounded(q * ratio)) * scale,
                       rounded(q - rounded(p * ratio)) * scale};
    }
    double ratio = rounded(r / s), scale = rounded(1 / rounded(s + rounded(r * ratio)));
    return (exact){rounded(rounded(p * ratio) + q) * scale,
                   rounded(rounded(q * ratio) - p) * scale};
}

static exact on_complexes(int op, double p, double q, double r, double s) {
    /* Volatile, or the compiler may fuse these products as it would the kernel's. */
    volatile double pr = rounded(p * r), qs = rounded(q * s), ps = rounded(p * s),
                    qr = rounded(q * r);
    if (op == MULTIPLY)
        return (exact){pr - qs, ps + qr};
    if (op == DIVIDE)
        return complex_quotient(p, q, r, s);
    return op == ABS ? (exact){hypot(p, q), 0} : (exact){on_reals(op, p, r), on_reals(op, q, s)};
}

static exact expected_element(int op, exact a, exact b, tq_dtype dtype, bool are_integers) {
    if (is_comparison(op) && are_integers)
        return (exact){test_of(op, a, b), 0};
    a = as_dtype(a, dtype, false);
    b = as_dtype(b, dtype, false);
    if (is_comparison(op) || is_logical(op))
        return (exact){test_of(op, a, b), 0};
    if (family_of(dtype) < TQ_FAMILY_FLOAT)
        return on_integers(op, (__int128)a.re, (__int128)b.re, dtype);
    is_single = dtype != TQ_FLOAT64 && dtype != TQ_COMPLEX128;
    exact result = family_of(dtype) == TQ_FAMILY_FLOAT
                       ? (exact){rounded(on_reals(op, (double)a.re, (double)b.re)), 0}
                       : on_complexes(op, (double)a.re, (double)a.im, (double)b.re, (double)b.im);
    return as_dtype(result, result_dtype(op, dtype), true);
}

/* Every result is exact but the magnitude of a complex number. */
static bool is_acceptable(int op, tq_dtype dtype, exact got, exact expected) {
    if (same_exact(got, expected))
        return true;
    long double unit = dtype == TQ_COMPLEX64 ? FLT_EPSILON : DBL_EPSILON;
    long double least = dtype == TQ_COMPLEX64 ? FLT_MIN : DBL_MIN;
    return op == ABS && family_of(dtype) == TQ_FAMILY_COMPLEX &&
           fabsl(got.re - expected.re) <= 2 * unit * TQ_MAX(expected.re, least);
}

/* ---- Whole tensors ---- */

static exact operand_at(const tq_arg *arg, const tq_tensor *result, size_t position) {
    if (arg->kind == TQ_ARG_UINT)
        return (exact){arg->as.natural, 0};
    if (arg->kind == TQ_ARG_INT || arg->kind == TQ_ARG_BOOL)
        return (exact){arg->as.integer, 0};
    if (arg->kind != TQ_ARG_TENSOR)
        return (exact){arg->as.real, arg->kind == TQ_ARG_COMPLEX ? arg->as.parts[1] : 0};
    const tq_tensor *tensor = arg->as.tensor;
    size_t index = 0, stride = 1;
    for (int back = 1; back <= tensor->rank; back++) {
        size_t length = (size_t)result->shape[result->rank - back];
        index += position % length % (size_t)tensor->shape[tensor->rank - back] * stride;
        stride *= (size_t)tensor->shape[tensor->rank - back];
        position /= length;
    }
    return element_at(tensor, index);
}

static bool is_whole(const tq_arg *arg) {
    return arg->kind == TQ_ARG_TENSOR ? family_of(arg->as.tensor->dtype) < TQ_FAMILY_FLOAT
                                      : arg->kind < TQ_ARG_FLOAT;
}

static tq_status expected_status(int op, tq_dtype dtype, const tq_arg *args, size_t count) {
    if (!takes(op, dtype))
        return TQ_TYPE;
    for (size_t i = 0; i < count && is_integer_dtype(dtype) && !is_comparison(op); i++) {
        if (args[i].kind == TQ_ARG_TENSOR)
            continue;
        long double number = operand_at(&args[i], NULL, 0).re;
        if (number < lowest_of(dtype) || number > highest_of(dtype))
            return TQ_INVALID;
    }
    return TQ_OK;
}

/* Fires a site on inputs that it may write over, and checks the type rule against the result. */
static tq_status fire_moving(int op, const tq_arg *args, size_t count, tq_tensor **result) {
    tq_arg named[2];
    tq_tensor *inputs[2] = {0};
    tq_type types[2], inferred;
    for (size_t i = 0, next = 0; i < count; i++) {
        named[i] = args[i].kind == TQ_ARG_TENSOR ? (tq_arg)TQ_NAME("v") : args[i];
        if (args[i].kind == TQ_ARG_TENSOR) {
            types[next] = tq_type_of(args[i].as.tensor);
            assert_ok(tq_tensor_copy(args[i].as.tensor, &inputs[next++]));
        }
    }
    tq_site *site;
    assert_ok(tq_site_new(names[op], named, count, 1, &site));
    tq_status status =
        site->op->run(&(tq_call){.site = site, .inputs = inputs, .outputs = result, .movable = 3});
    assert_int_equal(tq_site_infer(site, types, &inferred), status);
    if (status == TQ_OK) {
        assert_int_equal(inferred.dtype, (*result)->dtype);
        assert_int_equal(inferred.rank, (*result)->rank);
        assert_memory_equal(inferred.shape, (*result)->shape, (*result)->rank * sizeof(int64_t));
    }
    tq_tensor_release(inputs[0]);
    tq_tensor_release(inputs[1]);
    tq_site_free(site);
    return status;
}

static void remove_zeros(tq_tensor *divisor) {
    for (size_t i = 0; i < divisor->count; i++)
        if (element_at(divisor, i).re == 0)
            set_element(divisor, i, (exact){1, 0});
}

/* Releases the tensors. */
static void check_op(uint64_t *seed, int op, tq_arg x, tq_arg y, size_t expected_count) {
    size_t count = op >= NOT ? 1 : 2;
    tq_arg args[] = {x, count == 1 ? x : y};
    tq_dtype dtype = operand_dtype(op, &args[0], &args[1]);
    if ((op == FLOOR_DIVIDE || op == REMAINDER) && is_integer_dtype(dtype) &&
        y.kind == TQ_ARG_TENSOR)
        remove_zeros(y.as.tensor);
    tq_tensor *result = NULL;
    assert_status(next_random(seed) % 2 ? tq_eval(names[op], args, count, &result, 1)
                                        : fire_moving(op, args, count, &result),
                  expected_status(op, dtype, args, count));
    if (result) {
        assert_int_equal(result->dtype, result_dtype(op, dtype));
        assert_int_equal(result->count, expected_count);
    }
    for (size_t i = 0; result && i < result->count; i++) {
        exact a = operand_at(&args[0], result, i), b = operand_at(&args[1], result, i);
        exact got = element_at(result, i);
        exact expected =
            expected_element(op, a, b, dtype, is_whole(&args[0]) && is_whole(&args[1]));
        if (!is_acceptable(op, dtype, got, expected))
            fail_msg("%s(%La%+Lai, %La%+Lai) in %s is %La%+Lai at %zu, not %La%+Lai", names[op],
                     a.re, a.im, b.re, b.im, tq_dtype_name(dtype), got.re, got.im, i, expected.re,
                     expected.im);
    }
    tq_tensor_release(result);
    tq_tensor_release(x.kind == TQ_ARG_TENSOR ? x.as.tensor : NULL);
    tq_tensor_release(y.kind == TQ_ARG_TENSOR ? y.as.tensor : NULL);
}

static tq_arg row_of(uint64_t *seed, tq_dtype dtype, int64_t length) {
    return (tq_arg)TQ_TENSOR(random_elements(seed, dtype, 1, &length));
}

static void check_same_dtypes(void) {
    uint64_t seed = 1;
    for (int op = 0; op < OPS; op++) {
        for (tq_dtype dtype = 0; dtype < TQ_DTYPE_COUNT; dtype++) {
            tq_arg x = row_of(&seed, dtype, 511);
            check_op(&seed, op, x, row_of(&seed, dtype, 511), 511);
        }
    }
}

TEST(each_op_matches_on_each_dtype) {
    under_each_instruction_set(check_same_dtypes);
}

TEST(each_op_matches_on_each_pair_of_dtypes) {
    uint64_t seed = 2;
    for (int op = 0; op < NOT; op++) {
        for (int pair = 0; pair < TQ_DTYPE_COUNT * TQ_DTYPE_COUNT; pair++) {
            tq_arg x = row_of(&seed, pair / TQ_DTYPE_COUNT, 37);
            check_op(&seed, op, x, row_of(&seed, pair % TQ_DTYPE_COUNT, 37), 37);
        }
    }
}

static void check_numbers(void) {
    static const tq_arg numbers[] = {
        TQ_FLAG(true),     TQ_INT(3),
        TQ_INT(-1),        TQ_INT(255),
        TQ_INT(INT64_MIN), {.kind = TQ_ARG_UINT, .as.natural = (uint64_t)INT64_MAX + 1},
        TQ_REAL(0.1),      {.kind = TQ_ARG_COMPLEX, .as.parts = {0.5, -2}},
    };
    uint64_t seed = 3;
    for (int op = 0; op < NOT; op++) {
        for (size_t turn = 0; turn < TQ_DTYPE_COUNT * TQ_COUNT_OF(numbers); turn++) {
            tq_arg row = row_of(&seed, turn % TQ_DTYPE_COUNT, 67);
            tq_arg number = numbers[turn / TQ_DTYPE_COUNT];
            bool flips = next_random(&seed) % 2;
            check_op(&seed, op, flips ? number : row, flips ? row : number, 67);
        }
    }
}

TEST(numbers_take_the_dtype_of_the_other_operand) {
    under_each_instruction_set(check_numbers);
}

static void check_broadcasts(void) {
    static const int64_t lengths[] = {1, 2, 2, 3, 3, 4, 5, 7, 17, 64, 70, 300, 1100, 4200, 0};
    uint64_t seed = 4;
    for (int turn = 0; turn < 600; turn++) {
        int rank = (int)(next_random(&seed) % (TQ_MAX_RANK + 1));
        int64_t shapes[2][TQ_MAX_RANK], count = 1, extent = 1;
        for (int axis = rank - 1; axis >= 0; axis--) {
            int64_t length = lengths[next_random(&seed) % TQ_COUNT_OF(lengths)];
            length = extent * length > 9000 ? 1 : length;
            uint64_t stretched = next_random(&seed) % 3;
            shapes[0][axis] = stretched == 0 ? 1 : length;
            shapes[1][axis] = stretched == 1 ? 1 : length;
            count *= length;
            extent *= TQ_MAX(length, 1);
        }
        tq_arg operands[2];
        tq_dtype dtype = next_random(&seed) % TQ_DTYPE_COUNT;
        for (int side = 0; side < 2; side++) {
            int dropped = 0;
            while (dropped < rank && shapes[side][dropped] == 1 && next_random(&seed) % 4)
                dropped++;
            dtype = next_random(&seed) % 2 ? dtype : next_random(&seed) % TQ_DTYPE_COUNT;
            operands[side] = (tq_arg)TQ_TENSOR(
                random_elements(&seed, dtype, rank - dropped, shapes[side] + dropped));
        }
        check_op(&seed, turn % 3 ? SUBTRACT : (int)(next_random(&seed) % NOT), operands[0],
                 operands[1], (size_t)count);
    }
}

TEST(shapes_broadcast) {
    under_each_instruction_set(check_broadcasts);
}

/* ---- Casts ---- */

static void check_cast(tq_tensor *x, tq_dtype to) {
    tq_tensor *result = EVAL("cast", TQ_TENSOR(x), TQ_DTYPE(to));
    assert_int_equal(result->dtype, to);
    assert_int_equal(result->count, x->count);
    for (size_t i = 0; i < x->count; i++) {
        exact value = element_at(x, i), got = element_at(result, i);
        if (!same_exact(got, as_dtype(value, to, family_of(x->dtype) >= TQ_FAMILY_FLOAT)))
            fail_msg("%s %La became %s %La", tq_dtype_name(x->dtype), value.re, tq_dtype_name(to),
                     got.re);
    }
    tq_tensor_release(result);
    tq_tensor_release(x);
}

static void check_casts(void) {
    uint64_t seed = 5;
    for (tq_dtype from = 0; from < TQ_DTYPE_COUNT; from++)
        for (tq_dtype to = 0; to < TQ_DTYPE_COUNT; to++)
            check_cast(row_of(&seed, from, 1023).as.tensor, to);
}

TEST(each_dtype_casts_to_each) {
    under_each_instruction_set(check_casts);
}

/* Each 16-bit float, and the halfway point to the next with a neighbour on either side. */
static void check_halves(void) {
    enum { ALL = 1 << 16 };
    for (tq_dtype half = TQ_FLOAT16; half <= TQ_BFLOAT16; half++) {
        tq_tensor *all, *ties;
        assert_ok(tq_tensor_new(half, 1, (int64_t[]){ALL}, &all));
        for (int bits = 0; bits < ALL; bits++)
            ((uint16_t *)all->data)[bits] = (uint16_t)bits;
        for (tq_dtype wide = TQ_FLOAT32; wide <= TQ_FLOAT64; wide++) {
            assert_ok(tq_tensor_new(wide, 1, (int64_t[]){ALL / 2}, &ties));
            for (size_t i = 0; i < ALL / 2; i++) {
                double tie = (double)(element_at(all, i).re + element_at(all, i + 1).re) / 2;
                double towards = i % 3 == 0 ? tie : i % 3 == 1 ? 0 : INFINITY;
                tie = wide == TQ_FLOAT32 ? nextafterf((float)tie, (float)towards)
                                         : nextafter(tie, towards);
                set_element(ties, i, (exact){tie, 0});
            }
            check_cast(ties, half);
        }
        check_cast(all, TQ_FLOAT32);
    }
}

TEST(halves_round_once_to_the_nearest_even) {
    under_each_instruction_set(check_halves);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_op_matches_on_each_dtype),
        cmocka_unit_test(each_op_matches_on_each_pair_of_dtypes),
        cmocka_unit_test(numbers_take_the_dtype_of_the_other_operand),
        cmocka_unit_test(shapes_broadcast),
        cmocka_unit_test(each_dtype_casts_to_each),
        cmocka_unit_test(halves_round_once_to_the_nearest_even),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
