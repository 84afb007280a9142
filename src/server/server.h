/* This machine's shared queues over the PostgreSQL protocol. docs/sql.md has what clients see. */
#pragma once

#include "core/error.h"

typedef struct tq_server tq_server;

/* A zero gives the default. */
typedef struct tq_server_options {
    const char *socket_folder; /* that of the queues */
    const char *listen;        /* an address or a host's name, or "*" for all; none */
    unsigned port;             /* also in the socket's name; with `listen`, 0 picks a free one */
    const char *password;      /* TCP needs it */
    const char *certificate, *key; /* PEM files, which TCP needs beyond loopback */
    size_t max_connections;
    double login_seconds, stall_seconds;
} tq_server_options;

/* Once this returns, clients can connect. A thread of the server's own serves them. */
tq_status tq_server_start(const tq_server_options *options, tq_server **server);
/* Tells each client, gives back what they hold, removes the socket, and frees the server. */
void tq_server_stop(tq_server *server);

/* An absolute path; borrowed. */
const char *tq_server_socket_folder(const tq_server *server);
unsigned tq_server_port(const tq_server *server);
