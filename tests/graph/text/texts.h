/* Assertions on what a text parses to. */
#pragma once

#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>

#define PARAMS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* print(parse(text)), having checked that it is its own print. Free it. */
char *reprint(const char *text, const char *const *params);

/* `body` as the statements of a program that is fed a, b and c, beside a queue q. Borrowed. */
const char *in_program(const char *body);

/* The printed `body` has `line` as a whole line, or lines. */
void assert_prints(const char *body, const char *const *params, const char *line);

/* The message for `text`, which must be refused. Borrowed. */
const char *refusal(const char *text, const char *const *params);

void assert_contains(const char *text, const char *part);

/* `count` copies of `part` between `before` and `after`. Free it. */
char *repeated(const char *before, const char *part, size_t count, const char *after);
