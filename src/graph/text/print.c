/* A pipeline as .tq text, which parses back to the same statements in the same order. */
#include "graph/text/outline.h"
#include "graph/text/syntax.h"
#include "graph/text/undeclared.h"
#include "graph/text/writer.h"

#include <stdlib.h>
#include <string.h>

typedef struct printer {
    tq_writer *out;
    const tq_program *program;
    tq_outline outline;
    int indent;
} printer;

static const tq_statement *statement_at(const printer *p, uint32_t index) {
    return &p->program->statements.items[index];
}

static const char *variable_name(const printer *p, uint32_t variable) {
    return p->program->variables.items[variable].name;
}

/* ---- Expressions ---- */

static void print_op(printer *p, uint32_t index, tq_level least);

/* `*child` is the next statement that is inlined among these arguments. */
static void print_arg(printer *p, const tq_arg *arg, tq_level least, uint32_t *child) {
    if (arg->kind == TQ_ARG_LIST) {
        tq_write(p->out, "[");
        for (size_t i = 0; i < arg->as.list.count; i++) {
            tq_write(p->out, i > 0 ? ", " : "");
            print_arg(p, &arg->as.list.items[i], TQ_LEVEL_OR, child);
        }
        tq_write(p->out, "]");
    } else if (arg->kind == TQ_ARG_NAME && *child != TQ_NO_STATEMENT &&
               strcmp(arg->as.text, tq_output_name(p->program, *child, 0)) == 0) {
        print_op(p, *child, least);
        *child = p->outline.statements[*child].next_sibling;
    } else {
        bool bracketed = least > TQ_LEVEL_SIGN && tq_is_written_negative(arg);
        tq_write(p->out, bracketed ? "(" : "");
        tq_write_literal(p->out, arg);
        tq_write(p->out, bracketed ? ")" : "");
    }
}

/* NULL if it must be written as a call: an operator on numbers alone would be folded. */
static const tq_operator *operator_of(const tq_site *site) {
    const tq_operator *rule = tq_operator_for(site->op->name);
    if (!rule || site->arg_count != rule->operands)
        return NULL;
    const tq_arg *last = &site->args[site->arg_count - 1];
    return last->key || (tq_is_number(site->args) && tq_is_number(last)) ? NULL : rule;
}

static void print_operation(printer *p, const tq_operator *rule, const tq_arg *args,
                            uint32_t child) {
    tq_level left = rule->level + (rule->level == TQ_LEVEL_COMPARE), right = rule->level + 1;
    if (rule->level == TQ_LEVEL_POWER) {
        left = TQ_LEVEL_ATOM;
        right = TQ_LEVEL_SIGN;
    }
    if (rule->operands == 2) {
        print_arg(p, args++, left, &child);
        tq_write(p->out, " ");
    }
    tq_write(p->out, rule->symbol);
    tq_write(p->out, rule->level == TQ_LEVEL_SIGN ? "" : " ");
    print_arg(p, args, rule->operands == 2 ? right : rule->level, &child);
}

static void print_call(printer *p, const tq_site *site, uint32_t child) {
    tq_write_name(p->out, site->op->name);
    tq_write(p->out, "(");
    for (size_t i = 0; i < site->arg_count; i++) {
        const tq_arg *arg = &site->args[i];
        tq_write(p->out, i > 0 ? ", " : "");
        tq_write(p->out, arg->key ? arg->key : "");
        tq_write(p->out, arg->key ? "=" : "");
        bool is_queue = tq_kind_taken(site->op, arg->key, i) == TQ_PARAM_QUEUE;
        print_arg(p, arg, TQ_LEVEL_OR, is_queue ? &(uint32_t){TQ_NO_STATEMENT} : &child);
    }
    tq_write(p->out, ")");
}

static bool is_subscript(const tq_site *site) {
    return strcmp(site->op->name, "getitem") == 0 && !site->args[1].key &&
           tq_is_input(site->args) && site->args[1].as.list.count > 0;
}

static void print_slice(printer *p, const tq_arg *parts, uint32_t *child) {
    for (size_t i = 0; i < 3; i++) {
        bool is_written = parts[i].kind != TQ_ARG_NONE;
        tq_write(p->out, i == 1 || (i == 2 && is_written) ? ":" : "");
        if (is_written)
            print_arg(p, &parts[i], TQ_LEVEL_OR, child);
    }
}

static void print_subscript(printer *p, const tq_arg *args, uint32_t child) {
    print_arg(p, &args[0], TQ_LEVEL_ATOM, &child);
    for (size_t i = 0; i < args[1].as.list.count; i++) {
        const tq_arg *entry = &args[1].as.list.items[i];
        tq_write(p->out, i > 0 ? ", " : "[");
        if (entry->kind == TQ_ARG_TEXT)
            tq_write(p->out, entry->as.text);
        else if (entry->kind == TQ_ARG_LIST)
            print_slice(p, entry->as.list.items, &child);
        else
            print_arg(p, entry, TQ_LEVEL_OR, &child);
    }
    tq_write(p->out, "]");
}

/* In brackets, if it binds more loosely than `least`. */
static void print_op(printer *p, uint32_t index, tq_level least) {
    const tq_site *site = statement_at(p, index)->site;
    uint32_t child = p->outline.statements[index].first_child;
    const tq_operator *rule = operator_of(site);
    if (is_subscript(site)) {
        print_subscript(p, site->args, child);
        return;
    }
    if (!rule) {
        print_call(p, site, child);
        return;
    }
    tq_write(p->out, rule->level < least ? "(" : "");
    print_operation(p, rule, site->args, child);
    tq_write(p->out, rule->level < least ? ")" : "");
}

/* What follows `=`, or if `is_condition` a keyword. There, the parser supplies an `assign`. */
static void print_value(printer *p, uint32_t index, bool is_condition) {
    const tq_site *site = statement_at(p, index)->site;
    uint32_t child = p->outline.statements[index].first_child;
    if (strcmp(site->op->name, "assign") == 0 && !site->args->key && child == TQ_NO_STATEMENT &&
        !(is_condition && site->args->kind == TQ_ARG_NAME))
        print_arg(p, site->args, TQ_LEVEL_OR, &child);
    else
        print_op(p, index, TQ_LEVEL_OR);
}

/* ---- Statements ---- */

static void start_line(printer *p, const char *text) {
    for (int i = 0; i < p->indent; i++)
        tq_write(p->out, "    ");
    tq_write(p->out, text);
}

static void open_block(printer *p) {
    tq_write(p->out, " {\n");
    p->indent++;
}

static void close_block(printer *p, const char *after) {
    p->indent--;
    start_line(p, "}");
    tq_write(p->out, after);
}

/* The first statement after `index` that has a line of its own. */
static uint32_t next_line(const printer *p, uint32_t index) {
    do
        index++;
    while (p->outline.statements[index].inlined);
    return index;
}

static void print_op_statement(printer *p, uint32_t index) {
    const tq_site *site = statement_at(p, index)->site;
    bool updates = site->op->in_place && site->output_count == 1 && !site->args->key &&
                   site->args->kind == TQ_ARG_NAME &&
                   strcmp(site->args->as.text, tq_output_name(p->program, index, 0)) == 0;
    start_line(p, "");
    for (size_t i = 0; i < site->output_count && !updates; i++) {
        tq_write_name(p->out, tq_output_name(p->program, index, i));
        tq_write(p->out, i + 1 < site->output_count ? ", " : " = ");
    }
    print_value(p, index, false);
    tq_write(p->out, "\n");
}

static void print_condition(printer *p, uint32_t index) {
    uint32_t child = p->outline.statements[index].first_child;
    if (child == TQ_NO_STATEMENT)
        tq_write_name(p->out, variable_name(p, statement_at(p, index)->variable));
    else
        print_value(p, child, true);
    open_block(p);
}

static void print_declaration(printer *p, const tq_variable *variable) {
    const tq_type *type = &variable->declared;
    start_line(p, variable->storage == TQ_STORAGE_FED ? "data " : "var ");
    tq_write_name(p->out, variable->name);
    if (type->dtype == TQ_ANY_DTYPE && type->rank < 0)
        return;
    tq_write(p->out, ": ");
    tq_write(p->out, tq_dtype_name(type->dtype));
    if (type->rank >= 0)
        tq_write_shape(p->out, type->rank, type->shape);
}

/* Whether the variable starts with an init block that `var x = VALUE` can stand for. */
static bool is_declared_by_init(const printer *p, uint32_t variable) {
    uint32_t init = p->outline.variables[variable].first;
    if (init == TQ_NO_STATEMENT || statement_at(p, init)->kind != TQ_STATEMENT_INIT)
        return false;
    uint32_t value = next_line(p, init);
    const tq_statement *op = statement_at(p, value);
    return value + 1 == statement_at(p, init)->partner && op->kind == TQ_STATEMENT_OP &&
           op->site->output_count == 1 && op->operands[op->site->input_count] == variable;
}

/* This and the next two return the last statement that they printed. */
static uint32_t print_init(printer *p, uint32_t index) {
    const tq_statement *init = statement_at(p, index);
    if (p->outline.variables[init->variable].first != index ||
        !is_declared_by_init(p, init->variable)) {
        start_line(p, "init ");
        tq_write_name(p->out, variable_name(p, init->variable));
        open_block(p);
        return index;
    }
    print_declaration(p, &p->program->variables.items[init->variable]);
    tq_write(p->out, " = ");
    print_value(p, init->partner - 1, false);
    tq_write(p->out, "\n");
    return init->partner;
}

static uint32_t print_loop(printer *p, uint32_t index) {
    uint32_t test = next_line(p, index);
    bool plain =
        test < p->program->statements.count && statement_at(p, test)->kind == TQ_STATEMENT_WHILE;
    start_line(p, plain ? "while " : "do");
    if (plain)
        print_condition(p, test);
    else
        open_block(p);
    return plain ? test : index;
}

static uint32_t print_statement(printer *p, uint32_t index) {
    switch (statement_at(p, index)->kind) {
    case TQ_STATEMENT_INIT:
        return print_init(p, index);
    case TQ_STATEMENT_LOOP:
        return print_loop(p, index);
    case TQ_STATEMENT_OP:
        print_op_statement(p, index);
        break;
    case TQ_STATEMENT_SWITCH:
    case TQ_STATEMENT_DEFAULT:
        start_line(p, statement_at(p, index)->kind == TQ_STATEMENT_SWITCH ? "switch" : "default");
        open_block(p);
        break;
    case TQ_STATEMENT_CASE:
        start_line(p, "case ");
        print_condition(p, index);
        break;
    case TQ_STATEMENT_WHILE:
        close_block(p, " while ");
        print_condition(p, index);
        break;
    case TQ_STATEMENT_END:
        close_block(p, "\n");
        break;
    }
    return index;
}

static void print_body(printer *p) {
    const tq_program *program = p->program;
    open_block(p);
    for (uint32_t i = 0; i < program->variables.count; i++) {
        if (program->variables.items[i].storage == TQ_STORAGE_STEP || is_declared_by_init(p, i))
            continue;
        print_declaration(p, &program->variables.items[i]);
        tq_write(p->out, "\n");
    }
    for (uint32_t i = 0; i < program->statements.count; i++) {
        if (!p->outline.statements[i].inlined)
            i = print_statement(p, i);
    }
    close_block(p, "\n");
}

static tq_status print_program(tq_writer *out, const tq_program *program) {
    tq_write(out, out->text.count > 0 ? "\nprogram " : "program ");
    tq_write_name(out, program->name);
    if (program->has_steps && program->steps == TQ_ENDLESS) {
        tq_write(out, "(steps=inf)");
    } else if (program->has_steps) {
        tq_write(out, "(steps=");
        tq_write_count(out, program->steps);
        tq_write(out, ")");
    }
    printer p = {.out = out, .program = program};
    tq_status status = tq_outline_make(program, &p.outline);
    if (status == TQ_OK)
        print_body(&p);
    tq_outline_free(&p.outline);
    return status;
}

/* ---- Queues ---- */

static void print_queue(tq_writer *out, const tq_queue_declaration *queue) {
    const tq_queue_options *options = &queue->options;
    bool renamed = queue->shared_name && strcmp(queue->shared_name, queue->name) != 0;
    const struct {
        bool stated;
        tq_arg setting;
    } settings[] = {
        {options->capacity, TQ_INT(options->capacity, .key = "capacity")},
        {options->bytes, TQ_INT(options->bytes, .key = "bytes")},
        {options->producers, TQ_INT(options->producers, .key = "producers")},
        {options->max_deliveries, TQ_INT(options->max_deliveries, .key = "max_deliveries")},
        {options->drop_oldest, TQ_FLAG(true, .key = "drop_oldest")},
        {queue->shared_name && !renamed, TQ_FLAG(true, .key = "shared")},
        {renamed, TQ_TEXT(queue->shared_name, .key = "url")},
        {queue->stays_open, TQ_FLAG(false, .key = "close")},
    };
    tq_write(out, "queue ");
    tq_write_name(out, queue->name);
    bool any = false;
    for (size_t i = 0; i < TQ_COUNT_OF(settings); i++) {
        if (!settings[i].stated)
            continue;
        tq_write(out, any ? ", " : "(");
        tq_write(out, settings[i].setting.key);
        tq_write(out, "=");
        tq_write_literal(out, &settings[i].setting);
        any = true;
    }
    tq_write(out, any ? ")\n" : "\n");
}

static tq_status print_pipeline(tq_writer *out, const tq_pipeline *pipeline,
                                tq_queue_uses *undeclared) {
    tq_write(out, "");
    TQ_EACH (queue, pipeline->queues)
        print_queue(out, queue);
    /* A file declares every queue. These belong to the scope, so no run may finish them. */
    TQ_TRY(tq_find_undeclared(pipeline, undeclared));
    TQ_EACH (use, *undeclared)
        print_queue(out, &(tq_queue_declaration){.name = (char *)use->name, .stays_open = true});
    TQ_EACH (program, pipeline->programs)
        TQ_TRY(print_program(out, *program));
    return out->status;
}

tq_status tq_pipeline_print(const tq_pipeline *pipeline, char **text) {
    tq_writer out = {0};
    tq_queue_uses undeclared = {0};
    tq_status status = print_pipeline(&out, pipeline, &undeclared);
    free(undeclared.items);
    if (status == TQ_OK)
        *text = out.text.items;
    else
        free(out.text.items);
    return status;
}
