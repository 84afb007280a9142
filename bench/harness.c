/*
 * usage: harness BUILT GROUP[/CASE]...
 *
 * Runs the commands of bench/GROUP/cases.json in turn, prints their medians, and writes
 * BUILT/GROUP.json. docs/benchmarks.md has the file's format and what a command must do.
 */
#include <err.h>
#include <json-c/json.h>
#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#define MAX_ROUNDS 99
#define MAX_CONTENDERS 32

/* Exit statuses: the usual one for a skip, that of timeout(1), and that of the shell. */
enum { EXIT_SKIPPED = 77, EXIT_TIMED_OUT = 124, EXIT_NOT_FOUND = 127 };

enum outcome { MEASURED, MISSING, HUNG, FAILED };
static const char *const outcome_names[] = {"", "missing", "hung", "FAILED"};

enum side { TENQ, PEER, OTHER };

struct contender {
    const char *name;
    enum side side;
    const char *command, *setting;
    enum outcome outcome;
    double values[MAX_ROUNDS];
};

struct contest {
    const char *name, *unit;
    double scale, seconds;
    bool less_is_better;
    int rounds;
    struct contender contenders[MAX_CONTENDERS];
    int count;
};

__attribute__((format(printf, 1, 2))) static char *format(const char *pattern, ...) {
    char *text;
    va_list args;
    va_start(args, pattern);
    if (vasprintf(&text, pattern, args) < 0)
        err(1, "vasprintf");
    va_end(args);
    return text;
}

static void set_variable(const char *name, char *value) {
    setenv(name, value, true);
    free(value);
}

static enum outcome run_once(const char *command, const char *setting, double seconds,
                             double *value) {
    set_variable("BENCH_SECONDS", format("%g", seconds));
    set_variable("BENCH_COMMAND", format("%s %s", command, setting));
    /* Long enough to start an interpreter or a server. timeout(1) ends the children too. */
    set_variable("BENCH_LIMIT", format("%g", 20 + 4 * seconds));
    FILE *output = popen("timeout -k 1 $BENCH_LIMIT sh -c \"$BENCH_COMMAND\" </dev/null", "r");
    if (!output)
        err(1, "popen");
    bool printed = fscanf(output, "%lf", value) == 1 && isfinite(*value);
    int status = pclose(output);
    switch (WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE) {
    case EXIT_SUCCESS:
        return printed ? MEASURED : FAILED;
    case EXIT_SKIPPED:
    case EXIT_NOT_FOUND:
        return MISSING;
    case EXIT_TIMED_OUT:
        return HUNG;
    default:
        return FAILED;
    }
}

static double ratio(const struct contest *contest, double ours, double theirs) {
    return contest->less_is_better ? theirs / ours : ours / theirs;
}

static const char *text_at(json_object *list, size_t index) {
    return json_object_get_string(json_object_array_get_idx(list, index));
}

/* `row` is a command and then its settings. Each gets two short trials, and the best one stays. */
static void choose_setting(const struct contest *contest, json_object *row,
                           struct contender *contender) {
    double best = NAN;
    contender->command = text_at(row, 0);
    size_t settings = json_object_array_length(row) - 1;
    for (size_t trial = 0; trial < 2 * settings; trial++) {
        const char *setting = text_at(row, 1 + trial % settings);
        double value;
        enum outcome outcome = run_once(contender->command, setting, contest->seconds / 3, &value);
        if (outcome != MEASURED) {
            warnx("%s with %s: %s", contender->name, setting, outcome_names[outcome]);
            if (isnan(best))
                contender->outcome = outcome;
        } else if (isnan(best) || ratio(contest, value, best) > 1) {
            best = value;
            contender->setting = setting;
            contender->outcome = MEASURED;
        }
    }
}

static void enter(struct contest *contest, const char *name, enum side side, json_object *row) {
    const char *who = getenv("WHO");
    if (who && !strstr(name, who))
        return;
    if (!row || contest->count == MAX_CONTENDERS)
        errx(1, "%s: no command for %s, or too many contenders", contest->name, name);
    struct contender *entered = &contest->contenders[contest->count++];
    *entered = (struct contender){.name = name, .side = side, .setting = ""};
    if (json_object_is_type(row, json_type_array))
        choose_setting(contest, row, entered);
    else
        entered->command = json_object_get_string(row);
}

static void enter_all(struct contest *contest, enum side side, json_object *rows) {
    if (!rows)
        return;
    json_object_iter row;
    json_object_object_foreachC(rows, row) enter(contest, row.key, side, row.val);
}

static int compare_values(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* The contenders take turns, so that a slow spell of the machine falls on them all. */
static void run_rounds(struct contest *contest) {
    struct contender *end = contest->contenders + contest->count;
    for (int round = 0; round < contest->rounds; round++)
        for (struct contender *c = contest->contenders; c < end; c++)
            if (c->outcome == MEASURED)
                c->outcome = run_once(c->command, c->setting, contest->seconds, &c->values[round]);
    for (struct contender *c = contest->contenders; c < end; c++)
        qsort(c->values, contest->rounds, sizeof(double), compare_values);
}

static double median(const struct contest *contest, const struct contender *contender) {
    if (!contender || contender->outcome != MEASURED)
        return NAN;
    const double *sorted = contender->values;
    return (sorted[(contest->rounds - 1) / 2] + sorted[contest->rounds / 2]) / 2;
}

static const struct contender *best_of(const struct contest *contest, enum side side) {
    const struct contender *best = NULL;
    for (const struct contender *c = contest->contenders; c < contest->contenders + contest->count;
         c++)
        if (c->side == side && c->outcome == MEASURED &&
            (!best || ratio(contest, median(contest, c), median(contest, best)) > 1))
            best = c;
    return best;
}

static void print_row(const struct contest *contest, const struct contender *contender) {
    char *name = format(contender->side == OTHER ? "(%s)" : "%s", contender->name);
    printf("  %-38s", name);
    free(name);
    if (contender->outcome != MEASURED) {
        printf("%10s\n", outcome_names[contender->outcome]);
        return;
    }
    printf("%10.4g  %9.4g to %-9.4g %s\n", median(contest, contender) / contest->scale,
           contender->values[0] / contest->scale,
           contender->values[contest->rounds - 1] / contest->scale, contender->setting);
}

static json_object *json_number(double value) {
    return isfinite(value) ? json_object_new_double(value) : NULL;
}

static json_object *report(const struct contest *contest) {
    const struct contender *peer = best_of(contest, PEER);
    double ours = median(contest, best_of(contest, TENQ)), theirs = median(contest, peer);
    double lead = ratio(contest, ours, theirs);
    printf("%s, in %s", contest->name, contest->unit);
    if (peer && !isnan(lead))
        printf(": ratio %.2f to %s", lead, peer->name);
    printf("\n");
    for (int i = 0; i < contest->count; i++)
        print_row(contest, &contest->contenders[i]);
    fflush(stdout);

    json_object *row = json_object_new_object();
    json_object_object_add(row, "case", json_object_new_string(contest->name));
    json_object_object_add(row, "tenq", json_number(ours));
    json_object_object_add(row, "peer", json_number(theirs));
    json_object_object_add(row, "peer_name", peer ? json_object_new_string(peer->name) : NULL);
    json_object_object_add(row, "ratio", json_number(lead));
    return row;
}

/* From the environment, else from the case, else the default. */
static double number(const char *variable, json_object *spec, const char *key, double fallback) {
    if (variable && getenv(variable))
        return strtod(getenv(variable), NULL);
    json_object *stated = json_object_object_get(spec, key);
    return stated ? json_object_get_double(stated) : fallback;
}

/* False if tenq failed or hung. */
static bool run_case(const char *name, json_object *spec, json_object *results) {
    double rounds = number("ROUNDS", spec, "rounds", 5);
    struct contest contest = {
        .name = name,
        .unit = json_object_get_string(json_object_object_get(spec, "unit")),
        .scale = number(NULL, spec, "scale", 1),
        .seconds = number("DURATION", spec, "seconds", 0.15),
        .less_is_better = number(NULL, spec, "less_is_better", false) != 0,
    };
    if (!contest.unit || !(rounds >= 1 && rounds <= MAX_ROUNDS && contest.seconds > 0))
        errx(2, "%s needs a unit, 1 to %d rounds and a duration above 0", name, MAX_ROUNDS);
    contest.rounds = (int)rounds;
    enter(&contest, "tenq", TENQ, json_object_object_get(spec, "tenq"));
    enter_all(&contest, PEER, json_object_object_get(spec, "peers"));
    enter_all(&contest, OTHER, json_object_object_get(spec, "others"));
    run_rounds(&contest);
    json_object_array_add(results, report(&contest));
    const struct contender *first = contest.contenders;
    return first->side != TENQ || first->outcome == MEASURED || first->outcome == MISSING;
}

/* `chosen` is a group, or a group and one of its cases. */
static bool run_group(const char *built, const char *chosen) {
    char *group = format("%.*s", (int)strcspn(chosen, "/"), chosen);
    char *source = format("bench/%s/cases.json", group);
    char *target = format("%s/%s.json", built, group);
    json_object *cases = json_object_from_file(source), *results = json_object_new_array();
    if (!json_object_is_type(cases, json_type_object))
        errx(2, "%s is missing, or is not a JSON object", source);
    set_variable("BUILT", format("%s/%s", built, group));

    bool whole = strcmp(chosen, group) == 0, passed = true;
    json_object_iter spec;
    json_object_object_foreachC(cases, spec) {
        char *name = format("%s/%s", group, spec.key);
        if (whole || strcmp(name, chosen) == 0)
            passed &= run_case(name, spec.val, results);
        free(name);
    }
    if (json_object_array_length(results) == 0)
        errx(2, "%s has no case %s", source, chosen);
    int style = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
    if (whole && !getenv("WHO") && json_object_to_file_ext(target, results, style) != 0)
        err(1, "%s", target);

    json_object_put(results);
    json_object_put(cases);
    free(target);
    free(source);
    free(group);
    return passed;
}

int main(int argc, char **argv) {
    if (argc < 3)
        errx(2, "usage: harness BUILT GROUP[/CASE]...");
    json_c_set_serialization_double_format("%.5g", JSON_C_OPTION_GLOBAL);
    bool passed = true;
    for (int i = 2; i < argc; i++)
        passed &= run_group(argv[1], argv[i]);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
