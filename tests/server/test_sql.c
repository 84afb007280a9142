/* The grammar, the types and the functions. */
#include "server/client.h"
#include "server/sql/value.h"

#include <stdio.h>
#include <stdlib.h>

TEST(expressions_have_their_values) {
    static const char *const cases[][2] = {
        {"1, -2, 3000000000, 1.5, 1e3", "1|-2|3000000000|1.5|1000"},
        {"-9223372036854775808, - -3, -(4), +5", "-9223372036854775808|3|-4|5"},
        {"'it''s', E'a\\\\b\\'', 'q' || 7 || 'x', NULL, 'a' || NULL", "it's|a\\b'|q7x|NULL|NULL"},
        {"TRUE, 'off'::bool, 2.5::int4, 2.5::float8::int4, CAST('7' AS bigint)", "t|f|3|2|7"},
        {"0.1::real, 0.1::real::double precision, '-inf'::float4, ' nan '::float8",
         "0.1|0.10000000149011612|-Infinity|NaN"},
        {"ARRAY[[1,2],[3,4]], ARRAY[ARRAY[1.5],ARRAY[2]], ARRAY[]::int4[]",
         "{{1,2},{3,4}}|{{1.5},{2}}|{}"},
        {"' { {\"1\", 2} , {3,4} } '::int2[][], '[0:1]={t,f}'::bool[]", "{{1,2},{3,4}}|{t,f}"},
        {"'\\x00 fF'::bytea, 'a\\\\\\001'::bytea", "\\x00ff|\\x615c01"},
        {"/* a /* nested */ comment */ 1 AS \"x\"\"y\" -- and another", "1"},
    };
    int client = log_in();
    for (size_t i = 0; i < TQ_COUNT_OF(cases); i++) {
        char sql[256], expected[256];
        snprintf(sql, sizeof sql, "sElEcT %s", cases[i][0]);
        snprintf(expected, sizeof expected, ROW("%s"), cases[i][1]);
        assert_asks(client, sql, expected);
    }
    assert_gives(client, "\xef\xbb\xbfSELECT\r\n1;;\r\n", "1");
    assert_asks(client, "; -- ping", "I Z:I");
}

TEST(mistakes_have_a_sqlstate_and_the_connection_lives_on) {
    static const char *const cases[][3] = {
        {"SELEC 1", "42601", "SELECT dequeue('q')"},
        {"SELECT 'open", "42601", "unclosed"},
        {"SELECT 1 /* open", "42601", "unclosed"},
        {"SELECT 1 + 1", "42601", "near \"+\""},
        {"SELECT enqueue('q', 1); SELEC", "42601", "SELEC"},
        {"INSERT INTO q VALUES (1)", "0A000", "SELECT enqueue("},
        {"SAVEPOINT s", "0A000", "SAVEPOINT"},
        {"TRUNCATE q", "0A000", "TRUNCATE"},
        {"SELECT enqueue('q', dequeue('q'))", "0A000", "one call"},
        {"SELECT dequeue('q'), dequeue('q')", "0A000", "separate"},
        {"SELECT * FROM queues WHERE waiting > 0", "0A000", "WHERE name"},
        {"SELECT c.oid FROM pg_catalog.pg_class c", "42P01", "pg_class"},
        {"SELECT size FROM queues", "42703", "size"},
        {"SELECT dequeue(q)", "42703", "single quotes"},
        {"SELECT deqeue('q')", "42883", "did you mean 'dequeue'"},
        {"SELECT dequeue()", "42883", "at least 1"},
        {"SELECT dequeue('q', 1, 2)", "42883", "at most 2"},
        {"SELECT dequeue($1)", "42P02", "$1"},
        {"SELECT dequeue(NULL)", "22004", "argument 1"},
        {"SELECT dequeue('q', -1)", "22023", "negative"},
        {"SELECT dequeue('../q')", "22023", "name"},
        {"SELECT enqueue('q', '{1,NULL}')", "22004", "NULL"},
        {"SELECT enqueue('q', ARRAY[1,NULL])", "22004", "NULL"},
        {"SELECT enqueue('q', '{{1},{2,3}}')", "22P02", "differ in length"},
        {"SELECT enqueue('q', '[1,2]')", "22P02", "ARRAY[1,2]"},
        {"SELECT enqueue('q', '{1,\xff}')", "22P02", "\"?\""},
        {"SELECT enqueue('q', ARRAY[[1],[2,3]])", "2202E", "one shape"},
        {"SELECT enqueue('q', '{{{{{{{1}}}}}}}')", "54000", "6 dimensions"},
        {"SELECT enqueue('q', ARRAY[1e39]::float4[])", "22003", "1e39"},
        {"SELECT enqueue('q', ARRAY[40000]::int2[])", "22003", "40000"},
        {"SELECT '9007199254740993'::numeric::int8", "22003", "as an integer"},
        {"SELECT enqueue('q', '\\x00'::bytea)", "42804", "bytea"},
        {"SELECT enqueue_npy('q', '\\x00')", "22023", ".npy"},
        {"SELECT 1::money", "42704", "money"},
        {"SELECT create_queue('q', 9)", "42710", "capacity"},
        {"SELECT create_queue('r', 0)", "22023", "capacity"},
        {"SELECT close_queue('r')", "42704", "no such queue"},
        {"SET work_mem = 1", "42704", "work_mem"},
        {"SET statement_timeout = 'soon'", "22023", "500ms"},
        {"SET client_encoding TO 'LATIN1'", "0A000", "UTF8"},
        {"DEALLOCATE s", "26000", "\"s\""},
    };
    int client = log_in();
    for (size_t i = 0; i < TQ_COUNT_OF(cases); i++) {
        const char *got = ask(client, cases[i][0]);
        if (!strstr(got, cases[i][1]) || !strstr(latest_report, cases[i][2]))
            fail_msg("%s\ngave %s: %s", cases[i][0], got, latest_report);
    }
    assert_gives(client, "SELECT name, put FROM queues", "q|0");
}

TEST(the_argument_decides_the_dtype) {
    static const struct {
        const char *value;
        tq_dtype dtype;
        int rank;
    } cases[] = {
        {"'{1}'", TQ_FLOAT32, 1},          {"ARRAY[1, 2.5]", TQ_FLOAT32, 1},
        {"ARRAY[[1]]", TQ_INT32, 2},       {"ARRAY[1, 1::float8]", TQ_FLOAT64, 1},
        {"ARRAY[true]", TQ_BOOL, 1},       {"ARRAY[-3000000000]", TQ_INT64, 1},
        {"'{1}'::int2[]", TQ_INT16, 1},    {"-7", TQ_INT32, 0},
        {"'{}'::float8[]", TQ_FLOAT64, 1}, {"0.5", TQ_FLOAT32, 0},
    };
    int client = log_in();
    tq_queue *queue;
    assert_ok(tq_queue_open("q", NULL, &queue));
    for (size_t i = 0; i < TQ_COUNT_OF(cases); i++) {
        char sql[128];
        snprintf(sql, sizeof sql, "SELECT enqueue('q', %s)", cases[i].value);
        assert_gives(client, sql, "t");
        tq_item *item;
        assert_ok(tq_queue_get(queue, &item, 0));
        assert_int_equal(tq_tensor_dtype(tq_item_tensor(item)), cases[i].dtype);
        assert_int_equal(tq_tensor_rank(tq_item_tensor(item)), cases[i].rank);
        tq_item_release(item);
    }
    tq_queue_release(queue);
}

TEST(an_item_that_would_lose_values_stays) {
    static const char *const cases[][5] = {
        {"0.1::float8", "dequeue", "dequeue_float8", "{0.1}"},
        {"16777217", "dequeue", "dequeue_int8", "{16777217}"},
        {"9007199254740993", "dequeue_float8", "dequeue_int8", "{9007199254740993}"},
        {"9223372036854775807", "dequeue", "dequeue_int8", "{9223372036854775807}"},
        {"3000000000", "dequeue_int4", "dequeue_float8", "{3000000000}"},
        {"'{1,NaN}'", "dequeue_int8", "dequeue_float8", "{1,NaN}"},
        {"ARRAY[1,2]::float8[]", "dequeue_bool", "dequeue_int4", "{1,2}"},
    };
    int client = log_in();
    for (size_t i = 0; i < TQ_COUNT_OF(cases); i++) {
        char sql[128], expected[128];
        snprintf(sql, sizeof sql, "SELECT enqueue('q', %s); SELECT %s('q')", cases[i][0],
                 cases[i][1]);
        assert_refuses(client, sql, "42804");
        snprintf(sql, sizeof sql, "SELECT * FROM %s('q')", cases[i][2]);
        snprintf(expected, sizeof expected, ROW("%s"), cases[i][3]);
        assert_asks(client, sql, expected);
    }
    assert_int_equal(served_stats("q").redelivered, 0);
}

TEST(what_sql_cannot_express_stays) {
    tq_queue *queue;
    tq_tensor *tensor;
    tq_item *record;
    assert_ok(tq_queue_open("q", NULL, &queue));
    assert_ok(tq_tensor_new(TQ_FLOAT32, 2, (int64_t[]){0, 3}, &tensor));
    assert_ok(tq_item_new(&(tq_leaf){"x", TQ_KIND_TENSOR, tensor}, 1, &record));
    assert_ok(tq_queue_put(queue, tq_item_of(tensor), 0));
    assert_ok(tq_queue_put(queue, record, 0));
    int client = log_in();
    assert_refuses(client, "SELECT dequeue('q')", "42804");
    assert_non_null(strstr(ask(client, "SELECT dequeue_npy('q')"), "D:\\x934e554d5059"));
    assert_refuses(client, "SELECT dequeue_npy('q')", "42804");
    assert_int_equal(served_stats("q").waiting, 1);
    tq_queue_release(queue);
}

TEST(queues_are_created_closed_reopened_and_dropped) {
    int client = log_in(), other = log_in();
    assert_asks(client, "SELECT enqueue('new', 1)", "T N:00000 D:t C:SELECT 1 Z:I");
    assert_gives(other, "SELECT close_queue('new')", "t");
    assert_refuses(client, "SELECT enqueue('new', 2)", "55000");
    assert_refuses(client, "SELECT drop_queue('new')", "55006");
    assert_gives(client, "SELECT dequeue('new')", "{1}");
    assert_refuses(client, "SELECT dequeue('new')", "P0002");
    assert_refuses(client, "SELECT dequeue('new', 0)", "P0002");
    assert_gives(other, "SELECT reopen_queue('new')", "t");
    assert_gives(client, "SELECT dequeue('new', 0)", "NULL");
    assert_gives(client, "SELECT enqueue('new', 3)", "t");
    assert_gives(other, "SELECT capacity, waiting, closed FROM queues WHERE name = 'new'",
                 "64|1|f");
    assert_asks(other, "SELECT name FROM public.queues ORDER BY name",
                "T D:new D:q C:SELECT 2 Z:I");
    assert_gives(other, "SELECT drop_queue('new', true)", "t");
    assert_asks(other, "SELECT * FROM queues WHERE name = 'new'", "T C:SELECT 0 Z:I");

    assert_gives(client, "SELECT enqueue('q', 4)", "t");
    assert_ok(tq_queue_remove("q", true));
    assert_asks(client, "SELECT dequeue('q', 0)", "T N:00000 D:NULL C:SELECT 1 Z:I");
}

TEST(settings_follow_transactions) {
    int client = log_in();
    ask(client, "SET statement_timeout TO 120000; BEGIN; SET statement_timeout = '1 h'; ROLLBACK");
    assert_gives(client, "SELECT current_setting('statement_timeout')", "2min");
    assert_asks(client, "BEGIN; SET LOCAL statement_timeout = '1.5s'; SHOW statement_timeout; END",
                "C:BEGIN C:SET T D:1500ms C:SHOW C:COMMIT Z:I");
    assert_asks(client, "SHOW statement_timeout; RESET ALL; SHOW statement_timeout",
                "T D:2min C:SHOW C:RESET T D:0 C:SHOW Z:I");
}

static void assert_repeats(int client, const char *piece, size_t times, const char *expected) {
    char *sql = malloc(32 + strlen(piece) * times), *end = stpcpy(sql, "SELECT ");
    while (times-- > 0)
        end = stpcpy(end, piece);
    assert_string_equal(ask(client, sql), expected);
    free(sql);
}

TEST(a_statement_past_a_limit_is_refused) {
    int client = log_in();
    static const char *const pieces[] = {"(", "ARRAY[", "CAST(", "1||", "1,"};
    for (size_t i = 0; i < TQ_COUNT_OF(pieces); i++)
        assert_repeats(client, pieces[i], 20000, "E:54000 Z:I");
    assert_repeats(client, "- ", 20000, "E:42601 Z:I");
}

TEST(floats_are_read_as_the_c_library_reads_them) {
    uint64_t seed = 5;
    for (int i = 0; i < 50000; i++) {
        /* Half of them lie next to a tie between two floats. */
        double real = ldexp((double)(next_random(&seed) >> (i % 2 ? 39 : 11) | 1), -20 - i % 30);
        char text[64];
        snprintf(text, sizeof text, "%.*f", (int)(next_random(&seed) % 19), i % 3 ? real : -real);
        tq_value narrow, wide;
        assert_ok(tq_decode_text(tq_slice_of(text), TQ_SQL_FLOAT4, &narrow));
        assert_ok(tq_decode_text(tq_slice_of(text), TQ_SQL_FLOAT8, &wide));
        if (narrow.real != strtof(text, NULL) || wide.real != strtod(text, NULL))
            fail_msg("%s", text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_SERVER(expressions_have_their_values),
        WITH_QUEUE(mistakes_have_a_sqlstate_and_the_connection_lives_on),
        WITH_QUEUE(the_argument_decides_the_dtype),
        WITH_QUEUE(an_item_that_would_lose_values_stays),
        WITH_QUEUE(what_sql_cannot_express_stays),
        WITH_QUEUE(queues_are_created_closed_reopened_and_dropped),
        WITH_SERVER(settings_follow_transactions),
        WITH_SERVER(a_statement_past_a_limit_is_refused),
        cmocka_unit_test(floats_are_read_as_the_c_library_reads_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
