/* The calls that build a program. Each checks all it can before it changes anything. */
#include "graph/program.h"

#include "core/suggest.h"
#include "graph/checker.h"
#include "graph/plan.h"

#include <stdlib.h>

void tq_program_free(tq_program *program) {
    tq_plans_forget(program);
    tq_names_clear(&program->variable_names);
    TQ_EACH (variable, program->variables)
        free(variable->name);
    TQ_EACH (statement, program->statements) {
        if (statement->site)
            tq_site_free(statement->site);
        free(statement->operands);
    }
    tq_checker_free(program->checker);
    free(program->variables.items);
    free(program->statements.items);
    free(program->open_blocks.items);
    free(program->name);
    free(program);
}

void tq_program_set_steps(tq_program *program, uint64_t steps) {
    program->has_steps = true;
    program->steps = steps;
}

static tq_status make_room(tq_program *program) {
    if (program->statements.count >= TQ_MAX_STATEMENTS)
        return tq_fail(TQ_LIMIT, "a program may have at most %d statements", TQ_MAX_STATEMENTS);
    tq_plans_forget(program);
    TQ_TRY(TQ_RESERVE(program->statements, 1));
    TQ_TRY(TQ_RESERVE(program->open_blocks, 1));
    return tq_checker_reserve(program->checker, program->variables.count + TQ_MAX_OPERANDS);
}

static uint32_t append(tq_program *program, tq_statement statement) {
    statement.position = program->pipeline->position;
    program->statements.items[program->statements.count] = statement;
    return (uint32_t)program->statements.count++;
}

static tq_statement *open_block(const tq_program *program) {
    size_t depth = program->open_blocks.count;
    return depth ? &program->statements.items[program->open_blocks.items[depth - 1]] : NULL;
}

static bool is_inside(const tq_program *program, tq_statement_kind kind) {
    return open_block(program) && open_block(program)->kind == kind;
}

/* ---- Variables ---- */

static tq_status find_or_add(tq_program *program, const char *name, uint32_t *index) {
    if (name && tq_names_find(&program->variable_names, name, index))
        return TQ_OK;
    tq_variable variable = {.declared = TQ_UNKNOWN_TYPE, .position = program->pipeline->position};
    *index = (uint32_t)program->variables.count;
    TQ_TRY(TQ_RESERVE(program->variables, 1));
    TQ_TRY(tq_copy_name("variable", name, &variable.name));
    if (tq_names_add(&program->variable_names, variable.name, *index) != TQ_OK) {
        free(variable.name);
        return TQ_NO_MEMORY;
    }
    program->variables.items[program->variables.count++] = variable;
    return TQ_OK;
}

static tq_status fail_unknown(const tq_program *program, const char *name) {
    if (tq_pipeline_find_queue(program->pipeline, name))
        return tq_fail(TQ_TYPE, "'%s' is a queue; dequeue(%s) takes an item from it", name, name);
    tq_suggestion suggestion = {.typed = name};
    for (uint32_t i = 0; i < program->variables.count; i++) {
        const char *known = program->variables.items[i].name;
        if (known[0] != '%' && tq_checker_fact(program->checker, i)->presence == TQ_SET)
            tq_suggest(&suggestion, known);
    }
    tq_fail_unknown(TQ_NOT_FOUND, "variable", &suggestion);
    return TQ_NOT_FOUND;
}

tq_status tq_program_find(const tq_program *program, const char *name, uint32_t *variable) {
    if (!tq_names_find(&program->variable_names, name, variable))
        return fail_unknown(program, name);
    const tq_fact *fact = tq_checker_fact(program->checker, *variable);
    if (fact->presence == TQ_UNSET)
        return fail_unknown(program, name);
    if (fact->presence == TQ_SET_ON_SOME_PATHS)
        return tq_fail(TQ_INVALID,
                       "'%s' may have no value here: set it before the switch or loop, or in "
                       "every branch, default included",
                       name);
    if (is_inside(program, TQ_STATEMENT_INIT) && fact->set_by <= program->open_blocks.items[0] &&
        program->variables.items[*variable].storage != TQ_STORAGE_PERSISTENT)
        return tq_fail(TQ_INVALID, "a var is set before the first step, when '%s' has no value yet",
                       name);
    return TQ_OK;
}

tq_status tq_program_type(const tq_program *program, const char *name, tq_type *type) {
    uint32_t variable;
    TQ_TRY(tq_program_find(program, name, &variable));
    *type = tq_checker_fact(program->checker, variable)->type;
    return TQ_OK;
}

bool tq_program_describe(const tq_program *program, size_t index, tq_variable_info *info) {
    if (index >= program->variables.count)
        return false;
    const tq_variable *variable = &program->variables.items[index];
    *info = (tq_variable_info){.name = variable->name,
                               .fed = variable->storage == TQ_STORAGE_FED,
                               .persistent = variable->storage == TQ_STORAGE_PERSISTENT,
                               .declared = variable->declared};
    return true;
}

static tq_status declare(tq_program *program, const char *name, tq_storage storage,
                         const tq_type *type) {
    uint32_t index;
    /* A name that is known may have been set in another branch. */
    if (open_block(program) && name && tq_names_find(&program->variable_names, name, &index))
        return tq_fail(TQ_INVALID, "declare '%s' before its first use", name);
    if (type &&
        (type->rank < -1 || type->rank > TQ_MAX_RANK || (unsigned)type->dtype > TQ_ANY_DTYPE))
        return tq_fail(TQ_INVALID, "the type of '%s' has no valid dtype or rank", name);
    TQ_TRY(make_room(program));
    TQ_TRY(find_or_add(program, name, &index));
    if (tq_checker_fact(program->checker, index)->presence != TQ_UNSET)
        return tq_fail(TQ_EXISTS, "'%s' is already a variable of this program", name);
    tq_variable *variable = &program->variables.items[index];
    variable->storage = storage;
    variable->declared = type ? *type : TQ_UNKNOWN_TYPE;
    tq_checker_declare(program->checker, index, variable->declared);
    return TQ_OK;
}

tq_status tq_program_data(tq_program *program, const char *name, const tq_type *type) {
    return declare(program, name, TQ_STORAGE_FED, type);
}

tq_status tq_program_var(tq_program *program, const char *name, const tq_type *type) {
    return declare(program, name, TQ_STORAGE_PERSISTENT, type);
}

/* ---- Ops ---- */

static tq_status resolve_inputs(const tq_program *program, const tq_site *site, uint32_t *operands,
                                tq_type *types) {
    for (size_t i = 0; i < site->input_count; i++) {
        const tq_arg *input = site->inputs[i];
        if (input->kind == TQ_ARG_TENSOR) {
            operands[i] = TQ_NO_VARIABLE;
            types[i] = tq_type_of(input->as.tensor);
        } else {
            TQ_TRY(tq_program_find(program, input->as.text, &operands[i]));
            types[i] = tq_checker_fact(program->checker, operands[i])->type;
        }
    }
    return TQ_OK;
}

static tq_status resolve_outputs(tq_program *program, const char *const *names, size_t count,
                                 uint32_t *operands) {
    for (size_t i = 0; i < count; i++) {
        TQ_TRY(find_or_add(program, names[i], &operands[i]));
        for (size_t earlier = 0; earlier < i; earlier++)
            if (operands[earlier] == operands[i])
                return tq_fail(TQ_INVALID, "'%s' is set twice", names[i]);
        if (is_inside(program, TQ_STATEMENT_INIT) && operands[i] != open_block(program)->variable &&
            program->variables.items[operands[i]].storage != TQ_STORAGE_STEP)
            return tq_fail(TQ_INVALID, "the first value of a var cannot set '%s' too", names[i]);
    }
    return TQ_OK;
}

static tq_status check_seed(const tq_program *program) {
    if (open_block(program))
        return tq_fail(TQ_INVALID, "it is for the whole program, so not in a switch or loop");
    TQ_EACH (earlier, program->statements) {
        const tq_op *op = earlier->site ? earlier->site->op : NULL;
        if (op && (op->random || op->role == TQ_ROLE_SEED))
            return tq_fail(TQ_INVALID, "a program has one, above its first random op");
    }
    return TQ_OK;
}

static tq_status append_op(tq_program *program, const char *const *outputs,
                           tq_statement *statement) {
    const tq_site *site = statement->site;
    bool in_init = is_inside(program, TQ_STATEMENT_INIT);
    if (in_init && site->op->role != TQ_ROLE_PURE)
        return tq_fail(TQ_INVALID, "the first value of a var may use only pure, built-in ops");
    if (site->op->role == TQ_ROLE_MAKE_QUEUES && open_block(program))
        return tq_fail(TQ_INVALID, "queues are made as a run starts, so not in a switch or loop");
    if (site->op->role == TQ_ROLE_SEED)
        TQ_TRY(check_seed(program));
    statement->operands = calloc(site->input_count + site->output_count + 1, sizeof(uint32_t));
    if (!statement->operands)
        return tq_no_memory();
    uint32_t *results = statement->operands + site->input_count;
    tq_type input_types[TQ_MAX_OPERANDS], output_types[TQ_MAX_OPERANDS];
    TQ_TRY(resolve_inputs(program, site, statement->operands, input_types));
    TQ_TRY(tq_site_infer(site, input_types, output_types));
    TQ_TRY(resolve_outputs(program, outputs, site->output_count, results));
    uint32_t index = append(program, *statement);
    for (size_t i = 0; i < site->output_count; i++) {
        tq_checker_set(program->checker, results[i], (tq_fact){TQ_SET, index, output_types[i]});
        program->variables.items[results[i]].is_written |= !in_init;
    }
    return TQ_OK;
}

static bool follows_default(const tq_program *program) {
    if (!is_inside(program, TQ_STATEMENT_SWITCH))
        return false;
    const tq_statement *last = &program->statements.items[program->statements.count - 1];
    return last->kind == TQ_STATEMENT_END &&
           program->statements.items[last->partner].kind == TQ_STATEMENT_DEFAULT;
}

static tq_status make_room_in_block(tq_program *program) {
    if (follows_default(program))
        return tq_fail(TQ_INVALID, "nothing may follow the default of a switch");
    return make_room(program);
}

tq_status tq_program_op(tq_program *program, const char *const *outputs, size_t output_count,
                        const char *op, const tq_arg *args, size_t arg_count) {
    const tq_op *found;
    TQ_TRY(tq_op_find(op, &found));
    TQ_TRY(make_room_in_block(program));
    tq_statement statement = {.kind = TQ_STATEMENT_OP};
    tq_status status = tq_site_new(op, args, arg_count, output_count, &statement.site);
    if (status == TQ_OK && (status = append_op(program, outputs, &statement)) != TQ_OK) {
        tq_site_free(statement.site);
        free(statement.operands);
    }
    return status == TQ_OK ? TQ_OK : tq_fail_within(status, "%s", op);
}

/* ---- Blocks ---- */

static void push_block(tq_program *program, tq_statement_kind kind, uint32_t variable) {
    program->open_blocks.items[program->open_blocks.count++] =
        append(program, (tq_statement){.kind = kind, .variable = variable});
}

static tq_status open_choice(tq_program *program, tq_statement_kind kind, uint32_t variable) {
    if (is_inside(program, TQ_STATEMENT_INIT))
        return tq_fail(TQ_INVALID, "the first value of a var may use only pure, built-in ops");
    /* A switch and its case are two blocks, and one level. */
    size_t levels = 0;
    TQ_EACH (opener, program->open_blocks) {
        tq_statement_kind open = program->statements.items[*opener].kind;
        levels += open == TQ_STATEMENT_SWITCH || open == TQ_STATEMENT_LOOP;
    }
    if (levels >= TQ_MAX_NESTING)
        return tq_fail(TQ_LIMIT, "switches and loops may nest at most %d deep", TQ_MAX_NESTING);
    TQ_TRY(make_room_in_block(program));
    push_block(program, kind, variable);
    tq_checker_open_choice(program->checker);
    return TQ_OK;
}

tq_status tq_program_init(tq_program *program, const char *var) {
    uint32_t index;
    TQ_TRY(tq_program_find(program, var, &index));
    tq_variable *variable = &program->variables.items[index];
    if (variable->storage != TQ_STORAGE_PERSISTENT || variable->has_init || open_block(program))
        return tq_fail(TQ_INVALID,
                       "only a var gets a first value: once, and outside any switch or loop");
    TQ_TRY(open_choice(program, TQ_STATEMENT_INIT, index));
    tq_checker_open_arm(program->checker);
    variable->has_init = true;
    return TQ_OK;
}

tq_status tq_program_switch(tq_program *program) {
    return open_choice(program, TQ_STATEMENT_SWITCH, TQ_NO_VARIABLE);
}

tq_status tq_program_loop(tq_program *program) {
    return open_choice(program, TQ_STATEMENT_LOOP, TQ_NO_VARIABLE);
}

static tq_status find_condition(const tq_program *program, const char *name, uint32_t *variable) {
    TQ_TRY(tq_program_find(program, name, variable));
    return tq_check_condition(&tq_checker_fact(program->checker, *variable)->type);
}

static tq_status open_case(tq_program *program, tq_statement_kind kind, const char *condition) {
    if (!is_inside(program, TQ_STATEMENT_SWITCH))
        return tq_fail(TQ_INVALID, "a case or default must be directly inside a switch");
    uint32_t variable = TQ_NO_VARIABLE;
    if (kind == TQ_STATEMENT_CASE)
        TQ_TRY(find_condition(program, condition, &variable));
    TQ_TRY(make_room_in_block(program));
    push_block(program, kind, variable);
    tq_checker_open_arm(program->checker);
    return TQ_OK;
}

tq_status tq_program_case(tq_program *program, const char *condition) {
    return open_case(program, TQ_STATEMENT_CASE, condition);
}

tq_status tq_program_default(tq_program *program) {
    return open_case(program, TQ_STATEMENT_DEFAULT, NULL);
}

/* Until its end, a loop's partner is 0 before its while, and that statement after. */
tq_status tq_program_while(tq_program *program, const char *condition) {
    if (!is_inside(program, TQ_STATEMENT_LOOP) || open_block(program)->partner)
        return tq_fail(TQ_INVALID, "a while must be directly inside a loop, which has only one");
    tq_statement statement = {.kind = TQ_STATEMENT_WHILE};
    statement.partner = program->open_blocks.items[program->open_blocks.count - 1];
    TQ_TRY(find_condition(program, condition, &statement.variable));
    TQ_TRY(make_room(program));
    open_block(program)->partner = append(program, statement);
    tq_checker_open_arm(program->checker);
    return TQ_OK;
}

tq_status tq_program_end(tq_program *program) {
    if (!open_block(program))
        return tq_fail(TQ_INVALID, "there is no open block to end");
    TQ_TRY(make_room(program));
    tq_checker *checker = program->checker;
    uint32_t index = program->open_blocks.items[program->open_blocks.count - 1];
    tq_statement *opener = open_block(program);
    switch (opener->kind) {
    case TQ_STATEMENT_INIT:
        if (tq_checker_fact(checker, opener->variable)->set_by <= index)
            return tq_fail(TQ_INVALID, "nothing has set the first value of '%s'",
                           program->variables.items[opener->variable].name);
        tq_checker_close_arm(checker);
        tq_checker_close_choice(checker, TQ_CHOICE_APART);
        break;
    case TQ_STATEMENT_LOOP:
        if (!opener->partner)
            return tq_fail(TQ_INVALID, "the loop has no while");
        tq_checker_close_arm(checker);
        tq_checker_close_choice(checker, TQ_CHOICE_REPEATED);
        break;
    case TQ_STATEMENT_SWITCH:
        tq_checker_close_choice(checker,
                                follows_default(program) ? TQ_CHOICE_OF_ONE : TQ_CHOICE_OR_NONE);
        break;
    default:
        tq_checker_close_arm(checker);
    }
    opener->partner = append(program, (tq_statement){.kind = TQ_STATEMENT_END, .partner = index});
    program->open_blocks.count--;
    return TQ_OK;
}
