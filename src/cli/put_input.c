#include "cli/put_input.h"

#include "cli/interrupt.h"
#include "io/json.h"

#include <inttypes.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/* ---- Lines ---- */

static bool is_blank(const char *line, size_t length) {
    size_t mark = starts_with(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    return mark + strspn(line + mark, " \t\r") == length;
}

static tq_status explain_line(tq_status status, const char *line, size_t length) {
    if (starts_with(line, "\x93NUMPY"))
        return tq_fail(status, "this is a .npy file; give its path as FILE, or - to read it here");
    if (starts_with(line, "\xff\xfe") || starts_with(line, "\xfe\xff") || strlen(line) < length)
        return tq_fail(status, "this is UTF-16 or binary data; save it as UTF-8");
    if (status != TQ_INVALID)
        return status;
    size_t shown = strcspn(line, "\r");
    if (shown + 1 < length)
        return tq_fail(status, "it has a carriage return with no newline; end lines with newlines");
    return tq_fail(status,
                   "%s, in: %.*s\nEach line is one number or array, such as 0.5 or [1, 2, 3].",
                   tq_last_error(), (int)TQ_MIN(shown, 60), line);
}

static tq_status next_line(tq_put_input *input, tq_tensor **tensor) {
    char *line;
    size_t length;
    tq_status status = tq_lines_next(&input->lines, &line, &length);
    if (status == TQ_OK && tensor && !is_blank(line, length) &&
        (status = tq_json_parse(line, length, input->dtype, tensor)) != TQ_OK)
        explain_line(status, line, length);
    return status == TQ_OK
               ? status
               : tq_fail_within(status, "standard input, line %" PRIu64, input->passed + 1);
}

/* ---- Rows ---- */

/* Only a finite number times zero is zero. */
static tq_status is_finite(tq_tensor *x, tq_tensor **finite) {
    tq_tensor *product;
    TQ_TRY(tq_eval("multiply", TQ_ARGS(TQ_TENSOR(x), TQ_INT(0)), &product, 1));
    tq_status status = tq_eval("equal", TQ_ARGS(TQ_TENSOR(product), TQ_INT(0)), finite, 1);
    tq_drop(product);
    return status;
}

/* As for JSON: a float may be rounded but not made infinite, and an integer must be exact. */
static tq_status check_values_kept(tq_tensor *row, tq_tensor *cast) {
    tq_tensor *before = NULL, *after = NULL, *same = NULL;
    bool rounds = tq_dtypes[cast->dtype].family >= TQ_FAMILY_FLOAT;
    tq_status status = rounds ? is_finite(row, &before) : TQ_OK;
    if (rounds && status == TQ_OK)
        status = is_finite(cast, &after);
    if (status == TQ_OK)
        status = tq_eval(
            "equal", TQ_ARGS(TQ_TENSOR(rounds ? before : row), TQ_TENSOR(rounds ? after : cast)),
            &same, 1);
    const char *lost = status == TQ_OK ? memchr(same->data, false, same->count) : NULL;
    if (lost)
        status = tq_fail(TQ_RANGE, "element %td cannot be held in %s",
                         lost - (const char *)same->data, tq_dtype_name(cast->dtype));
    tq_tensor_release(before);
    tq_tensor_release(after);
    tq_tensor_release(same);
    return status;
}

static tq_status convert(tq_tensor *row, tq_dtype dtype, tq_tensor **cast) {
    if (tq_dtypes[row->dtype].family == TQ_FAMILY_COMPLEX &&
        tq_dtypes[dtype].family != TQ_FAMILY_COMPLEX)
        return tq_fail(TQ_TYPE, "complex numbers cannot be held in %s", tq_dtype_name(dtype));
    TQ_TRY(tq_eval("cast", TQ_ARGS(TQ_TENSOR(row), TQ_DTYPE(dtype)), cast, 1));
    tq_status status = check_values_kept(row, *cast);
    if (status != TQ_OK)
        tq_drop(*cast);
    return status;
}

static tq_status next_row(tq_put_input *input, tq_tensor **tensor) {
    tq_tensor *row;
    TQ_TRY(tq_blocking_read(&input->blocker, input->rows, &row));
    if (tensor && (input->dtype == TQ_ANY_DTYPE || input->dtype == row->dtype)) {
        *tensor = row;
        return TQ_OK;
    }
    tq_status status = tensor ? convert(row, input->dtype, tensor) : TQ_OK;
    tq_drop(row);
    return status == TQ_OK ? status
                           : tq_fail_within(status, "%s[%" PRIu64 "]", input->path, input->passed);
}

/* ---- Either ---- */

static tq_status open_rows(tq_put_input *input) {
    tq_status status = tq_npy_reader_open(input->path, input->blocker.reactor, &input->rows);
    if (status != TQ_CORRUPT)
        return status;
    return tq_fail(status, "%s\nFILE is a .npy file. Lines of JSON go in as: tenq put NAME < FILE",
                   tq_last_error());
}

static tq_status open_lines(tq_put_input *input) {
    tq_status status = tq_lines_open(&input->lines, &input->blocker);
    return status == TQ_OK ? status : tq_fail_within(status, "standard input");
}

tq_status tq_put_input_open(tq_put_input *input, const char *path, tq_dtype dtype) {
    *input = (tq_put_input){.path = path, .dtype = dtype};
    TQ_TRY(tq_blocker_init(&input->blocker));
    tq_status status = path ? open_rows(input) : open_lines(input);
    if (status != TQ_OK)
        tq_put_input_close(input);
    return status;
}

void tq_put_input_close(tq_put_input *input) {
    if (input->path)
        tq_npy_reader_close(input->rows);
    else
        tq_lines_close(&input->lines);
    tq_blocker_destroy(&input->blocker);
}

/* With no `tensor`, it only passes over the row or line. */
static tq_status advance(tq_put_input *input, tq_tensor **tensor) {
    tq_status status = input->path ? next_row(input, tensor) : next_line(input, tensor);
    /* Ctrl-C also kills what feeds the pipe, and then neither a last line nor the end is real. */
    if (tq_interrupt_count() > 0) {
        if (status == TQ_OK && tensor)
            tq_tensor_release(*tensor);
        return TQ_INTERRUPTED;
    }
    input->passed += status == TQ_OK;
    return status;
}

tq_status tq_put_input_skip(tq_put_input *input, uint64_t count) {
    tq_status status = TQ_OK;
    while (status == TQ_OK && input->passed < count)
        status = advance(input, NULL);
    if (status != TQ_END)
        return status;
    return tq_fail(TQ_RANGE, "--skip %" PRIu64 " is past the end: the input has %" PRIu64 " %s%s",
                   count, input->passed, input->path ? "row" : "line",
                   input->passed == 1 ? "" : "s");
}

tq_status tq_put_input_next(tq_put_input *input, tq_tensor **tensor) {
    *tensor = NULL;
    return advance(input, tensor);
}
