/* Prepares a pass for its sweeps: which buffer each term gets, and which steps are links. */
#include "kernels/cpu/pass.h"

static bool is_partial_leaf(const tq_pass *pass, const tq_pass_term *term) {
    return !term->loop && term->varying != 0 && term->varying != pass->varying;
}

/* A gathered leaf keeps its buffer from tile to tile. Returns how many there are in all. */
static unsigned assign_buffers(tq_pass *pass) {
    uint64_t taken = 0, ever = 0;
    for (tq_pass_term *term = pass->terms; term < pass->terms + pass->count; term++) {
        if (is_partial_leaf(pass, term)) {
            term->buffer = (uint8_t)__builtin_ctzll(~taken);
            ever = taken |= (uint64_t)1 << term->buffer;
        }
    }
    pass->is_flat = !taken;
    for (tq_term s = 0; s < pass->step_count; s++) {
        tq_pass_term *term = &pass->terms[pass->steps[s]];
        if (!term->is_stored) {
            term->buffer = (uint8_t)__builtin_ctzll(~taken);
            ever |= taken |= (uint64_t)1 << term->buffer;
        }
        /* Its operands, and itself if nothing uses it. */
        for (int i = 0; i <= term->arity; i++) {
            const tq_pass_term *used = i < term->arity ? &pass->terms[term->operands[i]] : term;
            if (used->loop && !used->is_stored && used->last_use == pass->steps[s])
                taken &= ~((uint64_t)1 << used->buffer);
        }
    }
    return (unsigned)__builtin_ctzll(~ever);
}

void tq_pass_seal(tq_pass *pass) {
    size_t widest = 1;
    pass->terms[pass->count - 1].is_stored = true;
    pass->varying = pass->step_count = 0;
    for (tq_term t = 0; t < pass->count; t++) {
        tq_pass_term *term = &pass->terms[t];
        widest = TQ_MAX(widest, tq_dtypes[term->dtype].size);
        pass->varying |= term->varying;
        term->last_use = t;
        if (!term->loop)
            continue;
        pass->steps[pass->step_count++] = t;
        term->repeats = tq_repeats_of(pass, term, UINT8_MAX);
        for (int i = 0; i < term->arity; i++)
            pass->terms[term->operands[i]].last_use = t;
    }
    pass->buffer_bytes = TQ_TILE_BYTES;
    for (unsigned buffers = assign_buffers(pass); buffers * pass->buffer_bytes > TQ_SCRATCH_BYTES;)
        pass->buffer_bytes /= 2;
    pass->tile = pass->buffer_bytes >> __builtin_ctzl(widest);
    /* An element is read and written, and a step within the cache costs about half of either. */
    pass->cost = (uint16_t)(widest * (2 + pass->step_count / 2u));
}

/* ---- Links ---- */

/* Whether `term` is a link that takes `carried`, or with none, any operand that is whole. */
static bool make_link(const tq_pass *pass, tq_pass_term *term, const tq_pass_term *carried) {
#define DESCRIBE(link, formula, side, expression) {TQ_LINK_##link, TQ_FORMULA_##formula, side},
    static const struct { uint8_t kind, formula, side; } links[] = {TQ_LINKS(DESCRIBE)};
    for (size_t i = 0; pass->loops->links[term->dtype] && i < TQ_COUNT_OF(links); i++) {
        tq_term first = term->operands[links[i].side], second = term->operands[!links[i].side];
        const tq_pass_term *taken = &pass->terms[first], *other = &pass->terms[second];
        if (term->loop != pass->loops->formulas[links[i].formula][term->dtype].loop ||
            (carried ? taken != carried : taken->varying != pass->varying))
            continue;
        /* It must be in memory, and not as one element in a buffer that the result may get. */
        bool is_unary = term->arity == 1 || links[i].kind == TQ_LINK_square;
        if (!is_unary && (other == carried || (other->loop && other->varying != pass->varying)))
            continue;
        term->link = links[i].kind;
        term->carried = first;
        /* A unary link ignores its other operand, which must still lie somewhere. */
        term->other = !is_unary ? second : carried ? carried->other : first;
        return true;
    }
    return false;
}

/* Whether `term` turns a whole leaf of bytes into floats, as work on an image starts by doing. */
static bool make_load(const tq_pass *pass, tq_pass_term *term) {
    const tq_pass_term *bytes = &pass->terms[term->operands[0]];
    term->link = TQ_LINK_load;
    term->carried = term->other = term->operands[0];
    return term->dtype == TQ_FLOAT32 && term->loop == pass->loops->casts[TQ_UINT8][TQ_FLOAT32] &&
           !bytes->loop && bytes->varying == pass->varying;
}

void tq_pass_link(tq_pass *pass) {
    for (tq_term first = 0, end; first < pass->step_count; first = end) {
        tq_pass_term *head = &pass->terms[pass->steps[first]], *last = head;
        end = first + 1;
        if (!make_load(pass, head) && !make_link(pass, head, NULL))
            continue;
        while (end < pass->step_count && end - first < TQ_MOST_LINKS && !last->is_stored &&
               last->last_use == pass->steps[end] &&
               make_link(pass, &pass->terms[pass->steps[end]], last))
            last = &pass->terms[pass->steps[end++]];
        head->link_count = end - first;
    }
}
