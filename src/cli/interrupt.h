/* Ctrl-C and SIGTERM. */
#pragma once

/*
 * From now on each of them ends one wait of this thread with TQ_INTERRUPTED. A second after the
 * second one, the process exits whatever it is doing.
 */
void tq_catch_interrupts(void);

/* How many have come. */
int tq_interrupt_count(void);
