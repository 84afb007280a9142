/*
 * A server in this process, on a scratch folder, and a client that speaks the protocol byte by
 * byte.
 *
 * Replies come back as a transcript, with a word for each message: its type and, after a colon,
 * what matters of it. "T D:{1,2} C:SELECT 1 Z:I" is one row, and "E:42601 Z:I" a syntax error.
 */
#pragma once

#include "server/server.h"
#include "server/wire.h"
#include "support/test.h"

#define WITH_SERVER(test) cmocka_unit_test_setup_teardown(test, start_server, stop_server)
/* The same, with a queue "q" of capacity 8. */
#define WITH_QUEUE(test) cmocka_unit_test_setup_teardown(test, start_with_queue, stop_server)
int start_server(void **state);
int start_with_queue(void **state);
int stop_server(void **state);
/* The scratch folder, which is also $TENQ_DIR. */
int make_scratch(void **state);
int remove_scratch(void **state);

extern tq_server *server;
void restart_server(tq_server_options options);

/* A client is its socket. The teardown closes those that are left. */
int dial(void);
int dial_tcp(void);
int log_in(void);
void hang_up(int client);

#define BYTES(literal) (literal), sizeof(literal) - 1
/* False if the server has closed the connection. */
bool send_bytes(int client, const void *bytes, size_t length);
/* A `type` of 0 is for the first packet, which has none. */
void send_message(int client, char type, const void *body, size_t length);
void send_query(int client, const char *sql);
void send_parse(int client, const char *name, const char *sql);
/* Bind and Execute, with text parameters that end with a NULL. */
void send_run(int client, const char *statement, const char *const *parameters);

/* Up to a message of one of the `last` types, or "EOF". Borrowed until the next call. */
const char *read_until(int client, const char *last);
const char *reply(int client);
const char *ask(int client, const char *sql);
const char *sync_up(int client);
/* All the fields of the latest error or notice, with spaces between. */
extern char latest_report[4096];
extern uint32_t latest_key[2];

#define assert_reply(client, expected) assert_string_equal(reply(client), expected)
#define assert_asks(client, sql, expected) assert_string_equal(ask(client, sql), expected)
#define ROW(text) "T D:" text " C:SELECT 1 Z:I"
#define assert_gives(client, sql, text) assert_asks(client, sql, ROW(text))
#define assert_refuses(client, sql, state) \
    assert_non_null(strstr(ask(client, sql), "E:" state " Z:I"))

/* Returns once the server has acted on all that was sent to it, and on every hang-up. */
void let_server_catch_up(void);
void assert_silent(int client);
tq_queue_stats served_stats(const char *queue);
