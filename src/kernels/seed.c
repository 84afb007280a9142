/* The op that chooses a program's random numbers. */
#include "kernels/random.h"
#include "kernels/table.h"

#include <unistd.h>

uint64_t tq_seed_of(const tq_site *site) {
    if (site->params[0])
        return site->params[0]->as.natural;
    uint64_t seed = 0;
    getentropy(&seed, sizeof seed); /* which cannot fail for so few bytes */
    return seed;
}

const tq_op tq_op_seed = {
    .name = "seed",
    .summary =
        "Makes the program's random numbers those of `seed`, or with none, different in each run.",
    .params = {{"seed", TQ_PARAM_INT, true}},
    .role = TQ_ROLE_SEED,
};
