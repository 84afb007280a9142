/*
 * What the files around the server's thread share.
 *
 * That thread drives a reactor of its own, so a request is read, run and answered with no
 * hand-over. Each listener and connection is a *party*. Its waker, which any thread may fire, puts
 * it on the ready list; `ready_lock` guards that list and nothing else. The thread takes turns
 * between the reactor and one step of each party that was ready.
 */
#pragma once

#include "sched/reactor.h"
#include "server/channel.h"
#include "server/server.h"
#include "server/session.h"

#include <netdb.h>
#include <pthread.h>
#include <sys/un.h>

typedef struct tq_party {
    tq_waker waker;
    tq_server *server;
    void (*step)(struct tq_party *party);
    bool is_ready;
    TAILQ_ENTRY(tq_party) link;
    tq_io io;
    tq_timer timer;
} tq_party;

typedef struct tq_listener {
    tq_party party; /* the socket is its request's */
    bool is_tcp, is_loopback;
} tq_listener;

/* The Unix socket, and an address of each family with some to spare. */
#define TQ_MAX_LISTENERS 8

typedef TAILQ_HEAD(tq_connections, tq_connection) tq_connections;

struct tq_server {
    tq_reactor *reactor;
    pthread_t thread;
    atomic_bool is_stopping;
    pthread_mutex_t ready_lock;
    TAILQ_HEAD(, tq_party) ready;
    size_t ready_count;

    tq_service service;
    tq_scram_secret secret;
    tq_tls *tls;
    tq_time login_time, stall_time;
    tq_connections strangers, members; /* before and after logging in; oldest first */
    size_t stranger_count;

    char *folder;
    struct sockaddr_un socket_address; /* no path until the socket is ours to remove */
    unsigned port;
    size_t listener_count;
    tq_listener listeners[TQ_MAX_LISTENERS];
};

/* ---- party.c ---- */

void tq_party_init(tq_party *party, tq_server *server, int socket, void (*step)(tq_party *party));
/* It takes a step once one of the poll events has come, or at `deadline`; or sooner. */
tq_status tq_party_await(tq_party *party, short events, tq_time deadline);
/* After this it takes no step, unless something else still has its waker. */
void tq_party_leave(tq_party *party);
/* Steps the parties that are ready now. Returns whether there were any. */
bool tq_step_ready_parties(tq_server *server);

/* ---- listen.c ---- */

tq_status tq_open_listeners(tq_server *server, const tq_server_options *options);
void tq_close_listeners(tq_server *server);
/* Fails unless all the addresses of `host` are loopback ones. */
tq_status tq_check_stays_local(const char *host, const struct addrinfo *all);

/* ---- connection.c ---- */

/* Takes the socket. Without memory, it is closed. */
void tq_connection_open(tq_server *server, int socket, tq_origin origin);
void tq_close_connections(tq_server *server);
