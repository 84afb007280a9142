/* A session's named statements and portals. */
#include "server/session.h"

#include <stdlib.h>

static tq_named key_of(char kind, tq_slice name) {
    tq_named key = {.hash = (uint8_t)kind, .kind = kind};
    for (size_t i = 0; i < name.length && i < TQ_NAME_SIZE - 1; i++)
        key.hash = key.hash * 131 + (uint8_t)(key.name[i] = name.start[i]);
    return key;
}

static bool matches(const tq_named *named, const tq_named *key) {
    return named->hash == key->hash && named->kind == key->kind &&
           strcmp(named->name, key->name) == 0;
}

void *tq_find_named(const tq_session *session, char kind, tq_slice name) {
    tq_named key = key_of(kind, name);
    TQ_EACH (named, session->named) {
        if (matches(named, &key))
            return named->object;
    }
    return NULL;
}

tq_status tq_add_named(tq_session *session, char kind, tq_slice name, void *object, size_t bytes) {
    if (tq_find_named(session, kind, name))
        return tq_sql_fail(kind == 'S' ? TQ_SQL_DUPLICATE_STATEMENT : TQ_SQL_DUPLICATE_PORTAL, NULL,
                           "%s \"%.*s\" already exists",
                           kind == 'S' ? "prepared statement" : "portal", TQ_EXCERPT(name));
    if (session->named.count == TQ_MAX_NAMED || session->named_bytes + bytes > TQ_MAX_NAMED_BYTES)
        return tq_sql_fail(TQ_SQL_LIMIT, "DEALLOCATE some, and pass values as parameters.",
                           "a connection has at most %d prepared statements and portals, of %d "
                           "bytes in all",
                           TQ_MAX_NAMED, TQ_MAX_NAMED_BYTES);
    tq_named named = key_of(kind, name);
    named.object = object;
    named.bytes = bytes;
    TQ_TRY(TQ_PUSH(session->named, named));
    session->named_bytes += bytes;
    session->named_portals += kind == 'P';
    return TQ_OK;
}

void tq_remove_named(tq_session *session, char kind, tq_slice name, const void *spared) {
    tq_named key = key_of(kind, name);
    for (size_t i = session->named.count; i-- > 0;) {
        tq_named *named = &session->named.items[i];
        if (named->object == spared || !(name.length ? matches(named, &key) : named->kind == kind))
            continue;
        if (kind == 'S') {
            tq_statement_release(named->object);
        } else {
            tq_portal_close(named->object);
            free(named->object);
            session->named_portals--;
        }
        session->named_bytes -= named->bytes;
        *named = session->named.items[--session->named.count];
    }
}

tq_status tq_fail_no_statement(tq_slice name) {
    return tq_sql_fail(TQ_SQL_NO_STATEMENT, NULL, "prepared statement \"%.*s\" does not exist",
                       TQ_EXCERPT(name));
}
