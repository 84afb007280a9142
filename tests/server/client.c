#include "server/client.h"

#include <ftw.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

tq_server *server;
char latest_report[4096];
uint32_t latest_key[2];

static char scratch[64];
static bool is_client[4096];
static int bystander = -1;

/* A socket's path must be short, and queues are slow to make on a disk. */
int make_scratch(void **state) {
    (void)state;
    strcpy(scratch, "/dev/shm/tenq-server-XXXXXX");
    return !mkdtemp(scratch) || setenv("TENQ_DIR", scratch, true);
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk) {
    (void)info, (void)type, (void)walk;
    return remove(path);
}

int remove_scratch(void **state) {
    (void)state;
    return nftw(scratch, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

void restart_server(tq_server_options options) {
    tq_server_stop(server);
    server = NULL;
    bystander = -1;
    options.port = !options.listen;
    assert_ok(tq_server_start(&options, &server));
}

int start_server(void **state) {
    assert_false(make_scratch(state));
    restart_server((tq_server_options){0});
    return 0;
}

int start_with_queue(void **state) {
    start_server(state);
    assert_gives(log_in(), "SELECT create_queue('q', 8)", "t");
    return 0;
}

int stop_server(void **state) {
    tq_server_stop(server);
    server = NULL;
    for (int client = 0; client < (int)TQ_COUNT_OF(is_client); client++)
        if (is_client[client])
            hang_up(client);
    return remove_scratch(state);
}

static int connect_to(const void *address, socklen_t size) {
    int client =
        socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_in_range(client, 0, TQ_COUNT_OF(is_client) - 1);
    assert_int_equal(connect(client, address, size), 0);
    is_client[client] = true;
    return client;
}

int dial(void) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/.s.PGSQL.%u", scratch,
             tq_server_port(server));
    return connect_to(&address, sizeof address);
}

int dial_tcp(void) {
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)tq_server_port(server)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    return connect_to(&address, sizeof address);
}

int log_in(void) {
    int client = dial();
    send_message(client, 0, BYTES("\0\3\0\0user\0me\0\0"));
    assert_reply(client, "R:0 K Z:I");
    return client;
}

void hang_up(int client) {
    is_client[client] = false;
    close(client);
}

bool send_bytes(int client, const void *bytes, size_t length) {
    return length == 0 || send(client, bytes, length, MSG_NOSIGNAL) == (ssize_t)length;
}

void send_message(int client, char type, const void *body, size_t length) {
    char header[5] = {type};
    tq_store_big(header + 1, length + 4, 4);
    if (send_bytes(client, header + !type, sizeof header - !type))
        send_bytes(client, body, length);
}

void send_query(int client, const char *sql) {
    send_message(client, 'Q', sql, strlen(sql) + 1);
}

void send_parse(int client, const char *name, const char *sql) {
    char body[1024] = {0};
    char *end = stpcpy(stpcpy(body, name) + 1, sql) + 3;
    send_message(client, 'P', body, (size_t)(end - body));
}

void send_run(int client, const char *statement, const char *const *parameters) {
    char body[1024] = {0};
    char *count = stpcpy(body + 1, statement) + 3, *end = count + 2;
    for (; parameters && *parameters; parameters++, count[1]++)
        end = stpcpy(tq_store_big(end, strlen(*parameters), 4), *parameters);
    send_message(client, 'B', body, (size_t)(end - body) + 2);
    send_message(client, 'E', BYTES("\0\0\0\0\0"));
}

/* ---- Replies ---- */

static void print_row(FILE *out, tq_reader body) {
    for (uint32_t i = 0, count = tq_read_number(&body, 2); i < count; i++) {
        uint32_t length = tq_read_number(&body, 4);
        tq_slice field = length == UINT32_MAX ? tq_slice_of("NULL") : tq_read_bytes(&body, length);
        fputc(i == 0 ? ':' : '|', out);
        for (const uint8_t *at = (const void *)field.start; field.length-- > 0; at++)
            *at<' ' || *at> '~' ? fprintf(out, "<%02x>", *at) : fputc(*at, out);
    }
    assert_ok(tq_read_end(&body));
}

static void print_report(FILE *out, tq_reader body) {
    char *end = latest_report;
    for (tq_slice field; (field = tq_read_string(&body)).length > 0;) {
        end = stpcpy(stpcpy(end, field.start + 1), " ");
        if (*field.start == 'C')
            fprintf(out, ":%s", field.start + 1);
    }
    assert_ok(tq_read_end(&body));
}

static void print_message_body(FILE *out, char type, tq_reader body) {
    if (type == 'D')
        print_row(out, body);
    if (type == 'E' || type == 'N')
        print_report(out, body);
    if (type == 'C' || type == 'Z')
        fprintf(out, ":%.*s", (int)(body.end - body.at), body.at);
    if (type == 'R')
        fprintf(out, ":%u", tq_read_number(&body, 4));
    for (int i = 0; type == 'K' && i < 2; i++)
        latest_key[i] = tq_read_number(&body, 4);
    for (uint32_t left = type == 't' ? tq_read_number(&body, 2) : 0; left > 0; left--)
        fprintf(out, ":%u", tq_read_number(&body, 4));
}

const char *read_until(int client, const char *last) {
    static char *transcript, body[1 << 22];
    free(transcript);
    size_t size;
    FILE *out = open_memstream(&transcript, &size);
    for (char header[5] = " "; !strchr(last, *header);) {
        if (recv(client, header, sizeof header, MSG_WAITALL) != sizeof header) {
            fputs(" EOF", out);
            break;
        }
        size_t length = tq_load_big(header + 1, 4) - 4;
        assert_true(length <= sizeof body);
        if (length > 0 && recv(client, body, length, MSG_WAITALL) != (ssize_t)length)
            continue;
        if (*header != 'S')
            fprintf(out, " %c", *header);
        print_message_body(out, *header, (tq_reader){body, body + length, false});
    }
    fclose(out);
    return transcript + 1;
}

const char *reply(int client) {
    return read_until(client, "Z");
}

const char *ask(int client, const char *sql) {
    send_query(client, sql);
    return reply(client);
}

const char *sync_up(int client) {
    send_message(client, 'S', "", 0);
    return reply(client);
}

/* One thread serves all in turn, so a round trip on one connection gives each of the others a step.
 */
void let_server_catch_up(void) {
    if (bystander < 0)
        bystander = log_in();
    for (int i = 0; i < 4; i++)
        sync_up(bystander);
}

void assert_silent(int client) {
    let_server_catch_up();
    assert_int_equal(poll(&(struct pollfd){client, POLLIN, 0}, 1, 0), 0);
}

tq_queue_stats served_stats(const char *queue) {
    let_server_catch_up();
    tq_queue_report *report;
    assert_ok(tq_queue_inspect(queue, &report));
    tq_queue_stats stats = report->stats;
    free(report);
    return stats;
}
