/* What a client may use. docs/sql.md states each. */
#pragma once

/* A 4K video frame of float32, as hex, fits. */
#define TQ_MAX_MESSAGE (256 << 20)
/* PostgreSQL's own limit, and so the most that its clients accept. */
#define TQ_MAX_REPLY (1 << 30)
/* Before a client has logged in. Also PostgreSQL's. */
#define TQ_MAX_LOGIN_MESSAGE 10000
/* With this much unsent, no further statement starts. It also ends a connection's turn. */
#define TQ_OUTPUT_HIGH_WATER (64 << 10)

/* Named statements and portals of one connection, and their bytes. Drivers cache up to 512. */
#define TQ_MAX_NAMED 1024
#define TQ_MAX_NAMED_BYTES (256 << 20)
/* Items that one transaction holds. */
#define TQ_MAX_HELD (1 << 20)

/* Constants, parameters, casts and calls in one statement. A quoted array counts as one. */
#define TQ_MAX_TERMS (1 << 22)
#define TQ_MAX_NESTING 64
#define TQ_MAX_COLUMNS 16
#define TQ_MAX_PARAMETERS 65535
/* A parameter's size, for each use after its first: else a small message could take hours. */
#define TQ_MAX_REPEATED_BYTES (64 << 20)
/* A longer identifier is cut, as PostgreSQL does. */
#define TQ_NAME_SIZE 64

/* Connections that may be logging in beyond the free places. One more drops the oldest. */
#define TQ_MAX_STRANGERS 256
#define TQ_DEFAULT_MAX_CONNECTIONS 4096
#define TQ_DEFAULT_LOGIN_SECONDS 10
/* A client that reads nothing for this long is dropped, since it may be holding items. */
#define TQ_DEFAULT_STALL_SECONDS 60
