#include "core/item_path.h"
#include "core/item_record.h"

static void release_leaves(void *context) {
    const tq_item *record = context;
    for (size_t i = 0; i < tq_leaves_in(record); i++)
        tq_drop(tq_leaf_at(record, i).tensor);
}

static const tq_owner_ops record_ops = {.release = release_leaves};

static tq_status check_leaf_count(size_t count) {
    if (TQ_UNLIKELY(count > TQ_MAX_LEAVES))
        return tq_fail(TQ_LIMIT, "an item of %zu leaves is past the limit of %d", count,
                       TQ_MAX_LEAVES);
    return TQ_OK;
}

tq_status tq_record_begin(tq_record_builder *builder, size_t leaves, size_t path_bytes) {
    TQ_TRY(check_leaf_count(leaves));
    size_t paths_at = sizeof(tq_tensor) + sizeof(tq_owner) + leaves * sizeof(tq_leaf);
    tq_size_class size_class;
    tq_tensor *record = tq_pool_alloc(paths_at + path_bytes + leaves, &size_class);
    if (TQ_UNLIKELY(!record))
        return tq_no_memory();
    tq_owner *owner = (tq_owner *)(record + 1);
    *owner = (tq_owner){&record_ops, record};
    *record = (tq_tensor){.data = owner + 1,
                          .owner = owner,
                          .references = 1,
                          .dtype = TQ_UINT8,
                          .kind = TQ_KIND_RECORD,
                          .size_class = size_class};
    *builder = (tq_record_builder){record, (char *)record + paths_at};
    return TQ_OK;
}

static tq_status check_path_lengths(const tq_record_builder *builder) {
    const tq_leaf *leaves = builder->record->data;
    const char *end = builder->path;
    for (size_t i = builder->record->count; i-- > 0; end = leaves[i].path)
        if (TQ_UNLIKELY(end - 1 - leaves[i].path > TQ_MAX_PATH))
            return tq_path_too_long(leaves[i].path);
    return TQ_OK;
}

tq_status tq_record_end(tq_record_builder *builder, tq_status status, tq_item **item) {
    if (status == TQ_OK)
        status = check_path_lengths(builder);
    if (status == TQ_OK)
        *item = tq_item_of(builder->record);
    else
        tq_drop(builder->record);
    return status;
}

tq_status tq_item_alone(tq_tensor *tensor, tq_kind kind, tq_item **item) {
    if (tensor->kind == kind) {
        tq_keep(tensor);
    } else {
        TQ_TRY(tq_tensor_view(tensor, 0, tensor->dtype, tensor->rank, tensor->shape, &tensor));
        tensor->kind = (uint8_t)kind;
    }
    *item = tq_item_of(tensor);
    return TQ_OK;
}

tq_status tq_leaf_check(const tq_leaf *leaf) {
    const tq_tensor *tensor = leaf->tensor;
    if (!tensor || tensor->kind == TQ_KIND_RECORD)
        return tq_fail(TQ_TYPE, "the leaf '%s' has no tensor", leaf->path);
    bool bytes = tensor->dtype == TQ_UINT8 && tensor->rank == 1;
    const char *wanted = NULL;
    if ((unsigned)leaf->kind > TQ_KIND_EMPTY_DICT)
        return tq_fail(TQ_TYPE, "the leaf '%s' has the unknown kind %d", leaf->path, leaf->kind);
    if (leaf->kind == TQ_KIND_SCALAR && tensor->rank != 0)
        wanted = "rank 0";
    else if (leaf->kind >= TQ_KIND_NONE && !(bytes && tensor->count == 0))
        wanted = "uint8 [0]";
    else if (leaf->kind >= TQ_KIND_TEXT && !bytes)
        wanted = "uint8 of rank 1";
    if (wanted)
        return tq_fail(TQ_TYPE, "the leaf '%s' is %s %s, but its kind needs %s", leaf->path,
                       tq_dtype_name(tensor->dtype),
                       tq_shape_text(tensor->rank, tensor->shape, false).text, wanted);
    return TQ_OK;
}

tq_status tq_item_new(const tq_leaf *leaves, size_t count, tq_item **item) {
    if (count == 0)
        return tq_fail(TQ_INVALID, "an item needs at least one leaf");
    TQ_TRY(check_leaf_count(count));
    if (count == 1 && leaves->path && !*leaves->path) {
        TQ_TRY(tq_leaf_check(leaves));
        return tq_item_alone(leaves->tensor, leaves->kind, item);
    }
    TQ_TRY(tq_paths_check(leaves, count));
    size_t path_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        TQ_TRY(tq_leaf_check(&leaves[i]));
        path_bytes += strlen(leaves[i].path);
    }
    tq_record_builder builder;
    TQ_TRY(tq_record_begin(&builder, count, path_bytes));
    for (const tq_leaf *leaf = leaves; leaf < leaves + count; leaf++)
        tq_record_add(&builder, stpcpy(builder.path, leaf->path), leaf->kind,
                      tq_keep(leaf->tensor));
    return tq_record_end(&builder, TQ_OK, item);
}

size_t tq_item_bytes(const tq_item *item) {
    size_t bytes = 0;
    for (size_t i = 0; i < tq_leaves_in(item); i++)
        bytes += tq_bytes_of(tq_leaf_at(item, i).tensor);
    return bytes;
}

static bool is_borrowed(const tq_tensor *tensor) {
    return tensor->owner && tensor->owner->ops->borrowed;
}

static tq_status copy_borrowed_leaves(const tq_item *record, tq_item **copy) {
    size_t count = tq_leaves_in(record), path_bytes = 0;
    for (size_t i = 0; i < count; i++)
        path_bytes += strlen(tq_leaf_at(record, i).path);
    tq_record_builder builder;
    TQ_TRY(tq_record_begin(&builder, count, path_bytes));
    tq_status status = TQ_OK;
    for (size_t i = 0; i < count && status == TQ_OK; i++) {
        tq_leaf leaf = tq_leaf_at(record, i);
        if (is_borrowed(leaf.tensor))
            status = tq_tensor_copy(leaf.tensor, &leaf.tensor);
        else
            tq_keep(leaf.tensor);
        if (status == TQ_OK)
            tq_record_add(&builder, stpcpy(builder.path, leaf.path), leaf.kind, leaf.tensor);
    }
    return tq_record_end(&builder, status, copy);
}

tq_status tq_item_detach(tq_item **item) {
    tq_item *original = *item;
    bool borrowed = is_borrowed(tq_header_of(original));
    for (size_t i = 0; i < tq_leaves_in(original) && !borrowed; i++)
        borrowed = is_borrowed(tq_leaf_at(original, i).tensor);
    if (!borrowed)
        return TQ_OK;
    if (tq_is_record(original)) {
        TQ_TRY(copy_borrowed_leaves(original, item));
    } else {
        tq_tensor *copy;
        TQ_TRY(tq_tensor_copy(tq_header_of(original), &copy));
        *item = tq_item_of(copy);
    }
    tq_item_release(original);
    return TQ_OK;
}

tq_tensor *tq_item_tensor(tq_item *item) {
    return item && !tq_is_record(item) ? tq_header_of(item) : NULL;
}

tq_item *tq_item_retain(tq_item *item) {
    return tq_item_of(tq_tensor_retain(tq_header_of(item)));
}

void tq_item_release(tq_item *item) {
    tq_tensor_release(tq_header_of(item));
}

size_t tq_item_leaf_count(const tq_item *item) {
    return tq_leaves_in(item);
}

tq_leaf tq_item_leaf(const tq_item *item, size_t index) {
    return index < tq_leaves_in(item) ? tq_leaf_at(item, index) : (tq_leaf){0};
}
