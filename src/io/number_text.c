/*
 * glibc has no shortest conversion, and trying printf at each precision takes a microsecond. This
 * is Raffaello Giulietti's Schubfach method: scale the value's rounding interval by a power of ten
 * that leaves it between 1 and 10 wide, and pick an integer in it, a multiple of ten if there is
 * one.
 */
#include "io/number_text.h"

#include <pthread.h>
#include <string.h>

typedef unsigned __int128 uint128;

enum {
    LOWEST_POWER = -292,
    HIGHEST_POWER = 324,
    LIMBS = 15, /* of 64 bits: 5^324 needs 753 bits, and the lowest power 128 more than 5^292 */
};

/* The leading 128 bits of each power of ten, rounded up. */
static uint128 powers[HIGHEST_POWER - LOWEST_POWER + 1];

static uint128 leading_bits(const uint64_t *limbs, bool inexact) {
    int top = LIMBS - 1;
    while (limbs[top] == 0)
        top--;
    int shift = __builtin_clzll(limbs[top]);
    uint128 low = (uint128)limbs[top - 2] << shift;
    inexact |= (uint64_t)low != 0;
    for (int i = 0; i < top - 2; i++)
        inexact |= limbs[i] != 0;
    return (((uint128)limbs[top] << 64 | limbs[top - 1]) << shift | low >> 64) + inexact;
}

/* Powers of five have the same leading bits. */
static void compute_powers(void) {
    uint64_t rising[LIMBS] = {[2] = 1}, falling[LIMBS] = {[LIMBS - 1] = UINT64_C(1) << 63};
    for (int power = 0; power <= HIGHEST_POWER; power++) {
        powers[power - LOWEST_POWER] = leading_bits(rising, false);
        if (-power >= LOWEST_POWER)
            powers[-power - LOWEST_POWER] = leading_bits(falling, power > 0);
        uint128 product = 0, dividend = 0;
        for (int i = 0; i < LIMBS; i++) {
            product = (uint128)rising[i] * 5 + (product >> 64);
            rising[i] = (uint64_t)product;
            dividend = dividend % 5 << 64 | falling[LIMBS - 1 - i];
            falling[LIMBS - 1 - i] = (uint64_t)(dividend / 5);
        }
    }
}

/* power * value / 2^128, made odd if inexact, so that it compares as the exact product would. */
static uint64_t scale(uint128 power, uint64_t value) {
    uint128 product = (power >> 64) * value + ((uint128)(uint64_t)power * value >> 64);
    return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

typedef struct decimal {
    uint64_t digits;
    int exponent;
} decimal;

/* For significand * 2^exponent. `lopsided`: the next float down is half as far as the next up. */
static decimal shortest(uint64_t significand, int exponent, bool lopsided) {
    /* These constants are log10(2), log10(4/3) and log2(10) in fixed point. */
    int ten = (exponent * 1262611 - (lopsided ? 524031 : 0)) >> 22;
    int shift = exponent + ((-ten * 1741647) >> 19) + 1;
    uint128 power = powers[-ten - LOWEST_POWER];
    /* All three are in quarters. A tie reads back as the even float, so an odd one has no ends. */
    uint64_t odd = significand & 1, value = scale(power, 4 * significand << shift);
    uint64_t lowest = scale(power, (4 * significand - 2 + lopsided) << shift) + odd;
    uint64_t highest = scale(power, (4 * significand + 2) << shift) - odd;

    uint64_t tens = value / 40, units = value / 4;
    bool down = lowest <= 40 * tens, up = 40 * (tens + 1) <= highest;
    if (tens > 0 && down != up)
        return (decimal){tens + up, ten + 1};
    down = lowest <= 4 * units;
    up = 4 * (units + 1) <= highest;
    if (down == up)
        up = value % 4 + units % 2 > 2;
    return (decimal){units + up, ten};
}

static int digit_count(uint64_t value) {
    static const uint64_t tens[] = {
        0,    1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
        1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
    };
    int guess = (64 - __builtin_clzll(value | 1)) * 1233 >> 12; /* times log10(2) */
    return guess + (value >= tens[guess]);
}

/* Writes the last `count` digits of `value` before `end`, and returns the digits before those. */
static uint64_t put_digits(char *end, uint64_t value, int count) {
#define DECADE(d) #d "0" #d "1" #d "2" #d "3" #d "4" #d "5" #d "6" #d "7" #d "8" #d "9"
    static const char pairs[] = DECADE(0) DECADE(1) DECADE(2) DECADE(3) DECADE(4) DECADE(5)
        DECADE(6) DECADE(7) DECADE(8) DECADE(9);
    for (; count >= 2; count -= 2, value /= 100)
        memcpy(end -= 2, pairs + value % 100 * 2, 2);
    if (count == 0)
        return value;
    end[-1] = (char)('0' + value % 10);
    return value / 10;
}

char *tq_put_unsigned(char *out, uint64_t value) {
    int count = digit_count(value);
    put_digits(out + count, value, count);
    return out + count;
}

char *tq_put_signed(char *out, int64_t value) {
    *out = '-';
    return tq_put_unsigned(out + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value);
}

/* `whole` digits, a point, and `fraction` digits; zeros fill what `digits` does not. */
static char *put_fixed(char *out, uint64_t digits, int whole, int fraction) {
    char *end = out + whole + 1 + fraction;
    put_digits(out + whole, put_digits(end, digits, fraction), whole);
    out[whole] = '.';
    return end;
}

static char *put_decimal(char *out, decimal number) {
    for (; number.digits % 10 == 0; number.digits /= 10)
        number.exponent++;
    int count = digit_count(number.digits), magnitude = count + number.exponent - 1;
    if (magnitude >= -4 && magnitude < 16) {
        for (; number.exponent >= 0; number.exponent--)
            number.digits *= 10;
        return put_fixed(out, number.digits, TQ_MAX(magnitude + 1, 1), -number.exponent);
    }
    out = put_fixed(out, number.digits, 1, count - 1) - (count == 1);
    out = mempcpy(out, magnitude < 0 ? "e-0" : "e+0", magnitude > -10 && magnitude < 10 ? 3 : 2);
    return tq_put_unsigned(out, (uint64_t)(magnitude < 0 ? -magnitude : magnitude));
}

#define PUT(out, literal) ((char *)mempcpy(out, literal, sizeof(literal) - 1))

char *tq_put_float(char *out, tq_float_format format, uint64_t bits) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, compute_powers);
    uint64_t hidden = UINT64_C(1) << format.fraction_bits, fraction = bits & (hidden - 1);
    int top = (1 << format.exponent_bits) - 1, biased = (int)(bits >> format.fraction_bits) & top;
    if (biased == top && fraction != 0)
        return PUT(out, "NaN");
    *out = '-';
    out += bits >> (format.fraction_bits + format.exponent_bits) & 1;
    if (biased == top)
        return PUT(out, "Infinity");
    if (biased == 0 && fraction == 0)
        return PUT(out, "0.0");
    int exponent = TQ_MAX(biased, 1) - top / 2 - format.fraction_bits;
    return put_decimal(out, shortest(biased ? hidden | fraction : fraction, exponent,
                                     fraction == 0 && biased > 1));
}
