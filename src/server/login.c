/* From a client's first packet until it may send queries. */
#include "server/session.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>

enum {
    VERSION_3 = 3 << 16,
    CANCEL_REQUEST = 80877102,
    TLS_REQUEST = 80877103,
    GSS_REQUEST = 80877104,
};
enum { AUTHENTICATED = 0, SASL_OFFER = 10, SASL_CHALLENGE = 11, SASL_OUTCOME = 12 };

static size_t begin_authentication(tq_buffer *out, uint32_t step) {
    size_t start = tq_begin_message(out, 'R');
    tq_write_number(out, step, 4);
    return start;
}

static tq_status admit(tq_session *session) {
    tq_service *service = session->service;
    if (service->logged_in >= service->max_connections)
        return tq_sql_fail(TQ_SQL_TOO_MANY_CONNECTIONS, "tenq serve --max-connections sets it.",
                           "the server has %zu connections, which is the limit",
                           service->logged_in);
    if (getrandom(&session->cancel_key, sizeof session->cancel_key, 0) < 0)
        return tq_fail_errno(errno, "cannot draw a cancel key");
    session->number = service->last_number = service->last_number % INT32_MAX + 1;
    service->logged_in++;
    LIST_INSERT_HEAD(&service->sessions, session, link);
    session->phase = TQ_SERVING;
    session->at_login = session->settings;

    tq_buffer *out = &session->out;
    tq_end_message(out, begin_authentication(out, AUTHENTICATED));
    tq_report_settings(out);
    size_t start = tq_begin_message(out, 'K');
    tq_write_number(out, session->number, 4);
    tq_write_number(out, session->cancel_key, 4);
    tq_end_message(out, start);
    tq_write_ready(session);
    return TQ_OK;
}

/* ---- Passwords ---- */

static tq_status ask_for_password(tq_session *session) {
    TQ_TRY(tq_scram_new(session->service->secret, session->is_encrypted, &session->scram));
    size_t start = begin_authentication(&session->out, SASL_OFFER);
    tq_scram_offer(session->scram, &session->out);
    tq_end_message(&session->out, start);
    tq_release_output(session);
    session->phase = TQ_CHOOSING_SASL;
    return TQ_OK;
}

static tq_status challenge(tq_session *session, tq_reader body) {
    tq_slice mechanism = tq_read_string(&body);
    tq_slice first = tq_read_bytes(&body, tq_read_number(&body, 4));
    TQ_TRY(tq_read_end(&body));
    size_t start = begin_authentication(&session->out, SASL_CHALLENGE);
    TQ_TRY(tq_scram_challenge(session->scram, mechanism.start, first, &session->out));
    tq_end_message(&session->out, start);
    tq_release_output(session);
    session->phase = TQ_PROVING;
    return TQ_OK;
}

tq_status tq_authenticate(tq_session *session, char type, tq_reader body) {
    if (type != 'p')
        return tq_sql_fail(TQ_SQL_PROTOCOL_VIOLATION, NULL, "expected a password message");
    if (session->phase == TQ_CHOOSING_SASL)
        return challenge(session, body);
    size_t start = begin_authentication(&session->out, SASL_OUTCOME);
    tq_slice last = {body.at, (size_t)(body.end - body.at)};
    TQ_TRY(tq_scram_verify(session->scram, last, &session->out));
    tq_end_message(&session->out, start);
    tq_release_output(session);
    free(session->scram);
    session->scram = NULL;
    return admit(session);
}

/* ---- The first packet ---- */

/* Drivers send settings that tenq lacks, or whose real value it then reports. */
static tq_status apply_setting(tq_session *session, const char *name, const char *value) {
    tq_status status = tq_change_setting(session, name, value, false);
    return strcasecmp(name, "statement_timeout") == 0 ? status : TQ_OK;
}

/* As in PGOPTIONS: "-c name=value" or "--name=value", with a backslash before a space in a value.
 */
static tq_status apply_options(tq_session *session, const char *at) {
    while (*at) {
        char word[TQ_MAX_LOGIN_MESSAGE], *end = word;
        for (; *at && !tq_is_space(*at); at++)
            *end++ = *(at += *at == '\\' && at[1]);
        *end = 0;
        at += *at != 0;
        char *name = word + (*word == '-' && word[1] ? 2 : 0), *value = strchr(name, '=');
        if (!value)
            continue;
        *value++ = 0;
        for (char *dash; (dash = strchr(name, '-'));)
            *dash = '_';
        TQ_TRY(apply_setting(session, name, value));
    }
    return TQ_OK;
}

static bool is_protocol_option(tq_slice name) {
    return strncmp(name.start, "_pq_.", 5) == 0;
}

/* Tells a client that asks for more than protocol 3.0 what it does not get. */
static void negotiate(tq_buffer *out, tq_reader pairs, uint32_t options) {
    size_t start = tq_begin_message(out, 'v');
    tq_write_number(out, VERSION_3, 4);
    tq_write_number(out, options, 4);
    for (tq_slice name; (name = tq_read_string(&pairs)).length > 0; tq_read_string(&pairs))
        if (is_protocol_option(name))
            tq_write_string(out, name.start);
    tq_end_message(out, start);
}

/* The names of the user and the database mean nothing here. */
static tq_status start_up(tq_session *session, uint32_t version, tq_reader packet) {
    if (version >> 16 != 3)
        return tq_sql_fail(TQ_SQL_UNSUPPORTED, NULL, "the protocol is 3.0, not %u.%u",
                           version >> 16, version & 0xffff);
    if (session->origin.is_other_user)
        return tq_sql_fail(TQ_SQL_REFUSED, "Others can connect over TCP: see tenq serve --listen.",
                           "this socket serves only the user who started the server");
    if (session->origin.needs_tls && !session->is_encrypted)
        return tq_sql_fail(TQ_SQL_REFUSED, "Connect with sslmode=require, or stricter.",
                           "this address needs TLS");
    tq_reader pairs = packet;
    uint32_t options = 0;
    for (tq_slice name; (name = tq_read_string(&packet)).length > 0;) {
        const char *value = tq_read_string(&packet).start;
        options += is_protocol_option(name);
        TQ_TRY(tq_slice_is(name, "options") ? apply_options(session, value)
                                            : apply_setting(session, name.start, value));
    }
    TQ_TRY(tq_read_end(&packet));
    if (version != VERSION_3 || options > 0)
        negotiate(&session->out, pairs, options);
    return session->origin.needs_password ? ask_for_password(session) : admit(session);
}

/* It gets no reply, so a guess at a key learns nothing. */
static void cancel(tq_session *session, tq_reader packet) {
    uint32_t number = tq_read_number(&packet, 4), key = tq_read_number(&packet, 4);
    tq_session *target;
    LIST_FOREACH (target, &session->service->sessions, link) {
        if (target->number == number && target->cancel_key == key && target->wait.attachment) {
            target->wait.is_cancelled = true;
            tq_wake(target->waker);
        }
    }
    session->phase = TQ_OVER;
}

static tq_status answer_encryption(tq_session *session, bool *has_asked, bool agreed,
                                   tq_reader packet) {
    /* What came before the handshake could be anyone's, and would pass for encrypted. */
    bool more_follows = packet.at != session->in.items + session->in.count;
    if (*has_asked || session->is_encrypted || (agreed && more_follows))
        return tq_sql_fail(TQ_SQL_PROTOCOL_VIOLATION, NULL, "an encryption request is out of turn");
    *has_asked = true;
    session->is_encrypted = agreed;
    tq_write_bytes(&session->out, agreed ? "S" : "N", 1);
    tq_release_output(session);
    return agreed ? TQ_PENDING : TQ_OK;
}

tq_status tq_greet(tq_session *session, tq_reader packet) {
    uint32_t code = tq_read_number(&packet, 4);
    switch (code) {
    case CANCEL_REQUEST:
        cancel(session, packet);
        return TQ_OK;
    case TLS_REQUEST:
        return answer_encryption(session, &session->has_asked_tls, session->origin.offers_tls,
                                 packet);
    case GSS_REQUEST:
        return answer_encryption(session, &session->has_asked_gss, false, packet);
    default:
        return start_up(session, code, packet);
    }
}
