#include "controller/sized.h"

#include <string.h>

sf_status sf_copy_sized(void *ours, size_t our_size, const void *theirs, const char *type,
                        struct sf_error *err)
{
    size_t their_size = theirs ? *(const size_t *)theirs : 0;
    memset(ours, 0, our_size);
    if (their_size < 4 * sizeof(void *))
        return sf_fail(err, SF_EINVAL, "%s.size is not set; set it to sizeof(%s)", type, type);
    memcpy(ours, theirs, their_size < our_size ? their_size : our_size);
    for (size_t i = our_size; i < their_size; i++) {
        if (((const char *)theirs)[i])
            return sf_fail(err, SF_EINVAL,
                           "%s sets a field that libshardfleet %s lacks; upgrade it", type,
                           sf_version());
    }
    return SF_OK;
}
