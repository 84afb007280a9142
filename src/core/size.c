#include "core/size.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

tq_status tq_size_parse(const char *text, size_t *bytes) {
    static const char units[] = "KMGT";
    const char *at = text;
    double size = 0, place = 1;
    while (isdigit((unsigned char)*at))
        size = size * 10 + (*at++ - '0');
    if (*at == '.')
        while (isdigit((unsigned char)*++at))
            size += (*at - '0') * (place /= 10);
    at += *at == ' ';
    const char *unit = *at ? strchr(units, toupper((unsigned char)*at)) : NULL;
    if (unit) {
        size = ldexp(size, 10 * (int)(unit - units + 1));
        at += strcasecmp(at + 1, "iB") == 0 || strcasecmp(at + 1, "i") == 0 ? 2 : 1;
    }
    if ((*at && strcasecmp(at, "B") != 0) || size < 1 || size > 0x1p53)
        return tq_fail(TQ_INVALID, "'%s' is not a size such as 4096, 64M or 1G", text);
    *bytes = (size_t)size;
    return TQ_OK;
}
