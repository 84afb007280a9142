/* A whole .tq file: its parameters, queues and programs. */
#include "graph/text/parse.h"

#include "graph/text/parser.h"
#include "graph/text/undeclared.h"

#include "core/suggest.h"

#include <stdio.h>
#include <stdlib.h>

/* `NAME` or `NAME(settings)`. Leaves the position at the name. */
static tq_status parse_heading(tq_parser *parser, const tq_op *signature, const char **name,
                               tq_arg *settings) {
    tq_position position = parser->lexer.token.position;
    TQ_TRY(tq_parser_name(parser, "a name", name));
    *settings = (tq_arg){.kind = TQ_ARG_LIST};
    if (tq_parser_sees(parser, "("))
        TQ_TRY(tq_parse_arguments(parser, signature, settings));
    tq_parser_at(parser, position);
    return TQ_OK;
}

static tq_status parse_queue(tq_parser *parser) {
    /* Only the settings that may be text, so that a parameter given for one is read as text. */
    static const tq_op signature = {.params = {{"settings", TQ_PARAM_TENSORS, true},
                                               {"url", TQ_PARAM_TEXT, true},
                                               {"bytes", TQ_PARAM_TEXT, true}}};
    const char *name;
    tq_arg settings;
    TQ_TRY(parse_heading(parser, &signature, &name, &settings));
    tq_status status =
        tq_pipeline_queue(parser->pipeline, name, settings.as.list.items, settings.as.list.count);
    TQ_TRY(tq_parser_blame_argument(parser, status));
    return tq_expect_statement_end(parser);
}

static tq_status set_steps(tq_program *program, const tq_arg *setting) {
    if (!setting->key)
        return tq_fail(TQ_INVALID, "a step count is written steps=N");
    if (strcmp(setting->key, "steps") != 0) {
        tq_suggestion suggestion = {.typed = setting->key};
        tq_suggest(&suggestion, "steps");
        return tq_fail_unknown(TQ_INVALID, "setting", &suggestion);
    }
    if (program->has_steps)
        return tq_fail(TQ_INVALID, "'steps' is given twice");
    bool is_real = setting->kind >= TQ_ARG_INT && setting->kind <= TQ_ARG_FLOAT;
    double count = is_real ? tq_number_real(setting) : -1;
    if (count < 0 || count != floor(count))
        return tq_fail(TQ_INVALID, "'steps' must be a whole number, 0 or more, or inf");
    tq_program_set_steps(program, setting->kind != TQ_ARG_FLOAT ? setting->as.natural
                                  : count < 0x1p64              ? (uint64_t)count
                                                                : TQ_ENDLESS);
    return TQ_OK;
}

static tq_status parse_program(tq_parser *parser) {
    static const tq_op signature = {.name = "program"};
    const char *name;
    tq_arg settings;
    TQ_TRY(parse_heading(parser, &signature, &name, &settings));
    TQ_TRY(tq_pipeline_program(parser->pipeline, name, &parser->program));
    for (size_t i = 0; i < settings.as.list.count; i++) {
        tq_status status = set_steps(parser->program, &settings.as.list.items[i]);
        TQ_TRY(tq_parser_blame_argument(parser, status));
    }
    parser->temporaries = 0;
    TQ_TRY(tq_parse_block(parser));
    parser->program = NULL;
    return TQ_OK;
}

static tq_status parse_definition(tq_parser *parser) {
    if (tq_parser_accept(parser, "program"))
        return parse_program(parser);
    if (tq_parser_accept(parser, "queue"))
        return parse_queue(parser);
    if (tq_parser_accept(parser, "param")) {
        TQ_TRY(tq_parse_parameter(parser));
        return tq_expect_statement_end(parser);
    }
    if (parser->lexer.token.kind != TQ_TOKEN_WORD)
        return tq_parser_refuse(parser, "'program', 'queue' or 'param'");
    tq_suggestion suggestion = {0};
    TQ_TRY(tq_parser_text(parser, &suggestion.typed));
    tq_suggest(&suggestion, "program");
    tq_suggest(&suggestion, "queue");
    tq_suggest(&suggestion, "param");
    if (suggestion.best)
        return tq_fail_unknown(TQ_INVALID, "keyword", &suggestion);
    return tq_fail(TQ_INVALID, "expected 'program', 'queue' or 'param'; statements go inside "
                               "program NAME { ... }");
}

static tq_status refuse_undeclared(tq_parser *parser, const tq_queue_use *use) {
    tq_suggestion suggestion = {.typed = use->name};
    TQ_EACH (queue, tq_parser_at(parser, use->position)->queues)
        tq_suggest(&suggestion, queue->name);
    if (suggestion.best)
        tq_fail(TQ_NOT_FOUND, "undeclared queue '%s'; did you mean '%s'?", use->name,
                suggestion.best);
    else
        tq_fail(TQ_NOT_FOUND, "undeclared queue '%s'; add this line outside the programs: queue %s",
                use->name, use->name);
    return tq_parser_blame_argument(parser, TQ_NOT_FOUND);
}

/* This waits for the end of the file, since a queue may be declared below its first use. */
static tq_status check_queues(tq_parser *parser) {
    tq_queue_uses undeclared = {0};
    tq_status status = tq_find_undeclared(parser->pipeline, &undeclared);
    if (status == TQ_OK && undeclared.count > 0)
        status = refuse_undeclared(parser, undeclared.items);
    free(undeclared.items);
    return status;
}

static tq_status parse_definitions(tq_parser *parser) {
    for (tq_skip_separators(parser); parser->lexer.token.kind != TQ_TOKEN_END;
         tq_skip_separators(parser))
        TQ_TRY(parse_definition(parser));
    return check_queues(parser);
}

/* A printed file may name temporaries itself, so the parser's own start with more '%' than any. */
static size_t count_temporary_marks(const char *text) {
    size_t longest = 0;
    for (text = strchr(text, '`'); text; text = strchr(text + 1, '`'))
        longest = TQ_MAX(longest, strspn(text + 1, "%"));
    return TQ_MIN(longest, TQ_MAX_NAME) + 1;
}

static tq_status check_whole(const tq_parser *parser) {
    const char *path = parser->pipeline->path;
    /* For a file with no program, an unused parameter would be the wrong complaint. */
    tq_status status = parser->pipeline->programs.count ? tq_check_parameters_used(parser) : TQ_OK;
    if (status != TQ_OK)
        return tq_fail_within(status, "%s", path);
    status = tq_pipeline_check(parser->pipeline);
    if (status == TQ_OK || strncmp(tq_last_error(), path, strlen(path)) != 0)
        return status;
    char *end = (char *)tq_last_error() + strlen(path);
    tq_position position = {0};
    position.line = *end == ':' ? strtoul(end + 1, &end, 10) : 0;
    position.column = *end == ':' ? strtoul(end + 1, &end, 10) : 0;
    return position.column ? tq_fail_showing(status, parser->text, position) : status;
}

static tq_status parse_file(tq_parser *parser, const char *path, const char *const *params) {
    if (strnlen(parser->text, TQ_MAX_SOURCE_BYTES + 1) > TQ_MAX_SOURCE_BYTES)
        return tq_fail(TQ_LIMIT, "%s: a program file has at most %d MiB", path,
                       TQ_MAX_SOURCE_BYTES >> 20);
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (strncmp(parser->text, byte_order_mark, strlen(byte_order_mark)) == 0)
        parser->text += strlen(byte_order_mark);
    parser->lexer = tq_lexer_start(parser->text);
    parser->temporary_marks = count_temporary_marks(parser->text);

    TQ_TRY(tq_pipeline_new(&parser->pipeline));
    parser->pipeline->path = strdup(path);
    if (!parser->pipeline->path)
        return tq_no_memory();
    TQ_TRY(tq_give_parameters(parser, params));

    tq_status status = parse_definitions(parser);
    tq_position position = parser->pipeline->position;
    parser->pipeline->position = (tq_position){0};
    if (status == TQ_OK)
        return check_whole(parser);
    tq_fail_within(status, "%s:%u:%u", path, position.line, position.column);
    return tq_fail_showing(status, parser->text, position);
}

static tq_status parse(tq_parser parser, const char *path, const char *const *params,
                       tq_pipeline **pipeline) {
    tq_status status = parse_file(&parser, path, params);
    if (status == TQ_OK)
        *pipeline = parser.pipeline;
    else
        tq_pipeline_free(parser.pipeline);
    tq_parser_forget(&parser, 0);
    TQ_EACH (tensor, parser.tensors)
        tq_drop(*tensor);
    free(parser.tensors.items);
    free(parser.blocks.items);
    free(parser.open_items.items);
    free(parser.parameters.items);
    return status;
}

static tq_status load(tq_parser parser, const char *path, const char *const *params,
                      tq_pipeline **pipeline) {
    char *text;
    TQ_TRY(tq_source_read(path, &text));
    parser.text = text;
    tq_status status = parse(parser, path, params, pipeline);
    free(text);
    return status;
}

tq_status tq_pipeline_parse(const char *text, const char *const *params, tq_pipeline **pipeline) {
    return parse((tq_parser){.text = text}, "<text>", params, pipeline);
}

tq_status tq_pipeline_load(const char *path, const char *const *params, tq_pipeline **pipeline) {
    return load((tq_parser){0}, path, params, pipeline);
}

tq_status tq_pipeline_load_to_check(const char *path, const char *const *params,
                                    tq_pipeline **pipeline) {
    return load((tq_parser){.only_checking = true}, path, params, pipeline);
}
