#include "graph/lower/spans.h"

#include <stdlib.h>

#define TOP_LEVEL UINT32_MAX
#define NOWHERE UINT32_MAX

/* A body is the top level, or a case or default outside any loop. It is named by its opener. */
typedef struct place {
    uint32_t body;
    uint32_t member; /* the op, switch or loop of that body which holds the statement */
} place;

typedef struct uses {
    uint32_t first, last, last_write;
} uses;

static void find_places(const tq_program *program, place *places) {
    const tq_statement *statements = program->statements.items;
    place here = {TOP_LEVEL, NOWHERE};
    for (uint32_t i = 0; i < program->statements.count; i++) {
        const tq_statement *statement = &statements[i];
        places[i] = (place){here.body, here.member == NOWHERE ? i : here.member};
        bool in_loop = here.member != NOWHERE && statements[here.member].kind == TQ_STATEMENT_LOOP;
        switch (statement->kind) {
        case TQ_STATEMENT_INIT:
        case TQ_STATEMENT_SWITCH:
        case TQ_STATEMENT_LOOP:
            here = places[i];
            break;
        case TQ_STATEMENT_CASE:
        case TQ_STATEMENT_DEFAULT:
            here = in_loop ? here : (place){i, NOWHERE};
            break;
        case TQ_STATEMENT_END:
            here = places[statement->partner];
            if (here.member == statement->partner)
                here.member = NOWHERE;
            break;
        default:
            break;
        }
    }
}

static void note_use(uses *all, uint32_t variable, uint32_t statement, bool writes) {
    if (variable == TQ_NO_VARIABLE)
        return;
    all[variable].first = TQ_MIN(all[variable].first, statement);
    all[variable].last = statement;
    if (writes)
        all[variable].last_write = statement;
}

static void find_uses(const tq_plan *plan, uses *all) {
    const tq_program *program = plan->program;
    for (size_t i = 0; i < program->variables.count; i++)
        all[i].first = NOWHERE;
    for (uint32_t i = 0; i < program->statements.count; i++) {
        const tq_statement *statement = &program->statements.items[i];
        const tq_site *site = statement->site;
        if (statement->kind == TQ_STATEMENT_INIT)
            i = statement->partner;
        else if (statement->kind == TQ_STATEMENT_CASE || statement->kind == TQ_STATEMENT_WHILE)
            note_use(all, statement->variable, i, false);
        for (size_t k = 0; site && k < site->input_count + site->output_count; k++)
            note_use(all, statement->operands[k], i, k >= site->input_count);
    }
    TQ_EACH (fetched, plan->fetches)
        all[*fetched].last = (uint32_t)program->statements.count;
}

static uint32_t member_of(const place *places, uint32_t body, uint32_t statement) {
    while (places[statement].body != body)
        statement = places[statement].body;
    return places[statement].member;
}

static tq_span span_of(const tq_statement *statements, const place *places, uses used) {
    uint32_t body = places[used.first].body;
    while (body != TOP_LEVEL && statements[body].partner < used.last)
        body = places[body].body;
    uint32_t last = member_of(places, body, used.last_write);
    return (tq_span){member_of(places, body, used.first),
                     statements[last].kind == TQ_STATEMENT_OP ? last : statements[last].partner};
}

tq_status tq_find_spans(const tq_plan *plan, tq_span *spans) {
    const tq_program *program = plan->program;
    place *places = calloc(program->statements.count + 1, sizeof *places);
    uses *all = calloc(program->variables.count + 1, sizeof *all);
    tq_status status = places && all ? TQ_OK : tq_no_memory();
    if (status == TQ_OK) {
        find_places(program, places);
        find_uses(plan, all);
        for (size_t i = 0; i < program->variables.count; i++) {
            const tq_variable *variable = &program->variables.items[i];
            if (variable->storage == TQ_STORAGE_PERSISTENT && variable->is_written)
                spans[i] = span_of(program->statements.items, places, all[i]);
        }
    }
    free(places);
    free(all);
    return status;
}
