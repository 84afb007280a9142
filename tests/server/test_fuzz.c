/* Sessions with no socket: damaged input, failing allocations, and who may log in. */
#include "server/client.h"
#include "server/fuzz.h"
#include "server/loop.h"
#include "support/allocations.h"

#include <stdlib.h>

static size_t count_seeds(void) {
    size_t count = 0;
    while (fuzz_seeds[count].length)
        count++;
    return count;
}

/* Changes a byte, cuts a piece out, or splices in a piece of another seed. */
static size_t mutate(char *input, size_t length, uint64_t *seed) {
    size_t at = 1 + next_random(seed) % (length - 1), span = 1 + next_random(seed) % 8;
    tq_slice other = fuzz_seeds[next_random(seed) % count_seeds()];
    switch (next_random(seed) % 3) {
    case 0:
        input[at] = (char)(next_random(seed) % 2 ? next_random(seed) : input[at] + span - 4);
        return length;
    case 1:
        span = TQ_MIN(span, length - at - 1);
        memmove(input + at, input + at + span, length - at - span);
        return length - span;
    default:
        memmove(input + at + span, input + at, length - at);
        memcpy(input + at, other.start + next_random(seed) % (other.length - span), span);
        return length + span;
    }
}

TEST(damaged_input_gets_whole_replies) {
    uint64_t seed = 1;
    for (size_t i = 0; i < 4000; i++) {
        char input[256];
        tq_slice original = fuzz_seeds[i % count_seeds()];
        memcpy(input, original.start, original.length);
        size_t length = original.length;
        for (size_t changes = i / count_seeds() % 4; changes > 0; changes--)
            length = mutate(input, length, &seed);
        assert_int_equal(LLVMFuzzerTestOneInput((const uint8_t *)input, length), 0);
    }
}

/* The item is settled if its reply was written, and otherwise still waits. */
static tq_status dequeue_one(void *queue) {
    static char room[4096];
    tq_buffer replies = {room, .room = sizeof room};
    converse(tq_slice_of("QSELECT enqueue('q', ARRAY[7]); BEGIN; SELECT dequeue('q'); COMMIT; "
                         "SELECT * FROM queues"),
             &replies);
    bool delivered =
        memmem(room, replies.count, "{7}", 3) && memmem(room, replies.count, "COMMIT", 6);
    static uint64_t settled;
    settled += delivered;
    tq_queue_stats stats;
    assert_ok(tq_queue_get_stats(queue, &stats));
    assert_true(stats.settled == settled && stats.held == 0);
    return delivered ? TQ_OK : TQ_NO_MEMORY;
}

static tq_status run_seed(void *seed) {
    static char room[4096];
    converse(*(const tq_slice *)seed, &(tq_buffer){room, .room = sizeof room});
    return TQ_OK;
}

static tq_status start_and_stop(void *context) {
    (void)context;
    tq_server *started;
    TQ_TRY(tq_server_start(&(tq_server_options){.port = 1}, &started));
    tq_server_stop(started);
    return TQ_OK;
}

TEST(running_out_of_memory_loses_nothing) {
    tq_queue *queue;
    assert_ok(tq_queue_open("q", &(tq_queue_options){.capacity = 1024}, &queue));
    fail_each_allocation(dequeue_one, queue);
    tq_queue_release(queue);
    for (const tq_slice *seed = fuzz_seeds; seed->length; seed++)
        fail_each_allocation(run_seed, (void *)seed);
    fail_each_allocation(start_and_stop, NULL);
}

static void assert_refused(tq_origin origin, const char *bytes, size_t length, const char *why) {
    tq_session session;
    tq_session_init(&session, &(tq_service){.max_connections = 1}, origin, NULL);
    tq_write_bytes(&session.in, bytes, length);
    assert_int_equal(tq_session_advance(&session), TQ_NEEDS_CLOSING);
    assert_int_equal(*session.out.items, 'E');
    assert_non_null(memmem(session.out.items, session.out_released, why, strlen(why)));
    tq_session_destroy(&session, false);
}

#define STARTUP "\0\0\0\11\0\3\0\0\0"

TEST(the_origin_decides_who_is_refused) {
    assert_refused((tq_origin){.is_other_user = true}, BYTES(STARTUP), "only the user who");
    tq_origin afar = {.needs_password = true, .offers_tls = true, .needs_tls = true};
    assert_refused(afar, BYTES(STARTUP), "needs TLS");
    /* Clear text behind the request for TLS. */
    assert_refused(afar, BYTES("\0\0\0\10\x04\xd2\x16\x2f" STARTUP), "out of turn");
}

/* Addresses are only read here: no socket is opened. */
TEST(only_loopback_may_go_without_tls) {
    static const char *const hosts[] = {"127.0.0.1", "127.9.9.9", "::1",
                                        "0.0.0.0",   "::",        "192.0.2.1"};
    for (size_t i = 0; i < TQ_COUNT_OF(hosts); i++) {
        struct addrinfo *all;
        assert_int_equal(
            getaddrinfo(hosts[i], "0", &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &all), 0);
        assert_status(tq_check_stays_local(hosts[i], all), i < 3 ? TQ_OK : TQ_INVALID);
        freeaddrinfo(all);
    }
}

#define IN_SCRATCH(test) cmocka_unit_test_setup_teardown(test, make_scratch, remove_scratch)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(damaged_input_gets_whole_replies),
        IN_SCRATCH(running_out_of_memory_loses_nothing),
        cmocka_unit_test(the_origin_decides_who_is_refused),
        cmocka_unit_test(only_loopback_may_go_without_tls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
