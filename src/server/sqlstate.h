/* Errors for a client: the thread's message, with a SQLSTATE and a hint beside it. */
#pragma once

#include "core/error.h"

/* The status of a failure that has its own SQLSTATE. */
#define TQ_SQL_ERROR ((tq_status)29)

#define TQ_SQL_WARNING "01000"
#define TQ_SQL_PROTOCOL_VIOLATION "08P01"
#define TQ_SQL_UNSUPPORTED "0A000"
#define TQ_SQL_OUT_OF_RANGE "22003"
#define TQ_SQL_NULL_NOT_ALLOWED "22004"
#define TQ_SQL_BAD_ENCODING "22021"
#define TQ_SQL_BAD_ARGUMENT "22023"
#define TQ_SQL_BAD_TEXT "22P02"
#define TQ_SQL_BAD_BINARY "22P03"
#define TQ_SQL_FAILED_TRANSACTION "25P02"
#define TQ_SQL_NO_STATEMENT "26000"
#define TQ_SQL_REFUSED "28000"
#define TQ_SQL_BAD_PASSWORD "28P01"
#define TQ_SQL_NO_PORTAL "34000"
#define TQ_SQL_SYNTAX "42601"
#define TQ_SQL_NO_COLUMN "42703"
#define TQ_SQL_NO_OBJECT "42704"
#define TQ_SQL_WRONG_TYPE "42804"
#define TQ_SQL_NO_FUNCTION "42883"
#define TQ_SQL_NO_TABLE "42P01"
#define TQ_SQL_NO_PARAMETER "42P02"
#define TQ_SQL_DUPLICATE_PORTAL "42P03"
#define TQ_SQL_DUPLICATE_STATEMENT "42P05"
#define TQ_SQL_TOO_MANY_CONNECTIONS "53300"
#define TQ_SQL_LIMIT "54000"
#define TQ_SQL_IN_USE "55006"
#define TQ_SQL_CANCELLED "57014"
#define TQ_SQL_SHUTDOWN "57P01"

/* `state` and `hint` are static; `hint` may be NULL. Returns TQ_SQL_ERROR. */
tq_status tq_sql_fail(const char *state, const char *hint, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

typedef struct tq_sql_cause {
    const char *state, *hint;
} tq_sql_cause;

/* For this thread's latest failure, be it the library's or tq_sql_fail's. */
tq_sql_cause tq_sql_cause_of(tq_status status);
