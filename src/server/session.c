/* A session's life, its buffers, and the framing of what comes in. */
#include "server/session.h"

#include <stdlib.h>

/* The most that one TLS record holds, so that a read never leaves part of one inside OpenSSL. */
enum { READ_ROOM = 16 << 10 };
/* A buffer that one large message has grown past this is freed once it is empty. */
enum { KEPT_ROOM = 4 * TQ_OUTPUT_HIGH_WATER };

void tq_session_init(tq_session *session, tq_service *service, tq_origin origin, tq_waker *waker) {
    *session =
        (tq_session){.service = service, .origin = origin, .waker = waker, .transaction = 'I'};
}

void tq_session_destroy(tq_session *session, bool blame) {
    tq_stop_waiting(session);
    tq_give_back_all(session, blame);
    tq_detach(session, NULL);
    tq_portal_close(&session->unnamed_portal);
    tq_statement_release(session->unnamed_statement);
    tq_remove_named(session, 'P', tq_slice_of(""), NULL);
    tq_remove_named(session, 'S', tq_slice_of(""), NULL);
    if (session->number) {
        LIST_REMOVE(session, link);
        session->service->logged_in--;
    }
    free(session->scram);
    free(session->named.items);
    free(session->parameters.items);
    free(session->attachments.items);
    free(session->holdings.items);
    free(session->in.items);
    free(session->out.items);
}

static void discard_start(tq_buffer *buffer, size_t bytes) {
    if (bytes == 0)
        return;
    buffer->count -= bytes;
    memmove(buffer->items, buffer->items + bytes, buffer->count);
    if (buffer->count == 0 && buffer->room > KEPT_ROOM) {
        free(buffer->items);
        *buffer = (tq_buffer){.broken = buffer->broken};
    }
}

/* It grows as bytes come, not as a length promises them. */
tq_status tq_session_make_room(tq_session *session) {
    return TQ_RESERVE(session->in, READ_ROOM);
}

void tq_session_sent(tq_session *session, size_t bytes) {
    session->out_sent += bytes;
    tq_settle_written(session);
    if (session->out_sent < session->out_released)
        return;
    discard_start(&session->out, session->out_sent);
    session->out_before += session->out_sent;
    session->out_sent = session->out_released = 0;
}

void tq_session_fail(tq_session *session, tq_status status) {
    /* A client that is cut off may ignore results that come with the error, so they go back. */
    session->out.count = session->out_released;
    tq_forget_unreleased(session);
    tq_stop_waiting(session);
    tq_write_error(&session->out, "FATAL", status);
    tq_release_output(session);
    session->phase = TQ_OVER;
}

/* The first message in the input, and its size with its header. TQ_END until it is whole. */
static tq_status frame(const tq_session *session, tq_reader *body, size_t *size) {
    size_t typed = session->phase != TQ_GREETING, have = session->in.count - session->in_used;
    if (have < typed + 4)
        return TQ_END;
    const char *start = session->in.items + session->in_used;
    size_t length = tq_load_big(start + typed, 4);
    if (length < 4 || (session->phase != TQ_SERVING && length > TQ_MAX_LOGIN_MESSAGE))
        return tq_sql_fail(TQ_SQL_PROTOCOL_VIOLATION, "This port speaks the PostgreSQL protocol.",
                           "a message has the invalid length %zu", length);
    if (length > TQ_MAX_MESSAGE)
        return tq_sql_fail(TQ_SQL_LIMIT, NULL, "a message of %zu bytes is past the limit of %d",
                           length, TQ_MAX_MESSAGE);
    *size = typed + length;
    if (have < *size)
        return TQ_END;
    *body = (tq_reader){start + typed + 4, start + *size, false};
    return TQ_OK;
}

static tq_status dispatch(tq_session *session, tq_reader body) {
    char type = session->in.items[session->in_used];
    return session->phase == TQ_SERVING    ? tq_handle_message(session, type, body)
           : session->phase == TQ_GREETING ? tq_greet(session, body)
                                           : tq_authenticate(session, type, body);
}

static bool must_flush(const tq_session *session) {
    /* A parked call always has another try, or it would hold up those in line behind it. */
    if (TQ_LIKELY(session->out.count < TQ_OUTPUT_HIGH_WATER) || session->wait.attachment)
        return false;
    /* A driver drops a result if a shutdown comes before the answer to its Sync. */
    return !session->has_unreleased_result || session->in_used == session->in.count ||
           session->in.items[session->in_used] != 'S';
}

static tq_need handle_input(tq_session *session) {
    while (session->phase != TQ_OVER) {
        if (must_flush(session)) {
            tq_release_output(session);
            return TQ_NEEDS_FLUSH;
        }
        tq_reader body;
        size_t size = 0;
        tq_status status = frame(session, &body, &size);
        if (status == TQ_END)
            return TQ_NEEDS_INPUT;
        if (status == TQ_OK)
            status = dispatch(session, body);
        if (status == TQ_OK) {
            session->in_used += size;
        } else if (status != TQ_PENDING) {
            tq_session_fail(session, status);
        } else if (session->phase == TQ_GREETING) {
            session->in_used += size;
            return TQ_NEEDS_TLS;
        } else if (session->wait.attachment) {
            return TQ_NEEDS_QUEUE;
        }
    }
    return TQ_NEEDS_CLOSING;
}

tq_need tq_session_advance(tq_session *session) {
    tq_need need = handle_input(session);
    if (need == TQ_NEEDS_INPUT) {
        discard_start(&session->in, session->in_used);
        session->in_used = 0;
    }
    if (TQ_LIKELY(!session->out.broken))
        return need;
    session->out_released = session->out_sent;
    return TQ_NEEDS_CLOSING;
}
