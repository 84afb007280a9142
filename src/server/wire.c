#include "server/wire.h"

#include "graph/text/source.h"

void tq_write_text(tq_buffer *out, const char *text) {
    for (size_t length; *text; text += length) {
        uint32_t character;
        length = tq_next_character(text, &character);
        tq_write_bytes(out, character == TQ_BAD_CHARACTER && length == 1 ? "?" : text, length);
    }
}

static void write_field(tq_buffer *out, char code, const char *text) {
    tq_write_bytes(out, &code, 1);
    tq_write_text(out, text);
    tq_write_number(out, 0, 1);
}

static void write_report(tq_buffer *out, char type, const char *severity, tq_sql_cause cause,
                         const char *text) {
    size_t start = tq_begin_message(out, type);
    write_field(out, 'S', severity);
    write_field(out, 'V', severity);
    write_field(out, 'C', cause.state);
    write_field(out, 'M', text);
    if (cause.hint)
        write_field(out, 'H', cause.hint);
    tq_write_number(out, 0, 1);
    tq_end_message(out, start);
}

void tq_write_error(tq_buffer *out, const char *severity, tq_status status) {
    write_report(out, 'E', severity, tq_sql_cause_of(status), tq_last_error());
}

void tq_write_notice(tq_buffer *out, const char *severity, const char *state, const char *text) {
    write_report(out, 'N', severity, (tq_sql_cause){state, NULL}, text);
}
