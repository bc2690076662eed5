#include "workspace/api.h"

#include "base/status_mirror.h"
#include "base/text.h"
#include "workspace/digest.h"

#include <string.h>

enum {
    MAX_LABEL_VALUE = 63,
    NAME_DIGITS = 12,
};

const struct sf_workspace_api sf_workspace_apis[SF_WORKSPACE_API_COUNT] = {
    {SF_WORKSPACE_API_VERSION, "shardfleet.io", true, NULL},
    {"tf.upbound.io/v1beta1", "tf.upbound.io", false, "provider-terraform"},
    {"tf.m.upbound.io/v1beta1", "tf.m.upbound.io", true, "provider-terraform"},
    {"opentofu.upbound.io/v1beta1", "opentofu.upbound.io", false, "provider-opentofu"},
    {"opentofu.m.upbound.io/v1beta1", "opentofu.m.upbound.io", true, "provider-opentofu"},
};

const struct sf_workspace_api *sf_workspace_api_of(const sf_object *workspace)
{
    for (size_t i = 1; i < SF_WORKSPACE_API_COUNT; i++)
        if (sf_string_is(sf_get(workspace, "/apiVersion"), sf_workspace_apis[i].api_version))
            return &sf_workspace_apis[i];
    return &sf_workspace_apis[0];
}

/* The group keeps namesakes of two APIs apart. Only ours limits the length of a name. */
const char *sf_state_name(struct sf_arena *arena, const sf_object *workspace)
{
    const struct sf_workspace_api *api = sf_workspace_api_of(workspace);
    if (!api->provider)
        return sf_name(workspace);
    const char *name = sf_arena_format(arena, "%s.%s", sf_name(workspace), api->group);
    if (strlen(name) <= MAX_LABEL_VALUE)
        return name;
    return sf_arena_format(arena, "%.*s%s", MAX_LABEL_VALUE - NAME_DIGITS, name,
                           sf_short_sha256(arena, name, NAME_DIGITS));
}

const char *sf_workspace_title(struct sf_arena *arena, const sf_object *workspace)
{
    const char *namespace_name = sf_namespace(workspace);
    return sf_arena_format(arena, "%s%s%s", namespace_name, *namespace_name ? "/" : "",
                           sf_name(workspace));
}

sf_value sf_workspace_status(struct sf_arena *arena, const sf_object *workspace)
{
    return sf_workspace_api_of(workspace)->provider ? sf_status_whole(arena, sf_get(workspace, ""))
                                                    : sf_get(workspace, "/status");
}

sf_status sf_workspaces_each(sf_reconcile *rc, sf_request *request,
                             sf_status (*visit)(const sf_object *workspace, void *user), void *user)
{
    sf_request list = *request;
    sf_status status = SF_OK;
    for (size_t next = 0; status == SF_OK && list.namespace_name;) {
        sf_objects found = {0};
        status = sf_list(rc, &list, &found);
        if (status == SF_EINVAL && list.field_selector) {
            list.field_selector = request->field_selector = NULL;
            status = sf_list(rc, &list, &found);
        }
        bool narrows =
            status == SF_EFORBIDDEN && !*list.namespace_name && sf_shard_namespace(rc, 0);
        status = narrows ? SF_OK : status;
        for (size_t i = 0; status == SF_OK && i < found.count; i++)
            status = visit(found.items[i], user);
        list.namespace_name = narrows || next > 0 ? sf_shard_namespace(rc, next++) : NULL;
    }
    return status;
}
