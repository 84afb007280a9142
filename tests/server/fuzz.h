/* Feeds any bytes to a session with no socket. `make fuzz` and test_fuzz.c share it. */
#pragma once

#include "server/session.h"

/*
 * An input's first byte says what the rest is:
 *   'Q'  the text of a Query
 *   'P'  a statement, then after each newline a parameter: text, or binary if it starts with '#'
 *   'M'  messages, each with a length of one byte after its type
 *   'L'  a first packet and then messages of that kind, to a server that wants a password
 * Anything else is raw bytes after a login. Aborts if the replies are not whole messages.
 */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);
/* Saves the seeds in the folder "corpus". */
int LLVMFuzzerInitialize(int *argc, char ***argv);

/* One of each kind of thing. The list ends with an empty one. */
extern const tq_slice fuzz_seeds[];

/* Runs a session on the input, and appends its replies. The queues stay. */
void converse(tq_slice input, tq_buffer *replies);
