#include "graph/text/source.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

/* A long line is shown as this many characters around the caret, to fit a terminal. */
enum { SHOWN_BEFORE = 60, SHOWN = 90, LONGEST_CHARACTER = 4 };
enum { READ_BYTES = 64 << 10 };

size_t tq_next_character(const char *text, uint32_t *character) {
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *character = bytes[0] < 0x80 ? bytes[0] : TQ_BAD_CHARACTER;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
        return 1;
    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t code = bytes[0] & 0x7f >> length;
    for (size_t i = 1; i < length; i++) {
        if (bytes[i] >> 6 != 2)
            return 1;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    if (code < least[length] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
        return 1;
    *character = code;
    return length;
}

static tq_status refuse_binary(const char *path, const char *text, size_t length) {
    if (strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0)
        return tq_fail(TQ_INVALID, "%s: the file is UTF-16; save it as UTF-8", path);
    if (strncmp(text, "\x93NUMPY", 6) == 0)
        return tq_fail(TQ_INVALID, "%s: this is a .npy file, not a .tq program", path);
    return tq_fail(TQ_INVALID,
                   "%s: byte %zu is NUL, so the file is binary or UTF-16; a program is UTF-8 text",
                   path, length + 1);
}

typedef TQ_ARRAY(char) characters;

static tq_status read_all(int descriptor, const char *path, characters *text) {
    for (;;) {
        TQ_TRY(TQ_RESERVE(*text, READ_BYTES + 1));
        char *end = text->items + text->count;
        ssize_t got = read(descriptor, end, READ_BYTES);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return tq_fail_errno(errno, "cannot read %s", path);
        end[got] = '\0';
        if (strlen(end) < (size_t)got)
            return refuse_binary(path, text->items, text->count + strlen(end));
        text->count += (size_t)got;
        /* The parser refuses what is past the limit, so there is no need to read on. */
        if (got == 0 || text->count > TQ_MAX_SOURCE_BYTES)
            return TQ_OK;
    }
}

tq_status tq_source_read(const char *path, char **text) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return tq_fail_errno(errno, "cannot open %s", path);
    characters contents = {0};
    tq_status status = read_all(descriptor, path, &contents);
    close(descriptor);
    if (status == TQ_OK)
        *text = contents.items;
    else
        free(contents.items);
    return status;
}

/* Copies one character, or '?' for one that could steer a terminal. Returns its width. */
static int copy_visible(const char **from, char **to) {
    uint32_t code;
    size_t length = tq_next_character(*from, &code);
    bool reorders = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    int width = code == '\t' ? 1 : code == TQ_BAD_CHARACTER || reorders ? -1 : wcwidth(code);
    *to = width < 0 ? mempcpy(*to, "?", 1) : mempcpy(*to, *from, length);
    *from += length;
    return abs(width);
}

static bool ends_line(const char *text) {
    return !*text || tq_line_break(text);
}

static const char *find_line(const char *text, uint32_t line) {
    for (; line > 1 && *text; line--) {
        text += strcspn(text, "\r\n");
        text += tq_line_break(text);
    }
    return text;
}

/* Writes the line to `shown`, and to `margin` the blanks that reach its `column`. */
static void clip_line(const char *line, uint32_t column, char *shown, char *margin) {
    uint32_t first = column > SHOWN ? column - SHOWN_BEFORE : 1, code;
    for (uint32_t at = 1; at < first && !ends_line(line); at++)
        line += tq_next_character(line, &code);
    if (first > 1) {
        shown = stpcpy(shown, "...");
        margin = stpcpy(margin, "   ");
    }
    for (uint32_t at = first; at < first + SHOWN && !ends_line(line); at++) {
        char blank = *line == '\t' ? '\t' : ' ';
        for (int width = copy_visible(&line, &shown); width > 0 && at < column; width--)
            *margin++ = blank;
    }
    stpcpy(shown, ends_line(line) ? "" : "...");
    *margin = '\0';
}

tq_status tq_fail_showing(tq_status status, const char *text, tq_position position) {
    char shown[SHOWN * LONGEST_CHARACTER + 8], margin[SHOWN * 2 + 8];
    char message[TQ_MESSAGE_SIZE - sizeof shown - sizeof margin - 16], *end = message;

    /* wcwidth answers for the thread's locale. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0), previous = uselocale(utf8);
    const char *from = tq_last_error();
    while (*from && end + LONGEST_CHARACTER < message + sizeof message)
        copy_visible(&from, &end);
    *end = '\0';
    clip_line(find_line(text, position.line), position.column, shown, margin);
    uselocale(previous);
    if (utf8)
        freelocale(utf8);

    return tq_fail(status, "%s\n%s\n%s^", message, shown, margin);
}
