#include "workspace/crossplane/flux.h"

#include "base/json.h"
#include "base/text.h"

#include <string.h>

struct sf_key_ref sf_flux_source(struct sf_arena *arena, const char *module)
{
    char *rest = sf_arena_strdup(arena, module);
    const char *kind = strsep(&rest, ":");
    if (!rest || *rest++ != ':')
        return (struct sf_key_ref){0};
    const char *namespace_name = strsep(&rest, "/");
    if (!rest || !sf_is_dns_label(namespace_name) || !sf_is_dns_subdomain(rest))
        return (struct sf_key_ref){0};
    const char *resource = strcasecmp(kind, "GitRepository") == 0   ? "gitrepositories"
                           : strcasecmp(kind, "OCIRepository") == 0 ? "ocirepositories"
                                                                    : NULL;
    return (struct sf_key_ref){resource, namespace_name, rest};
}

sf_status sf_flux_address(sf_reconcile *rc, struct sf_arena *arena, const char *module,
                          const char **address, struct sf_failure *failure)
{
    struct sf_key_ref ref = sf_flux_source(arena, module);
    if (!ref.resource)
        return sf_refuse(failure, "InvalidSpec",
                         "with the source Flux, module must be GitRepository::NAMESPACE/NAME or "
                         "OCIRepository::NAMESPACE/NAME");
    const sf_object *source = NULL;
    sf_status status = SF_ENOTINSTALLED;
    /* Older releases of Flux serve OCIRepository only as the second. */
    static const char *const versions[] = {SF_FLUX_GROUP "/v1", SF_FLUX_GROUP "/v1beta2", NULL};
    for (const char *const *version = versions; *version && status == SF_ENOTINSTALLED; version++)
        status = sf_get_tracked(rc, *version, ref.resource, ref.namespace_name, ref.name, &source);
    if (status != SF_OK && status != SF_ENOTFOUND)
        return sf_blame(failure, "InputUnavailable", sf_api_outcome(rc, status, &failure->err));
    *address = source ? sf_json_string(arena, sf_get(source, "/status/artifact/url")) : NULL;
    if (sf_is_empty(*address))
        return sf_refuse(failure, "InputMissing", "%s %s", module,
                         source ? "has no artifact yet; see its status" : "does not exist");
    return SF_OK;
}
