#include "testing/kinds.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

#define CORE(plural, kind, namespaced, has_status)                                                 \
    {                                                                                              \
        "v1", "", plural, kind, namespaced, has_status                                             \
    }
#define IN(group, version, ...)                                                                    \
    {                                                                                              \
        group "/" version, group, __VA_ARGS__                                                      \
    }

static const struct sf_resource built_in[] = {
    CORE("configmaps", "ConfigMap", true, false),
    CORE("secrets", "Secret", true, false),
    CORE("serviceaccounts", "ServiceAccount", true, false),
    CORE("events", "Event", true, false),
    CORE("endpoints", "Endpoints", true, false),
    CORE("limitranges", "LimitRange", true, false),
    CORE("pods", "Pod", true, true),
    CORE("services", "Service", true, true),
    CORE("resourcequotas", "ResourceQuota", true, true),
    CORE("persistentvolumeclaims", "PersistentVolumeClaim", true, true),
    CORE("persistentvolumes", "PersistentVolume", false, true),
    CORE("namespaces", "Namespace", false, true),
    CORE("nodes", "Node", false, true),
    IN("apps", "v1", "deployments", "Deployment", true, true),
    IN("apps", "v1", "replicasets", "ReplicaSet", true, true),
    IN("apps", "v1", "statefulsets", "StatefulSet", true, true),
    IN("apps", "v1", "daemonsets", "DaemonSet", true, true),
    IN("batch", "v1", "jobs", "Job", true, true),
    IN("batch", "v1", "cronjobs", "CronJob", true, true),
    IN("autoscaling", "v2", "horizontalpodautoscalers", "HorizontalPodAutoscaler", true, true),
    IN("policy", "v1", "poddisruptionbudgets", "PodDisruptionBudget", true, true),
    IN("coordination.k8s.io", "v1", "leases", "Lease", true, false),
    IN("networking.k8s.io", "v1", "ingresses", "Ingress", true, true),
    IN("networking.k8s.io", "v1", "networkpolicies", "NetworkPolicy", true, false),
    IN("storage.k8s.io", "v1", "storageclasses", "StorageClass", false, false),
    IN("rbac.authorization.k8s.io", "v1", "roles", "Role", true, false),
    IN("rbac.authorization.k8s.io", "v1", "rolebindings", "RoleBinding", true, false),
    IN("rbac.authorization.k8s.io", "v1", "clusterroles", "ClusterRole", false, false),
    IN("rbac.authorization.k8s.io", "v1", "clusterrolebindings", "ClusterRoleBinding", false,
       false),
    IN("apiextensions.k8s.io", "v1", "customresourcedefinitions", "CustomResourceDefinition", false,
       true),
};

void sf_kinds_free(struct sf_kinds *kinds)
{
    free((void *)kinds->learnt);
    sf_arena_clear(&kinds->arena);
}

/* By its plural or its kind. */
static const struct sf_resource *find(const struct sf_kinds *kinds, const char *api_version,
                                      const char *plural, const char *kind)
{
    for (size_t i = 0; i < kinds->count + SF_COUNT_OF(built_in); i++) {
        const struct sf_resource *each =
            i < kinds->count ? kinds->learnt[i] : &built_in[i - kinds->count];
        if (sf_same(each->api_version, api_version) &&
            (sf_same(each->plural, plural) || sf_same(each->kind, kind)))
            return each;
    }
    return NULL;
}

const struct sf_resource *sf_kinds_find(const struct sf_kinds *kinds, const char *api_version,
                                        const char *plural, struct sf_error *err)
{
    const struct sf_resource *resource = find(kinds, api_version, plural, NULL);
    if (!resource)
        sf_fail(err, SF_ENOTINSTALLED,
                "nothing is known of %s in %s; give its CustomResourceDefinition with the objects",
                plural, api_version);
    return resource;
}

static const struct sf_resource *add(struct sf_kinds *kinds, struct sf_resource resource)
{
    struct sf_resource *kept = sf_arena_alloc(&kinds->arena, 1, sizeof *kept);
    const char *slash = strchr(resource.api_version, '/');
    resource.group =
        sf_arena_format(&kinds->arena, "%.*s", slash ? (int)(slash - resource.api_version) : 0,
                        resource.api_version);
    *kept = resource;
    SF_PUSH(kinds->learnt, kinds->count, kept);
    return kept;
}

static void learn_definition(struct sf_kinds *kinds, sf_value spec)
{
    struct sf_arena *arena = &kinds->arena;
    const char *group = sf_json_string(arena, sf_member(spec, "group"));
    SF_EACH (version, sf_member(spec, "versions")) {
        const char *name = sf_json_string(arena, sf_member(version.value, "name"));
        struct sf_resource resource = {
            .api_version = group && name ? sf_arena_format(arena, "%s/%s", group, name) : NULL,
            .plural = sf_json_string(arena, sf_at(spec, "/names/plural")),
            .kind = sf_json_string(arena, sf_at(spec, "/names/kind")),
            .namespaced = !sf_string_is(sf_member(spec, "scope"), "Cluster"),
            .has_status = sf_is_set(sf_at(version.value, "/subresources/status")),
        };
        if (resource.api_version && resource.plural && resource.kind)
            add(kinds, resource);
    }
}

static const char *regular_plural(const char *kind, struct sf_arena *arena)
{
    char *lower = sf_arena_strdup(arena, kind);
    size_t size = strlen(lower);
    for (size_t i = 0; i < size; i++)
        lower[i] = (char)tolower((unsigned char)lower[i]);
    const char *end = lower + (size > 2 ? size - 2 : 0);
    if (size > 1 && end[1] == 'y' && !strchr("aeiou", end[0]))
        return sf_arena_format(arena, "%.*sies", (int)size - 1, lower);
    bool hisses = strchr("sxz", lower[size - 1]) || sf_same(end, "ch") || sf_same(end, "sh");
    return sf_arena_format(arena, "%s%s", lower, hisses ? "es" : "s");
}

const struct sf_resource *sf_kinds_learn(struct sf_kinds *kinds, sf_value object)
{
    const char *api_version = sf_json_string(&kinds->arena, sf_member(object, "apiVersion"));
    const char *kind = sf_json_string(&kinds->arena, sf_member(object, "kind"));
    if (sf_is_empty(api_version) || sf_is_empty(kind))
        return NULL;
    if (sf_same(kind, "CustomResourceDefinition"))
        learn_definition(kinds, sf_member(object, "spec"));
    const struct sf_resource *known = find(kinds, api_version, NULL, kind);
    return known ? known
                 : add(kinds,
                       (struct sf_resource){api_version, NULL, regular_plural(kind, &kinds->arena),
                                            kind, true, true});
}
