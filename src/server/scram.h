/* The server's side of SCRAM-SHA-256 (RFC 5802 and 7677), with channel binding over TLS. */
#pragma once

#include "server/wire.h"

#define TQ_SCRAM_KEY_BYTES 32

/* All that is kept of the password. */
typedef struct tq_scram_secret {
    uint8_t salt[16], stored_key[TQ_SCRAM_KEY_BYTES], server_key[TQ_SCRAM_KEY_BYTES];
    /* The digest of the server's certificate, if it has one and that can be bound to. */
    uint8_t binding[64];
    unsigned binding_length;
} tq_scram_secret;

/* Leaves the binding as it is. */
tq_status tq_scram_derive(const char *password, tq_scram_secret *secret);

/* One exchange. Free it with free(). Each step appends what the server says next to `out`. */
typedef struct tq_scram tq_scram;

tq_status tq_scram_new(const tq_scram_secret *secret, bool over_tls, tq_scram **scram);
void tq_scram_offer(const tq_scram *scram, tq_buffer *out);
tq_status tq_scram_challenge(tq_scram *scram, const char *mechanism, tq_slice first,
                             tq_buffer *out);
tq_status tq_scram_verify(tq_scram *scram, tq_slice last, tq_buffer *out);
