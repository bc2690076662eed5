#include "workspace/permissions.h"

#include "base/alloc.h"
#include "base/json.h"

#include <shardfleet/client.h>

#define PROBE_NAME "shardfleet-permission-check"

static const struct permission {
    const char *name;
    sf_verb verb;
    const char *api_version, *resource;
} NEEDED[] = {
    {"get", SF_GET, "v1", "secrets"},
    {"create", SF_CREATE, "v1", "secrets"},
    {"update", SF_UPDATE, "v1", "secrets"},
    {"get", SF_GET, "coordination.k8s.io/v1", "leases"},
    {"create", SF_CREATE, "coordination.k8s.io/v1", "leases"},
    {"update", SF_UPDATE, "coordination.k8s.io/v1", "leases"},
};

/* Tries it, in a dry run. Any other failure is for the tool to find. */
static bool is_denied(sf_reconcile *rc, const char *namespace_name, const struct permission *needed)
{
    bool writes = needed->verb != SF_GET;
    sf_request request = {.size = sizeof request,
                          .verb = needed->verb,
                          .api_version = needed->api_version,
                          .resource = needed->resource,
                          .namespace_name = namespace_name,
                          .name = PROBE_NAME,
                          .dry_run = writes,
                          .body = writes ? SF_JSON("{\"metadata\":{\"name\":\"" PROBE_NAME "\"}}")
                                         : (sf_value){0}};
    return sf_call(rc, &request, NULL) == SF_EFORBIDDEN;
}

sf_status sf_check_backend_permissions(sf_reconcile *rc, const char *namespace_name,
                                       struct sf_failure *failure)
{
    struct sf_buf missing = {0};
    for (size_t i = 0; i < SF_COUNT_OF(NEEDED); i++)
        if (is_denied(rc, namespace_name, &NEEDED[i]))
            sf_buf_printf(&missing, "%s%s on %s", missing.size ? ", " : "", NEEDED[i].name,
                          NEEDED[i].resource);
    sf_status status = missing.size == 0
                           ? SF_OK
                           : sf_refuse(failure, "StateUnavailable",
                                       "the kubernetes backend uses the shard's service account; "
                                       "grant that %s in the namespace %s",
                                       missing.data, namespace_name);
    sf_buf_free(&missing);
    return status;
}
