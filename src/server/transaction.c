/*
 * Transactions, which decide only when dequeued items are settled. An item is settled once its
 * reply has been written and it is committed; outside a transaction it is committed at once.
 */
#include "server/session.h"

#include <stdio.h>

static bool is_written(const tq_session *session, const tq_holding *holding) {
    return holding->reply_end <= session->out_before + session->out_sent;
}

/* The latest first, which is the cheap order for a queue to put them back in. */
static void give_back_from(tq_session *session, size_t first, bool blame) {
    while (session->holdings.count > first) {
        const tq_holding *last = &session->holdings.items[--session->holdings.count];
        tq_queue_give_back(last->attachment->queue, &last->lease, 1,
                           blame && is_written(session, last));
        tq_lease_has_ended(last->attachment);
    }
}

void tq_give_back_all(tq_session *session, bool blame) {
    give_back_from(session, session->settled, blame);
}

void tq_forget_unreleased(tq_session *session) {
    TQ_EACH (holding, session->holdings) {
        if (holding->reply_end > session->out_before + session->out_released)
            holding->reply_end = UINT64_MAX;
    }
}

void tq_settle_written(tq_session *session) {
    for (; session->settled < session->committed; session->settled++) {
        const tq_holding *first = &session->holdings.items[session->settled];
        if (!is_written(session, first))
            return;
        tq_queue_settle(first->attachment->queue, &first->lease, 1);
        tq_lease_has_ended(first->attachment);
    }
    if (session->settled == 0)
        return;
    session->holdings.count -= session->settled;
    memmove(session->holdings.items, session->holdings.items + session->settled,
            session->holdings.count * sizeof(tq_holding));
    session->settled = session->committed = 0;
}

tq_status tq_make_room_to_hold(tq_session *session) {
    if (session->holdings.count - session->committed < TQ_MAX_HELD)
        return TQ_RESERVE(session->holdings, 1);
    return tq_sql_fail(TQ_SQL_LIMIT, "COMMIT more often, or turn autocommit on.",
                       "a transaction holds at most %d items", TQ_MAX_HELD);
}

void tq_keep_taken(tq_session *session, bool replied) {
    tq_holding *taken = &session->taken;
    if (!taken->attachment)
        return;
    if (replied) {
        taken->attachment->held++;
        taken->reply_end = session->out_before + session->out.count;
        session->holdings.items[session->holdings.count++] = *taken;
        if (session->transaction == 'I')
            session->committed = session->holdings.count;
    } else {
        tq_queue_untake(taken->attachment->queue, &taken->lease, 1);
    }
    taken->attachment = NULL;
}

void tq_begin(tq_session *session) {
    if (session->transaction != 'I') {
        tq_write_notice(&session->out, "WARNING", "25001", "a transaction is already in progress");
        return;
    }
    session->transaction = 'T';
    session->enqueued = 0;
    session->at_begin = session->after_commit = session->settings;
}

static bool end_transaction(tq_session *session, const tq_settings *settings) {
    if (session->transaction == 'I') {
        tq_write_notice(&session->out, "WARNING", "25P01", "no transaction is in progress");
        return false;
    }
    session->transaction = 'I';
    session->settings = *settings;
    return true;
}

void tq_commit(tq_session *session) {
    end_transaction(session, &session->after_commit);
    session->committed = session->holdings.count;
    tq_settle_written(session);
}

/* It counts as a failure, or an item that makes its consumer roll back would do so for ever. */
void tq_abort(tq_session *session) {
    give_back_from(session, session->committed, true);
    if (session->transaction == 'T')
        session->transaction = 'E';
}

void tq_roll_back(tq_session *session) {
    tq_abort(session);
    if (!end_transaction(session, &session->at_begin) || session->enqueued == 0)
        return;
    char text[128];
    snprintf(text, sizeof text, "ROLLBACK does not undo enqueue: %zu enqueued %s",
             session->enqueued, session->enqueued == 1 ? "item stands" : "items stand");
    tq_write_notice(&session->out, "WARNING", TQ_SQL_WARNING, text);
}
