/* Waiting, transactions, and what becomes of an item when things go wrong. */
#include "queues/shared/handle.h"
#include "queues/shared/locks.h"
#include "sched/no_uring.h"
#include "server/client.h"
#include "server/session.h"

#include <stdio.h>
#include <unistd.h>

#define DEQUEUE "SELECT dequeue('q')"

static int park(const char *sql) {
    int client = log_in();
    send_query(client, sql);
    assert_silent(client);
    return client;
}

/* Through a handle of the test's own, as another process would. */
static void put_zeros(int64_t count) {
    tq_queue *queue;
    tq_tensor *tensor;
    assert_ok(tq_queue_open("q", NULL, &queue));
    assert_ok(tq_tensor_new(TQ_FLOAT32, 1, &count, &tensor));
    memset(tq_tensor_data(tensor), 0, tq_tensor_bytes(tensor));
    assert_ok(tq_queue_put(queue, tq_item_of(tensor), 0));
    tq_queue_release(queue);
}

static void send_cancel(uint32_t number, uint32_t key) {
    char packet[12];
    tq_store_big(tq_store_big(tq_store_big(packet, 80877102, 4), number, 4), key, 4);
    int client = dial();
    send_message(client, 0, packet, sizeof packet);
    assert_reply(client, "EOF");
}

TEST(waiters_are_served_in_order) {
    int first = park(DEQUEUE), second = park(DEQUEUE), third = park(DEQUEUE);
    put_zeros(1);
    assert_reply(first, ROW("{0}"));
    assert_silent(second);
    ask(first, "SELECT enqueue('q', 1); SELECT enqueue('q', 2)");
    assert_reply(second, ROW("{1}"));
    assert_reply(third, ROW("{2}"));
    assert_int_equal(served_stats("q").settled, 3);
}

TEST(a_full_queue_parks_its_producer) {
    for (int i = 0; i < 8; i++)
        put_zeros(1);
    int client = log_in(), gone = park("SELECT enqueue('q', 1)");
    int producer = park("SELECT enqueue('q', 2)");
    assert_gives(client, "SELECT enqueue('q', 3, 0)", "f");
    assert_gives(client, "SELECT enqueue('q', 3, 5)", "f");
    hang_up(gone);
    assert_gives(client, DEQUEUE, "{0}");
    assert_reply(producer, ROW("t"));
    assert_int_equal(served_stats("q").put, 9);
}

TEST(timeouts_and_cancels_end_a_wait_and_take_nothing) {
    int first = park(DEQUEUE), client = log_in();
    assert_gives(client, "SELECT dequeue('q', 5)", "NULL");
    assert_refuses(client, "SET statement_timeout = 5; SELECT dequeue('q', 60000)", "57014");
    assert_non_null(strstr(latest_report, "statement timeout"));
    client = park(DEQUEUE);
    send_cancel(latest_key[0], latest_key[1] + 1);
    assert_silent(client);
    send_cancel(latest_key[0], latest_key[1]);
    assert_reply(client, "T E:57014 Z:I");
    /* One that comes late does not hit the next statement. */
    send_cancel(latest_key[0], latest_key[1]);
    send_query(client, DEQUEUE);
    put_zeros(1);
    put_zeros(2);
    assert_non_null(strstr(reply(first), "D:{0"));
    assert_non_null(strstr(reply(client), "D:{0"));
}

TEST(a_client_that_leaves_while_waiting_takes_nothing) {
    int gone = park(DEQUEUE), polite = park(DEQUEUE), staying = park(DEQUEUE);
    send_message(polite, 'X', "", 0);
    assert_silent(polite);
    hang_up(gone);
    hang_up(polite);
    put_zeros(1);
    assert_reply(staying, ROW("{0}"));
    assert_int_equal(served_stats("q").redelivered, 0);
}

TEST(what_follows_a_waiting_call_waits_too) {
    put_zeros(1);
    int client = park(DEQUEUE "; " DEQUEUE);
    send_query(client, "SELECT 7");
    assert_silent(client);
    assert_int_equal(served_stats("q").held, 1);
    put_zeros(2);
    assert_reply(client, "T D:{0} C:SELECT 1 " ROW("{0,0}"));
    assert_reply(client, ROW("7"));
    assert_gives(client, "SELECT settled FROM queues", "2");
}

TEST(a_transaction_holds_its_items_until_commit) {
    int client = log_in();
    assert_asks(client, "BEGIN; SELECT enqueue('q', 1); SELECT enqueue('q', 2)",
                "C:BEGIN T D:t C:SELECT 1 T D:t C:SELECT 1 Z:T");
    assert_int_equal(served_stats("q").waiting, 2);
    ask(client, DEQUEUE "; " DEQUEUE);
    assert_int_equal(served_stats("q").held, 2);
    assert_asks(client, "ROLLBACK", "N:01000 C:ROLLBACK Z:I");
    assert_non_null(strstr(latest_report, "2 enqueued items stand"));

    assert_asks(client, "BEGIN; " DEQUEUE, "C:BEGIN T D:{1} C:SELECT 1 Z:T");
    assert_asks(client, "SELECT nonsense()", "E:42883 Z:E");
    assert_asks(client, DEQUEUE, "T E:25P02 Z:E");
    assert_asks(client, "COMMIT", "C:ROLLBACK Z:I");

    assert_asks(client, "BEGIN; " DEQUEUE, "C:BEGIN T D:{1} C:SELECT 1 Z:T");
    hang_up(client);
    assert_int_equal(served_stats("q").waiting, 2);
    assert_asks(log_in(), "BEGIN; " DEQUEUE "; COMMIT", "C:BEGIN T D:{1} C:SELECT 1 C:COMMIT Z:I");
    tq_queue_stats stats = served_stats("q");
    assert_true(stats.settled == 1 && stats.held == 0 && stats.waiting == 1);
}

TEST(an_item_that_is_always_rolled_back_is_set_aside) {
    int client = log_in();
    put_zeros(1);
    for (int i = 0; i < 5; i++) {
        ask(client, "BEGIN; " DEQUEUE);
        ask(client, "ROLLBACK");
    }
    assert_refuses(client, "SELECT close_queue('q'); " DEQUEUE, "P0001");
    assert_non_null(strstr(latest_report, "1 item was set aside"));
}

TEST(the_end_waits_for_those_that_hold_items) {
    put_zeros(1);
    int holder = log_in();
    ask(holder, "BEGIN; " DEQUEUE);
    int first = park(DEQUEUE), second = park(DEQUEUE);
    ask(log_in(), "SELECT close_queue('q')");
    assert_silent(first);
    ask(holder, "ROLLBACK");
    assert_reply(first, ROW("{0}"));
    assert_reply(second, "T E:P0002 Z:I");
}

TEST(a_holder_that_waits_is_not_stuck_behind_those_that_wait_for_it) {
    put_zeros(1);
    int holder = log_in();
    ask(holder, "BEGIN; " DEQUEUE);
    int other = park(DEQUEUE);
    send_query(holder, DEQUEUE);
    assert_silent(holder);
    ask(log_in(), "SELECT close_queue('q')");
    assert_reply(holder, "T E:P0002 Z:E");
    assert_non_null(strstr(reply(other), "Z:I"));
}

TEST(a_waiter_that_holds_items_keeps_its_place_in_line) {
    int producer = log_in();
    put_zeros(1);
    int first = park(DEQUEUE "; " DEQUEUE), second = park(DEQUEUE);
    ask(producer, "SELECT enqueue('q', 1); SELECT enqueue('q', 2)");
    assert_non_null(strstr(reply(first), "D:{1}"));
    assert_reply(second, ROW("{2}"));
}

TEST(a_holder_does_not_wait_for_itself) {
    const char *scripts[] = {
        DEQUEUE "; SELECT close_queue('q'); DISCARD ALL; " DEQUEUE,
        "BEGIN; " DEQUEUE "; SELECT reopen_queue('q'); SELECT close_queue('q'); " DEQUEUE,
    };
    for (size_t i = 0; i < TQ_COUNT_OF(scripts); i++) {
        int client = log_in();
        ask(client, "SELECT reopen_queue('q')");
        put_zeros(1);
        assert_non_null(strstr(ask(client, scripts[i]), "E:P0002"));
    }
}

TEST(dropping_a_queue_ends_every_wait_on_it) {
    int first = park(DEQUEUE), second = park(DEQUEUE);
    assert_gives(log_in(), "SELECT drop_queue('q')", "t");
    assert_reply(first, "T E:55000 Z:I");
    assert_reply(second, "T E:55000 Z:I");
}

TEST(a_connection_may_use_more_queues_than_it_keeps_open) {
    put_zeros(1);
    int client = log_in();
    ask(client, "BEGIN; " DEQUEUE);
    for (int i = 0; i < 260; i++) {
        char sql[64];
        snprintf(sql, sizeof sql, "SELECT dequeue('other%d', 0)", i % 259);
        assert_non_null(strstr(ask(client, sql), "D:NULL"));
    }
    ask(client, "COMMIT");
    assert_int_equal(served_stats("q").settled, 1);
}

TEST(a_reply_that_is_not_read_is_not_settled) {
    restart_server((tq_server_options){.stall_seconds = 3600});
    put_zeros(500000);
    put_zeros(1);
    int deaf = log_in();
    send_query(deaf, DEQUEUE "; " DEQUEUE);
    tq_queue_stats stats = served_stats("q");
    assert_true(stats.held == 1 && stats.waiting == 1);
    hang_up(deaf);
    assert_int_equal(served_stats("q").waiting, 2);
    assert_int_equal(strlen(ask(log_in(), DEQUEUE)), strlen(ROW("{}")) + 2 * 500000 - 1);
    assert_int_equal(served_stats("q").settled, 1);
}

TEST(a_client_that_stops_reading_is_dropped) {
    restart_server((tq_server_options){.stall_seconds = 0.02});
    put_zeros(500000);
    send_query(log_in(), DEQUEUE);
    while (served_stats("q").redelivered == 0)
        usleep(2000);
    assert_int_equal(served_stats("q").waiting, 1);
}

TEST(stopping_tells_clients_and_gives_back) {
    put_zeros(1);
    put_zeros(2);
    int holder = log_in();
    ask(holder, "BEGIN; " DEQUEUE);
    int waiter = park(DEQUEUE "; " DEQUEUE);
    restart_server((tq_server_options){0});
    assert_reply(holder, "E:57P01 EOF");
    assert_reply(waiter, "E:57P01 EOF");
    assert_int_equal(served_stats("q").waiting, 2);
}

/* A driver drops a row if an error, such as a shutdown's, comes before the ReadyForQuery. */
TEST(a_large_reply_is_released_with_its_end) {
    static const char messages[] = "P\0\0\0\33\0" DEQUEUE "\0\0\0"
                                   "B\0\0\0\14\0\0\0\0\0\0\0\0"
                                   "E\0\0\0\11\0\0\0\0\0"
                                   "S\0\0\0\4S\0\0\0\4";
    put_zeros(TQ_OUTPUT_HIGH_WATER);
    tq_session session;
    tq_session_init(&session, &(tq_service){0}, (tq_origin){0}, NULL);
    session.phase = TQ_SERVING;
    tq_write_bytes(&session.in, BYTES(messages));
    assert_int_equal(tq_session_advance(&session), TQ_NEEDS_FLUSH);
    static const char end[] = "SELECT 1\0Z\0\0\0\5I";
    assert_memory_equal(session.out.items + session.out_released - (sizeof end - 1), end,
                        sizeof end - 1);
    tq_session_destroy(&session, false);
}

TEST(a_process_stopped_inside_a_queue_does_not_stop_the_server) {
    tq_queue *queue;
    assert_ok(tq_queue_open("q", NULL, &queue));
    assert_ok(tq_await_lock(tq_segment_of(queue), TQ_PUT_LOCK));
    int client = log_in();
    assert_refuses(client, "SELECT close_queue('q')", "55P03");
    tq_unlock(tq_segment_of(queue), TQ_PUT_LOCK);
    assert_gives(client, "SELECT close_queue('q')", "t");
    tq_queue_release(queue);
}

TEST(many_waiters_each_get_one_item) {
    enum { CROWD = 300 };
    int clients[CROWD], producer = log_in();
    for (int i = 0; i < CROWD; i++)
        send_query(clients[i] = log_in(), "SELECT dequeue_int4('q')");
    for (int i = 0; i < CROWD; i++) {
        char sql[64];
        snprintf(sql, sizeof sql, "SELECT enqueue('q', %d)", i);
        assert_gives(producer, sql, "t");
    }
    bool seen[CROWD] = {0};
    for (int i = 0, item; i < CROWD; i++) {
        assert_int_equal(sscanf(reply(clients[i]), "T D:{%d}", &item), 1);
        assert_false(seen[item]);
        seen[item] = true;
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_QUEUE(waiters_are_served_in_order),
        WITH_QUEUE(a_full_queue_parks_its_producer),
        WITH_QUEUE(timeouts_and_cancels_end_a_wait_and_take_nothing),
        WITH_QUEUE(a_client_that_leaves_while_waiting_takes_nothing),
        WITH_QUEUE(what_follows_a_waiting_call_waits_too),
        WITH_QUEUE(a_transaction_holds_its_items_until_commit),
        WITH_QUEUE(an_item_that_is_always_rolled_back_is_set_aside),
        WITH_QUEUE(the_end_waits_for_those_that_hold_items),
        WITH_QUEUE(a_holder_that_waits_is_not_stuck_behind_those_that_wait_for_it),
        WITH_QUEUE(a_waiter_that_holds_items_keeps_its_place_in_line),
        WITH_QUEUE(a_holder_does_not_wait_for_itself),
        WITH_QUEUE(dropping_a_queue_ends_every_wait_on_it),
        WITH_QUEUE(a_connection_may_use_more_queues_than_it_keeps_open),
        WITH_QUEUE(a_reply_that_is_not_read_is_not_settled),
        WITH_QUEUE(a_client_that_stops_reading_is_dropped),
        WITH_QUEUE(stopping_tells_clients_and_gives_back),
        WITH_QUEUE(a_large_reply_is_released_with_its_end),
        WITH_QUEUE(a_process_stopped_inside_a_queue_does_not_stop_the_server),
        WITH_QUEUE(many_waiters_each_get_one_item),
    };
    return run_with_and_without_uring(tests, NULL, NULL);
}
