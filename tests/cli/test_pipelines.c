/* The examples for images, audio and classification, each against plain C. */
#include "cli/shell.h"
#include "io/folder.h"

#include <math.h>
#include <stdlib.h>

static tq_tensor *load(const char *path, tq_dtype dtype, size_t count) {
    tq_tensor *array;
    assert_ok(tq_npy_load(path, &array));
    assert_int_equal(array->dtype, dtype);
    assert_int_equal(array->count, count);
    return array;
}

TEST(frames_from_a_pipe_become_normalised_planes) {
    enum { FRAMES = 35, PIXELS = 40 * 56 };
    static const float average[] = {0.485F, 0.456F, 0.406F}, spread[] = {0.229F, 0.224F, 0.225F};
    static uint8_t video[FRAMES][PIXELS][3];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof video; i++)
        ((uint8_t *)video)[i] = (uint8_t)next_random(&seed);
    save_blob("video", (blob){(char *)video, sizeof video});
    assert_outputs("cat video | tenq run \"$EXAMPLES/image.tq\" height=40 width=56 output=out.npy",
                   "");

    tq_tensor *images = load("out.npy", TQ_FLOAT32, sizeof video);
    assert_memory_equal(images->shape, ((int64_t[]){FRAMES, 3, 40, 56}), 4 * sizeof(int64_t));
    const float *got = images->data;
    for (size_t frame = 0; frame < FRAMES; frame++)
        for (size_t c = 0; c < 3; c++)
            for (size_t pixel = 0; pixel < PIXELS; pixel++)
                assert_true(*got++ ==
                            ((float)video[frame][pixel][c] / 255 - average[c]) / spread[c]);
    tq_tensor_release(images);
}

TEST(a_recording_turns_loud_and_quiet) {
    /* Half a second each, in decibels. -35 lies between the thresholds, and so changes nothing. */
    static const double levels[] = {-35, -10, -35, -50, -35, -20};
    enum { HALF_SECOND = 8000, SAMPLES = 5 * HALF_SECOND + 100 };
    static int16_t samples[SAMPLES];
    for (size_t i = 0; i < SAMPLES; i++)
        samples[i] = (int16_t)((i % 2 ? 32768 : -32768) * pow(10, levels[i / HALF_SECOND] / 20));
    save_blob("sound", (blob){(char *)samples, sizeof samples});
    assert_outputs("cat sound | tenq run \"$EXAMPLES/levels.tq\"",
                   "[0.5,true,-10.0]\n[1.5,false,-50.0]\n[2.5,true,-20.0]\n");
}

TEST(the_trained_classifier_finds_the_circle) {
    enum { POINTS = 1000 };
    assert_outputs("tenq run \"$EXAMPLES/train.tq\" && "
                   "tenq run \"$EXAMPLES/classify.tq\" input=points.npy output=labels.npy",
                   "");
    tq_tensor *points = load("points.npy", TQ_FLOAT32, 2 * POINTS);
    tq_tensor *labels = load("labels.npy", TQ_INT64, POINTS);
    size_t right = 0;
    const float *point = points->data;
    for (size_t i = 0; i < POINTS; i++, point += 2)
        right += ((int64_t *)labels->data)[i] == (hypotf(point[0], point[1]) < 1);
    assert_in_range(right, POINTS * 95 / 100, POINTS);
    tq_tensor_release(points);
    tq_tensor_release(labels);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(frames_from_a_pipe_become_normalised_planes),
        IN_SCRATCH(a_recording_turns_loud_and_quiet),
        IN_SCRATCH(the_trained_classifier_finds_the_circle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
