/* The examples, and the pipeline that opens docs/language.md. */
#include "cli/shell.h"

#include <stdio.h>
#include <stdlib.h>

enum { FRAMES = 3000, SAMPLES = 64 };

/* Checks sorted.npy against signal.npy, and counts the muted, kept and halved frames. */
static void assert_sorted(size_t counts[3]) {
    static const float gains[] = {0, 1, 0.5F};
    float *signal, *sorted;
    assert_int_equal(load_rows("signal.npy", SAMPLES, &signal), FRAMES);
    assert_int_equal(load_rows("sorted.npy", SAMPLES, &sorted), FRAMES);
    for (size_t start = 0; start < FRAMES * SAMPLES; start += SAMPLES) {
        double level = 0;
        for (size_t i = start; i < start + SAMPLES; i++)
            level += fabsf(signal[i]) / (double)SAMPLES;
        int verdict = (level >= 0.1) + (level >= 0.5);
        counts[verdict]++;
        for (size_t i = start; i < start + SAMPLES; i++)
            assert_true(sorted[i] == signal[i] * gains[verdict]);
    }
    assert_true(counts[0] > 0 && counts[1] > 0 && counts[2] > 0);
    free(signal);
    free(sorted);
}

TEST(the_demo_is_right_and_runs_twice) {
    for (int round = 0; round < 2; round++) {
        const char *out = assert_exits("\"$EXAMPLES/demo\" tenq . 3000", 0, "").out;
        size_t counts[3] = {0};
        assert_sorted(counts);
        char tally[64];
        snprintf(tally, sizeof tally, "[%zu,%zu,%zu]", counts[0], counts[1], counts[2]);
        assert_non_null(strstr(out, tally));
        assert_non_null(strstr(out, "items per second"));
    }
}

TEST(the_manuals_pipeline_sorts_frames) {
    static float signal[FRAMES * SAMPLES];
    uint64_t seed = 3;
    for (size_t i = 0; i < FRAMES * SAMPLES; i++)
        signal[i] = (float)((int)(next_random(&seed) % 201) - 100) * (float)(i / SAMPLES % 7) / 256;
    save_rows("signal.npy", signal, FRAMES, SAMPLES);
    assert_outputs("awk '/^```/ { fences++; next } fences == 1' \"$EXAMPLES/../docs/language.md\" "
                   ">sort.tq; tenq run sort.tq input=signal.npy output=sorted.npy",
                   "");
    size_t counts[3] = {0};
    assert_sorted(counts);

    float *loud;
    assert_int_equal(load_rows("loud.npy", SAMPLES, &loud), counts[2]);
    /* Of each seven frames, the first loud one is the fourth. */
    assert_memory_equal(loud, signal + 3 * SAMPLES, SAMPLES * sizeof(float));
    free(loud);
}

TEST(the_c_pipeline_adds_up_its_squares) {
    assert_outputs("\"$TENQ_BUILD/examples/producer_consumer\"",
                   "The squares of 1 to 1000 add up to 333833500.\n");
}

TEST(the_plugin_reverses_vectors) {
    assert_outputs("tenq run \"$EXAMPLES/plugin.tq\" --plugin \"$TENQ_BUILD/examples/plugin.so\"",
                   "[3.0,2.0,1.0]\n[30.0,20.0,10.0]\n[300.0,200.0,100.0]\n");
}

TEST(the_workers_account_for_every_job_though_one_is_killed) {
    outcome result = assert_exits("TMPDIR=. \"$EXAMPLES/workers/demo\" && ls", 0, "");
    assert_non_null(strstr(result.out, "10000 of 10000 jobs are accounted for"));
    assert_null(strstr(result.out, "tenq-demo"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(the_demo_is_right_and_runs_twice),
        IN_SCRATCH(the_manuals_pipeline_sorts_frames),
        IN_SCRATCH(the_c_pipeline_adds_up_its_squares),
        IN_SCRATCH(the_plugin_reverses_vectors),
        IN_SCRATCH(the_workers_account_for_every_job_though_one_is_killed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
