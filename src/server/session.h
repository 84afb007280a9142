/*
 * One client's side of the protocol, with no socket: bytes come in `in`, and go out through `out`.
 * All the sessions of a service belong to one thread. Only their wakers fire on others.
 */
#pragma once

#include "queues/queue.h"
#include "server/scram.h"
#include "server/sql/statement.h"

#include <sys/queue.h>

/* What sessions share. Zero it and set the first two. */
typedef struct tq_service {
    size_t max_connections;
    const tq_scram_secret *secret; /* for those that need a password */
    size_t logged_in;
    uint32_t last_number;
    LIST_HEAD(, tq_session) sessions; /* that have logged in */
    LIST_HEAD(, tq_lobby) lobbies;
} tq_service;

/* Where a client comes from decides how it logs in. */
typedef struct tq_origin {
    bool is_other_user; /* on the Unix socket */
    bool is_tcp, needs_password, offers_tls, needs_tls;
} tq_origin;

/* What a session cannot go on without. */
typedef enum tq_need {
    TQ_NEEDS_INPUT,
    TQ_NEEDS_FLUSH, /* all its output sent */
    TQ_NEEDS_QUEUE, /* its waker, or its wait's deadline; until then `in` must stay in place */
    TQ_NEEDS_TLS,   /* its output sent in the clear, and all else encrypted */
    TQ_NEEDS_CLOSING,
} tq_need;

/* A statement with its parameters bound. */
typedef struct tq_portal {
    tq_statement *statement; /* NULL if it is closed */
    uint32_t binary_columns; /* a bit for each */
    bool has_run;
    tq_buffer rows; /* of a table; a limit on rows may leave some for later */
    size_t rows_sent;
    tq_value inputs[TQ_MAX_INPUTS];
} tq_portal;

typedef struct tq_named {
    uint32_t hash;
    char kind; /* 'S' for a statement or 'P' for a portal, as in the protocol */
    char name[TQ_NAME_SIZE];
    void *object;
    size_t bytes;
} tq_named;

/* A session's handle on a queue, which makes the session one producer and one consumer. */
typedef struct tq_attachment {
    tq_queue *queue;
    struct tq_lobby *lobby;
    size_t held;     /* its leases */
    bool is_retired; /* the name no longer leads to it; it goes with its last lease */
} tq_attachment;

typedef struct tq_holding {
    tq_attachment *attachment;
    tq_lease lease;
    uint64_t reply_end; /* in the session's output, from its start */
} tq_holding;

/* A call that is parked. */
typedef struct tq_wait {
    tq_attachment *attachment; /* NULL if there is none */
    tq_side side;
    bool is_holding, is_cancelled;
    tq_time timeout, statement_timeout; /* the deadlines */
    TAILQ_ENTRY(tq_session) link;
} tq_wait;

typedef struct tq_settings {
    int64_t statement_timeout; /* in milliseconds; 0 for none */
    char application_name[TQ_NAME_SIZE];
} tq_settings;

struct tq_session {
    tq_service *service;
    tq_waker *waker;
    tq_origin origin;
    enum { TQ_GREETING, TQ_CHOOSING_SASL, TQ_PROVING, TQ_SERVING, TQ_OVER } phase;
    bool has_asked_tls, has_asked_gss, is_encrypted;
    tq_scram *scram;
    uint32_t number, cancel_key; /* the number is 0 until it has logged in */
    LIST_ENTRY(tq_session) link;

    tq_buffer in, out;
    size_t in_used;
    size_t out_sent, out_released; /* only what is released may be sent */
    uint64_t out_before;           /* what was sent before the start of `out` */
    bool has_unreleased_result;

    tq_statement *unnamed_statement;
    tq_portal unnamed_portal;
    TQ_ARRAY(tq_named) named;
    size_t named_bytes, named_portals;
    TQ_ARRAY(tq_value) parameters; /* room for those of a Bind */
    bool skips_to_sync;
    bool is_in_query;   /* the first message of `in` is a Query that has begun */
    tq_sql_lexer query; /* at its next statement */

    char transaction; /* as ReadyForQuery says it: 'I' idle, 'T' in one, 'E' in one that failed */
    size_t enqueued;  /* in this transaction */
    tq_settings settings, at_login, at_begin, after_commit;

    TQ_ARRAY(tq_attachment *) attachments; /* the latest used first */
    tq_wait wait;
    tq_holding taken; /* by the running statement, if it has an attachment */
    /* In the order taken. Those before `settled` are over, and those before `committed` will be. */
    TQ_ARRAY(tq_holding) holdings;
    size_t settled, committed;
};

/* ---- session.c ---- */

void tq_session_init(tq_session *session, tq_service *service, tq_origin origin, tq_waker *waker);
/* Gives back what it holds. With `blame`, an item that the client saw counts as having failed. */
void tq_session_destroy(tq_session *session, bool blame);

/* Makes room in `in` for the next bytes, at least a TLS record's worth. */
tq_status tq_session_make_room(tq_session *session);
/* Does all that it can. Calling it for no reason does no harm. */
tq_need tq_session_advance(tq_session *session);
/* The first `bytes` from `out_sent` have been written. */
void tq_session_sent(tq_session *session, size_t bytes);
/* Ends the session with this thread's latest failure. */
void tq_session_fail(tq_session *session, tq_status status);

static inline void tq_release_output(tq_session *session) {
    session->out_released = session->out.count;
    session->has_unreleased_result = false;
}

/* ---- login.c. Any failure ends the session. ---- */

/* The packet that comes first, and has no type. TQ_PENDING if TLS is to start. */
tq_status tq_greet(tq_session *session, tq_reader packet);
tq_status tq_authenticate(tq_session *session, char type, tq_reader body);

/* ---- messages.c ---- */

/* TQ_PENDING if the message is to be handled again. A failure ends the session. */
tq_status tq_handle_message(tq_session *session, char type, tq_reader body);
void tq_write_ready(tq_session *session);

/* ---- named.c. A NUL follows each name. ---- */

/* NULL if there is none. The name is not empty. */
void *tq_find_named(const tq_session *session, char kind, tq_slice name);
tq_status tq_fail_no_statement(tq_slice name);
/* Takes `object` on success. */
tq_status tq_add_named(tq_session *session, char kind, tq_slice name, void *object, size_t bytes);
/* With an empty name, all of that kind. `spared` stays in any case. */
void tq_remove_named(tq_session *session, char kind, tq_slice name, const void *spared);

/* ---- portal.c ---- */

tq_status tq_portal_open(tq_portal *portal, tq_statement *statement, const tq_value *parameters);
void tq_portal_close(tq_portal *portal);
/* A RowDescription, or NoData. */
void tq_describe_rows(tq_buffer *out, const tq_statement *statement, uint32_t binary_columns);
/* Writes up to `most_rows` (0 for all) and what ends them. After TQ_PENDING, call it again. */
tq_status tq_portal_run(tq_session *session, tq_portal *portal, uint32_t most_rows);

/* ---- transaction.c ---- */

void tq_begin(tq_session *session);
void tq_commit(tq_session *session);
void tq_roll_back(tq_session *session);
/* After an error. A transaction then holds nothing, and waits to be ended. */
void tq_abort(tq_session *session);

/* Before a take. */
tq_status tq_make_room_to_hold(tq_session *session);
/* After a statement. If its reply is in the output it holds what it took; else that never left. */
void tq_keep_taken(tq_session *session, bool replied);
/* Settles the items that are committed and whose replies have been written. */
void tq_settle_written(tq_session *session);
/* The replies that have not been released will never be written. */
void tq_forget_unreleased(tq_session *session);
void tq_give_back_all(tq_session *session, bool blame);

/* ---- attachments.c ---- */

typedef struct tq_queue_call {
    const char *name;
    tq_side side;
    const tq_value *timeout; /* in milliseconds, or NULL for none */
    /* TQ_PENDING if it would wait. */
    tq_status (*attempt)(tq_session *session, tq_attachment *attachment, void *context);
    void *context;
} tq_queue_call;

/* The attempt's result, TQ_TIMEOUT, or TQ_PENDING: then make the same call when woken. */
tq_status tq_call_queue(tq_session *session, const tq_queue_call *call);
void tq_stop_waiting(tq_session *session);
void tq_lease_has_ended(tq_attachment *attachment);
/* Lets go of the queue of that name, or with NULL of all. */
void tq_detach(tq_session *session, const char *name);

/* ---- settings.c ---- */

/* With no `value`, it goes back to what it was at login. With an empty name, all do. */
tq_status tq_change_setting(tq_session *session, const char *name, const char *value, bool local);
tq_status tq_show(const tq_settings *settings, const char *name, tq_value *value);
/* The ParameterStatus messages that a client expects when it logs in. */
void tq_report_settings(tq_buffer *out);
