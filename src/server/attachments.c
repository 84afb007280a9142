/*
 * A session's handles on queues, and how its calls wait.
 *
 * The sessions that wait on one side of one stream stand in a line, and only the first watches the
 * queue. When it leaves, it wakes the next. So an item wakes one session, however many wait, and
 * the one that has waited longest. At the end of the stream, readers wait for each handle that
 * holds items to ask for more. A holder may be behind them in the line, so the first asks for it.
 */
#include "server/session.h"

#include <stdio.h>
#include <stdlib.h>

/* A session lets go of its least used queue past this. Opening one again takes some 50 µs. */
enum { MOST_ATTACHMENTS = 256 };

/* Where this server's users of one stream of one queue meet. */
typedef struct tq_lobby {
    LIST_ENTRY(tq_lobby) link;
    size_t users;
    size_t holders; /* sessions that began to wait for an item while holding some */
    uint64_t stream;
    TAILQ_HEAD(, tq_session) lines[2];
    char name[];
} tq_lobby;

static tq_status enter_lobby(tq_service *service, const char *name, tq_attachment *attachment) {
    uint64_t stream = tq_queue_stream(attachment->queue);
    tq_lobby *lobby = LIST_FIRST(&service->lobbies);
    while (lobby && (lobby->stream != stream || strcmp(lobby->name, name) != 0))
        lobby = LIST_NEXT(lobby, link);
    if (!lobby) {
        if (!(lobby = calloc(1, sizeof *lobby + strlen(name) + 1)))
            return tq_no_memory();
        lobby->stream = stream;
        stpcpy(lobby->name, name);
        TAILQ_INIT(&lobby->lines[TQ_READABLE]);
        TAILQ_INIT(&lobby->lines[TQ_WRITABLE]);
        LIST_INSERT_HEAD(&service->lobbies, lobby, link);
    }
    lobby->users++;
    attachment->lobby = lobby;
    return TQ_OK;
}

static void destroy(tq_attachment *attachment) {
    tq_queue_release(attachment->queue);
    if (attachment->lobby && --attachment->lobby->users == 0) {
        LIST_REMOVE(attachment->lobby, link);
        free(attachment->lobby);
    }
    free(attachment);
}

void tq_lease_has_ended(tq_attachment *attachment) {
    if (--attachment->held == 0 && attachment->is_retired)
        destroy(attachment);
}

static void retire(tq_session *session, size_t index) {
    tq_attachment **place = session->attachments.items + index, *attachment = *place;
    memmove(place, place + 1, (--session->attachments.count - index) * sizeof *place);
    attachment->is_retired = true;
    if (attachment->held == 0)
        destroy(attachment);
}

void tq_detach(tq_session *session, const char *name) {
    for (size_t i = session->attachments.count; i-- > 0;)
        if (!name || strcmp(session->attachments.items[i]->lobby->name, name) == 0)
            retire(session, i);
}

/* As everywhere in tenq, the first use creates a queue. The notice shows up a misspelt name. */
static tq_status open_queue(tq_session *session, const char *name, tq_queue **queue) {
    tq_status status = tq_queue_open_existing(name, NULL, queue);
    if (status != TQ_NOT_FOUND)
        return status;
    TQ_TRY(tq_queue_open(name, NULL, queue));
    char text[TQ_MAX_QUEUE_NAME + 64];
    snprintf(text, sizeof text, "queue '%s' did not exist, and has been created", name);
    tq_write_notice(&session->out, "NOTICE", "00000", text);
    if (!session->has_unreleased_result)
        tq_release_output(session);
    return TQ_OK;
}

static tq_status attach(tq_session *session, const char *name) {
    size_t index = session->attachments.count;
    while (session->attachments.count >= MOST_ATTACHMENTS && index-- > 0)
        if (session->attachments.items[index]->held == 0)
            retire(session, index);
    TQ_TRY(TQ_RESERVE(session->attachments, 1));
    tq_attachment *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return tq_no_memory();
    tq_status status = open_queue(session, name, &fresh->queue);
    if (status == TQ_OK)
        status = enter_lobby(session->service, name, fresh);
    if (status == TQ_OK)
        session->attachments.items[session->attachments.count++] = fresh;
    else
        destroy(fresh);
    return status;
}

/* Makes the attachment to `name` the session's first. */
static tq_status bring_forward(tq_session *session, const char *name) {
    size_t index = 0, count = session->attachments.count;
    while (index < count && strcmp(session->attachments.items[index]->lobby->name, name) != 0)
        index++;
    if (index == count) {
        TQ_TRY(attach(session, name));
        index = session->attachments.count - 1;
    }
    tq_attachment **all = session->attachments.items, *found = all[index];
    for (; index > 0; index--)
        all[index] = all[index - 1];
    all[0] = found;
    return TQ_OK;
}

/* ---- Waiting ---- */

static void wake_first(tq_lobby *lobby, tq_side side) {
    if (!TAILQ_EMPTY(&lobby->lines[side]))
        tq_wake(TAILQ_FIRST(&lobby->lines[side])->waker);
}

static bool is_watcher(const tq_session *session) {
    const tq_wait *wait = &session->wait;
    return TAILQ_FIRST(&wait->attachment->lobby->lines[wait->side]) == session;
}

static tq_time after(int64_t milliseconds) {
    return tq_deadline((double)milliseconds / 1000);
}

static void start_waiting(tq_session *session, const tq_queue_call *call, tq_attachment *on) {
    int64_t limit = session->settings.statement_timeout;
    session->wait = (tq_wait){
        .attachment = on,
        .side = call->side,
        .is_holding = call->side == TQ_READABLE && session->holdings.count > session->settled,
        .timeout = call->timeout->present ? after(call->timeout->integer) : TQ_NEVER,
        .statement_timeout = limit ? after(limit) : TQ_NEVER,
    };
    on->lobby->holders += session->wait.is_holding;
    TAILQ_INSERT_TAIL(&on->lobby->lines[call->side], session, wait.link);
}

void tq_stop_waiting(tq_session *session) {
    tq_wait *wait = &session->wait;
    if (!wait->attachment)
        return;
    tq_lobby *lobby = wait->attachment->lobby;
    bool was_watcher = is_watcher(session);
    TAILQ_REMOVE(&lobby->lines[wait->side], session, wait.link);
    lobby->holders -= wait->is_holding;
    if (was_watcher) {
        tq_queue_unwatch(wait->attachment->queue, wait->side);
        wake_first(lobby, wait->side);
    }
    wait->attachment = NULL;
}

static bool has_ended(const tq_attachment *attachment) {
    tq_queue_stats stats;
    return tq_queue_get_stats(attachment->queue, &stats) == TQ_OK &&
           (stats.closed || stats.stream != attachment->lobby->stream);
}

/* On each handle that holds items of the queue, retired ones too, but not the one that watches. */
static void ask_for_more(const tq_session *session) {
    const tq_lobby *lobby = session->wait.attachment->lobby;
    const tq_attachment *watching = TAILQ_FIRST(&lobby->lines[TQ_READABLE])->wait.attachment;
    const tq_attachment *last = NULL;
    for (size_t i = session->settled; i < session->holdings.count; i++) {
        const tq_attachment *each = session->holdings.items[i].attachment;
        if (each == watching || each == last || strcmp(each->lobby->name, lobby->name) != 0)
            continue;
        last = each;
        tq_lease lease;
        tq_gathering one = {.leases = &lease, .size = 1};
        if (tq_queue_gather(each->queue, &one, false) == TQ_OK)
            tq_queue_untake(each->queue, &lease, 1);
    }
}

/* For this session and, if it watches, for those behind it. */
static void ask_for_holders(const tq_session *session) {
    const tq_wait *wait = &session->wait;
    if (wait->side != TQ_READABLE || wait->attachment->lobby->holders == 0 ||
        !has_ended(wait->attachment))
        return;
    for (const tq_session *each = session; each;
         each = is_watcher(session) ? TAILQ_NEXT(each, wait.link) : NULL)
        ask_for_more(each);
}

static tq_status check_deadlines(const tq_wait *wait) {
    tq_time deadline = TQ_MIN(wait->timeout, wait->statement_timeout);
    if (deadline == TQ_NEVER || tq_now() < deadline)
        return TQ_PENDING;
    if (deadline == wait->timeout)
        return TQ_TIMEOUT;
    return tq_sql_fail(TQ_SQL_CANCELLED, NULL, "canceling statement due to statement timeout");
}

/* After an attempt that would have waited. */
static tq_status keep_waiting(tq_session *session, const tq_queue_call *call) {
    tq_attachment *attachment = session->wait.attachment;
    tq_status status = check_deadlines(&session->wait);
    if (status != TQ_PENDING)
        return status;
    if (is_watcher(session))
        TQ_TRY(tq_queue_watch(attachment->queue, call->side, session->waker));
    /* After the watch, so that an end which this misses fires it. */
    ask_for_holders(session);
    return is_watcher(session) ? call->attempt(session, attachment, call->context) : TQ_PENDING;
}

static tq_status resume(tq_session *session, const tq_queue_call *call) {
    if (session->wait.is_cancelled)
        return tq_sql_fail(TQ_SQL_CANCELLED, NULL, "canceling statement due to user request");
    tq_status status = call->attempt(session, session->wait.attachment, call->context);
    return status == TQ_PENDING ? keep_waiting(session, call) : status;
}

static tq_status start(tq_session *session, const tq_queue_call *call) {
    TQ_TRY(bring_forward(session, call->name));
    tq_status status = call->attempt(session, session->attachments.items[0], call->context);
    /* Since the handle was opened, the name may have come to mean a new stream or a new queue. */
    if (TQ_UNLIKELY(status == TQ_CLOSED)) {
        retire(session, 0);
        TQ_TRY(bring_forward(session, call->name));
        status = call->attempt(session, session->attachments.items[0], call->context);
    }
    if (status != TQ_PENDING)
        return status;
    if (call->timeout->present && call->timeout->integer == 0)
        return TQ_TIMEOUT;
    start_waiting(session, call, session->attachments.items[0]);
    return keep_waiting(session, call);
}

tq_status tq_call_queue(tq_session *session, const tq_queue_call *call) {
    if (call->timeout->present && call->timeout->integer < 0)
        return tq_sql_fail(TQ_SQL_BAD_ARGUMENT, "Leave it out to wait with no limit.",
                           "timeout_ms cannot be negative");
    tq_status status = (session->wait.attachment ? resume : start)(session, call);
    if (status == TQ_PENDING)
        return status;
    tq_stop_waiting(session);
    /* The watch would say the same, but by way of another thread. */
    if (status == TQ_OK)
        wake_first(session->attachments.items[0]->lobby, !call->side);
    /* Having seen the end of its stream, the session's next call goes to the newest. */
    if (status == TQ_END || status == TQ_FAILED)
        tq_detach(session, call->name);
    return status;
}
