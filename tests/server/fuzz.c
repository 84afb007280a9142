#include "server/fuzz.h"

#include <stdio.h>
#include <stdlib.h>

#define SEED(literal) \
    { literal, sizeof(literal) - 1 }

const tq_slice fuzz_seeds[] = {
    SEED("QSELECT enqueue('q', ARRAY[[1,-2.5e3],[3,4]]::float4[], 0); SELECT dequeue_int8('q', 0)"),
    SEED(
        "QBEGIN; SELECT enqueue('q' || 1, '{{t},{\"f\"}}'::bool[]); SELECT dequeue_npy('q1'); END"),
    SEED("Qselect create_queue('q', 1); select enqueue('q', 1); select enqueue('q', -2::int2, 9)"),
    SEED("Qselect cast(E'a\\n''' as text) as \"b\", '\\x0a'::bytea, '\\001'::bytea, null /* c */ "
         "--"),
    SEED("Qselect close_queue('q'); select reopen_queue('q'); select drop_queue('q', true)"),
    SEED("Qselect name as n, * from queues where name = 'q' order by name; rollback; discard all"),
    SEED("Qset local statement_timeout to '1.5s'; show time zone; reset all; deallocate all"),
    SEED("Qselect set_config('application_name', 'a', false), pg_catalog.version(); close all"),
    SEED("PSELECT enqueue($1, ARRAY[$2, -$3::int8]::float8[], $4)\nq\n1e-7\n#12345678\n0"),
    SEED("PSELECT $1::int2[], $2::numeric, ARRAY[$1, $1]\n"
         "#\0\0\0\1\0\0\0\0\0\0\0\25\0\0\0\1\0\0\0\1\0\0\0\2ab\n2.5"),
    SEED("PSELECT enqueue_npy('q', $1)\n#\x93NUMPY\1\0\x34\0"
         "{'descr':'>i2','fortran_order':False,'shape':(1,),} ab"),
    SEED("PSELECT $1::bool[], ARRAY[[], "
         "[]]\n#\0\0\0\2\0\0\0\0\0\0\0\20\0\1\0\0\0\0\0\1\0\0\0\0\0\0\0\1"),
    SEED("PWITH RECURSIVE typeinfo_tree\n{1021}"),
    SEED("MP\32s\0SELECT * FROM "
         "queues;\0\0\0B\12p\0s\0\0\0\0\0\0\0D\3Pp\0E\6p\0\0\0\0\1C\3Ss\0S\0X\0"),
    SEED("L\27\0\3\0\1options\0-ca=b\0\0\0\0\0\0p\33SCRAM-SHA-256\0\0\0\0\11n,,n=,r=xp\3c=b"),
    {0},
};

/* Not a tq_buffer, whose allocations test_fuzz.c makes fail. */
typedef struct script {
    char bytes[1 << 16], *end;
} script;

static void add_message(script *to, char type, const void *body, size_t length) {
    if (type)
        *to->end++ = type;
    to->end = mempcpy(tq_store_big(to->end, length + 4, 4), body, length);
}

static void add_short_messages(script *to, tq_reader input, bool starts_untyped) {
    for (; input.at < input.end; starts_untyped = false) {
        char type = starts_untyped ? 0 : (char)tq_read_number(&input, 1);
        tq_slice body = tq_read_bytes(&input, tq_read_number(&input, 1));
        add_message(to, type, body.start, body.length);
    }
}

static void add_prepared(script *to, const char *text, const char *end) {
    char body[8192] = {0}, values[8192], *value = values, *format = body + 4;
    const char *at = memchr(text, '\n', (size_t)(end - text) + 1);
    memcpy(body + 1, text, (size_t)(at - text));
    add_message(to, 'P', body, (size_t)(at - text) + 4);
    uint16_t count = 0;
    for (const char *next; at < end; at = next, count++) {
        next = memchr(at + 1, '\n', (size_t)(end - at));
        bool binary = *++at == '#';
        at += binary;
        format = tq_store_big(format, binary, 2);
        value = mempcpy(tq_store_big(value, (uint64_t)(next - at), 4), at, (size_t)(next - at));
    }
    tq_store_big(body, count, 4);
    char *last = mempcpy(tq_store_big(format, count, 2), values, (size_t)(value - values));
    last = tq_store_big(last, 0x10000 | (end - text) % 2, 4); /* the results' format */
    add_message(to, 'D', "S", 2);
    add_message(to, 'B', body, (size_t)(last - body));
    add_message(to, 'E', "\0\0\0\0", 5);
    add_message(to, 'S', "", 0);
}

static void write_script(script *to, tq_slice input) {
    char text[1024];
    size_t length = TQ_MIN(input.length, sizeof text) - 1;
    char *end = mempcpy(text, input.start + 1, length);
    to->end = to->bytes;
    if (*input.start != 'L')
        add_message(to, 0, "\0\3\0\0", 5);
    *end = *input.start == 'P' ? '\n' : 0;
    if (*input.start == 'Q')
        add_message(to, 'Q', text, length + 1);
    else if (*input.start == 'P')
        add_prepared(to, text, end);
    else if (*input.start == 'M' || *input.start == 'L')
        add_short_messages(to, (tq_reader){text, end, false}, *input.start == 'L');
    else
        to->end = mempcpy(to->end, text, length);
}

static void ignore(tq_waker *waker) {
    (void)waker;
}

void converse(tq_slice input, tq_buffer *replies) {
    static tq_scram_secret secret;
    static bool has_secret;
    static script sent;
    has_secret = has_secret || tq_scram_derive("secret", &secret) == TQ_OK;
    write_script(&sent, input);
    tq_service service = {.max_connections = 1, .secret = &secret};
    tq_waker waker = {ignore};
    tq_session session;
    tq_session_init(&session, &service, (tq_origin){.needs_password = *input.start == 'L'}, &waker);
    /* With no room to spare, so that a read past the end is caught. */
    tq_write_bytes(&session.in, sent.bytes, (size_t)(sent.end - sent.bytes));
    for (tq_need need = TQ_NEEDS_FLUSH; need == TQ_NEEDS_FLUSH || need == TQ_NEEDS_QUEUE;) {
        session.wait.is_cancelled = true;
        need = tq_session_advance(&session);
        size_t length = session.out_released - session.out_sent;
        if (length > 0)
            tq_write_bytes(replies, session.out.items + session.out_sent, length);
        tq_session_sent(&session, length);
    }
    tq_session_destroy(&session, true);
}

static void remove_queues(void) {
    char **names;
    if (tq_queue_list(&names) != TQ_OK)
        abort();
    for (char **name = names; *name; name++)
        tq_queue_remove(*name, true);
    free(names);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    if (length == 0)
        return 0;
    tq_buffer replies = {0};
    converse((tq_slice){(const char *)bytes, length}, &replies);
    size_t at = 0;
    while (*bytes == 'L' && at < replies.count && replies.items[at] == 'N')
        at++; /* a refusal to encrypt */
    while (at + 5 <= replies.count)
        at += 1 + tq_load_big(replies.items + at + 1, 4);
    if (at != replies.count)
        abort();
    free(replies.items);
    remove_queues();
    return 0;
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    for (const tq_slice *seed = fuzz_seeds; seed->length; seed++) {
        char path[32];
        snprintf(path, sizeof path, "corpus/seed-%d", (int)(seed - fuzz_seeds));
        FILE *file = fopen(path, "we");
        if (!file || fwrite(seed->start, seed->length, 1, file) != 1 || fclose(file) != 0)
            abort();
    }
    return 0;
}
