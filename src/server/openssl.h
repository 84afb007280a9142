/*
 * OpenSSL, loaded when a server first listens on TCP. Linked in the usual way, it would be mapped
 * and relocated at the start of every other command.
 */
#pragma once

#include "core/error.h"

#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/ssl.h>

/* clang-format off */
#define TQ_OPENSSL_CALLS(X) \
    X(CRYPTO_memcmp) X(EVP_DecodeBlock) X(EVP_Digest) X(EVP_EncodeBlock) X(EVP_get_digestbyname) \
    X(EVP_sha256) X(HMAC) X(OBJ_nid2sn) X(PKCS5_PBKDF2_HMAC) \
    X(ERR_clear_error) X(ERR_get_error) X(ERR_reason_error_string) \
    X(SSL_CTX_check_private_key) X(SSL_CTX_ctrl) X(SSL_CTX_free) X(SSL_CTX_get0_certificate) \
    X(SSL_CTX_new) X(SSL_CTX_set_num_tickets) X(SSL_CTX_set_options) \
    X(SSL_CTX_use_PrivateKey_file) X(SSL_CTX_use_certificate_chain_file) \
    X(SSL_free) X(SSL_get_error) X(SSL_new) X(SSL_read) X(SSL_set_accept_state) X(SSL_set_fd) \
    X(SSL_shutdown) X(SSL_write) X(TLS_server_method) X(X509_digest) X(X509_get_signature_info)
/* clang-format on */

#define TQ_OPENSSL_POINTER(name) __typeof__(name) *name;
extern struct tq_openssl { TQ_OPENSSL_CALLS(TQ_OPENSSL_POINTER) } tq_openssl;

/* Fills in tq_openssl. Call it on one thread at a time. */
tq_status tq_openssl_load(void);
