/* tenq create, close, reopen, rm and ls. */
#include "cli/shell.h"

#define HEADINGS "CAPACITY  WAITING  HELD  PUT  SETTLED  REDELIVERED  FAILED  DROPPED  STATE\n"

TEST(ls_shows_the_counters) {
    assert_outputs("tenq ls --json; tenq ls", "[]\nNAME  " HEADINGS);
    assert_outputs("tenq create tap --capacity 2 --drop-oldest && seq 5 | tenq put tap && "
                   "seq 3 | tenq put 音声です --close && tenq get 音声です -n 1 && tenq ls",
                   "1\n"
                   "NAME      " HEADINGS
                   "tap              2        2     0    5        0            0       0        3"
                   "  open\n"
                   "音声です        64        2     0    3        1            0       0        0"
                   "  closed\n");
    assert_listed("tap", "\"capacity\":2,\"waiting\":2,\"held\":0,\"put\":5,\"settled\":0,"
                         "\"redelivered\":0,\"failed\":0,\"dropped\":3,\"closed\":false");
    assert_exits("tenq ls >/dev/full", 1, "No space left");
}

TEST(settings_replace_defaults_and_must_agree) {
    assert_outputs("seq 2 | tenq put q && "
                   "tenq create q --bytes 1.5M --producers 2 --max-deliveries 7 && "
                   "tenq create q --producers 2 && tenq get q -n 2",
                   "1\n2\n");
    assert_listed("q", "\"bytes\":1572864,\"producers\":2,\"finished\":0,\"max_deliveries\":7");
    assert_exits("tenq create q --producers 3", 1, "producers=2, which disagrees with producers=3");
}

TEST(an_ended_queue_says_how_to_reopen_it) {
    const char *advice = "queue 'my q' has already ended; to start another stream: "
                         "tenq reopen my\\ q\n";
    assert_outputs("echo 1 | tenq put 'my q' && tenq close 'my q'", "");
    assert_exits("echo 2 | tenq put 'my q'", 1, advice);
    assert_outputs("tenq get 'my q'", "1\n");
    assert_exits("tenq get 'my q'", 0, advice);
    assert_exits("tenq close 'my q'", 0, advice);
    assert_exits("tenq create 'my q'", 0, advice);
    save_text("reads.tq", "queue q(url='my q'); program p { print(dequeue(q)) }");
    save_text("feeds.tq", "queue q(url='my q'); program p { enqueue(q, 3) }");
    assert_exits("tenq run reads.tq", 0, advice);
    assert_exits("tenq run feeds.tq", 1, advice);
    assert_outputs("tenq reopen my\\ q && tenq reopen my\\ q && tenq run feeds.tq && "
                   "tenq run reads.tq",
                   "3\n");
}

TEST(rm_keeps_items_unless_forced) {
    assert_exits("echo 1 | tenq put q; tenq rm q", 1, "--force");
    assert_outputs("tenq rm q --force && tenq create r && tenq rm r && ls -A queues", "");
    assert_exits("tenq rm q", 1, "queue 'q': there is no such queue");
    assert_exits("tenq close q", 1, "no such queue");
    assert_exits("tenq reopen q", 1, "no such queue");
    assert_exits("tenq get q --failed", 1, "no such queue");
}

TEST(rm_wakes_those_who_wait) {
    pid_t getter = shell_start("exec tenq get empty"),
          putter = shell_beside("seq 99 | tenq put full");
    await_listed("empty", "\"processes\":1");
    await_listed("full", "\"waiting\":64");
    assert_ok(tq_queue_remove("empty", false));
    assert_ok(tq_queue_remove("full", true));
    outcome result = shell_finish(getter);
    assert_int_equal(result.status, 1);
    assert_non_null(strstr(result.err, "removed"));
    result = shell_finish(putter);
    assert_int_equal(result.status, 1);
    assert_non_null(strstr(result.err, "removed"));
}

TEST(a_name_stays_in_its_folder_and_stays_text) {
    assert_exits("tenq create ../q", 1, "cannot start with a dot");
    assert_exits("tenq create a/q", 1, "slash");
    assert_exits("tenq create ''", 1, "cannot be empty");
    assert_exits("tenq create \"$(printf '\\033[2J')\"", 1, "queue '\\x1b[2J'");
    assert_outputs("tenq create \"$(printf 'a\"\\\\\\302\\233\\377\\342\\200\\256')\"", "");
    assert_outputs("tenq ls | tail -n 1 | cut -d ' ' -f 1",
                   "a\"\\\\xc2\\x9b\\xff\\xe2\\x80\\xae\n");
    assert_outputs("tenq ls --json | cut -d , -f 1",
                   "[{\"name\":\"a\\\"\\\\\\u009b\\udcff\\u202e\"\n");
}

TEST(a_damaged_queue_hides_no_other_and_can_be_removed) {
    outcome result =
        assert_exits("tenq create good; seq 9999 >queues/bad.queue; tenq ls", 1, "queue 'bad'");
    assert_non_null(strstr(result.out, "good"));
    assert_exits("tenq get bad", 1, "queue 'bad'");
    assert_outputs("tenq rm bad --force && ls queues", "good.queue\n");
}

TEST(a_closed_stream_harms_no_queue) {
    assert_exits("printf '1\\nx\\n' | tenq put q >&- 2>&-", 1, "");
    assert_exits("tenq put q <&-", 1, "standard input");
    assert_exits("tenq get q >&-", 1, "standard output");
    assert_outputs("tenq get q -n 1", "1\n");
}

TEST(wrong_usage_exits_with_2_and_makes_nothing) {
    assert_exits("tenq create", 2, "a queue's name is needed");
    assert_exits("tenq close a b", 2, "Too many arguments");
    assert_exits("tenq put q a.npy b.npy", 2, "Too many arguments");
    assert_exits("tenq create q --capacity 0", 2, "--capacity takes a whole number");
    assert_exits("tenq create q --bytes lots", 2, "not a size");
    assert_exits("tenq put q --dtype flaot32", 2, "float32");
    assert_exits("tenq get q --timeout 5s", 2, "--timeout takes seconds");
    assert_exits("tenq get q --append", 2, "need -o FILE");
    assert_exits("tenq get q -o a --append --overwrite", 2, "not both");
    assert_exits("tenq put q absent.npy", 1, "absent.npy");
    assert_exits("tenq get q -o absent/a.npy", 1, "absent/a.npy");
    assert_outputs("tenq ls --json", "[]\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(ls_shows_the_counters),
        IN_SCRATCH(settings_replace_defaults_and_must_agree),
        IN_SCRATCH(an_ended_queue_says_how_to_reopen_it),
        IN_SCRATCH(rm_keeps_items_unless_forced),
        IN_SCRATCH(rm_wakes_those_who_wait),
        IN_SCRATCH(a_name_stays_in_its_folder_and_stays_text),
        IN_SCRATCH(a_damaged_queue_hides_no_other_and_can_be_removed),
        IN_SCRATCH(a_closed_stream_harms_no_queue),
        IN_SCRATCH(wrong_usage_exits_with_2_and_makes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
