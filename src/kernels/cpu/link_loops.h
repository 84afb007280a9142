/* Part of template.h: the loops of links.h. */

/* Enough to hide an op's latency and the jump to the next, and no more than half the registers. */
enum { HELD = VECTOR_BYTES == 64 ? 16 : 8 };

#define EACH_HELD _Pragma("GCC unroll 16") for (int k = 0; k < HELD; k++)
#define PICK(mask, yes, no) (Vector)(((Mask)(yes) & (mask)) | ((Mask)(no) & ~(mask)))

/* Such a store does not first read its line from memory. */
#if VECTOR_BYTES > 16
#define STORE_UNCACHED(place, vector) __asm__("vmovntps %1, %0" : "=m"(place) : "v"(vector))
#else
#define STORE_UNCACHED(place, vector) ((place) = (vector))
#endif

typedef uint8_t ByteVector __attribute__((vector_size(VECTOR_BYTES / 4), aligned(1), may_alias));
typedef float FloatVector __attribute__((vector_size(VECTOR_BYTES)));

TARGET static inline FloatVector widen_bytes(const ByteVector *bytes) {
    int32_t __attribute__((vector_size(VECTOR_BYTES))) whole;
#if VECTOR_BYTES > 16 /* the compiler would go lane by lane */
    __asm__("vpmovzxbd %1, %0" : "=v"(whole) : "m"(*bytes));
#else
    whole = __builtin_convertvector(*bytes, __typeof__(whole));
#endif
    return __builtin_convertvector(whole, FloatVector);
}

/* A block's arithmetic hides its loads from the processor, which would then wait for each in turn.
 */
static inline void fetch_ahead(const char *block) {
    enum { DISTANCE = 8192 }; /* covers a trip to memory */
    for (size_t at = 0; at < HELD * VECTOR_BYTES; at += 64)
        __builtin_prefetch((const void *)((uintptr_t)block + DISTANCE + at), 0, 2);
}

#define LINK_CASE(code, other, expression)                         \
    case code:                                                     \
        EACH_HELD {                                                \
            __attribute__((unused)) Vector a = held[k], b = other; \
            held[k] = expression;                                  \
        }                                                          \
        break;
/* Subtracting 0 spreads an element over a vector and, unlike adding, keeps its sign. */
#define LINK_CASES(name, formula, side, expression)                                      \
    LINK_CASE(2 * TQ_LINK_##name, ((const Vector *)link->operand)[done + k], expression) \
    LINK_CASE(2 * TQ_LINK_##name + 1, *(const Real *)link->operand - (Vector){0}, expression)

#define DEFINE_LINKS(type, Bits)                                                                 \
    TARGET static size_t link_##type(void *output, const tq_link *links, const tq_link *end,     \
                                     size_t count, bool bypasses_cache) {                        \
        typedef tq_##type Real;                                                                  \
        typedef Real Vector __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));   \
        typedef Bits Mask __attribute__((vector_size(VECTOR_BYTES)));                            \
        enum { LANES = VECTOR_BYTES / sizeof(Real) };                                            \
        size_t done = 0;                                                                         \
        for (; done + HELD <= count / LANES; done += HELD) {                                     \
            Vector held[HELD], sums[4] = {{0}};                                                  \
            if (bypasses_cache && !links->code)                                                  \
                fetch_ahead((const char *)links->operand + done * VECTOR_BYTES);                 \
            if (sizeof(Real) == sizeof(float) && links->code)                                    \
                EACH_HELD held[k] =                                                              \
                    (Vector)widen_bytes((const ByteVector *)links->operand + done + k);          \
            else                                                                                 \
                EACH_HELD held[k] = ((const Vector *)links->operand)[done + k];                  \
            for (const tq_link *link = links + 1; link < end; link++) {                          \
                switch (link->code) {                                                            \
                    TQ_LINKS(LINK_CASES)                                                         \
                default:                                                                         \
                    __builtin_unreachable();                                                     \
                }                                                                                \
            }                                                                                    \
            EACH_HELD sums[k % 4] += held[k];                                                    \
            Vector sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);                              \
            Mask nans = sum != sum;                                                              \
            Bits any = 0;                                                                        \
            _Pragma("omp simd reduction(|:any)") for (int lane = 0; lane < LANES; lane++) any |= \
                nans[lane];                                                                      \
            if (any)                                                                             \
                break;                                                                           \
            if (bypasses_cache && (uintptr_t)output % VECTOR_BYTES == 0)                         \
                EACH_HELD STORE_UNCACHED(((Vector *)output)[done + k], held[k]);                 \
            else                                                                                 \
                EACH_HELD((Vector *)output)[done + k] = held[k];                                 \
        }                                                                                        \
        return done * LANES;                                                                     \
    }
DEFINE_LINKS(f32, int32_t)
DEFINE_LINKS(f64, int64_t)
