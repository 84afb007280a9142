#include "graph/text/texts.h"

static char *print_parsed(const char *text, const char *const *params) {
    tq_pipeline *pipeline;
    char *printed;
    assert_ok(tq_pipeline_parse(text, params, &pipeline));
    assert_ok(tq_pipeline_print(pipeline, &printed));
    tq_pipeline_free(pipeline);
    return printed;
}

char *reprint(const char *text, const char *const *params) {
    char *printed = print_parsed(text, params), *again = print_parsed(printed, NULL);
    assert_string_equal(printed, again);
    free(again);
    return printed;
}

const char *in_program(const char *body) {
    static char text[4096];
    snprintf(text, sizeof text, "queue q; program p { data a; data b; data c\n%s\n}", body);
    return text;
}

void assert_contains(const char *text, const char *part) {
    if (!strstr(text, part))
        fail_msg("expected \"%s\" in:\n%s", part, text);
}

void assert_prints(const char *body, const char *const *params, const char *line) {
    char *printed = reprint(in_program(body), params), whole[1024];
    snprintf(whole, sizeof whole, "\n    %s\n", line);
    assert_contains(printed, whole);
    free(printed);
}

const char *refusal(const char *text, const char *const *params) {
    tq_pipeline *pipeline = NULL;
    if (tq_pipeline_parse(text, params, &pipeline) == TQ_OK)
        fail_msg("accepted:\n%.500s", text);
    assert_null(pipeline);
    return tq_last_error();
}

char *repeated(const char *before, const char *part, size_t count, const char *after) {
    char *text = malloc(strlen(before) + strlen(part) * count + strlen(after) + 1);
    char *end = stpcpy(text, before);
    while (count-- > 0)
        end = stpcpy(end, part);
    stpcpy(end, after);
    return text;
}
