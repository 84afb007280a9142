/* Stacking items into a batch, and taking its rows out again. */
#include "core/item_path.h"
#include "core/item_record.h"

/* A smaller row is copied: that costs less than a view's count on its base, which cores share. */
enum { VIEW_BYTES = 1024 };

/* Whether a batch holds such leaves as a list, rather than as one tensor. */
static bool is_listed(tq_kind kind) {
    return kind > TQ_KIND_SCALAR;
}

static bool leaves_stack(tq_leaf first, tq_leaf other) {
    if (is_listed(first.kind) || is_listed(other.kind))
        return is_listed(first.kind) && is_listed(other.kind);
    const tq_tensor *a = first.tensor, *b = other.tensor;
    bool same = a->dtype == b->dtype && a->rank == b->rank;
    for (int axis = 0; same && axis < a->rank; axis++)
        same = a->shape[axis] == b->shape[axis];
    return same;
}

bool tq_items_stack(const tq_item *first, const tq_item *other) {
    if (!tq_is_record(first) && !tq_is_record(other))
        return leaves_stack(tq_leaf_at(first, 0), tq_leaf_at(other, 0));
    bool same = tq_leaves_in(first) == tq_leaves_in(other);
    for (size_t i = 0; same && i < tq_leaves_in(first); i++) {
        tq_leaf a = tq_leaf_at(first, i), b = tq_leaf_at(other, i);
        same = leaves_stack(a, b) && strcmp(a.path, b.path) == 0;
    }
    return same;
}

typedef struct item_array {
    tq_item *const *first;
    size_t count, stride;
} item_array;

static const tq_item *item_at(item_array items, size_t index) {
    return *(tq_item *const *)((const char *)items.first + index * items.stride);
}

static tq_status stack_tensors(item_array items, size_t leaf, tq_tensor **stacked) {
    const tq_tensor *first = tq_leaf_at(item_at(items, 0), leaf).tensor;
    int64_t shape[TQ_MAX_RANK + 1] = {(int64_t)items.count};
    memcpy(shape + 1, first->shape, first->rank * sizeof *shape);
    TQ_TRY(tq_tensor_new(first->dtype, first->rank + 1, shape, stacked));
    size_t bytes = tq_bytes_of(first);
    char *out = (*stacked)->data;
    for (size_t i = 0; bytes > 0 && i < items.count; i++)
        out = mempcpy(out, tq_leaf_at(item_at(items, i), leaf).tensor->data, bytes);
    return TQ_OK;
}

static tq_status add_stacked(tq_record_builder *builder, item_array items, size_t leaf) {
    tq_leaf first = tq_leaf_at(item_at(items, 0), leaf);
    tq_tensor *tensor;
    if (!is_listed(first.kind)) {
        TQ_TRY(stack_tensors(items, leaf, &tensor));
        tq_record_add(builder, stpcpy(builder->path, first.path), TQ_KIND_TENSOR, tensor);
        return TQ_OK;
    }
    for (size_t i = 0; i < items.count; i++) {
        tq_leaf member = tq_leaf_at(item_at(items, i), leaf);
        /* A batch is a copy: it must not pin a queue's bytes. */
        if (member.tensor->owner)
            TQ_TRY(tq_tensor_copy(member.tensor, &tensor));
        else
            tensor = tq_keep(member.tensor);
        char *end = tq_path_put_index(stpcpy(builder->path, first.path), TQ_IN_LIST, i);
        tq_record_add(builder, end, member.kind, tensor);
    }
    return TQ_OK;
}

tq_status tq_item_stack(tq_item *const *items, size_t count, size_t stride, tq_item **batch) {
    item_array array = {items, count, stride};
    const tq_item *first = *items;
    for (size_t i = 1; i < count; i++)
        if (TQ_UNLIKELY(!tq_items_stack(first, item_at(array, i))))
            return tq_fail(TQ_INVALID,
                           "item %zu does not stack with item 0: their paths, dtypes or shapes "
                           "differ",
                           i);
    if (!tq_is_record(first) && !is_listed(tq_header_of(first)->kind)) {
        tq_tensor *stacked;
        TQ_TRY(stack_tensors(array, 0, &stacked));
        *batch = tq_item_of(stacked);
        return TQ_OK;
    }
    size_t leaves = 0, path_bytes = 0;
    for (size_t i = 0; i < tq_leaves_in(first); i++) {
        tq_leaf leaf = tq_leaf_at(first, i);
        size_t length = strlen(leaf.path);
        leaves += is_listed(leaf.kind) ? count : 1;
        path_bytes += is_listed(leaf.kind) ? count * (length + TQ_INDEX_STEP_BYTES) : length;
    }
    tq_record_builder builder;
    TQ_TRY(tq_record_begin(&builder, leaves, path_bytes));
    tq_status status = TQ_OK;
    for (size_t i = 0; i < tq_leaves_in(first) && status == TQ_OK; i++)
        status = add_stacked(&builder, array, i);
    return tq_record_end(&builder, status, batch);
}

/* What gives each row one leaf: a tensor, or a list that has a leaf for each row. */
typedef struct column {
    size_t rows, leaves;
    const char *path;
    size_t path_length;
    bool listed;
} column;

static tq_status fail_no_rows(const char *path) {
    return tq_fail(TQ_INVALID,
                   "cannot split %s%s%s: it is neither a tensor with an axis nor a plain list",
                   *path ? "'" : "", *path ? path : "the item", *path ? "'" : "");
}

static const char *last_step(const char *path) {
    const char *last = path;
    for (const char *at = path; *at; at = tq_path_step_at(at).end)
        last = at;
    return last;
}

static bool is_in_list(const tq_item *batch, size_t index, const column *list) {
    const char *path = tq_leaf_at(batch, index).path;
    return strncmp(path, list->path, list->path_length) == 0 && path[list->path_length] == '[';
}

/* A binary search, so that taking every row out of a long list is not quadratic. */
static size_t end_of_list(const tq_item *batch, size_t inside, const column *list) {
    size_t outside = tq_leaves_in(batch);
    while (outside - inside > 1) {
        size_t middle = inside + (outside - inside) / 2;
        *(is_in_list(batch, middle, list) ? &inside : &outside) = middle;
    }
    return outside;
}

static tq_status column_at(const tq_item *batch, size_t index, column *found) {
    tq_leaf leaf = tq_leaf_at(batch, index);
    if (leaf.kind == TQ_KIND_TENSOR && leaf.tensor->rank > 0) {
        *found = (column){(size_t)leaf.tensor->shape[0], 1, leaf.path, strlen(leaf.path), false};
        return TQ_OK;
    }
    const char *step = last_step(leaf.path);
    *found = (column){.path = leaf.path, .path_length = (size_t)(step - leaf.path), .listed = true};
    if (strcmp(step, "[0]") != 0)
        return fail_no_rows(leaf.path);
    found->rows = found->leaves = end_of_list(batch, index, found) - index;
    /* If the last leaf's index is its position, no member has more than one leaf. */
    char expected[TQ_INDEX_STEP_BYTES + 1];
    *tq_path_put_index(expected, TQ_IN_LIST, found->rows - 1) = '\0';
    const char *last = tq_leaf_at(batch, index + found->rows - 1).path;
    return strcmp(last + found->path_length, expected) == 0 ? TQ_OK : fail_no_rows(last);
}

typedef struct batch_layout {
    size_t rows, columns, path_bytes;
} batch_layout;

static tq_status measure(const tq_item *batch, batch_layout *layout) {
    *layout = (batch_layout){0};
    column each;
    for (size_t i = 0; i < tq_leaves_in(batch); i += each.leaves) {
        TQ_TRY(column_at(batch, i, &each));
        if (i > 0 && each.rows != layout->rows)
            return tq_fail(TQ_INVALID, "cannot split: '%.*s' has %zu rows, those before it %zu",
                           (int)each.path_length, each.path, each.rows, layout->rows);
        layout->rows = each.rows;
        layout->columns++;
        layout->path_bytes += each.path_length;
    }
    return TQ_OK;
}

tq_status tq_item_row_count(const tq_item *batch, size_t *count) {
    batch_layout layout;
    TQ_TRY(measure(batch, &layout));
    *count = layout.rows;
    return TQ_OK;
}

static tq_status tensor_row(tq_tensor *rows, size_t index, tq_tensor **row) {
    size_t bytes = tq_dtypes[rows->dtype].size;
    for (int axis = 1; axis < rows->rank; axis++)
        bytes *= (size_t)rows->shape[axis];
    if (bytes >= VIEW_BYTES)
        return tq_tensor_view(rows, index * bytes, rows->dtype, rows->rank - 1, rows->shape + 1,
                              row);
    const char *elements = bytes ? (char *)rows->data + index * bytes : NULL;
    return tq_tensor_from(rows->dtype, rows->rank - 1, rows->shape + 1, elements, row);
}

static tq_status add_cells(tq_record_builder *builder, const tq_item *batch, size_t row) {
    column each;
    for (size_t i = 0; i < tq_leaves_in(batch); i += each.leaves) {
        TQ_TRY(column_at(batch, i, &each));
        tq_leaf cell = tq_leaf_at(batch, each.listed ? i + row : i);
        if (each.listed)
            tq_keep(cell.tensor);
        else
            TQ_TRY(tensor_row(cell.tensor, row, &cell.tensor));
        tq_record_add(builder, mempcpy(builder->path, each.path, each.path_length), cell.kind,
                      cell.tensor);
    }
    return TQ_OK;
}

tq_status tq_item_row(tq_item *batch, size_t index, tq_item **row) {
    batch_layout layout;
    TQ_TRY(measure(batch, &layout));
    if (index >= layout.rows)
        return tq_fail(TQ_RANGE, "a batch of %zu rows has no row %zu", layout.rows, index);
    if (!tq_is_record(batch)) {
        tq_tensor *tensor;
        TQ_TRY(tensor_row(tq_header_of(batch), index, &tensor));
        *row = tq_item_of(tensor);
        return TQ_OK;
    }
    if (layout.path_bytes == 0) {
        tq_leaf member = tq_leaf_at(batch, index);
        return tq_item_alone(member.tensor, member.kind, row);
    }
    tq_record_builder builder;
    TQ_TRY(tq_record_begin(&builder, layout.columns, layout.path_bytes));
    return tq_record_end(&builder, add_cells(&builder, batch, index), row);
}
