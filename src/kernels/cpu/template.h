/*
 * Defines the tq_loops called LOOPS, for the instruction set that SET names and TARGET selects,
 * whose vectors have VECTOR_BYTES.
 *
 * Each loop goes by blocks of a fixed number of lanes, which the compiler turns into whole vectors,
 * and then by single elements. That compiles several times faster than loops that it must peel and
 * version, and gives a tiny tensor the shortest path.
 */
#include "kernels/cpu/loops.h"
#include "kernels/elements.h"
#include "kernels/random.h"

enum {
    BLOCK_BYTES = 64, /* the widest vector */
    CHAINS = 4,       /* of blocks that a fold keeps going at once, to hide an addition's latency */
};

/* Enough for a block of the narrower of two sizes, which are powers of two. */
#define LANES_OF(size, other) (BLOCK_BYTES >> __builtin_ctz((size) | (other)))
#define EACH_LANE(lanes) _Pragma("omp simd") for (size_t lane = 0; lane < (lanes); lane++)

/* A pointer `name` that moves on by `name_step`. A repeated element is read from a block of copies.
 */
#define OPERAND(Type, name, index, arity)                                               \
    const Type *name = inputs[(index) < (arity) ? (index) : 0];                         \
    size_t name##_step = (index) >= (arity) || (arity) == 1 || !(repeats >> (index)&1); \
    Type name##_copies[LANES];                                                          \
    if (!name##_step && count >= LANES) {                                               \
        Type repeated = *name;                                                          \
        EACH_LANE(LANES) name##_copies[lane] = repeated;                                \
        name = name##_copies;                                                           \
    }

/* The loop NAME_loop, over the function NAME(a, b, c) of one element. */
#define DEFINE_LOOP(name, Out, First, In, arity)                                          \
    TARGET static void name##_loop(void *output, const void *const *inputs, size_t count, \
                                   unsigned repeats) {                                    \
        enum { LANES = LANES_OF(sizeof(First), sizeof(Out)) };                            \
        Out *out = output;                                                                \
        OPERAND(First, a, 0, arity)                                                       \
        OPERAND(In, b, 1, arity)                                                          \
        OPERAND(In, c, 2, arity)                                                          \
        for (; count >= LANES; count -= LANES) {                                          \
            EACH_LANE(LANES) out[lane] = name(a[lane], b[lane], c[lane]);                 \
            out += LANES, a += a_step * LANES, b += b_step * LANES, c += c_step * LANES;  \
        }                                                                                 \
        for (; count > 0; count--, a += a_step, b += b_step, c += c_step)                 \
            *out++ = name(*a, *b, *c);                                                    \
    }

/* ---- Formulas ---- */

#define ARITY(name, arity, ...) name##_arity = arity,
enum { TQ_FORMULAS(ARITY, TQ_SKIP) };

#define SAME_TYPE(type) tq_##type
#define TEST_TYPE(type) tq_b8
#define PART_TYPE(type) __typeof__((tq_##type){0}.re)
#define CHOICE_TYPE(type) tq_##type
#define SAME_FIRST(type) tq_##type
#define TEST_FIRST(type) tq_##type
#define PART_FIRST(type) tq_##type
#define CHOICE_FIRST(type) tq_b8
#define CHOICE_DTYPE(dtype) dtype
#define SAME_DTYPE(dtype) dtype
#define TEST_DTYPE(dtype) TQ_BOOL
#define PART_DTYPE(dtype) (dtype - TQ_COMPLEX64 + TQ_FLOAT32)

#define LOAD_TRUTH(a) tq_truth(a)
#define LOAD_INTEGER(a) (a)
#define LOAD_HALF(a) (a)
#define LOAD_FLOAT(a) (a)
#define LOAD_PAIR(a) (a)

#define DEFINE_FORMULA(type, dtype, form, name, result, expression)               \
    TQ_ELEMENTAL result##_TYPE(type)                                              \
        name##_##type(result##_FIRST(type) x, tq_##type y, tq_##type z) {         \
        __attribute__((unused)) result##_FIRST(type) a = LOAD_##form(x);          \
        __attribute__((unused)) tq_##type b = LOAD_##form(y), c = LOAD_##form(z); \
        return expression;                                                        \
    }                                                                             \
    DEFINE_LOOP(name##_##type, result##_TYPE(type), result##_FIRST(type), tq_##type, name##_arity)
#define DEFINE_GROUP(name, group, ...) TQ_##group(DEFINE_FORMULA, name, __VA_ARGS__)
TQ_FORMULAS(TQ_SKIP, DEFINE_GROUP)

TQ_ELEMENTAL tq_i8 order_mixed(tq_i64 a, tq_i64 b_bits, tq_i64 unused) {
    (void)unused;
    tq_u64 b = (tq_u64)b_bits;
    return (tq_i8)((a < 0) | ((tq_u64)a < b) ? -1 : (tq_u64)a > b);
}
DEFINE_LOOP(order_mixed, tq_i8, tq_i64, tq_i64, 2)

/* ---- Folds ---- */

#define EACH_CHAIN(chains) \
    _Pragma("GCC unroll 4") for (size_t chain = 0; chain < (chains); chain++) EACH_LANE(LANES)
#define INTO(formula, held, a) held = formula(a, held, held)

/* The chains are unrolled, so that what they hold stays in registers. */
#define DEFINE_FOLD(type, dtype, form, name)                                                       \
    TARGET static tq_##type name##_##type##_blocks(const tq_##type *a, size_t blocks) {            \
        enum { LANES = BLOCK_BYTES / sizeof *a, WIDE = CHAINS * LANES };                           \
        tq_##type held[CHAINS][LANES];                                                             \
        const tq_##type *end = a + blocks * LANES;                                                 \
        if (blocks >= CHAINS) {                                                                    \
            EACH_CHAIN(CHAINS) held[chain][lane] = a[chain * LANES + lane];                        \
            for (a += WIDE; end - a >= WIDE; a += WIDE)                                            \
                EACH_CHAIN(CHAINS)                                                                 \
            INTO(name##_##type, held[chain][lane], a[chain * LANES + lane]);                       \
            EACH_CHAIN(2) INTO(name##_##type, held[chain][lane], held[chain + 2][lane]);           \
            EACH_LANE(LANES) INTO(name##_##type, held[0][lane], held[1][lane]);                    \
        } else {                                                                                   \
            EACH_LANE(LANES) held[0][lane] = a[lane];                                              \
            a += LANES;                                                                            \
        }                                                                                          \
        for (; a < end; a += LANES)                                                                \
            EACH_LANE(LANES) INTO(name##_##type, held[0][lane], a[lane]);                          \
        _Pragma("GCC unroll 8") for (size_t half = LANES / 2; half > 0; half /= 2) EACH_LANE(half) \
            INTO(name##_##type, held[0][lane], held[0][lane + half]);                              \
        return held[0][0];                                                                         \
    }                                                                                              \
    TARGET static void name##_##type##_fold(void *output, const void *input, size_t rows,          \
                                            size_t length) {                                       \
        enum { LANES = BLOCK_BYTES / sizeof(tq_##type) };                                          \
        tq_##type *out = output;                                                                   \
        size_t blocks = length / LANES, whole = blocks * LANES;                                    \
        for (const tq_##type *a = input; rows > 0; rows--, a += length) {                          \
            tq_##type total = a[whole < length ? whole : 0];                                       \
            for (size_t i = whole + 1; i < length; i++)                                            \
                INTO(name##_##type, total, a[i]);                                                  \
            if (blocks > 0) {                                                                      \
                tq_##type most = name##_##type##_blocks(a, blocks);                                \
                total = whole < length ? name##_##type(most, total, total) : most;                 \
            }                                                                                      \
            *out++ = total;                                                                        \
        }                                                                                          \
    }
TQ_FOLDS(DEFINE_FOLD)

/* ---- Finds ---- */

/* Each element leaves a mark as wide as itself, and the first is found a word at a time. */
#define DEFINE_FIND(type, dtype, form, ...)                                                        \
    TARGET static size_t find_##type(const tq_##type *a, tq_##type wanted, size_t length) {        \
        enum { LANES = BLOCK_BYTES / sizeof *a };                                                  \
        size_t at = 0;                                                                             \
        for (; wanted == wanted && length >= LANES; at = TQ_MIN(at + LANES, length - LANES)) {     \
            union {                                                                                \
                tq_##type marks[LANES];                                                            \
                uint64_t words[BLOCK_BYTES / 8];                                                   \
            } found;                                                                               \
            EACH_LANE(LANES) found.marks[lane] = a[at + lane] == wanted ? 1 : 0;                   \
            uint64_t any = 0;                                                                      \
            _Pragma("GCC unroll 8") for (size_t word = 0; word < BLOCK_BYTES / 8; word++) any |=   \
                found.words[word];                                                                 \
            if (any)                                                                               \
                return at + first_marked(found.words) / sizeof *a;                                 \
        }                                                                                          \
        while (a[at] != wanted && a[at] == a[at])                                                  \
            at++;                                                                                  \
        return at;                                                                                 \
    }                                                                                              \
    TARGET static void find_in_rows_##type(int64_t *out, const void *input, const void *values,    \
                                           size_t rows, size_t length) {                           \
        const tq_##type *a = input, *wanted = values;                                              \
        for (size_t row = 0; row < rows; row++)                                                    \
            out[row] = (int64_t)find_##type(a + row * length, wanted[row], length);                \
    }                                                                                              \
    TARGET static void find_in_columns_##type(int64_t *out, const void *input, const void *values, \
                                              size_t length, size_t width, size_t stride) {        \
        const tq_##type *wanted = values;                                                          \
        for (size_t row = length; row-- > 0;) {                                                    \
            const tq_##type *a = (const tq_##type *)input + row * stride;                          \
            EACH_LANE(width) {                                                                     \
                int matches =                                                                      \
                    (LOAD_##form(a[lane]) == LOAD_##form(wanted[lane])) | (a[lane] != a[lane]);    \
                out[lane] = matches ? (int64_t)row : out[lane];                                    \
            }                                                                                      \
        }                                                                                          \
    }

/* The first byte of a block that is not 0. No branch depends on it, as none could be predicted. */
TQ_ELEMENTAL size_t first_marked(const uint64_t *words) {
    unsigned marked = 0;
    _Pragma("GCC unroll 8") for (size_t word = 0; word < BLOCK_BYTES / 8; word++) marked |=
        (unsigned)(words[word] != 0) << word;
    size_t word = (size_t)__builtin_ctz(marked);
    return word * 8 + (size_t)__builtin_ctzll(words[word]) / 8;
}
TQ_ORDERED(DEFINE_FIND, )

/* ---- Casts ---- */

/* X(to..., from...) for each pair. A macro cannot expand within itself, so the inner one waits. */
#define NOTHING()
#define RESCAN(...) __VA_ARGS__
#define DTYPES_AGAIN() TQ_ALL_DTYPES
#define PAIRS_FROM(type, dtype, form, X) DTYPES_AGAIN NOTHING()()(X, type, dtype, form)
#define EACH_PAIR(X) RESCAN(TQ_ALL_DTYPES(PAIRS_FROM, X))

#define DEFINE_CAST(to, to_dtype, to_form, from, from_dtype, from_form)          \
    TQ_ELEMENTAL tq_##to from##_to_##to(tq_##from a, tq_##from b, tq_##from c) { \
        (void)b, (void)c;                                                        \
        __auto_type real = TQ_REAL_##from_form(from, a);                         \
        return TQ_WRITE_##to_form(to, real, TQ_IMAGINARY_##from_form(a));        \
    }                                                                            \
    DEFINE_LOOP(from##_to_##to, tq_##to, tq_##from, tq_##from, 1)
EACH_PAIR(DEFINE_CAST)

/* ---- Fills ---- */

/* It goes by the parts of a complex number, since the copy of a struct is not vectorised. */
#define DEFINE_FILL(type, dtype, form, part)                                                   \
    TARGET static void fill_##type(void *output, const void *element, size_t count) {          \
        typedef part##_TYPE(type) Part;                                                        \
        enum { LANES = BLOCK_BYTES / sizeof(Part), PARTS = sizeof(tq_##type) / sizeof(Part) }; \
        Part *out = output, first = ((const Part *)element)[0],                                \
             last = ((const Part *)element)[PARTS - 1];                                        \
        for (count *= PARTS; count >= LANES; count -= LANES, out += LANES)                     \
            EACH_LANE(LANES / 2) out[2 * lane] = first, out[2 * lane + 1] = last;              \
        for (size_t i = 0; i < count; i++)                                                     \
            out[i] = i % 2 ? last : first;                                                     \
    }
TQ_ORDERED(DEFINE_FILL, SAME)
TQ_HALVES(DEFINE_FILL, SAME)
TQ_COMPLEXES(DEFINE_FILL, PART)

/* Whole multiples of 2^-digits, all of which the dtype holds exactly, so none rounds up to 1. */
#define DEFINE_UNIFORM(type, form, digits, Whole, Real)                                         \
    TQ_ELEMENTAL tq_##type draw_##type(uint64_t key, size_t index) {                            \
        Whole whole = (Whole)(tq_random_bits(key, index) >> (64 - (digits)));                   \
        Real fraction = (Real)whole * (Real)0x1p-##digits;                                      \
        return TQ_WRITE_##form(type, fraction, 0);                                              \
    }                                                                                           \
    TARGET static void uniform_##type(void *output, uint64_t key, size_t first, size_t count) { \
        enum { LANES = BLOCK_BYTES / sizeof(tq_##type) };                                       \
        tq_##type *out = output;                                                                \
        for (; count >= LANES; count -= LANES, out += LANES, first += LANES)                    \
            EACH_LANE(LANES) out[lane] = draw_##type(key, first + lane);                        \
        while (count-- > 0)                                                                     \
            *out++ = draw_##type(key, first++);                                                 \
    }
DEFINE_UNIFORM(f16, HALF, 11, int32_t, float)
DEFINE_UNIFORM(bf16, HALF, 8, int32_t, float)
DEFINE_UNIFORM(f32, FLOAT, 24, int32_t, float)
DEFINE_UNIFORM(f64, FLOAT, 53, int64_t, double)

/* ---- Picks ---- */

#define EACH_PICK_OF(X, type) X(type, back, -1) X(type, 2, 2) X(type, 3, 3) X(type, 4, 4)
#define EACH_PICK(X) \
    EACH_PICK_OF(X, u8) EACH_PICK_OF(X, u16) EACH_PICK_OF(X, u32) EACH_PICK_OF(X, u64)
#define DEFINE_PICK(type, name, step)                                                        \
    TARGET static void pick_##type##_##name(void *output, const void *input, size_t count) { \
        typedef tq_##type Unit __attribute__((aligned(1), may_alias));                       \
        Unit *out = output;                                                                  \
        const Unit *in = input;                                                              \
        _Pragma("omp simd") for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) out[i] =        \
            in[i * (step)];                                                                  \
    }
EACH_PICK(DEFINE_PICK)

#include "kernels/cpu/link_loops.h"
#include "kernels/cpu/specials.h"

/* ---- The table ---- */

#define FORMULA_ENTRY(type, dtype, form, name, result) \
    [TQ_FORMULA_##name][dtype] = {name##_##type##_loop, result##_DTYPE(dtype)},
#define GROUP_ENTRIES(name, group, result, expression) TQ_##group(FORMULA_ENTRY, name, result)
#define FOLD_ENTRY(type, dtype, form, name) [TQ_FORMULA_##name][dtype] = name##_##type##_fold,
#define CAST_ENTRY(to, to_dtype, to_form, from, from_dtype, from_form) \
    [from_dtype][to_dtype] = from##_to_##to##_loop,
#define PICK_ENTRY(type, name, step) \
    [__builtin_ctz(sizeof(tq_##type))][(step) + 1] = pick_##type##_##name,
#define ENTRY(type, dtype, form, prefix) [dtype] = prefix##_##type,

#pragma GCC diagnostic ignored "-Woverride-init"
const tq_loops LOOPS = {
    .name = SET,
    .formulas = {TQ_FORMULAS(TQ_SKIP, GROUP_ENTRIES) SPECIAL_ENTRIES},
    .folds = {TQ_FOLDS(FOLD_ENTRY) SPECIAL_FOLDS},
    .casts = {EACH_PAIR(CAST_ENTRY) SPECIAL_CASTS},
    .links = {TQ_FLOATS(ENTRY, link)},
    .order_mixed = order_mixed_loop,
    .fills = {TQ_ALL_DTYPES(ENTRY, fill)},
    .finds_in_rows = {TQ_ORDERED(ENTRY, find_in_rows)},
    .finds_in_columns = {TQ_ORDERED(ENTRY, find_in_columns)},
    .picks = {EACH_PICK(PICK_ENTRY)},
    .uniforms = {TQ_HALVES(ENTRY, uniform) TQ_FLOATS(ENTRY, uniform)},
};
