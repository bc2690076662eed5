#include "workspace/failure.h"

#include "base/alloc.h"

sf_status sf_refuse(struct sf_failure *failure, const char *reason, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = sf_vformat(format, arguments);
    va_end(arguments);
    failure->reason = reason;
    sf_fail(&failure->err, SF_EINVAL, "%s", message);
    free(message);
    return SF_EINVAL;
}

sf_status sf_blame(struct sf_failure *failure, const char *reason, sf_status status)
{
    if (status != SF_OK)
        failure->reason = reason;
    return status;
}

sf_status sf_api_outcome(sf_reconcile *rc, sf_status status, struct sf_error *err)
{
    return status == SF_OK ? SF_OK : sf_fail(err, status, "%s", sf_last_error(rc));
}
