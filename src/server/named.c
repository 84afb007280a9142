/* A session's named statements and portals. */
#include "server/session.h"

#include <stdlib.h>

static tq_slice cut(tq_slice name) {
    return (tq_slice){name.start, TQ_MIN(name.length, TQ_NAME_SIZE - 1)};
}

static uint32_t hash_of(tq_slice name) {
    uint32_t hash = 0;
    for (size_t i = 0; i < cut(name).length; i++)
        hash = hash * 131 + (uint8_t)name.start[i];
    return hash;
}

static bool is_called(const tq_named *named, tq_slice name, uint32_t hash) {
    return named->hash == hash && strncmp(named->name, name.start, TQ_NAME_SIZE - 1) == 0;
}

void *tq_find_named(const tq_session *session, char kind, tq_slice name) {
    uint32_t hash = hash_of(name);
    TQ_EACH (named, session->named) {
        if (is_called(named, name, hash) && named->kind == kind)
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
    tq_named named = {hash_of(name), kind, .object = object, .bytes = bytes};
    memcpy(named.name, name.start, cut(name).length);
    TQ_TRY(TQ_PUSH(session->named, named));
    session->named_bytes += bytes;
    session->named_portals += kind == 'P';
    return TQ_OK;
}

void tq_remove_named(tq_session *session, char kind, tq_slice name, const void *spared) {
    uint32_t hash = hash_of(name);
    for (size_t i = session->named.count; i-- > 0;) {
        tq_named *named = &session->named.items[i];
        if (named->object == spared || named->kind != kind ||
            (name.length > 0 && !is_called(named, name, hash)))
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
