#include "graph/text/outline.h"

#include "graph/text/syntax.h"

#include <stdlib.h>
#include <string.h>

/* An op and its lists cost the parser up to this many levels, and it allows TQ_MAX_NESTING. */
enum { LIST_LEVELS = TQ_MAX_LIST_DEPTH + 4, DEEPEST = (TQ_MAX_NESTING - LIST_LEVELS) / 2 };

static void mention(tq_outline *outline, uint32_t statement, uint32_t variable, bool writes) {
    if (variable == TQ_NO_VARIABLE)
        return;
    tq_usage *usage = &outline->variables[variable];
    usage->first = TQ_MIN(usage->first, statement);
    (*(writes ? &usage->writes : &usage->reads))++;
}

static void count_mentions(tq_outline *outline, uint32_t index) {
    const tq_statement *statement = &outline->program->statements.items[index];
    const tq_site *site = statement->site;
    if (statement->kind == TQ_STATEMENT_OP) {
        for (size_t i = 0; i < site->input_count + site->output_count; i++)
            mention(outline, index, statement->operands[i], i >= site->input_count);
    } else if (statement->kind == TQ_STATEMENT_INIT || statement->kind == TQ_STATEMENT_CASE ||
               statement->kind == TQ_STATEMENT_WHILE) {
        mention(outline, index, statement->variable, statement->kind == TQ_STATEMENT_INIT);
    }
}

static bool sets_temporary(const tq_outline *outline, uint32_t index, const char *name) {
    const tq_statement *statement = &outline->program->statements.items[index];
    if (statement->kind != TQ_STATEMENT_OP || statement->site->output_count != 1)
        return false;
    uint32_t output = statement->operands[statement->site->input_count];
    const tq_variable *variable = &outline->program->variables.items[output];
    const tq_usage *usage = &outline->variables[output];
    return variable->storage == TQ_STORAGE_STEP && usage->reads == 1 && usage->writes == 1 &&
           name[0] == '%' && strcmp(name, variable->name) == 0;
}

static uint32_t gather(tq_outline *outline, uint32_t index, int depth);

/*
 * Arguments are visited right to left, and each may claim the statement just above `top`, the first
 * that `reader` covers so far. Returns the new `top`.
 */
static uint32_t claim(tq_outline *outline, uint32_t reader, const tq_arg *arg, uint32_t top,
                      int depth) {
    if (arg->kind == TQ_ARG_LIST) {
        for (size_t i = arg->as.list.count; i-- > 0;)
            top = claim(outline, reader, &arg->as.list.items[i], top, depth);
        return top;
    }
    if (arg->kind != TQ_ARG_NAME || top == 0 || depth == DEEPEST ||
        !sets_temporary(outline, top - 1, arg->as.text))
        return top;
    outline->statements[top - 1].inlined = true;
    outline->statements[top - 1].next_sibling = outline->statements[reader].first_child;
    outline->statements[reader].first_child = top - 1;
    return gather(outline, top - 1, depth + 1);
}

/* Inlines what can be into statement `index`, and returns the first statement that it covers. */
static uint32_t gather(tq_outline *outline, uint32_t index, int depth) {
    const tq_statement *statement = &outline->program->statements.items[index];
    outline->statements[index].first_child = TQ_NO_STATEMENT;
    if (statement->kind == TQ_STATEMENT_CASE || statement->kind == TQ_STATEMENT_WHILE) {
        tq_arg condition = TQ_NAME(outline->program->variables.items[statement->variable].name);
        return claim(outline, index, &condition, index, depth);
    }
    uint32_t top = index;
    const tq_site *site = statement->site;
    for (size_t i = statement->kind == TQ_STATEMENT_OP ? site->arg_count : 0; i-- > 0;) {
        if (tq_kind_taken(site->op, site->args[i].key, i) != TQ_PARAM_QUEUE)
            top = claim(outline, index, &site->args[i], top, depth);
    }
    return top;
}

tq_status tq_outline_make(const tq_program *program, tq_outline *outline) {
    *outline = (tq_outline){program, calloc(program->statements.count + 1, sizeof(tq_nesting)),
                            calloc(program->variables.count + 1, sizeof(tq_usage))};
    if (!outline->statements || !outline->variables)
        return tq_no_memory();
    for (size_t i = 0; i < program->variables.count; i++)
        outline->variables[i].first = TQ_NO_STATEMENT;
    for (uint32_t i = 0; i < program->statements.count; i++)
        count_mentions(outline, i);
    for (uint32_t end = program->statements.count; end > 0;)
        end = gather(outline, end - 1, 0);
    return TQ_OK;
}

void tq_outline_free(tq_outline *outline) {
    free(outline->statements);
    free(outline->variables);
}
