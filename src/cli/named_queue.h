/* What the subcommands that work on a shared queue have in common. */
#pragma once

#include "cli/command.h"

/* The part of a parser that reads the one operand, NAME. */
error_t tq_parse_queue_name(int key, const char *arg, const struct argp_state *state,
                            const char **name);

/* The whole of a subcommand that takes NAME alone, and does `action` to a queue that exists. */
tq_exit tq_act_on_queue(int argc, char **argv, const char *doc,
                        tq_status (*action)(tq_queue *queue, const char *name));

/* Whether its stream is closed: for a producer, that is the end. */
bool tq_is_closed(tq_queue *queue);
/* Whether it also has nothing left to give: the end, for a consumer. */
bool tq_is_drained(tq_queue *queue);

/* Says on standard error that the queue has ended, and how to reopen it. */
void tq_say_ended(const char *name);
/* If the queue has set items aside, says how to get them. */
void tq_say_set_aside(const char *name);
