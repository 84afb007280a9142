#include "graph/text/undeclared.h"

typedef struct search {
    const tq_pipeline *pipeline;
    tq_names known; /* made by queue_generator, or already found */
    tq_queue_uses *found;
} search;

static bool is_known(const search *s, const char *name) {
    return tq_pipeline_find_queue(s->pipeline, name) ||
           tq_names_find(&s->known, name, &(uint32_t){0});
}

static tq_status note_generated(search *s, const tq_statement *statement) {
    if (statement->site->op->role != TQ_ROLE_MAKE_QUEUES)
        return TQ_OK;
    const tq_arg *names = statement->site->params[TQ_MAKE_QUEUES_NAMES];
    for (size_t i = 0; i < names->as.list.count; i++) {
        if (!is_known(s, names->as.list.items[i].as.text))
            TQ_TRY(tq_names_add(&s->known, names->as.list.items[i].as.text, 0));
    }
    return TQ_OK;
}

static tq_status note_used(search *s, const tq_statement *statement) {
    const tq_site *site = statement->site;
    for (size_t i = 0; i < TQ_MAX_PARAMS; i++) {
        const tq_arg *queue = site->op->params[i].kind == TQ_PARAM_QUEUE ? site->params[i] : NULL;
        if (!queue || is_known(s, queue->as.text))
            continue;
        TQ_TRY(tq_names_add(&s->known, queue->as.text, 0));
        TQ_TRY(TQ_PUSH(*s->found, (tq_queue_use){queue->as.text, statement->position}));
    }
    return TQ_OK;
}

static tq_status visit_ops(search *s, tq_status (*note)(search *, const tq_statement *)) {
    TQ_EACH (program, s->pipeline->programs) {
        TQ_EACH (statement, (*program)->statements) {
            if (statement->kind == TQ_STATEMENT_OP)
                TQ_TRY(note(s, statement));
        }
    }
    return TQ_OK;
}

tq_status tq_find_undeclared(const tq_pipeline *pipeline, tq_queue_uses *found) {
    search s = {.pipeline = pipeline, .found = found};
    tq_status status = visit_ops(&s, note_generated);
    if (status == TQ_OK)
        status = visit_ops(&s, note_used);
    tq_names_clear(&s.known);
    return status;
}
