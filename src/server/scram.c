#include "server/scram.h"

#include "server/limits.h"
#include "server/openssl.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#define PLAIN "SCRAM-SHA-256"
#define BOUND "SCRAM-SHA-256-PLUS"
#define BOUND_HEADER "p=tls-server-end-point,,"

/* The iterations are PostgreSQL's. Keys are never stored, so only an eavesdropper gains by more. */
enum { ITERATIONS = 4096, NONCE_BYTES = 18, LONGEST_CLIENT_NONCE = 256, KEY = TQ_SCRAM_KEY_BYTES };

struct tq_scram {
    const tq_scram_secret *secret;
    bool can_bind;
    char expected[LONGEST_CLIENT_NONCE + 256]; /* how the client's last message starts */
    size_t length;
    char transcript[2 * TQ_MAX_LOGIN_MESSAGE + LONGEST_CLIENT_NONCE + 256]; /* what both sign */
};

typedef struct base64 {
    char text[128];
} base64;

static base64 to_base64(const void *bytes, size_t length) {
    base64 encoded;
    tq_openssl.EVP_EncodeBlock((uint8_t *)encoded.text, bytes, (int)length);
    return encoded;
}

static tq_status sign(const uint8_t *key, tq_slice text, uint8_t *signature) {
    return tq_openssl.HMAC(tq_openssl.EVP_sha256(), key, KEY, (const uint8_t *)text.start,
                           text.length, signature, NULL)
               ? TQ_OK
               : tq_no_memory();
}

static tq_status digest(uint8_t *key) {
    return tq_openssl.EVP_Digest(key, KEY, key, NULL, tq_openssl.EVP_sha256(), NULL)
               ? TQ_OK
               : tq_no_memory();
}

static tq_status draw(void *bytes, size_t length) {
    return getrandom(bytes, length, 0) < 0 ? tq_fail_errno(errno, "cannot draw random bytes")
                                           : TQ_OK;
}

tq_status tq_scram_derive(const char *password, tq_scram_secret *secret) {
    TQ_TRY(tq_openssl_load());
    TQ_TRY(draw(secret->salt, sizeof secret->salt));
    uint8_t salted[KEY];
    if (!tq_openssl.PKCS5_PBKDF2_HMAC(password, -1, secret->salt, sizeof secret->salt, ITERATIONS,
                                      tq_openssl.EVP_sha256(), KEY, salted))
        return tq_no_memory();
    TQ_TRY(sign(salted, tq_slice_of("Server Key"), secret->server_key));
    TQ_TRY(sign(salted, tq_slice_of("Client Key"), secret->stored_key));
    return digest(secret->stored_key);
}

tq_status tq_scram_new(const tq_scram_secret *secret, bool over_tls, tq_scram **scram) {
    if (!(*scram = malloc(sizeof **scram)))
        return tq_no_memory();
    (*scram)->secret = secret;
    (*scram)->can_bind = over_tls && secret->binding_length > 0;
    return TQ_OK;
}

void tq_scram_offer(const tq_scram *scram, tq_buffer *out) {
    if (scram->can_bind)
        tq_write_string(out, BOUND);
    tq_write_string(out, PLAIN);
    tq_write_string(out, "");
}

static tq_status malformed(void) {
    return tq_sql_fail(TQ_SQL_PROTOCOL_VIOLATION, NULL, "malformed SCRAM message");
}

static bool skip_prefix(tq_slice *text, const char *prefix) {
    size_t length = strlen(prefix);
    if (text->length < length || memcmp(text->start, prefix, length) != 0)
        return false;
    *text = (tq_slice){text->start + length, text->length - length};
    return true;
}

/* Reads "name=value", and the comma after it. A missing one has no start. */
static tq_slice read_attribute(tq_slice *text, const char *name) {
    if (!skip_prefix(text, name))
        return (tq_slice){0};
    const char *comma = memchr(text->start, ',', text->length);
    tq_slice value = {text->start, comma ? (size_t)(comma - text->start) : text->length};
    size_t used = value.length + (comma != NULL);
    *text = (tq_slice){text->start + used, text->length - used};
    return value;
}

/* "y" says that the client could bind but saw no offer: if there was one, someone removed it. */
static const char *read_header(const tq_scram *scram, const char *mechanism, tq_slice *first) {
    if (strcmp(mechanism, BOUND) == 0)
        return scram->can_bind && skip_prefix(first, BOUND_HEADER) ? BOUND_HEADER : NULL;
    if (strcmp(mechanism, PLAIN) != 0)
        return NULL;
    return skip_prefix(first, "n,,")                       ? "n,,"
           : !scram->can_bind && skip_prefix(first, "y,,") ? "y,,"
                                                           : NULL;
}

tq_status tq_scram_challenge(tq_scram *scram, const char *mechanism, tq_slice first,
                             tq_buffer *out) {
    const tq_scram_secret *secret = scram->secret;
    const char *header = read_header(scram, mechanism, &first);
    tq_slice rest = first, user = read_attribute(&rest, "n="), theirs = read_attribute(&rest, "r=");
    if (!header || !user.start || theirs.length == 0 || theirs.length > LONGEST_CLIENT_NONCE ||
        memchr(first.start, 0, first.length))
        return malformed();
    uint8_t ours[NONCE_BYTES], bound[sizeof BOUND_HEADER + sizeof secret->binding];
    TQ_TRY(draw(ours, sizeof ours));
    char nonce[LONGEST_CLIENT_NONCE + 2 * NONCE_BYTES];
    stpcpy(mempcpy(nonce, theirs.start, theirs.length), to_base64(ours, sizeof ours).text);
    uint8_t *end = mempcpy(mempcpy(bound, header, strlen(header)), secret->binding,
                           *header == 'p' ? secret->binding_length : 0);
    snprintf(scram->expected, sizeof scram->expected, "c=%s,r=%s,",
             to_base64(bound, (size_t)(end - bound)).text, nonce);
    scram->length = (size_t)snprintf(scram->transcript, sizeof scram->transcript,
                                     "%.*s,r=%s,s=%s,i=%d,", (int)first.length, first.start, nonce,
                                     to_base64(secret->salt, sizeof secret->salt).text, ITERATIONS);
    tq_write_bytes(out, scram->transcript + first.length + 1, scram->length - first.length - 2);
    return TQ_OK;
}

tq_status tq_scram_verify(tq_scram *scram, tq_slice last, tq_buffer *out) {
    enum { PROOF_TEXT = (KEY + 2) / 3 * 4, PROOF_FIELD = sizeof ",p=" - 1 + PROOF_TEXT };
    if (last.length < PROOF_FIELD)
        return malformed();
    size_t signed_length = last.length - PROOF_FIELD;
    tq_slice start = last, proof = {last.start + signed_length, PROOF_FIELD};
    uint8_t key[KEY + 1], signature[KEY];
    if (!skip_prefix(&proof, ",p=") ||
        tq_openssl.EVP_DecodeBlock(key, (const uint8_t *)proof.start, PROOF_TEXT) != KEY + 1)
        return malformed();
    if (!skip_prefix(&start, scram->expected))
        return tq_sql_fail(TQ_SQL_REFUSED, NULL, "the SCRAM nonce or channel binding is wrong");
    memcpy(scram->transcript + scram->length, last.start, signed_length);
    tq_slice transcript = {scram->transcript, scram->length + signed_length};
    TQ_TRY(sign(scram->secret->stored_key, transcript, signature));
    for (size_t i = 0; i < KEY; i++)
        key[i] ^= signature[i];
    TQ_TRY(digest(key));
    if (tq_openssl.CRYPTO_memcmp(key, scram->secret->stored_key, KEY) != 0)
        return tq_sql_fail(TQ_SQL_BAD_PASSWORD, NULL, "password authentication failed");
    TQ_TRY(sign(scram->secret->server_key, transcript, signature));
    tq_write_bytes(out, "v=", 2);
    tq_write_bytes(out, to_base64(signature, KEY).text, PROOF_TEXT);
    return TQ_OK;
}
