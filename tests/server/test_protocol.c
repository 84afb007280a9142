/* Logging in, the extended protocol, and the limits on a connection. */
#include "server/client.h"
#include "server/limits.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define STARTUP "\0\3\0\0user\0me\0\0"
#define TLS_REQUEST "\x04\xd2\x16\x2f"
#define GSS_REQUEST "\x04\xd2\x16\x30"

static void assert_byte(int client, char expected) {
    char got = 0;
    assert_int_equal(recv(client, &got, 1, 0), 1);
    assert_int_equal(got, expected);
}

TEST(encryption_is_declined_and_a_newer_protocol_negotiated) {
    int client = dial();
    send_message(client, 0, BYTES(GSS_REQUEST));
    assert_byte(client, 'N');
    send_message(client, 0, BYTES(TLS_REQUEST));
    assert_byte(client, 'N');
    send_message(client, 0, BYTES("\0\3\0\2_pq_.x\0y\0options\0-c statement_timeout=9s --a=b\0\0"));
    assert_reply(client, "v R:0 K Z:I");
    assert_asks(client, "RESET ALL; SHOW statement_timeout", "C:RESET T D:9s C:SHOW Z:I");
}

TEST(a_malformed_client_is_told_and_dropped) {
    int bystander = log_in(), client = dial();
    send_bytes(client, BYTES("GET / HTTP/1.1\r\n\r\n"));
    assert_reply(client, "E:08P01 EOF");
    send_message(client = dial(), 0, BYTES("\0\2\0\0"));
    assert_reply(client, "E:0A000 EOF");
    send_message(client = dial(), 0, BYTES("\0\3\0\0user"));
    assert_reply(client, "E:08P01 EOF");
    send_message(client = log_in(), '?', "", 0);
    assert_reply(client, "E:08P01 EOF");
    send_bytes(client = log_in(), BYTES("Q\0\0\0\3"));
    assert_reply(client, "E:08P01 EOF");
    send_bytes(client = log_in(), BYTES("Q\x10\0\0\1"));
    assert_reply(client, "E:54000 EOF");
    send_bytes(log_in(), BYTES("Q\x10\0\0\0 and then it stalls"));
    send_message(bystander, 'Q', BYTES("no NUL"));
    assert_reply(bystander, "E:08P01 Z:I");
    assert_gives(bystander, "SELECT 1", "1");
}

TEST(a_message_may_come_a_byte_at_a_time) {
    int client = log_in();
    static const char message[] = "Q\0\0\0\15SELECT 1";
    for (size_t i = 0; i < sizeof message; i++) {
        assert_silent(client);
        send_bytes(client, message + i, 1);
    }
    assert_reply(client, ROW("1"));
}

TEST(parameters_get_their_types_from_their_places) {
    int client = log_in();
    send_parse(client, "s", "SELECT enqueue($1 || $2, ARRAY[$3, -$4]::int8[], $5)");
    send_message(client, 'D', BYTES("Ss\0"));
    send_message(client, 'H', "", 0);
    assert_string_equal(read_until(client, "T"), "1 t:25:25:20:20:20 T");
    send_run(client, "s", (const char *[]){"", "q", "1", "2", "0", NULL});
    send_parse(client, "", "SELECT enqueue('q', $1)");
    send_message(client, 'D', BYTES("S\0"));
    send_parse(client, "", "SELECT dequeue_int8($1)");
    send_run(client, "", (const char *[]){"q", NULL});
    assert_string_equal(sync_up(client), "2 D:t C:SELECT 1 1 t:1021 T 1 2 D:{1,-2} C:SELECT 1 Z:I");
}

#define INT4_ARRAY_OF_2 "\0\0\0\1\0\0\0\0\0\0\0\27\0\0\0\2\0\0\0\1"

static const char *enqueue_binary(int client, const char *array, size_t length) {
    char bind[128] = "\0\0\0\1\0\1\0\1";
    char *end = mempcpy(tq_store_big(bind + 8, length, 4), array, length);
    send_message(client, 'P', BYTES("\0SELECT enqueue('q', $1)\0\0\1\0\0\3\357"));
    send_message(client, 'B', bind, (size_t)(end - bind) + 2);
    send_message(client, 'E', BYTES("\0\0\0\0\0"));
    return sync_up(client);
}

TEST(arrays_travel_in_binary) {
    int client = log_in();
    assert_string_equal(enqueue_binary(client, BYTES(INT4_ARRAY_OF_2 "\0\0\0\4abcd\0\0\0\4efgh")),
                        "1 2 D:t C:SELECT 1 Z:I");
    assert_string_equal(
        enqueue_binary(client, BYTES(INT4_ARRAY_OF_2 "\0\0\0\4abcd\xff\xff\xff\xff")),
        "1 E:22004 Z:I");
    assert_string_equal(enqueue_binary(client, BYTES(INT4_ARRAY_OF_2 "\0\0\0\3abc\0\0\0\5defgh")),
                        "1 E:22P03 Z:I");
    assert_string_equal(
        enqueue_binary(client, BYTES("\0\0\0\1\0\0\0\0\0\0\0\27\x7f\0\0\0\0\0\0\1")),
        "1 E:22P03 Z:I");
    send_parse(client, "", "SELECT dequeue_int4('q')");
    send_message(client, 'B', BYTES("\0\0\0\0\0\0\0\1\0\1"));
    send_message(client, 'E', BYTES("\0\0\0\0\1"));
    assert_non_null(strstr(sync_up(client), "<01><00><00><00><04>abcd<00><00><00><04>efgh C"));
}

TEST(an_array_of_many_empty_rows_is_empty) {
    int client = log_in();
    send_parse(client, "", "SELECT $1::int4[]");
    send_message(client, 'B',
                 BYTES("\0\0\0\1\0\1\0\1\0\0\0\34\0\0\0\2\0\0\0\0\0\0\0\27"
                       "\0\x7f\0\0\0\0\0\1\0\0\0\0\0\0\0\1\0\0"));
    send_message(client, 'E', BYTES("\0\0\0\0\0"));
    assert_string_equal(sync_up(client), "1 2 D:{} C:SELECT 1 Z:I");
}

TEST(a_parameter_cannot_be_multiplied_without_limit) {
    enum { PADDING = 1 << 20, USES = TQ_MAX_REPEATED_BYTES / PADDING + 2 };
    char sql[1000], *end = stpcpy(sql, "SELECT ARRAY[$1::text");
    for (int i = 1; i < USES; i++)
        end = stpcpy(end, ",$1");
    stpcpy(end, "]::int4[]");
    static char bind[10 + PADDING + 2] = "\0\0\0\0\0\1";
    char *number = memset(tq_store_big(bind + 6, PADDING, 4), ' ', PADDING);
    *number = '1';
    int client = log_in();
    send_parse(client, "", sql);
    send_message(client, 'B', bind, sizeof bind);
    assert_string_equal(sync_up(client), "1 E:54000 Z:I");
    send_run(client, "", (const char *[]){"1", NULL});
    assert_non_null(strstr(sync_up(client), "D:{1,1,"));
}

TEST(an_error_skips_to_the_sync) {
    int client = log_in();
    send_parse(client, "put", "SELECT enqueue('q', $1)");
    send_run(client, "put", (const char *[]){"{1}", NULL});
    send_run(client, "put", (const char *[]){"{x}", NULL});
    send_run(client, "put", (const char *[]){"{3}", NULL});
    assert_string_equal(read_until(client, "E"), "1 2 D:t C:SELECT 1 E:22P02");
    assert_string_equal(sync_up(client), "Z:I");
    assert_int_equal(served_stats("q").put, 1);
    send_parse(client, "put", "SELECT 1");
    assert_string_equal(sync_up(client), "E:42P05 Z:I");
    send_run(client, "put", NULL);
    assert_string_equal(sync_up(client), "E:08P01 Z:I");
    send_parse(client, "", "SELECT 1; SELECT 2");
    assert_string_equal(sync_up(client), "E:42601 Z:I");
    send_message(client, 'C', BYTES("Sput\0"));
    send_message(client, 'C', BYTES("Sput\0"));
    send_run(client, "put", NULL);
    assert_string_equal(sync_up(client), "3 3 E:26000 Z:I");
}

TEST(a_portal_runs_once_and_can_be_read_in_parts) {
    int client = log_in();
    ask(client, "SELECT create_queue('r'); SELECT create_queue('s')");
    send_parse(client, "", "SELECT name FROM queues");
    send_message(client, 'B', BYTES("p\0\0\0\0\0\0\0\0"));
    send_message(client, 'E', BYTES("p\0\0\0\0\2"));
    send_parse(client, "", "SELECT enqueue('q', 1)");
    send_run(client, "", NULL);
    send_message(client, 'E', BYTES("\0\0\0\0\0"));
    send_message(client, 'E', BYTES("p\0\0\0\0\2"));
    assert_string_equal(sync_up(client),
                        "1 2 D:q D:r s 1 2 D:t C:SELECT 1 C:SELECT 0 D:s C:SELECT 1 Z:I");
    send_message(client, 'E', BYTES("p\0\0\0\0\0"));
    assert_string_equal(sync_up(client), "E:34000 Z:I");
}

TEST(prepared_statements_are_limited) {
    int client = log_in();
    for (int i = 0; i <= TQ_MAX_NAMED; i++) {
        char name[16];
        snprintf(name, sizeof name, "s%d", i);
        send_parse(client, name, "SELECT 1");
    }
    assert_string_equal(sync_up(client) + 2 * TQ_MAX_NAMED, "E:54000 Z:I");
    assert_asks(client, "DEALLOCATE ALL", "C:DEALLOCATE ALL Z:I");
    send_parse(client, "s0", "SELECT 1");
    assert_string_equal(sync_up(client), "1 Z:I");
}

TEST(a_client_that_does_not_read_gets_no_more_done) {
    enum { STATEMENTS = 20000 };
    static const char statement[] = "SELECT enqueue('tap', 1), version();";
    tq_queue *tap;
    assert_ok(tq_queue_open("tap", &(tq_queue_options){.drop_oldest = true}, &tap));
    char *sql = calloc(STATEMENTS, sizeof statement), *end = sql;
    for (int i = 0; i < STATEMENTS; i++)
        end = stpcpy(end, statement);
    int client = log_in();
    send_query(client, sql);
    uint64_t done = 0;
    for (uint64_t before = 0; done == 0 || done != before; done = served_stats("tap").put)
        before = done;
    assert_true(done < STATEMENTS);
    reply(client);
    assert_int_equal(served_stats("tap").put, STATEMENTS);
    free(sql);
    tq_queue_release(tap);
}

TEST(connections_and_the_time_to_log_in_are_limited) {
    restart_server((tq_server_options){.login_seconds = 0.02});
    assert_reply(dial(), "E:57014 EOF");

    restart_server((tq_server_options){.max_connections = 1, .login_seconds = 3600});
    int oldest = dial();
    for (int i = 0; i < TQ_MAX_STRANGERS; i++)
        dial();
    int member = log_in(), extra = dial();
    assert_reply(oldest, "E:53300 EOF");
    send_message(extra, 0, BYTES(STARTUP));
    assert_reply(extra, "E:53300 EOF");
    send_message(member, 'X', "", 0);
    assert_reply(member, "EOF");
    log_in();
}

/* As an asynchronous driver opens a pool. */
TEST(a_crowd_may_connect_before_any_of_it_speaks) {
    restart_server((tq_server_options){.login_seconds = 3600});
    int clients[TQ_MAX_STRANGERS + 20];
    for (size_t i = 0; i < TQ_COUNT_OF(clients); i++)
        clients[i] = dial();
    log_in();
    for (size_t i = 0; i < TQ_COUNT_OF(clients); i++) {
        send_message(clients[i], 0, BYTES(STARTUP));
        assert_reply(clients[i], "R:0 K Z:I");
    }
}

TEST(the_socket_is_private_and_has_one_server) {
    char path[128];
    snprintf(path, sizeof path, "%s/.s.PGSQL.1", tq_server_socket_folder(server));
    struct stat facts;
    assert_int_equal(stat(path, &facts), 0);
    assert_int_equal(facts.st_mode & 0777, 0600);
    tq_server *second;
    assert_fails(tq_server_start(&(tq_server_options){.port = 1}, &second), TQ_EXISTS, "in use");
    log_in();
    tq_server_stop(server);
    server = NULL;
    assert_int_not_equal(access(path, F_OK), 0);
}

static int begin_scram(const char *first, size_t length) {
    char body[128] = "SCRAM-SHA-256";
    char *end = mempcpy(tq_store_big(body + sizeof "SCRAM-SHA-256", length, 4), first, length);
    int client = dial_tcp();
    send_message(client, 0, BYTES(STARTUP));
    assert_string_equal(read_until(client, "R"), "R:10");
    send_message(client, 'p', body, (size_t)(end - body));
    return client;
}

TEST(tcp_serves_nobody_without_the_password) {
    tq_server *refused;
    assert_fails(tq_server_start(&(tq_server_options){.listen = "127.0.0.1"}, &refused), TQ_INVALID,
                 "needs a password");
    restart_server((tq_server_options){.listen = "127.0.0.1", .password = "secret"});
    int client = begin_scram(BYTES("n,,n=,r=abc"));
    assert_string_equal(read_until(client, "R"), "R:11");
    send_query(client, "SELECT 1");
    assert_reply(client, "E:08P01 EOF");
    client = begin_scram(BYTES("n,,n=,r=abc"));
    send_message(client, 'p', BYTES("c=biws,r=abc,p=AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="));
    assert_reply(client, "R:11 E:28000 EOF");
    assert_reply(begin_scram(BYTES("p=tls-server-end-point,,n=,r=abc")), "E:08P01 EOF");
    assert_reply(begin_scram(BYTES("n,,n=")), "E:08P01 EOF");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_SERVER(encryption_is_declined_and_a_newer_protocol_negotiated),
        WITH_SERVER(a_malformed_client_is_told_and_dropped),
        WITH_SERVER(a_message_may_come_a_byte_at_a_time),
        WITH_QUEUE(parameters_get_their_types_from_their_places),
        WITH_QUEUE(arrays_travel_in_binary),
        WITH_SERVER(an_array_of_many_empty_rows_is_empty),
        WITH_SERVER(a_parameter_cannot_be_multiplied_without_limit),
        WITH_QUEUE(an_error_skips_to_the_sync),
        WITH_QUEUE(a_portal_runs_once_and_can_be_read_in_parts),
        WITH_SERVER(prepared_statements_are_limited),
        WITH_SERVER(a_client_that_does_not_read_gets_no_more_done),
        WITH_SERVER(connections_and_the_time_to_log_in_are_limited),
        WITH_SERVER(a_crowd_may_connect_before_any_of_it_speaks),
        WITH_SERVER(the_socket_is_private_and_has_one_server),
        WITH_SERVER(tcp_serves_nobody_without_the_password),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
