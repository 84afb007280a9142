/* A pipeline: its programs, and the checks that span them. */
#include "graph/checker.h"
#include "graph/program.h"

#include <stdlib.h>
#include <string.h>

tq_status tq_pipeline_new(tq_pipeline **pipeline) {
    *pipeline = calloc(1, sizeof **pipeline);
    return *pipeline ? TQ_OK : tq_no_memory();
}

void tq_pipeline_free(tq_pipeline *pipeline) {
    if (!pipeline)
        return;
    tq_names_clear(&pipeline->queue_names);
    tq_names_clear(&pipeline->program_names);
    TQ_EACH (program, pipeline->programs)
        tq_program_free(*program);
    TQ_EACH (queue, pipeline->queues) {
        free(queue->name);
        free(queue->shared_name);
    }
    free(pipeline->programs.items);
    free(pipeline->queues.items);
    free(pipeline->path);
    free(pipeline);
}

tq_status tq_copy_name(const char *what, const char *name, char **copy) {
    if (!name || !*name)
        return tq_fail(TQ_INVALID, "a %s needs a name", what);
    if (strlen(name) > TQ_MAX_NAME)
        return tq_fail(TQ_LIMIT, "the name of a %s may have at most %d bytes", what, TQ_MAX_NAME);
    *copy = strdup(name);
    return *copy ? TQ_OK : tq_no_memory();
}

static tq_status add_program(tq_pipeline *pipeline, const char *name, tq_program *program) {
    uint32_t earlier;
    TQ_TRY(tq_copy_name("program", name, &program->name));
    if (tq_names_find(&pipeline->program_names, name, &earlier))
        return tq_fail(TQ_EXISTS, "there is already a program '%s'", name);
    TQ_TRY(tq_checker_new(&program->checker));
    TQ_TRY(TQ_RESERVE(pipeline->programs, 1));
    TQ_TRY(
        tq_names_add(&pipeline->program_names, program->name, (uint32_t)pipeline->programs.count));
    return TQ_PUSH(pipeline->programs, program);
}

tq_status tq_pipeline_program(tq_pipeline *pipeline, const char *name, tq_program **program) {
    if (pipeline->programs.count >= TQ_MAX_PROGRAMS)
        return tq_fail(TQ_LIMIT, "a pipeline may have at most %d programs", TQ_MAX_PROGRAMS);
    tq_program *added = malloc(sizeof *added);
    if (!added)
        return tq_no_memory();
    *added = (tq_program){.pipeline = pipeline, .position = pipeline->position};
    tq_status status = add_program(pipeline, name, added);
    if (status == TQ_OK)
        *program = added;
    else
        tq_program_free(added);
    return status;
}

tq_program *tq_pipeline_program_at(const tq_pipeline *pipeline, size_t index) {
    return index < pipeline->programs.count ? pipeline->programs.items[index] : NULL;
}

tq_status tq_fail_at(tq_status status, const tq_program *program, tq_position position) {
    const char *path = program->pipeline->path;
    if (position.line == 0)
        return tq_fail_within(status, "program %s", program->name);
    return tq_fail_within(status, "%s:%u:%u", path ? path : "<text>", position.line,
                          position.column);
}

/* Which programs have met each persistent variable so far. */
typedef struct sharing {
    tq_names users, initialisers;
} sharing;

static tq_status check_variable(const tq_pipeline *pipeline, uint32_t program,
                                const tq_variable *variable, sharing *seen) {
    uint32_t other, index;
    if (!tq_names_find(&seen->users, variable->name, &other)) {
        TQ_TRY(tq_names_add(&seen->users, variable->name, program));
    } else {
        const tq_program *first = pipeline->programs.items[other];
        tq_names_find(&first->variable_names, variable->name, &index);
        if (variable->is_written || first->variables.items[index].is_written ||
            (variable->has_init && tq_names_find(&seen->initialisers, variable->name, &other))) {
            tq_fail(TQ_CONFLICT,
                    "programs %s and %s would race on var '%s': rename one, or pass the value "
                    "through a queue",
                    pipeline->programs.items[other]->name, pipeline->programs.items[program]->name,
                    variable->name);
            return tq_fail_at(TQ_CONFLICT, pipeline->programs.items[program], variable->position);
        }
    }
    return variable->has_init ? tq_names_add(&seen->initialisers, variable->name, program) : TQ_OK;
}

static tq_status check_programs(const tq_pipeline *pipeline, sharing *seen) {
    for (uint32_t i = 0; i < pipeline->programs.count; i++) {
        const tq_program *program = pipeline->programs.items[i];
        if (program->open_blocks.count > 0)
            return tq_fail_at(tq_fail(TQ_INVALID, "a block has not been ended"), program,
                              program->position);
        if (pipeline->programs.count == 1)
            break;
        TQ_EACH (variable, program->variables)
            if (variable->storage == TQ_STORAGE_PERSISTENT)
                TQ_TRY(check_variable(pipeline, i, variable, seen));
    }
    return TQ_OK;
}

tq_status tq_pipeline_check(const tq_pipeline *pipeline) {
    sharing seen = {0};
    tq_status status = check_programs(pipeline, &seen);
    tq_names_clear(&seen.users);
    tq_names_clear(&seen.initialisers);
    return status;
}
