/* The server's thread, its start and its end. loop.h has the protocol. */
#include "server/loop.h"

#include "sched/thread.h"

#include <sched.h>
#include <stdlib.h>

/*
 * After some work the thread looks for more for this long before it sleeps. It outlasts a local
 * client's turn, and spares that client the cost of waking a core for each request.
 */
#define SPIN_TIME (50 * TQ_MICROSECOND)

/*
 * Creating, closing or dropping a queue waits for its lock, which a stopped process may have. Every
 * client waits meanwhile, so the thread gives up after this long in one round.
 */
#define LOCK_PATIENCE (500 * TQ_MILLISECOND)

static bool is_out_of_patience(void *context) {
    tq_time *limit = context, now = tq_now();
    *limit = TQ_MIN(*limit, now + LOCK_PATIENCE);
    return now >= *limit;
}

static void *serve(void *argument) {
    tq_server *server = argument;
    tq_time patience_end = TQ_NEVER;
    tq_on_wait(is_out_of_patience, &patience_end);
    for (size_t i = 0; i < server->listener_count; i++)
        tq_wake(&server->listeners[i].party.waker);
    tq_time spin_time = tq_usable_cores() > 1 ? SPIN_TIME : 0, spin_end = 0;
    while (!server->is_stopping) {
        patience_end = TQ_NEVER;
        bool has_worked = tq_step_ready_parties(server);
        tq_time now = tq_now();
        spin_end = has_worked ? now + spin_time : spin_end;
        /* The client, or a program's worker, may be waiting for this core. */
        if (!has_worked && now < spin_end)
            sched_yield();
        tq_reactor_turn(server->reactor, has_worked || now < spin_end ? 0 : TQ_NEVER);
    }
    tq_close_listeners(server);
    tq_close_connections(server);
    tq_on_wait(NULL, NULL);
    return NULL;
}

static tq_status set_up(tq_server *server, const tq_server_options *options) {
    TQ_TRY(tq_reactor_new_driven(&server->reactor));
    if (options->listen && (!options->password || !*options->password))
        return tq_fail(TQ_INVALID,
                       "TCP needs a password: set TENQ_PASSWORD, or give --password-file");
    if (options->listen)
        TQ_TRY(tq_scram_derive(options->password, &server->secret));
    if (options->certificate)
        TQ_TRY(tq_tls_new(options->certificate, options->key, &server->secret, &server->tls));
    TQ_TRY(tq_open_listeners(server, options));
    return tq_thread_start(&server->thread, "tenq-server", serve, server);
}

static void destroy(tq_server *server) {
    tq_close_listeners(server);
    tq_reactor_free(server->reactor);
    tq_tls_free(server->tls);
    pthread_mutex_destroy(&server->ready_lock);
    free(server->folder);
    free(server);
}

static tq_time or_default(double seconds, double usual) {
    return (tq_time)((seconds > 0 ? seconds : usual) * TQ_SECOND);
}

tq_status tq_server_start(const tq_server_options *options, tq_server **server) {
    tq_server *fresh = malloc(sizeof *fresh);
    if (!fresh)
        return tq_no_memory();
    size_t most = options->max_connections;
    *fresh = (tq_server){
        .ready_lock = PTHREAD_MUTEX_INITIALIZER,
        .service = {.max_connections = most ? most : TQ_DEFAULT_MAX_CONNECTIONS,
                    .secret = &fresh->secret},
        .login_time = or_default(options->login_seconds, TQ_DEFAULT_LOGIN_SECONDS),
        .stall_time = or_default(options->stall_seconds, TQ_DEFAULT_STALL_SECONDS),
    };
    TAILQ_INIT(&fresh->ready);
    TAILQ_INIT(&fresh->strangers);
    TAILQ_INIT(&fresh->members);
    tq_status status = set_up(fresh, options);
    if (status == TQ_OK)
        *server = fresh;
    else
        destroy(fresh);
    return status;
}

void tq_server_stop(tq_server *server) {
    if (!server)
        return;
    server->is_stopping = true;
    tq_reactor_rouse(server->reactor);
    pthread_join(server->thread, NULL);
    destroy(server);
}

const char *tq_server_socket_folder(const tq_server *server) {
    return server->folder;
}

unsigned tq_server_port(const tq_server *server) {
    return server->port;
}
