#include "kernels/cpu/routine.h"

#include "kernels/elementwise.h"
#include "kernels/table.h"
#include "kernels/types.h"

#include <stdlib.h>

#define NO_PASS UINT8_MAX
#define NO_TERM UINT8_MAX

_Static_assert(TQ_FUSED_INPUTS + TQ_FUSED_OPS * TQ_OP_TERMS <= TQ_PASS_TERMS, "a pass has room");
_Static_assert(TQ_FUSED_VALUES + TQ_OP_TERMS < TQ_PASS_BUFFERS, "and buffers");

typedef struct builder {
    const tq_fusion *fusion;
    const tq_loops *loops;
    tq_routine *routine;
    tq_value end;                     /* of the elementwise members' values */
    uint8_t pass_of[TQ_FUSED_VALUES]; /* NO_PASS for what is not computed */
    uint8_t uses[TQ_FUSED_VALUES];    /* as an output */
    uint64_t stored;                  /* a bit for each value */
    uint64_t outliving;               /* likewise: an output is it, or is computed from it */
} builder;

static const tq_fused_op *member_of(const builder *build, tq_value value) {
    return &build->fusion->members[value - TQ_FUSED_INPUTS];
}

static tq_value operand_of(const builder *build, tq_value value, size_t index) {
    return build->routine->origins[member_of(build, value)->operands[index]];
}

static uint64_t bit(tq_value value) {
    return (uint64_t)1 << value;
}

/* ---- Forms ---- */

/* False if the member would fail, or might on some element. */
static bool find_form(builder *build, tq_value value) {
    tq_routine *routine = build->routine;
    const tq_site *site = member_of(build, value)->site;
    tq_form *form = &routine->forms[value];
    tq_dtype dtypes[TQ_MAX_ARITY] = {0};
    for (size_t i = 0; i < site->input_count; i++) {
        tq_form operand = routine->forms[operand_of(build, value, i)];
        dtypes[i] = operand.dtype;
        form->rank = TQ_MAX(form->rank, operand.rank);
        form->varying |= operand.varying;
    }
    if (site->op == &tq_op_cast) {
        form->dtype = (uint8_t)tq_cast_target(site);
        if (form->dtype == dtypes[0])
            routine->origins[value] = operand_of(build, value, 0);
        return true;
    }
    tq_recipe *recipe = &routine->recipes[value - TQ_FUSED_INPUTS];
    if (tq_recipe_find(build->loops, tq_elementwise_of(site), dtypes, recipe) != TQ_ACCEPTED)
        return false;
    form->dtype = (uint8_t)recipe->result;
    return !recipe->risk;
}

static bool find_forms(builder *build) {
    for (tq_value value = 0; value < TQ_FUSED_VALUES; value++)
        build->routine->origins[value] = value;
    for (tq_value input = 0; input < build->fusion->input_count; input++)
        if (build->routine->forms[input].kind != TQ_KIND_TENSOR)
            return false;
    for (tq_value value = TQ_FUSED_INPUTS; value < build->end; value++)
        if (!find_form(build, value))
            return false;
    return true;
}

/* ---- Which pass computes what ---- */

static bool is_computed(const builder *build, tq_value value) {
    return value >= TQ_FUSED_INPUTS && value < build->end &&
           build->routine->origins[value] == value;
}

static void find_outputs(builder *build) {
    for (size_t i = 0; i < build->fusion->output_count; i++) {
        tq_value value = build->routine->origins[build->fusion->outputs[i]];
        build->uses[value]++;
        build->stored |= bit(value);
    }
    build->outliving = build->stored;
    for (tq_value value = build->end; value-- > TQ_FUSED_INPUTS;)
        for (size_t i = 0; i < member_of(build, value)->site->input_count; i++)
            if (build->outliving & bit(value))
                build->outliving |= bit(operand_of(build, value, i));
}

/* Marks what serves the reduction alone, and is as large as its input. */
static uint64_t find_streamed(builder *build) {
    tq_routine *routine = build->routine;
    if (!tq_fusion_reduces(build->fusion))
        return 0;
    routine->reduced = operand_of(build, build->end, 0);
    build->stored |= bit(routine->reduced);
    uint64_t feeding = bit(routine->reduced), streamed = 0;
    for (tq_value value = build->end; value-- > TQ_FUSED_INPUTS;) {
        if (!is_computed(build, value))
            continue;
        bool streams = (feeding & ~build->outliving & bit(value)) &&
                       routine->forms[value].varying == routine->forms[routine->reduced].varying;
        streamed |= streams ? bit(value) : 0;
        /* What an earlier pass reads cannot wait for the last. */
        for (size_t i = 0; i < member_of(build, value)->site->input_count; i++)
            *(streams ? &feeding : &build->outliving) |= bit(operand_of(build, value, i));
    }
    routine->may_stream = streamed != 0;
    return streamed;
}

/* An operand varies along some of its user's axes, so rising order puts its pass no later. */
static void assign_passes(builder *build, uint64_t streamed) {
    enum { STREAMED = UINT8_MAX + 1 };
    memset(build->pass_of, NO_PASS, sizeof build->pass_of);
    for (unsigned order = 0; order <= STREAMED; order++) {
        bool is_used = false;
        for (tq_value value = TQ_FUSED_INPUTS; value < build->end; value++) {
            unsigned own = streamed & bit(value) ? STREAMED : build->routine->forms[value].varying;
            if (!is_computed(build, value) || own != order)
                continue;
            is_used = true;
            build->pass_of[value] = build->routine->pass_count;
            for (size_t i = 0; i < member_of(build, value)->site->input_count; i++)
                if (build->pass_of[operand_of(build, value, i)] != build->pass_of[value])
                    build->stored |= bit(operand_of(build, value, i));
        }
        build->routine->pass_count += is_used;
    }
}

/* ---- Passes ---- */

static void bind(tq_bound_pass *bound, tq_term term, tq_value value) {
    bound->bindings[bound->binding_count++] = (tq_binding){term, value};
}

/* `terms` is by value. */
static void add_member(builder *build, tq_bound_pass *bound, tq_value value, tq_term *terms) {
    tq_routine *routine = build->routine;
    const tq_site *site = member_of(build, value)->site;
    tq_term operands[TQ_MAX_ARITY] = {0};
    for (size_t i = 0; i < site->input_count; i++) {
        tq_value operand = operand_of(build, value, i);
        if (terms[operand] == NO_TERM) {
            tq_form form = routine->forms[operand];
            terms[operand] = tq_pass_input(&bound->pass, form.dtype, form.varying, NULL);
            bind(bound, terms[operand], operand);
        }
        operands[i] = terms[operand];
    }
    terms[value] = site->op == &tq_op_cast
                       ? tq_pass_cast(&bound->pass, operands[0], routine->forms[value].dtype)
                       : tq_pass_add_op(&bound->pass, tq_elementwise_of(site),
                                        &routine->recipes[value - TQ_FUSED_INPUTS], operands);
}

static void build_pass(builder *build, uint8_t number) {
    tq_bound_pass *bound = &build->routine->passes[number];
    tq_pass_start(&bound->pass, build->loops);
    tq_term terms[TQ_FUSED_VALUES];
    memset(terms, NO_TERM, sizeof terms);
    for (tq_value value = TQ_FUSED_INPUTS; value < build->end; value++) {
        if (build->pass_of[value] != number)
            continue;
        add_member(build, bound, value, terms);
        if (!(build->stored & bit(value)) && terms[value] + 1 == bound->pass.count &&
            !memchr(build->pass_of + value + 1, number, build->end - value - 1u))
            build->stored |= bit(value); /* nobody wants it, but a pass ends in a store */
        if (build->stored & bit(value)) {
            bound->pass.terms[terms[value]].is_stored = true;
            bind(bound, terms[value], value);
        }
    }
    tq_pass_seal(&bound->pass);
    tq_pass_link(&bound->pass);
}

/* ---- Writing in place ---- */

/* Whether `input` is read for the last time by `term` of the pass `number`, or before. */
static bool is_spent(const builder *build, tq_value input, uint8_t number, tq_term term) {
    const tq_routine *routine = build->routine;
    if (build->uses[input] > 0 || (tq_fusion_reduces(build->fusion) && input == routine->reduced))
        return false;
    for (uint8_t later = number; later < routine->pass_count; later++) {
        const tq_bound_pass *bound = &routine->passes[later];
        for (const tq_binding *b = bound->bindings; b < bound->bindings + bound->binding_count; b++)
            if (b->value == input && (later > number || bound->pass.terms[b->term].last_use > term))
                return false;
    }
    return true;
}

static void add_store(builder *build, uint8_t number, tq_binding binding) {
    tq_routine *routine = build->routine;
    tq_store store = {binding.value, build->uses[binding.value], 0};
    tq_form form = routine->forms[binding.value];
    for (tq_value input = 0; input < build->fusion->input_count; input++) {
        tq_form other = routine->forms[input];
        if ((build->fusion->movable & bit(input)) && other.rank == form.rank &&
            other.varying == form.varying &&
            tq_dtypes[other.dtype].size == tq_dtypes[form.dtype].size &&
            is_spent(build, input, number, binding.term))
            store.donors |= 1u << input;
    }
    routine->stores[routine->store_count++] = store;
}

static void build_passes(builder *build) {
    tq_routine *routine = build->routine;
    for (uint8_t number = 0; number < routine->pass_count; number++)
        build_pass(build, number);
    for (uint8_t number = 0; number < routine->pass_count; number++) {
        const tq_bound_pass *bound = &routine->passes[number];
        for (const tq_binding *b = bound->bindings; b < bound->bindings + bound->binding_count; b++)
            if (build->pass_of[b->value] == number)
                add_store(build, number, *b);
    }
}

tq_routine *tq_routine_new(const tq_fusion *fusion, const tq_form *inputs) {
    tq_routine outline = {0};
    builder build = {.fusion = fusion,
                     .routine = &outline,
                     .end = TQ_FUSED_INPUTS + fusion->member_count - tq_fusion_reduces(fusion)};
    memcpy(outline.forms, inputs, fusion->input_count * sizeof *inputs);
    outline.is_declined = tq_loops_current(&build.loops) != TQ_OK || !find_forms(&build);
    if (!outline.is_declined) {
        find_outputs(&build);
        assign_passes(&build, find_streamed(&build));
    }
    build.routine = calloc(1, sizeof outline + outline.pass_count * sizeof(tq_bound_pass));
    if (!build.routine)
        return NULL;
    *build.routine = outline;
    build_passes(&build);
    return build.routine;
}
