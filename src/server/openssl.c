#include "server/openssl.h"

#include <dlfcn.h>

struct tq_openssl tq_openssl;

tq_status tq_openssl_load(void) {
    static bool loaded;
    if (loaded)
        return TQ_OK;
    void *library = dlopen("libssl.so." OPENSSL_MSTR(OPENSSL_SHLIB_VERSION), RTLD_NOW);
    loaded = library != NULL;
#define FIND(name) loaded = loaded && (tq_openssl.name = dlsym(library, #name));
    TQ_OPENSSL_CALLS(FIND)
    return loaded ? TQ_OK : tq_fail(TQ_IO, "TCP needs OpenSSL: %s", dlerror());
}
