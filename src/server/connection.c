/* A session on a socket. Each step reads once at most, does what that allows, and writes. */
#include "server/loop.h"

#include <poll.h>
#include <stdlib.h>

typedef struct tq_connection {
    tq_party party;
    tq_channel channel;
    tq_need need;
    bool is_member;
    tq_time login_deadline; /* TQ_NEVER once it is a member */
    tq_time stall_deadline; /* TQ_NEVER unless the socket is full */
    TAILQ_ENTRY(tq_connection) link;
    tq_session session;
} tq_connection;

static void unlist(tq_connection *connection) {
    tq_server *server = connection->party.server;
    TAILQ_REMOVE(connection->is_member ? &server->members : &server->strangers, connection, link);
    server->stranger_count -= !connection->is_member;
}

static void destroy(tq_connection *connection) {
    unlist(connection);
    /* First, so that no queue has the waker. */
    tq_session_destroy(&connection->session, !connection->party.server->is_stopping);
    tq_party_leave(&connection->party);
    tq_channel_close(&connection->channel);
    free(connection);
}

static tq_status receive(tq_connection *connection) {
    tq_buffer *in = &connection->session.in;
    size_t moved;
    TQ_TRY(tq_session_make_room(&connection->session));
    TQ_TRY(
        tq_channel_read(&connection->channel, in->items + in->count, in->room - in->count, &moved));
    in->count += moved;
    return TQ_OK;
}

static tq_status transmit(tq_connection *connection) {
    tq_session *session = &connection->session;
    while (session->out_sent < session->out_released) {
        size_t moved;
        TQ_TRY(tq_channel_write(&connection->channel, session->out.items + session->out_sent,
                                session->out_released - session->out_sent, &moved));
        tq_session_sent(session, moved);
        connection->stall_deadline = TQ_NEVER;
    }
    return TQ_OK;
}

/* With this thread's latest failure as its last word, if the socket has room for that. */
static void dismiss(tq_connection *connection, tq_status status) {
    tq_session_fail(&connection->session, status);
    if (!connection->session.out.broken)
        transmit(connection);
    destroy(connection);
}

static void become_member(tq_connection *connection) {
    unlist(connection);
    connection->is_member = true;
    connection->login_deadline = TQ_NEVER;
    TAILQ_INSERT_TAIL(&connection->party.server->members, connection, link);
}

static tq_time deadline_of(const tq_connection *connection) {
    const tq_wait *wait = &connection->session.wait;
    tq_time own = TQ_MIN(connection->login_deadline, connection->stall_deadline);
    return wait->attachment ? TQ_MIN(own, TQ_MIN(wait->timeout, wait->statement_timeout)) : own;
}

/* What to wait for once all the output has gone. */
static tq_status await_need(tq_connection *connection, short input_events) {
    tq_party *party = &connection->party;
    short events = input_events;
    if (connection->need == TQ_NEEDS_TLS) {
        TQ_TRY(tq_channel_encrypt(&connection->channel, party->server->tls));
        connection->need = TQ_NEEDS_INPUT;
    } else if (connection->need == TQ_NEEDS_FLUSH) {
        events = 0;
        tq_wake(&party->waker);
    } else if (connection->need == TQ_NEEDS_QUEUE) {
        /* A hang-up also reads as input, and so the next statement usually needs no new request. */
        bool is_watched = !tq_io_is_done(party->server->reactor, &party->io, NULL);
        events = is_watched && party->io.events != POLLOUT ? party->io.events
                 : input_events                            ? POLLIN
                                                           : POLLRDHUP;
    } else if (!events) {
        events = POLLIN;
    }
    return tq_party_await(party, events, deadline_of(connection));
}

/* Over TCP a write to a client that has left succeeds, and would settle an item. */
static bool would_lose_item(const tq_connection *connection) {
    const tq_session *session = &connection->session;
    return session->origin.is_tcp && session->committed > session->settled &&
           tq_channel_has_hung_up(&connection->channel);
}

/* Anything but TQ_OK ends the connection. */
static tq_status serve(tq_connection *connection) {
    tq_party *party = &connection->party;
    tq_channel *channel = &connection->channel;
    bool is_stalled = connection->stall_deadline != TQ_NEVER;
    /* Asked afresh, since no item may go to a client that left a moment ago. */
    if ((connection->need == TQ_NEEDS_QUEUE || is_stalled) && tq_channel_has_hung_up(channel))
        return TQ_END;
    short input_events = 0;
    if (connection->need == TQ_NEEDS_INPUT && !is_stalled) {
        tq_status status = receive(connection);
        if (status != TQ_OK && status != TQ_PENDING)
            return status;
        input_events = status == TQ_PENDING ? channel->awaited : POLLIN;
    }
    connection->need = tq_session_advance(&connection->session);
    if (TQ_UNLIKELY(!connection->is_member && connection->session.number))
        become_member(connection);
    if (would_lose_item(connection))
        return TQ_END;
    tq_status status = transmit(connection);
    if (connection->need == TQ_NEEDS_CLOSING ||
        (status != TQ_OK && connection->need == TQ_NEEDS_TLS))
        return TQ_END;
    if (status != TQ_PENDING)
        return status == TQ_OK ? await_need(connection, input_events) : status;
    if (connection->stall_deadline == TQ_NEVER)
        connection->stall_deadline = tq_now() + party->server->stall_time;
    else if (tq_now() >= connection->stall_deadline)
        return TQ_END;
    return tq_party_await(party, channel->awaited, deadline_of(connection));
}

static void step(tq_party *party) {
    tq_connection *connection = TQ_CONTAINER_OF(party, tq_connection, party);
    if (serve(connection) != TQ_OK)
        destroy(connection);
    else if (!connection->is_member && tq_now() >= connection->login_deadline)
        dismiss(connection, tq_sql_fail(TQ_SQL_CANCELLED, NULL, "logging in took too long"));
}

void tq_connection_open(tq_server *server, int socket, tq_origin origin) {
    /* A driver may open a whole pool before it speaks, so strangers have the free places too. */
    size_t free_places = server->service.max_connections - server->service.logged_in;
    if (server->stranger_count >= free_places + TQ_MAX_STRANGERS)
        dismiss(TAILQ_FIRST(&server->strangers),
                tq_sql_fail(TQ_SQL_TOO_MANY_CONNECTIONS, NULL, "too many clients are logging in"));
    tq_connection *connection = malloc(sizeof *connection);
    if (!connection) {
        tq_channel_close(&(tq_channel){.socket = socket});
        return;
    }
    *connection = (tq_connection){.channel.socket = socket,
                                  .login_deadline = tq_now() + server->login_time,
                                  .stall_deadline = TQ_NEVER};
    tq_party_init(&connection->party, server, socket, step);
    tq_session_init(&connection->session, &server->service, origin, &connection->party.waker);
    TAILQ_INSERT_TAIL(&server->strangers, connection, link);
    server->stranger_count++;
    step(&connection->party);
}

void tq_close_connections(tq_server *server) {
    for (tq_connection *first;
         (first = TAILQ_FIRST(&server->strangers)) || (first = TAILQ_FIRST(&server->members));)
        dismiss(first, tq_sql_fail(TQ_SQL_SHUTDOWN, NULL, "the server is shutting down"));
}
