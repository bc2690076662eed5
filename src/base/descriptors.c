#include "base/descriptors.h"

#include <sys/resource.h>

/* Not a container's hard limit of a billion: subprocesses inherit it, and some close every
 * descriptor up to it. */
enum {
    AMPLE_LIMIT = 65536
};

size_t sf_descriptors_raise_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {limit.rlim_max < AMPLE_LIMIT ? limit.rlim_max : AMPLE_LIMIT,
                            limit.rlim_max};
    if (limit.rlim_cur < raised.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) == 0)
        return raised.rlim_cur;
    return limit.rlim_cur;
}
