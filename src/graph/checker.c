/*
 * Inside a choice each change of a fact is logged. Closing an arm notes the facts that it ended
 * with and undoes its changes; closing the choice joins the notes. So the cost follows what the
 * arms set, not how many variables there are.
 */
#include "graph/checker.h"

#include <stdlib.h>
#include <string.h>

typedef struct change {
    uint32_t variable;
    tq_fact fact; /* in the log, the fact before; in the notes, an arm's last */
} change;

typedef struct choice {
    size_t log_at_start, log_at_first_arm, log_at_arm, notes_at_start;
    uint32_t arms;
} choice;

typedef struct knowledge {
    tq_fact fact;
    uint64_t visit; /* the pass that last met this variable */
    size_t joined;  /* in that pass, the note that gathers the others */
    uint32_t arms;  /* and how many arms set it */
} knowledge;

struct tq_checker {
    TQ_ARRAY(knowledge) variables;
    TQ_ARRAY(change) log, notes;
    TQ_ARRAY(choice) choices;
    uint64_t pass;
};

tq_status tq_checker_new(tq_checker **checker) {
    *checker = calloc(1, sizeof **checker);
    return *checker ? TQ_OK : tq_no_memory();
}

void tq_checker_free(tq_checker *checker) {
    if (!checker)
        return;
    free(checker->variables.items);
    free(checker->log.items);
    free(checker->notes.items);
    free(checker->choices.items);
    free(checker);
}

tq_status tq_checker_reserve(tq_checker *checker, size_t variable_count) {
    while (checker->variables.count < variable_count)
        TQ_TRY(TQ_PUSH(checker->variables, (knowledge){.fact.type = TQ_UNKNOWN_TYPE}));
    TQ_TRY(TQ_RESERVE(checker->choices, 1));
    TQ_TRY(TQ_RESERVE(checker->notes, checker->log.count));
    return TQ_RESERVE(checker->log, checker->notes.count + checker->log.count + TQ_MAX_OPERANDS);
}

const tq_fact *tq_checker_fact(const tq_checker *checker, uint32_t variable) {
    return &checker->variables.items[variable].fact;
}

void tq_checker_set(tq_checker *checker, uint32_t variable, tq_fact fact) {
    tq_fact *current = &checker->variables.items[variable].fact;
    if (checker->choices.count > 0)
        checker->log.items[checker->log.count++] = (change){variable, *current};
    *current = fact;
}

void tq_checker_declare(tq_checker *checker, uint32_t variable, tq_type type) {
    checker->variables.items[variable].fact = (tq_fact){TQ_SET, .type = type};
}

static choice *innermost(tq_checker *checker) {
    return &checker->choices.items[checker->choices.count - 1];
}

void tq_checker_open_choice(tq_checker *checker) {
    checker->choices.items[checker->choices.count++] =
        (choice){.log_at_start = checker->log.count,
                 .log_at_first_arm = checker->log.count,
                 .notes_at_start = checker->notes.count};
}

void tq_checker_open_arm(tq_checker *checker) {
    choice *open = innermost(checker);
    open->log_at_arm = checker->log.count;
    if (open->arms++ == 0)
        open->log_at_first_arm = open->log_at_arm;
}

static void note_and_undo(tq_checker *checker, size_t log_count) {
    checker->pass++;
    while (checker->log.count > log_count) {
        const change *undone = &checker->log.items[--checker->log.count];
        knowledge *known = &checker->variables.items[undone->variable];
        if (known->visit != checker->pass)
            checker->notes.items[checker->notes.count++] = (change){undone->variable, known->fact};
        known->visit = checker->pass;
        known->fact = undone->fact;
    }
}

void tq_checker_close_arm(tq_checker *checker) {
    note_and_undo(checker, innermost(checker)->log_at_arm);
}

static bool same_type(const tq_type *a, const tq_type *b) {
    return a->dtype == b->dtype && a->rank == b->rank &&
           memcmp(a->shape, b->shape, (size_t)TQ_MAX(a->rank, 0) * sizeof *a->shape) == 0;
}

/* Leaves in `into` what holds of both. */
static void join(tq_fact *into, const tq_fact *other) {
    if (other->presence != TQ_SET)
        into->presence = TQ_SET_ON_SOME_PATHS;
    if (other->presence == TQ_UNSET)
        return;
    if (into->type.dtype != other->type.dtype)
        into->type.dtype = TQ_ANY_DTYPE;
    if (into->type.rank != other->type.rank)
        into->type.rank = -1;
    for (int axis = 0; axis < into->type.rank; axis++)
        if (into->type.shape[axis] != other->type.shape[axis])
            into->type.shape[axis] = -1;
}

/* Whether a loop's second turn may start with other types than the one that was checked. */
static bool types_drift(const tq_checker *checker, const choice *loop) {
    for (size_t i = loop->log_at_start; i < checker->log.count; i++) {
        const change *logged = &checker->log.items[i];
        if (logged->fact.presence == TQ_SET &&
            !same_type(&logged->fact.type, &tq_checker_fact(checker, logged->variable)->type))
            return true;
    }
    for (size_t i = loop->notes_at_start; i < checker->notes.count; i++) {
        const change *note = &checker->notes.items[i];
        const tq_fact *before = tq_checker_fact(checker, note->variable);
        if (before->presence == TQ_SET && !same_type(&before->type, &note->fact.type))
            return true;
    }
    return false;
}

/* Notes from `arm_notes` on come from later conditions, which only some of the arms have seen. */
static void join_notes(tq_checker *checker, const choice *closed, size_t arm_notes, bool exhaustive,
                       bool drifts) {
    change *notes = checker->notes.items;
    checker->pass++;
    for (size_t i = closed->notes_at_start; i < checker->notes.count; i++) {
        knowledge *known = &checker->variables.items[notes[i].variable];
        bool every_arm_sets_it =
            exhaustive && known->visit == checker->pass && known->arms == closed->arms;
        if (every_arm_sets_it)
            continue;
        if (drifts || i >= arm_notes)
            notes[i].fact.type = TQ_UNKNOWN_TYPE;
        if (known->visit != checker->pass)
            *known = (knowledge){known->fact, checker->pass, .joined = i};
        join(&notes[known->joined].fact, &notes[i].fact);
        known->arms += i < arm_notes;
    }
    for (size_t i = closed->notes_at_start; i < checker->notes.count; i++) {
        const knowledge *known = &checker->variables.items[notes[i].variable];
        if (known->joined != i)
            continue;
        if (!exhaustive || known->arms < closed->arms)
            join(&notes[i].fact, &known->fact);
        tq_checker_set(checker, notes[i].variable, notes[i].fact);
    }
}

void tq_checker_close_choice(tq_checker *checker, tq_choice_kind kind) {
    choice closed = *innermost(checker);
    size_t arm_notes = checker->notes.count;
    bool drifts = kind == TQ_CHOICE_REPEATED && types_drift(checker, &closed);
    if (closed.arms > 0)
        note_and_undo(checker, closed.log_at_first_arm);
    for (size_t i = closed.log_at_start; drifts && i < checker->log.count; i++)
        checker->variables.items[checker->log.items[i].variable].fact.type = TQ_UNKNOWN_TYPE;
    if (--checker->choices.count == 0)
        checker->log.count = 0;
    if (kind != TQ_CHOICE_APART)
        join_notes(checker, &closed, arm_notes, kind == TQ_CHOICE_OF_ONE, drifts);
    checker->notes.count = closed.notes_at_start;
}

tq_status tq_check_condition(const tq_type *type) {
    if (type->dtype != TQ_BOOL && type->dtype != TQ_ANY_DTYPE)
        return tq_fail(TQ_TYPE, "a condition must be a one-element bool, but this one is %s",
                       tq_dtype_name(type->dtype));
    for (int axis = 0; axis < type->rank; axis++)
        if (type->shape[axis] >= 0 && type->shape[axis] != 1)
            return tq_fail(TQ_INVALID,
                           "a condition must be a one-element bool, but this one has shape %s",
                           tq_shape_text(type->rank, type->shape, true).text);
    return TQ_OK;
}

tq_status tq_check_fed(const char *name, const tq_type *declared, const tq_tensor *value) {
    if (declared->dtype == TQ_ANY_DTYPE && declared->rank < 0)
        return TQ_OK;
    if (value->kind == TQ_KIND_RECORD)
        return tq_fail(TQ_INVALID, "'%s' is a tensor, but was fed an item of several leaves", name);
    if (declared->dtype != TQ_ANY_DTYPE && declared->dtype != value->dtype)
        return tq_fail(TQ_INVALID, "'%s' is %s, but was fed %s", name,
                       tq_dtype_name(declared->dtype), tq_dtype_name(value->dtype));
    bool fits = declared->rank < 0 || declared->rank == value->rank;
    for (int axis = 0; fits && axis < declared->rank; axis++)
        fits = declared->shape[axis] < 0 || declared->shape[axis] == value->shape[axis];
    return fits ? TQ_OK
                : tq_fail(TQ_INVALID, "'%s' has shape %s, but was fed %s", name,
                          tq_shape_text(declared->rank, declared->shape, true).text,
                          tq_shape_text(value->rank, value->shape, false).text);
}
