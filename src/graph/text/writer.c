#include "graph/text/writer.h"

#include "graph/text/constant.h"
#include "graph/text/lexer.h"
#include "graph/text/syntax.h"
#include "io/number_text.h"

#include <stdio.h>
#include <string.h>

static void write_bytes(tq_writer *writer, const char *bytes, size_t count) {
    if (writer->status == TQ_OK)
        writer->status = TQ_RESERVE(writer->text, count + 1);
    if (writer->status != TQ_OK)
        return;
    *(char *)mempcpy(writer->text.items + writer->text.count, bytes, count) = '\0';
    writer->text.count += count;
}

void tq_write(tq_writer *writer, const char *text) {
    write_bytes(writer, text, strlen(text));
}

void tq_write_count(tq_writer *writer, uint64_t count) {
    char digits[TQ_NUMBER_TEXT_BYTES];
    write_bytes(writer, digits, (size_t)(tq_put_unsigned(digits, count) - digits));
}

static void write_quoted(tq_writer *writer, const char *text, const char *quote) {
    tq_write(writer, quote);
    for (size_t length; *text; text += length) {
        uint32_t code;
        length = tq_next_character(text, &code);
        if (code == (uint32_t)*quote || code == '\\') {
            tq_write(writer, (char[]){'\\', *text, '\0'});
        } else if (code == '\n' || code == '\t') {
            tq_write(writer, code == '\n' ? "\\n" : "\\t");
        } else if (code < ' ' || (code >= 0x7f && code < 0xa0) || code == TQ_BAD_CHARACTER) {
            char escape[8];
            snprintf(escape, sizeof escape, "\\x%02x", (unsigned char)*text);
            tq_write(writer, escape);
            length = 1;
        } else {
            write_bytes(writer, text, length);
        }
    }
    tq_write(writer, quote);
}

void tq_write_name(tq_writer *writer, const char *name) {
    if (tq_is_plain_name(name))
        tq_write(writer, name);
    else
        write_quoted(writer, name, "`");
}

void tq_write_string(tq_writer *writer, const char *text) {
    write_quoted(writer, text, "\"");
}

void tq_write_shape(tq_writer *writer, int rank, const int64_t *shape) {
    tq_write(writer, tq_shape_text(rank, shape, true).text);
}

/* The parser rounds to float64 first, which for a rare float32 gives the shortest text's neighbour.
 */
static bool write_as_single(tq_writer *writer, float magnitude) {
    char digits[TQ_NUMBER_TEXT_BYTES];
    uint32_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    const char *end = tq_put_float(digits, tq_float_format_of(TQ_FLOAT32), bits);
    tq_token token = {.start = digits, .length = (size_t)(end - digits)};
    tq_arg read;
    if (tq_token_number(&token, &read) != TQ_OK || (float)read.as.real != magnitude)
        return false;
    write_bytes(writer, digits, token.length);
    return true;
}

/* The fewest digits that give `value` back: as a float32, if `single`. */
static void write_real(tq_writer *writer, double value, bool single) {
    tq_write(writer, signbit(value) ? "-" : "");
    tq_arg magnitude = TQ_REAL(fabs(value));
    if (!isfinite(value)) {
        tq_write(writer, isnan(value) ? "nan" : "inf");
    } else if (!single || !write_as_single(writer, (float)magnitude.as.real)) {
        char digits[TQ_NUMBER_TEXT_BYTES];
        const char *end =
            tq_put_float(digits, tq_float_format_of(TQ_FLOAT64), magnitude.as.natural);
        write_bytes(writer, digits, (size_t)(end - digits));
    }
}

static void write_complex(tq_writer *writer, const double *parts, bool single) {
    bool imaginary = parts[0] == 0 && !signbit(parts[0]) && isfinite(parts[1]) && parts[1] > 0;
    if (!imaginary) {
        tq_write(writer, "complex(");
        write_real(writer, parts[0], single);
        tq_write(writer, ", ");
    }
    write_real(writer, parts[1], single);
    tq_write(writer, imaginary ? "j" : ")");
}

bool tq_is_written_negative(const tq_arg *literal) {
    return (literal->kind == TQ_ARG_INT && literal->as.integer < 0) ||
           (literal->kind == TQ_ARG_FLOAT && signbit(literal->as.real));
}

static void write_number(tq_writer *writer, const tq_arg *number, bool single) {
    if (number->kind == TQ_ARG_BOOL) {
        tq_write(writer, number->as.integer ? "true" : "false");
    } else if (number->kind == TQ_ARG_FLOAT) {
        write_real(writer, number->as.real, single);
    } else if (number->kind == TQ_ARG_COMPLEX) {
        write_complex(writer, number->as.parts, single);
    } else {
        bool negative = tq_is_written_negative(number);
        tq_write(writer, negative ? "-" : "");
        tq_write_count(writer, negative ? -number->as.natural : number->as.natural);
    }
}

static void write_elements(tq_writer *writer, const tq_tensor *wide, bool single, int axis,
                           size_t *index) {
    if (axis == wide->rank) {
        tq_arg number = tq_constant_element(wide, (*index)++);
        write_number(writer, &number, single);
        return;
    }
    tq_write(writer, "[");
    for (int64_t i = 0; i < wide->shape[axis]; i++) {
        tq_write(writer, i > 0 ? ", " : "");
        write_elements(writer, wide, single, axis + 1, index);
    }
    tq_write(writer, "]");
}

static tq_status write_constant(tq_writer *writer, tq_tensor *tensor) {
    if (tensor->kind != TQ_KIND_TENSOR && tensor->kind != TQ_KIND_SCALAR)
        return tq_fail(TQ_TYPE, "a constant that is an item, and not a tensor, has no .tq form");
    tq_write(writer, tq_dtype_name(tensor->dtype));
    if (tensor->count == 0 && tensor->rank > 1) {
        tq_write(writer, "([], shape=");
        tq_write_shape(writer, tensor->rank, tensor->shape);
    } else {
        tq_tensor *wide;
        TQ_TRY(tq_constant_widen(tensor, &wide));
        tq_write(writer, "(");
        write_elements(writer, wide, wide->dtype != tensor->dtype, 0, &(size_t){0});
        tq_drop(wide);
    }
    tq_write(writer, ")");
    return writer->status;
}

void tq_write_literal(tq_writer *writer, const tq_arg *literal) {
    if (tq_is_number(literal))
        write_number(writer, literal, false);
    else if (literal->kind == TQ_ARG_TEXT)
        tq_write_string(writer, literal->as.text);
    else if (literal->kind == TQ_ARG_NAME)
        tq_write_name(writer, literal->as.text);
    else if (literal->kind == TQ_ARG_DTYPE)
        tq_write(writer, tq_dtype_name(literal->as.integer));
    else if (literal->kind == TQ_ARG_NONE)
        tq_write(writer, "none");
    else if (writer->status == TQ_OK)
        writer->status = write_constant(writer, literal->as.tensor);
}
