#include "cli/escape.h"

#include <ctype.h>
#include <locale.h>
#include <stdbool.h>
#include <string.h>
#include <wchar.h>

enum { ESCAPE_WIDTH = sizeof "\\xNN" - 1, STRAY_BYTES = 0xdc00 };

typedef struct character {
    unsigned code;
    int bytes;
    int width; /* negative if it must be escaped */
} character;

static bool reorders_text(wchar_t code) {
    return (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

/* Text is UTF-8, whatever the user's locale. */
static character character_at(const char *text) {
    static locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t usual = uselocale(utf8);
    wchar_t code;
    int bytes = (int)mbrtowc(&code, text, strnlen(text, 4), &(mbstate_t){0});
    character found = bytes < 0 || code > 0x10ffff
                          ? (character){STRAY_BYTES + (unsigned char)*text, 1, -1}
                          : (character){code, bytes, reorders_text(code) ? -1 : wcwidth(code)};
    uselocale(usual);
    return found;
}

static void write_bytes_escaped(FILE *stream, const char *text, int bytes) {
    for (int i = 0; i < bytes; i++)
        fprintf(stream, "\\x%02x", (unsigned char)text[i]);
}

void tq_write_visibly(FILE *stream, const char *text) {
    for (character next; *text; text += next.bytes) {
        next = character_at(text);
        if (next.width >= 0 || *text == '\n' || *text == '\t')
            fwrite(text, 1, next.bytes, stream);
        else
            write_bytes_escaped(stream, text, next.bytes);
    }
}

int tq_visible_width(const char *text) {
    int width = 0;
    for (character next; *text; text += next.bytes) {
        next = character_at(text);
        width += next.width >= 0 ? next.width : next.bytes * ESCAPE_WIDTH;
    }
    return width;
}

void tq_write_json_string(FILE *stream, const char *text) {
    fputc('"', stream);
    for (character next; *text; text += next.bytes) {
        next = character_at(text);
        if (next.width < 0 && next.code <= 0xffff)
            fprintf(stream, "\\u%04x", next.code);
        else
            fprintf(stream, "%s%.*s", strchr("\"\\", *text) ? "\\" : "", next.bytes, text);
    }
    fputc('"', stream);
}

void tq_write_operand(FILE *stream, const char *text) {
    if (*text == '-')
        fputs("-- ", stream);
    for (character next; *text; text += next.bytes) {
        next = character_at(text);
        if (next.width < 0) {
            fputs("$'", stream);
            write_bytes_escaped(stream, text, next.bytes);
            fputc('\'', stream);
        } else {
            bool plain = next.bytes > 1 || isalnum((unsigned char)*text) || strchr("-_.:", *text);
            fprintf(stream, "%s%.*s", plain ? "" : "\\", next.bytes, text);
        }
    }
}
