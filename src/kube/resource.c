#include "kube/resource.h"

#include <string.h>
#include <strings.h>

static bool is_word(const char *word, const char *text, size_t length)
{
    return strlen(word) == length && strncasecmp(word, text, length) == 0;
}

bool sf_resource_is_called(const struct sf_resource *resource, const char *typed)
{
    size_t length = strcspn(typed, ".");
    const char *group = typed[length] ? typed + length + 1 : resource->group;
    const char *slash = strchr(resource->api_version, '/');
    size_t version_length = strcspn(group, ".");
    if (group[version_length] &&
        is_word(slash ? slash + 1 : resource->api_version, group, version_length))
        group += version_length + 1;
    bool named = is_word(resource->plural, typed, length) || is_word(resource->kind, typed, length);
    for (const char *const *name = resource->other_names; name && *name; name++)
        named |= is_word(*name, typed, length);
    return named && strcasecmp(group, resource->group) == 0;
}

char *sf_resource_name(struct sf_arena *arena, const char *group, const char *plural)
{
    return sf_arena_format(arena, "%s%s%s", plural, *group ? "." : "", group);
}

const struct sf_resource sf_leases = {
    .api_version = "coordination.k8s.io/v1",
    .group = "coordination.k8s.io",
    .plural = "leases",
    .kind = "Lease",
    .namespaced = true,
};

const struct sf_resource sf_events = {
    .api_version = "v1", .group = "", .plural = "events", .kind = "Event", .namespaced = true};

const struct sf_resource sf_namespaces = {.api_version = "v1",
                                          .group = "",
                                          .plural = "namespaces",
                                          .kind = "Namespace",
                                          .has_status = true};

const struct sf_resource sf_pods = {
    .api_version = "v1",
    .group = "",
    .plural = "pods",
    .kind = "Pod",
    .namespaced = true,
    .has_status = true,
};

const struct sf_resource sf_secrets = {
    .api_version = "v1", .group = "", .plural = "secrets", .kind = "Secret", .namespaced = true};
