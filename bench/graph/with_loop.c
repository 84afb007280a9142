/* The work with no runtime around it, on one thread. */
#include "graph/heap.h"

void run_chain(char **argv __attribute__((unused))) {
    while (!time_is_up()) {
        float *item = make_item();
        for (int stage = 0; stage < CHAIN_STAGES; stage++)
            chain_stage(item);
        finish_item(item);
    }
}

void run_switch(char **argv __attribute__((unused))) {
    while (!time_is_up()) {
        float *item = make_item();
        branch_stage(item, choose_branch(item));
        finish_item(item);
    }
}
