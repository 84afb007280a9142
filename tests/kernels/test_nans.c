/* Fusion moves an element within the loops, so not even the bits of a NaN may depend on its place.
 */
#include "kernels/cpu/loops.h"
#include "kernels/cpu/maths.h"
#include "kernels/reference.h"

#include <math.h>

enum { COUNT = 35 }; /* whole blocks of any dtype, and a tail */

static const double values[] = {NAN, -NAN, INFINITY, 0, -2};
#define VALUES TQ_COUNT_OF(values)

/* `choice` has a digit for each part of the two operands. */
static bool is_alike_everywhere(const tq_loops *loops, tq_kernel kernel, tq_dtype dtype,
                                size_t choice) {
    double operands[2][COUNT][2], results[COUNT][2], first[2];
    for (int i = 0; i < 2; i++, choice /= VALUES * VALUES) {
        double parts[] = {values[choice % VALUES], values[choice / VALUES % VALUES]}, element[2];
        tq_cast(loops, TQ_COMPLEX128, parts, dtype, element, 1);
        loops->fills[dtype](operands[i], element, COUNT);
    }
    const void *inputs[] = {operands[0], operands[1], operands[1]};
    kernel.loop(first, inputs, 1, 0);
    size_t size = tq_dtypes[kernel.result].size;
    for (unsigned repeats = 0; repeats < 3; repeats++) {
        kernel.loop(results, inputs, COUNT, repeats);
        for (size_t i = 0; i < COUNT; i++)
            if (memcmp((char *)results + i * size, first, size) != 0)
                return false;
    }
    return true;
}

static void check_formulas(void) {
#define NAME(name, ...) #name,
    static const char *const names[] = {TQ_FORMULAS(NAME, TQ_SKIP)};
    const tq_loops *loops;
    assert_ok(tq_loops_current(&loops));
    for (tq_formula formula = 0; formula < TQ_FORMULA_COUNT; formula++) {
        for (tq_dtype dtype = TQ_FLOAT32; dtype <= TQ_COMPLEX128; dtype++) {
            tq_kernel kernel = loops->formulas[formula][dtype];
            bool applies = kernel.loop && formula != TQ_FORMULA_where;
            for (size_t choice = 0; applies && choice < VALUES * VALUES * VALUES * VALUES; choice++)
                if (!is_alike_everywhere(loops, kernel, dtype, choice))
                    fail_msg("%s of %s under %s", names[formula], tq_dtype_name(dtype),
                             loops->name);
        }
    }
}

TEST(an_element_has_the_same_bits_wherever_it_stands) {
    assert_ok(tq_maths_load());
    under_each_instruction_set(check_formulas);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_element_has_the_same_bits_wherever_it_stands),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
