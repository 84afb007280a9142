#include "server/channel.h"

#include "server/openssl.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

static tq_status cannot_use(const char *what, const char *path) {
    unsigned long code = tq_openssl.ERR_get_error();
    tq_openssl.ERR_clear_error();
    if (ERR_SYSTEM_ERROR(code))
        return tq_fail_errno(ERR_GET_REASON(code), "cannot read the %s %s", what, path);
    const char *reason = tq_openssl.ERR_reason_error_string(code);
    return tq_fail(TQ_INVALID, "cannot use %s as the %s, which is a PEM file: %s", path, what,
                   reason ? reason : "OpenSSL gives no reason");
}

/* RFC 5929: the certificate's own digest, or SHA-256 in place of a weak one. Some have none. */
static void note_binding(SSL_CTX *tls, tq_scram_secret *secret) {
    X509 *certificate = tq_openssl.SSL_CTX_get0_certificate(tls);
    int kind = NID_undef;
    tq_openssl.X509_get_signature_info(certificate, &kind, NULL, NULL, NULL);
    const EVP_MD *digest = tq_openssl.EVP_get_digestbyname(
        tq_openssl.OBJ_nid2sn(kind == NID_md5 || kind == NID_sha1 ? NID_sha256 : kind));
    if (digest)
        tq_openssl.X509_digest(certificate, digest, secret->binding, &secret->binding_length);
}

static tq_status configure(SSL_CTX *tls, const char *certificate, const char *key) {
    tq_openssl.SSL_CTX_ctrl(tls, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, NULL);
    tq_openssl.SSL_CTX_ctrl(tls, SSL_CTRL_MODE,
                            SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                SSL_MODE_RELEASE_BUFFERS,
                            NULL);
    /* No driver resumes a session, so keeping them would only take memory. */
    tq_openssl.SSL_CTX_ctrl(tls, SSL_CTRL_SET_SESS_CACHE_MODE, SSL_SESS_CACHE_OFF, NULL);
    tq_openssl.SSL_CTX_set_num_tickets(tls, 0);
    tq_openssl.SSL_CTX_set_options(tls, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    if (tq_openssl.SSL_CTX_use_certificate_chain_file(tls, certificate) != 1)
        return cannot_use("certificate", certificate);
    if (tq_openssl.SSL_CTX_use_PrivateKey_file(tls, key, SSL_FILETYPE_PEM) != 1 ||
        tq_openssl.SSL_CTX_check_private_key(tls) != 1)
        return cannot_use("certificate's key", key);
    return TQ_OK;
}

tq_status tq_tls_new(const char *certificate, const char *key, tq_scram_secret *secret,
                     tq_tls **tls) {
    TQ_TRY(tq_openssl_load());
    SSL_CTX *fresh = tq_openssl.SSL_CTX_new(tq_openssl.TLS_server_method());
    tq_status status = fresh ? configure(fresh, certificate, key) : tq_no_memory();
    if (status != TQ_OK) {
        tq_tls_free(fresh);
        return status;
    }
    note_binding(fresh, secret);
    *tls = fresh;
    return TQ_OK;
}

void tq_tls_free(tq_tls *tls) {
    if (tls)
        tq_openssl.SSL_CTX_free(tls);
}

tq_status tq_channel_encrypt(tq_channel *channel, tq_tls *tls) {
    channel->encrypted = tq_openssl.SSL_new(tls);
    if (!channel->encrypted || !tq_openssl.SSL_set_fd(channel->encrypted, channel->socket))
        return tq_no_memory();
    tq_openssl.SSL_set_accept_state(channel->encrypted);
    return TQ_OK;
}

static tq_status outcome(tq_channel *channel, ssize_t result, short events, size_t *moved) {
    *moved = result > 0 ? (size_t)result : 0;
    if (result > 0)
        return TQ_OK;
    channel->awaited = events;
    if (!channel->encrypted)
        return result < 0 && (errno == EAGAIN || errno == EINTR) ? TQ_PENDING : TQ_END;
    int error = tq_openssl.SSL_get_error(channel->encrypted, (int)result);
    /* OpenSSL's errors are the thread's, and would be taken for the next client's. */
    tq_openssl.ERR_clear_error();
    channel->awaited = error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
    return error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE ? TQ_PENDING : TQ_END;
}

tq_status tq_channel_read(tq_channel *channel, void *bytes, size_t room, size_t *moved) {
    ssize_t result = channel->encrypted ? tq_openssl.SSL_read(channel->encrypted, bytes,
                                                              (int)TQ_MIN(room, INT_MAX))
                                        : recv(channel->socket, bytes, room, 0);
    return outcome(channel, result, POLLIN, moved);
}

tq_status tq_channel_write(tq_channel *channel, const void *bytes, size_t length, size_t *moved) {
    ssize_t result = channel->encrypted ? tq_openssl.SSL_write(channel->encrypted, bytes,
                                                               (int)TQ_MIN(length, INT_MAX))
                                        : send(channel->socket, bytes, length, MSG_NOSIGNAL);
    return outcome(channel, result, POLLOUT, moved);
}

bool tq_channel_has_hung_up(const tq_channel *channel) {
    return poll(&(struct pollfd){channel->socket, POLLRDHUP, 0}, 1, 0) > 0;
}

void tq_channel_close(tq_channel *channel) {
    if (channel->encrypted) {
        tq_openssl.SSL_shutdown(channel->encrypted);
        tq_openssl.SSL_free(channel->encrypted);
        tq_openssl.ERR_clear_error();
    }
    close(channel->socket);
}
