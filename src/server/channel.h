/* A client's socket, in the clear or under TLS. No call waits. */
#pragma once

#include "server/scram.h"

typedef struct ssl_ctx_st tq_tls;

/* Loads a certificate chain and its key, and notes in `secret` what a password is bound to. */
tq_status tq_tls_new(const char *certificate, const char *key, tq_scram_secret *secret,
                     tq_tls **tls);
void tq_tls_free(tq_tls *tls);

typedef struct tq_channel {
    int socket;
    struct ssl_st *encrypted; /* or NULL */
    short awaited;            /* after TQ_PENDING: the poll events that the call needs */
} tq_channel;

/* The handshake is part of the reads that follow. */
tq_status tq_channel_encrypt(tq_channel *channel, tq_tls *tls);
/* Each moves at least a byte, or gives TQ_PENDING, or TQ_END if the connection is over. */
tq_status tq_channel_read(tq_channel *channel, void *bytes, size_t room, size_t *moved);
tq_status tq_channel_write(tq_channel *channel, const void *bytes, size_t length, size_t *moved);
bool tq_channel_has_hung_up(const tq_channel *channel);
void tq_channel_close(tq_channel *channel);
