/*
 * The work of the graph cases. It is compiled once and every contender calls it. Each allocates an
 * item in its source and frees it after its sink.
 *
 * usage: PROGRAM chain|switch bytes=N
 */
#pragma once

#include "measure.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CHAIN_STAGES 8
#define BRANCHES 4

/* The floats in an item. */
extern size_t item_length;

/* The source: call it for one item at a time. */
void fill_item(float *item);
/* x * 0.5 + 1, in place. */
void chain_stage(float *item);
/* As good as random, so the branches are even and no predictor learns them. */
int choose_branch(const float *item);
/* x * 0.5 + branch, in place. */
void branch_stage(float *item, int branch);
/* The sink: ends the program unless this is the next item, and right. */
void check_item(const float *item);

/* Each contender defines these, which feed items through until time_is_up(). */
void run_chain(char **argv);
void run_switch(char **argv);

#ifdef __cplusplus
}
#endif
