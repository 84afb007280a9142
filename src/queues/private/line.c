#include "queues/private/line.h"

static bool precedes(const tq_lease *one, const tq_lease *other) {
    return tq_lease_position(one) < tq_lease_position(other);
}

void tq_line_insert(tq_line *line, tq_lease lease) {
    size_t gap = line->count++;
    for (; gap > 0 && precedes(&lease, &line->items[(gap - 1) / 2]); gap = (gap - 1) / 2)
        line->items[gap] = line->items[(gap - 1) / 2];
    line->items[gap] = lease;
}

tq_lease tq_line_remove_first(tq_line *line) {
    tq_lease first = line->items[0], last = line->items[--line->count];
    size_t gap = 0;
    for (size_t child; (child = 2 * gap + 1) < line->count; gap = child) {
        if (child + 1 < line->count && precedes(&line->items[child + 1], &line->items[child]))
            child++;
        if (!precedes(&line->items[child], &last))
            break;
        line->items[gap] = line->items[child];
    }
    line->items[gap] = last;
    return first;
}
