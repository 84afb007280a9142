/* Programs on shared queues: laws 3, 4 and 7 across processes. */
#include "cli/shell.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define WORK "tenq run work.tq --plugin \"$TENQ_BUILD/tests/cli/plugin.so\""

/* The programs may use the shared queues "jobs" and "results", and the private one "inner". */
static void save_worker(const char *programs) {
    char text[1024];
    snprintf(text, sizeof text,
             "queue jobs(shared=true); queue results(shared=true); queue inner\n%s", programs);
    save_text("work.tq", text);
}

static void run_formatted(const char *format, int number) {
    char line[512];
    snprintf(line, sizeof line, format, number);
    assert_outputs(line, "");
}

/* The numbers from 1 to `count`, and then the end. "results" has room for all, several times. */
static void put_jobs(int count) {
    run_formatted("tenq create results --capacity 200000; tenq create jobs --capacity 200000; "
                  "seq %d | tenq put jobs --close",
                  count);
}

static void assert_results_exact(int count) {
    run_formatted("seq %d >all; tenq get results | sort -n | cmp - all", count);
}

static tq_queue_stats stats_of(const char *name) {
    tq_queue_report *report;
    assert_ok(tq_queue_inspect(name, &report));
    tq_queue_stats stats = report->stats;
    free(report);
    return stats;
}

static int holders_of(const char *name) {
    tq_queue_report *report;
    assert_ok(tq_queue_inspect(name, &report));
    int holders = 0;
    for (size_t i = 0; i < report->member_count; i++)
        holders += report->members[i].held > 0;
    free(report);
    return holders;
}

static void put_id(tq_queue *queue, int64_t id) {
    tq_tensor *job;
    assert_ok(tq_tensor_from(TQ_INT64, 0, NULL, &id, &job));
    assert_ok(tq_queue_put(queue, tq_item_of(job), 0));
}

static void await_settled(const char *name, uint64_t count) {
    /* The limit only turns a hang into a failure. */
    for (int turns = 0; stats_of(name).settled < count; turns++) {
        assert_true(turns < 600000);
        usleep(100);
    }
}

static void assert_ends_with(pid_t process, int status) {
    outcome result = shell_finish(process);
    if (result.status != status)
        fail_msg("expected %d, got %d and:\n%s", status, result.status, result.err);
}

/* ---- Law 3 ---- */

TEST(a_dequeue_reads_in_place) {
    save_worker("program p { print_mapping(dequeue(jobs)) }");
    assert_exits("echo [$(seq -s , 1000)] | tenq put jobs --close; " WORK, 0, "/queues/");
}

/* Each worker starts with a backlog, and is killed soon after its first steps. */
static void assert_kills_lose_nothing(const char *programs, const char *collect) {
    enum { KILLS = 6, ROUND = 3000 };
    save_worker(programs);
    assert_outputs("tenq create results --capacity 200000; "
                   "tenq create jobs --capacity 200000 --max-deliveries 99",
                   "");
    tq_queue *jobs;
    assert_ok(tq_queue_open("jobs", NULL, &jobs));
    int64_t id = 0;
    for (int round = 0; round < KILLS; round++) {
        for (uint64_t count = stats_of("jobs").waiting; count < ROUND; count++)
            put_id(jobs, ++id);
        uint64_t before = stats_of("jobs").settled;
        pid_t worker = shell_start("exec " WORK);
        await_settled("jobs", before + 100 + 50 * round);
        kill(worker, SIGKILL);
        assert_ends_with(worker, -SIGKILL);
    }
    assert_ok(tq_queue_finish(jobs));
    tq_queue_release(jobs);
    assert_exits(WORK, 0, "");
    assert_outputs(collect, "");
    run_formatted("seq %d >all; tenq get results | sort -nu | cmp - all", (int)id);
}

#define FROM_FILE "tenq put results out.npy --close"

TEST(kills_lose_no_row_of_a_file) {
    assert_kills_lose_nothing("program p { write('out.npy', dequeue(jobs), append=true) }",
                              FROM_FILE);
}

TEST(kills_lose_no_item_for_another_queue) {
    assert_kills_lose_nothing("program p { enqueue(results, dequeue(jobs)) }", "");
}

TEST(kills_lose_nothing_in_a_private_queue) {
    assert_kills_lose_nothing("program a { enqueue(inner, dequeue(jobs)) }\n"
                              "program b { write('out.npy', dequeue(inner), append=true) }",
                              FROM_FILE);
}

TEST(an_item_is_held_until_the_last_program_is_done_with_it) {
    put_jobs(3);
    save_worker("program a { enqueue(inner, dequeue(jobs, batch=3), split=true); print('sent') }\n"
                "program b { enqueue(results, hold(dequeue(inner))) }");
    pid_t worker = shell_start("exec " WORK);
    await_text("stdout", "sent");
    assert_int_equal(stats_of("jobs").held, 3);
    kill(worker, SIGKILL);
    shell_finish(worker);
    assert_false(stats_of("results").closed);
    assert_exits("touch go; " WORK, 0, "");
    assert_results_exact(3);
}

TEST(a_run_of_n_steps_takes_exactly_n) {
    put_jobs(100);
    save_worker("program p { print(dequeue(jobs)) }");
    assert_outputs(WORK " --steps 3", "1\n2\n3\n");
    save_worker("program a { enqueue(inner, dequeue(jobs, batch=2)) }\n"
                "program b { print(dequeue(inner)) }");
    assert_outputs(WORK " --steps 2", "[4,5]\n[6,7]\n");
    assert_listed("jobs", "\"waiting\":93,\"held\":0,\"put\":100,\"settled\":7,\"redelivered\":0");
}

/* ---- Sharing ---- */

static void assert_stuck_worker_holds(const char *programs, uint64_t most) {
    put_jobs(1000);
    save_worker(programs);
    save_text("quick.tq", "queue jobs(shared=true); queue results(shared=true)\n"
                          "program p { enqueue(results, dequeue(jobs)) }");
    pid_t slow = shell_start("exec " WORK);
    await_text("stderr", "holding");
    pid_t quick = shell_beside("exec tenq run quick.tq");
    await_settled("jobs", 1000 - most);
    assert_false(stats_of("results").closed);
    save_text("go", "");
    assert_ends_with(slow, 0);
    assert_ends_with(quick, 0);
    assert_results_exact(1000);
}

TEST(a_slow_worker_leaves_the_load_to_others) {
    assert_stuck_worker_holds("program p { enqueue(results, hold(dequeue(jobs))) }", 32);
}

TEST(prefetch_limits_what_a_worker_holds) {
    assert_stuck_worker_holds("program p { enqueue(results, hold(dequeue(jobs, prefetch=1))) }", 1);
}

TEST(workers_with_short_last_batches_all_finish_and_the_last_closes) {
    enum { WORKERS = 3 };
    save_worker("program p { enqueue(results, dequeue(jobs, batch=32), split=true) }");
    assert_outputs("tenq create results --capacity 20000", "");
    tq_queue *jobs;
    assert_ok(tq_queue_open("jobs", NULL, &jobs));
    pid_t workers[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        workers[i] = shell_beside("exec " WORK);
    await_listed("results", "\"processes\":3");
    /* Whoever gets a whole batch goes on, so sooner or later each holds a part of one. */
    int count = 0;
    while (holders_of("jobs") < WORKERS) {
        assert_true(count < 20000);
        put_id(jobs, ++count);
        while (stats_of("jobs").waiting > 0)
            usleep(100);
    }
    assert_ok(tq_queue_finish(jobs));
    tq_queue_release(jobs);
    for (int i = 0; i < WORKERS; i++)
        assert_ends_with(workers[i], 0);
    assert_results_exact(count);
}

TEST(a_batch_may_exceed_the_capacity) {
    save_worker("program p { print(sum(dequeue(jobs, batch=32) > 0)) }");
    assert_outputs("tenq create jobs --capacity 1; seq 70 | tenq put jobs --close & " WORK
                   "; wait $!",
                   "32\n32\n6\n");
}

TEST(a_batch_that_can_never_fit_is_an_error) {
    save_worker("program p { print(dequeue(jobs, batch=1000)) }");
    assert_exits("tenq create jobs --bytes 64K; echo [$(seq -s , 99)] | tenq put jobs; " WORK, 1,
                 "can never fit");
    assert_int_equal(stats_of("jobs").waiting, 1);
}

TEST(a_waiting_program_holds_no_worker) {
    save_worker("program a { enqueue(results, dequeue(jobs)) }\n"
                "program b { print(dequeue(results)) }");
    pid_t worker = shell_start("exec " WORK " --threads 1");
    assert_ends_with(shell_beside("echo 7 | tenq put results"), 0);
    await_text("stdout", "7");
    assert_ends_with(shell_beside("echo 8 | tenq put jobs --close"), 0);
    assert_string_equal(shell_finish(worker).out, "7\n8\n");
}

/* ---- Law 4 ---- */

/* At 2 deliveries, an innocent item that was blamed once more would be set aside too. */
static void assert_sets_13_aside(const char *programs, int status) {
    assert_outputs("tenq create jobs --max-deliveries 2", "");
    put_jobs(40);
    save_worker(programs);
    for (int delivery = 0; delivery < 2; delivery++)
        assert_ends_with(shell_start("exec " WORK), status);
    const char *report = "1 item was set aside after failing at every delivery\n"
                         "to get what was set aside: tenq get --failed jobs\n";
    assert_exits(WORK, 1, report);
    assert_exits("tenq get jobs", 1, report);
    assert_outputs("tenq get jobs --failed && tenq get jobs --failed", "13\n");
    assert_exits("seq 40 | grep -v ^13 >all; "
                 "tenq get results | sort -nu | cmp - all",
                 0, "");
}

TEST(an_item_that_kills_its_worker_is_set_aside_alone) {
    assert_sets_13_aside("program p { enqueue(results, die_at_13(dequeue(jobs))) }", -SIGKILL);
}

TEST(so_is_one_in_a_batch) {
    assert_sets_13_aside(
        "program p { enqueue(results, die_at_13(dequeue(jobs, batch=8)), split=true) }", -SIGKILL);
}

TEST(so_is_one_that_kills_a_later_program) {
    assert_sets_13_aside("program a { enqueue(inner, dequeue(jobs)) }\n"
                         "program b { enqueue(results, die_at_13(dequeue(inner))) }",
                         -SIGKILL);
}

TEST(so_is_one_that_makes_an_op_fail) {
    assert_sets_13_aside("program p { enqueue(results, fail_at_13(dequeue(jobs))) }", 1);
}

/* ---- Law 7 ---- */

TEST(ctrl_c_leaves_the_output_open_and_repeats_nothing) {
    save_worker("program p { enqueue(results, dequeue(jobs)) }");
    assert_outputs("tenq create jobs; tenq create results --capacity 20000", "");
    pid_t worker = shell_start("exec " WORK), producer = shell_beside("seq 20000 | tenq put jobs");
    await_settled("jobs", 100);
    kill(worker, SIGINT);
    assert_ends_with(worker, 130);
    assert_false(stats_of("results").closed);
    worker = shell_start("exec " WORK);
    assert_ends_with(producer, 0);
    assert_ends_with(shell_beside("tenq close jobs"), 0);
    assert_ends_with(worker, 0);
    assert_results_exact(20000);
}

TEST(a_failure_leaves_the_output_open_and_gives_back_the_rest) {
    put_jobs(40);
    save_worker("program p { enqueue(results, fail_at_13(dequeue(jobs))) }");
    assert_exits(WORK, 1, "unlucky");
    assert_false(stats_of("results").closed);
    assert_int_equal(stats_of("results").waiting, 12);
    save_worker("program p { enqueue(results, dequeue(jobs)) }");
    assert_outputs(WORK, "");
    assert_results_exact(40);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(a_dequeue_reads_in_place),
        IN_SCRATCH(kills_lose_no_row_of_a_file),
        IN_SCRATCH(kills_lose_no_item_for_another_queue),
        IN_SCRATCH(kills_lose_nothing_in_a_private_queue),
        IN_SCRATCH(an_item_is_held_until_the_last_program_is_done_with_it),
        IN_SCRATCH(a_run_of_n_steps_takes_exactly_n),
        IN_SCRATCH(a_slow_worker_leaves_the_load_to_others),
        IN_SCRATCH(prefetch_limits_what_a_worker_holds),
        IN_SCRATCH(workers_with_short_last_batches_all_finish_and_the_last_closes),
        IN_SCRATCH(a_batch_may_exceed_the_capacity),
        IN_SCRATCH(a_batch_that_can_never_fit_is_an_error),
        IN_SCRATCH(a_waiting_program_holds_no_worker),
        IN_SCRATCH(an_item_that_kills_its_worker_is_set_aside_alone),
        IN_SCRATCH(so_is_one_in_a_batch),
        IN_SCRATCH(so_is_one_that_kills_a_later_program),
        IN_SCRATCH(so_is_one_that_makes_an_op_fail),
        IN_SCRATCH(ctrl_c_leaves_the_output_open_and_repeats_nothing),
        IN_SCRATCH(a_failure_leaves_the_output_open_and_gives_back_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
