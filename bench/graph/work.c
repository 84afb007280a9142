#include "graph/work.h"

#include <stdio.h>

size_t item_length;
static bool is_chain;

/* Apart, since the source and the sink may be on different cores. */
static struct {
    _Alignas(128) uint64_t filled;
    _Alignas(128) uint64_t checked;
} items;

/* Small enough to stay exact in a float through the whole chain. */
static float first_value(uint64_t index) {
    return (float)(index % 32768);
}

void fill_item(float *item) {
    float value = first_value(items.filled++);
    for (size_t i = 0; i < item_length; i++)
        item[i] = value;
}

static void halve_and_add(float *item, float addend) {
    for (size_t i = 0; i < item_length; i++)
        item[i] = item[i] * 0.5f + addend;
}

void chain_stage(float *item) {
    halve_and_add(item, 1);
}

int choose_branch(const float *item) {
    uint32_t mixed = (uint32_t)item[0] * 0x9e3779b1u;
    return (int)((mixed ^ mixed >> 15) * 0x85ebca6bu >> 24) % BRANCHES;
}

void branch_stage(float *item, int branch) {
    halve_and_add(item, (float)branch);
}

void check_item(const float *item) {
    float value = first_value(items.checked++);
    float expected = is_chain ? (value - 2) / (1 << CHAIN_STAGES) + 2
                              : value * 0.5f + (float)choose_branch(&value);
    REQUIRE(item[0] == expected && item[item_length / 2] == expected &&
            item[item_length - 1] == expected);
}

static uint64_t run_case(char **argv) {
    items.filled = items.checked = 0;
    (is_chain ? run_chain : run_switch)(argv);
    REQUIRE(items.checked == items.filled);
    return items.checked;
}

int main(int argc __attribute__((unused)), char **argv) {
    is_chain = has_argument(argv, "chain");
    item_length = (size_t)number_argument(argv, "bytes") / sizeof(float);
    REQUIRE(item_length > 0 && is_chain != has_argument(argv, "switch"));
    printf("%g\n", measure_rate(run_case, argv));
    return 0;
}
