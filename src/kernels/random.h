/* Counter-based random numbers: each is a function of a key and a position, and of nothing else. */
#pragma once

#include <stdint.h>

struct tq_site;

/* Number `index` of the SplitMix64 sequence that starts at `key`. It also derives keys from keys.
 */
static inline uint64_t tq_random_bits(uint64_t key, uint64_t index) {
    uint64_t bits = key + (index + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* What a site of `seed` was given, or else a number from the system that differs each time. */
uint64_t tq_seed_of(const struct tq_site *site);
