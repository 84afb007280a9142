/* A model as the text of a .tq file, with each statement on its own line. */
#include "graph/model.h"

#include "support/test.h"

#include <stdio.h>

const char *const model_user_op_names[USER_OPS] = {
    "mix",  "mix_in_place",  "mix_blocking",   "below",  "chance",
    "trip", "tally",         "tally_blocking", "ticket", "ticket_blocking",
    "note", "note_blocking", "veto",
};

typedef struct writer {
    FILE *file;
    const model *pipeline;
    int program, line, indent;
} writer;

static model_name name_of(const char *stem, int number) {
    model_name name;
    snprintf(name.text, sizeof name.text, "%s%d", stem, number);
    return name;
}

model_name model_variable_name(int program, int variable) {
    if (variable >= FIRST_KEPT && variable < FED)
        return name_of("kept", 2 * program + variable - FIRST_KEPT);
    if (variable >= FIRST_COUNTER)
        return name_of((variable - FIRST_COUNTER) % 2 ? "n" : "i", (variable - FIRST_COUNTER) / 2);
    return name_of(variable == FED ? "fed" : variable < FED ? "x" : "v", variable);
}

model_name model_queue_name(int queue) {
    static const char *const stems[] = {"input", "link", "back", "outa", "outb", "other"};
    return name_of(stems[queue < FETCH ? queue / MAX_PROGRAMS : 5], queue % MAX_PROGRAMS);
}

__attribute__((format(printf, 2, 3))) static void begin_line(writer *w, const char *format, ...) {
    va_list args;
    va_start(args, format);
    fprintf(w->file, "%s%*s", w->line++ ? "\n" : "", 4 * w->indent, "");
    vfprintf(w->file, format, args);
    va_end(args);
}

static void write_expression(writer *w, model_node *op);

/* `left` and `right` of `op`, as far as it has them, between three pieces of text. */
static void write_operands(writer *w, model_node *op, const char *open, const char *between,
                           const char *close) {
    fputs(open, w->file);
    if (op->left)
        write_expression(w, op->left);
    if (op->right) {
        fputs(between, w->file);
        write_expression(w, op->right);
    }
    fputs(close, w->file);
}

static void write_expression(writer *w, model_node *op) {
    static const char *const symbols[] = {" + ", " - ",  " * ",   ", ",  ", ",
                                          " < ", " == ", " and ", " or "};
    op->line = w->line;
    switch (op->kind) {
    case NODE_LITERAL:
    case NODE_CONSTANT:
        fprintf(w->file, op->kind == NODE_LITERAL ? "%d" : "full([], %d, int64)", (int)op->number);
        break;
    case NODE_VARIABLE:
        fputs(model_variable_name(w->program, op->which).text, w->file);
        break;
    case NODE_BINARY:
        fputs(op->which == MAXIMUM ? "maximum" : op->which == MINIMUM ? "minimum" : "", w->file);
        write_operands(w, op, "(", symbols[op->which], ")");
        break;
    case NODE_SUM:
        write_operands(w, op, "sum(", "", ")");
        break;
    case NODE_THREES:
        write_operands(w, op, "sum(full([", "", "], 3, int64))");
        break;
    default:
        fputs(model_user_op_names[op->which], w->file);
        write_operands(w, op, "(", "", "");
        if (op->left)
            fprintf(w->file, ", %d", (int)op->number);
        if (op->workers)
            fprintf(w->file, ", workers=%d", op->workers);
        fputs(")", w->file);
        break;
    }
}

static void write_fields(writer *w, const model_node *op) {
    static const char *const fields[] = {"\"left\"", "\"right\""};
    if (w->pipeline->queues[op->which].form == FORM_FIELDS)
        fprintf(w->file, ", fields=[%s%s%s]", fields[op->swapped], op->right ? ", " : "",
                op->right ? fields[!op->swapped] : "");
    fputs(")", w->file);
}

static void write_statements(writer *w, model_node *list);

static void write_block(writer *w, model_node *list) {
    fputs(" {", w->file);
    w->indent++;
    write_statements(w, list);
    w->indent--;
    begin_line(w, "}");
}

static void write_guarded(writer *w, model_node *op, const char *keyword) {
    begin_line(w, "%s", keyword);
    if (op->left)
        write_expression(w, op->left);
    write_block(w, op->body);
}

static void write_statement(writer *w, model_node *op) {
    switch (op->kind) {
    case NODE_ASSIGN:
        begin_line(w, "%s = ", model_variable_name(w->program, op->which).text);
        write_expression(w, op->left);
        break;
    case NODE_ENQUEUE:
        begin_line(w, "enqueue(%s", model_queue_name(op->which).text);
        write_operands(w, op, ", ", ", ", op->number ? ", split=true" : "");
        write_fields(w, op);
        break;
    case NODE_DEQUEUE:
        begin_line(w, "%s", "");
        write_operands(w, op, "", ", ", " = dequeue(");
        fputs(model_queue_name(op->which).text, w->file);
        if (op->number)
            fprintf(w->file, ", batch=%d", (int)op->number);
        write_fields(w, op);
        break;
    case NODE_SWITCH:
        begin_line(w, "switch");
        write_block(w, op->body);
        break;
    case NODE_CASE:
        write_statements(w, op->before);
        write_guarded(w, op, op->left ? "case " : "default");
        break;
    case NODE_LOOP:
        if (op->before) {
            begin_line(w, "do");
            write_block(w, op->before);
        }
        write_guarded(w, op, "while ");
        break;
    default:
        begin_line(w, "%s", "");
        write_expression(w, op->left);
        break;
    }
}

static void write_statements(writer *w, model_node *list) {
    for (; list; list = list->next)
        write_statement(w, list);
}

static void write_program(writer *w, const model_program *program) {
    begin_line(w, "program p%d", w->program);
    if (program->steps >= 0)
        fprintf(w->file, "(steps=%d)", (int)program->steps);
    fputs(" {", w->file);
    w->indent++;
    if (w->pipeline->has_ports)
        begin_line(w, "data %s", model_variable_name(0, FED).text);
    for (int kept = FIRST_KEPT; kept < FED; kept++)
        begin_line(w, "var %s = full([], %d, int64)", model_variable_name(w->program, kept).text,
                   INITIAL_KEPT);
    write_statements(w, program->body);
    w->indent--;
    begin_line(w, "}");
}

static bool is_used(const model *pipeline, int queue) {
    for (const model_node *op = pipeline->nodes; op < pipeline->nodes + pipeline->node_count; op++)
        if ((op->kind == NODE_ENQUEUE || op->kind == NODE_DEQUEUE) && op->which == queue)
            return true;
    return false;
}

char *model_write(model *pipeline) {
    char *text;
    size_t size;
    writer w = {.file = open_memstream(&text, &size), .pipeline = pipeline};
    assert_non_null(w.file);
    for (int queue = 0; queue < FETCH; queue++)
        if (is_used(pipeline, queue))
            begin_line(&w, "queue %s(capacity=%d%s)", model_queue_name(queue).text,
                       pipeline->queues[queue].capacity,
                       queue >= FIRST_OUTPUT_A ? ", close=false" : "");
    for (; w.program < pipeline->program_count; w.program++)
        write_program(&w, &pipeline->programs[w.program]);
    fputs("\n", w.file);
    assert_int_equal(fclose(w.file), 0);
    return text;
}
