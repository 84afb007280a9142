#include "server/loop.h"

static _Thread_local const tq_server *served_here;

static void make_ready(tq_waker *waker) {
    tq_party *party = TQ_CONTAINER_OF(waker, tq_party, waker);
    tq_server *server = party->server;
    pthread_mutex_lock(&server->ready_lock);
    bool is_first = server->ready_count == 0;
    if (!party->is_ready) {
        party->is_ready = true;
        server->ready_count++;
        TAILQ_INSERT_TAIL(&server->ready, party, link);
    }
    pthread_mutex_unlock(&server->ready_lock);
    /* The thread sleeps only after finding the list empty. */
    if (is_first && served_here != server)
        tq_reactor_rouse(server->reactor);
}

static void unlist_locked(tq_party *party) {
    TAILQ_REMOVE(&party->server->ready, party, link);
    party->server->ready_count--;
    party->is_ready = false;
}

void tq_party_init(tq_party *party, tq_server *server, int socket, void (*step)(tq_party *party)) {
    *party = (tq_party){.waker = {make_ready},
                        .server = server,
                        .step = step,
                        .io = {.action = TQ_IO_POLL, .fd = socket, .stream = true},
                        .timer.waker = &party->waker};
}

/* A timer that is no longer needed is left to fire, which costs less than cancelling each. */
tq_status tq_party_await(tq_party *party, short events, tq_time deadline) {
    tq_reactor *reactor = party->server->reactor;
    if (deadline != TQ_NEVER)
        TQ_TRY(tq_timer_set(reactor, &party->timer, deadline));
    if (party->io.events != events)
        tq_io_cancel(reactor, &party->io);
    if (!events || !tq_io_is_done(reactor, &party->io, NULL))
        return TQ_OK;
    party->io.events = events;
    TQ_TRY(tq_io_start(reactor, &party->io));
    tq_io_is_done(reactor, &party->io, &party->waker);
    return TQ_OK;
}

void tq_party_leave(tq_party *party) {
    tq_io_cancel(party->server->reactor, &party->io);
    tq_timer_cancel(party->server->reactor, &party->timer);
    pthread_mutex_lock(&party->server->ready_lock);
    if (party->is_ready)
        unlist_locked(party);
    pthread_mutex_unlock(&party->server->ready_lock);
}

/* One that becomes ready meanwhile waits for the next round, so none can keep the thread. */
bool tq_step_ready_parties(tq_server *server) {
    served_here = server;
    pthread_mutex_lock(&server->ready_lock);
    bool any = server->ready_count > 0;
    for (size_t turns = server->ready_count; turns > 0 && server->ready_count > 0; turns--) {
        tq_party *party = TAILQ_FIRST(&server->ready);
        unlist_locked(party);
        pthread_mutex_unlock(&server->ready_lock);
        party->step(party);
        pthread_mutex_lock(&server->ready_lock);
    }
    pthread_mutex_unlock(&server->ready_lock);
    return any;
}
