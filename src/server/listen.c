/* The sockets that clients connect to, and who may do so on each. */
#include "queues/shared/folder.h"
#include "queues/shared/segment.h"
#include "server/loop.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Accepted in one step: far fewer than TQ_MAX_STRANGERS, so a crowd logs in as fast as it comes. */
enum { ACCEPTS_PER_STEP = 16 };
/* With no descriptor left, a waiting client keeps the socket ready, and polling it would spin. */
#define PAUSE (100 * TQ_MILLISECOND)
/* A killed server's sockets outlive it until the kernel has torn down its ring: tens of ms. */
enum { LINGER_MS = 3000, RETRY_MS = 10 };

typedef union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} address;

static void set_option(int socket, int level, int name, int value) {
    setsockopt(socket, level, name, &value, sizeof value);
}

static tq_origin admit_socket(const tq_listener *listener, int socket) {
    if (!listener->is_tcp) {
        struct ucred peer;
        bool known =
            getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0;
        return (tq_origin){.is_other_user = !known || peer.uid != geteuid()};
    }
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, true);
    /* A host that vanishes gives its items back in two minutes, not two hours. */
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, true);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 60);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 10);
    set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 6);
    return (tq_origin){.is_tcp = true,
                       .needs_password = true,
                       .offers_tls = listener->party.server->tls != NULL,
                       .needs_tls = !listener->is_loopback};
}

static void accept_clients(tq_party *party) {
    const tq_listener *listener = TQ_CONTAINER_OF(party, tq_listener, party);
    bool is_starved = false;
    for (int i = 0; i < ACCEPTS_PER_STEP; i++) {
        int socket = accept4(party->io.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (socket < 0) {
            is_starved = errno != EAGAIN && errno != ECONNABORTED;
            break;
        }
        tq_connection_open(party->server, socket, admit_socket(listener, socket));
    }
    if (tq_party_await(party, is_starved ? 0 : POLLIN, is_starved ? tq_now() + PAUSE : TQ_NEVER) !=
        TQ_OK)
        tq_wake(&party->waker);
}

/* NULL, with errno set, if there is no socket to be had. */
static tq_listener *add_listener(tq_server *server, int family) {
    int fresh = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fresh < 0)
        return NULL;
    tq_listener *listener = &server->listeners[server->listener_count++];
    tq_party_init(&listener->party, server, fresh, accept_clients);
    listener->is_tcp = family != AF_UNIX;
    return listener;
}

/* ---- TCP ---- */

static bool is_loopback(const address *where) {
    return where->any.sa_family == AF_INET
               ? ntohl(where->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
               : IN6_IS_ADDR_LOOPBACK(&where->v6.sin6_addr);
}

/* Returns an errno value. */
static int listen_at(tq_server *server, const struct addrinfo *found) {
    address where;
    memcpy(&where, found->ai_addr, found->ai_addrlen);
    in_port_t *port = found->ai_family == AF_INET ? &where.v4.sin_port : &where.v6.sin6_port;
    *port = htons((uint16_t)server->port);
    tq_listener *listener = add_listener(server, found->ai_family);
    if (!listener)
        return errno;
    int socket = listener->party.io.fd;
    listener->is_loopback = is_loopback(&where);
    set_option(socket, SOL_SOCKET, SO_REUSEADDR, true);
    if (found->ai_family == AF_INET6)
        set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, true);
    if (bind(socket, &where.any, found->ai_addrlen) != 0 || listen(socket, SOMAXCONN) != 0 ||
        getsockname(socket, &where.any, &(socklen_t){sizeof where}) != 0) {
        int code = errno;
        close(socket);
        server->listener_count--;
        return code;
    }
    server->port = ntohs(*port);
    return 0;
}

static bool is_repeat(const struct addrinfo *all, const struct addrinfo *one) {
    for (; all != one; all = all->ai_next)
        if (all->ai_addrlen == one->ai_addrlen &&
            !memcmp(all->ai_addr, one->ai_addr, one->ai_addrlen))
            return true;
    return false;
}

tq_status tq_check_stays_local(const char *host, const struct addrinfo *all) {
    for (const struct addrinfo *each = all; each; each = each->ai_next)
        if (!is_loopback((const address *)each->ai_addr))
            return tq_fail(TQ_INVALID,
                           "%s reaches beyond this machine, and so needs TLS: give "
                           "--tls-cert and --tls-key",
                           host);
    return TQ_OK;
}

static tq_status listen_at_all(tq_server *server, const char *host, const struct addrinfo *all) {
    if (!server->tls)
        TQ_TRY(tq_check_stays_local(host, all));
    int code = 0;
    for (const struct addrinfo *each = all; each; each = each->ai_next) {
        if (is_repeat(all, each) || server->listener_count == TQ_MAX_LISTENERS - 1)
            continue;
        for (int waited = 0; (code = listen_at(server, each)) == EADDRINUSE && waited < LINGER_MS;
             waited += RETRY_MS)
            poll(NULL, 0, RETRY_MS);
        /* A name may have an address of a family that this machine lacks. */
        if (code != 0 && code != EAFNOSUPPORT && code != EADDRNOTAVAIL)
            break;
        code = server->listener_count > 0 ? 0 : code;
    }
    return code == 0 ? TQ_OK
                     : tq_fail_errno(code, "cannot listen on %s, port %u", host, server->port);
}

static tq_status listen_on_tcp(tq_server *server, const char *host) {
    struct addrinfo wanted = {.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM}, *all;
    int code = getaddrinfo(strcmp(host, "*") == 0 ? NULL : host, "0", &wanted, &all);
    if (code != 0)
        return tq_fail(TQ_INVALID, "cannot listen on %s: %s", host, gai_strerror(code));
    tq_status status = listen_at_all(server, host, all);
    freeaddrinfo(all);
    return status;
}

/* ---- The Unix socket ---- */

/* A killed server leaves its socket behind. A live one answers this request for encryption. */
static bool is_abandoned(const struct sockaddr_un *where) {
    static const char request[] = {0, 0, 0, 8, 4, (char)0xd2, 0x16, 0x2f};
    struct stat facts;
    if (lstat(where->sun_path, &facts) != 0 || !S_ISSOCK(facts.st_mode))
        return false;
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return false;
    char answer;
    bool failed = connect(probe, (const void *)where, sizeof *where) != 0 ||
                  send(probe, request, sizeof request, MSG_NOSIGNAL) < 0 ||
                  (poll(&(struct pollfd){probe, POLLIN, 0}, 1, LINGER_MS) > 0 &&
                   recv(probe, &answer, 1, 0) < 0);
    bool abandoned = failed && (errno == ECONNREFUSED || errno == ECONNRESET || errno == EPIPE);
    close(probe);
    return abandoned;
}

static tq_status find_folder(tq_server *server, const char *chosen) {
    if (mkdir(chosen, 0700) != 0 && errno != EEXIST)
        return tq_fail_errno(errno, "cannot make the folder %s", chosen);
    /* A client takes a host for a folder only if it starts with a slash. */
    server->folder = realpath(chosen, NULL);
    return server->folder ? TQ_OK : tq_fail_errno(errno, "cannot find the folder %s", chosen);
}

static tq_status find_queues_folder(tq_server *server) {
    tq_entry any;
    TQ_TRY(tq_find_entry("any", true, &any));
    tq_status status = find_folder(server, tq_path_of_file(any.folder).text);
    close(any.folder);
    return status;
}

static tq_status listen_locally(tq_server *server) {
    struct sockaddr_un where = {.sun_family = AF_UNIX};
    if (snprintf(where.sun_path, sizeof where.sun_path, "%s/.s.PGSQL.%u", server->folder,
                 server->port) >= (int)sizeof where.sun_path)
        return tq_fail(TQ_LIMIT,
                       "%s is too long a path for a socket; choose a shorter --socket-dir",
                       server->folder);
    if (is_abandoned(&where))
        unlink(where.sun_path);
    tq_listener *listener = add_listener(server, AF_UNIX);
    int socket = listener ? listener->party.io.fd : -1;
    /* The file gets the socket's mode. */
    if (!listener || fchmod(socket, 0600) != 0 || bind(socket, (void *)&where, sizeof where) != 0)
        return errno != EADDRINUSE
                   ? tq_fail_errno(errno, "cannot make the socket %s", where.sun_path)
                   : tq_fail(TQ_EXISTS,
                             "%s is in use; is a server running? Or choose another --port",
                             where.sun_path);
    server->socket_address = where;
    return listen(socket, SOMAXCONN) == 0 ? TQ_OK : tq_fail_errno(errno, "cannot listen");
}

tq_status tq_open_listeners(tq_server *server, const tq_server_options *options) {
    server->port = options->port;
    if (options->listen)
        TQ_TRY(listen_on_tcp(server, options->listen));
    TQ_TRY(options->socket_folder ? find_folder(server, options->socket_folder)
                                  : find_queues_folder(server));
    return listen_locally(server);
}

void tq_close_listeners(tq_server *server) {
    if (*server->socket_address.sun_path)
        unlink(server->socket_address.sun_path);
    while (server->listener_count > 0) {
        tq_party *party = &server->listeners[--server->listener_count].party;
        tq_party_leave(party);
        close(party->io.fd);
    }
    *server->socket_address.sun_path = 0;
}
