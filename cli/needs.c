#include "cli/needs.h"

#include "base/json.h"
#include "base/text.h"
#include "cli/roles.h"

#include <string.h>

static const char *group_of(const char *api_version, struct sf_arena *arena)
{
    const char *slash = strchr(api_version, '/');
    return sf_arena_format(arena, "%.*s", slash ? (int)(slash - api_version) : 0, api_version);
}

static sf_doc *new_list(struct sf_arena *arena)
{
    sf_doc *list = sf_json_doc(arena);
    sf_set_value(list, "", SF_JSON("[]"));
    return list;
}

/* ---- The ring. ---- */

static sf_doc *ring_entry(const char *api_version, const char *resource, struct sf_arena *arena)
{
    sf_doc *entry = sf_json_doc(arena);
    sf_set_string(entry, "/group", group_of(api_version, arena));
    sf_set_string(entry, "/resource", resource);
    return entry;
}

/* Controllers of one resource share an entry. */
static sf_value entry_with_children(const struct sf_config *config,
                                    const sf_controller_options *parent, struct sf_arena *arena)
{
    sf_doc *entry = ring_entry(parent->api_version, parent->resource, arena);
    sf_doc *owns = new_list(arena);
    for (size_t i = 0; i < config->hook_count; i++) {
        const struct sf_hook_spec *spec = &config->hooks[i];
        sf_doc *other = ring_entry(spec->options.api_version, spec->options.resource, arena);
        bool counts =
            !spec->options.singleton && sf_equal(sf_doc_value(other), sf_doc_value(entry));
        for (size_t j = 0; counts && j < spec->owns.count; j++) {
            const struct sf_hook_resource *owned = &spec->owns.items[j];
            sf_append_once(owns,
                           sf_doc_value(ring_entry(owned->api_version, owned->resource, arena)));
        }
    }
    if (sf_count(sf_doc_value(owns)))
        sf_set_value(entry, "/owns", sf_doc_value(owns));
    return sf_doc_value(entry);
}

void sf_needs_add_ring(const struct sf_config *config, struct sf_fleet_names names, sf_doc *objects)
{
    struct sf_arena arena = {0};
    sf_doc *resources = new_list(&arena);
    for (size_t i = 0; i < config->hook_count; i++) {
        if (!config->hooks[i].options.singleton)
            sf_append_once(resources,
                           entry_with_children(config, &config->hooks[i].options, &arena));
    }
    for (size_t i = 0; i < config->workspace_count; i++) {
        const sf_controller_options parent = {.api_version = config->workspaces[i].api->api_version,
                                              .resource = SF_WORKSPACE_RESOURCE};
        if (!config->workspaces[i].tuning.singleton)
            sf_append_once(resources, entry_with_children(config, &parent, &arena));
    }

    sf_doc *ring = sf_manifest_of("shardfleet.io/v1alpha1", "ShardRing", NULL, names.name, &arena);
    sf_set_string(ring, "/spec/leaseNamespace", names.namespace_name);
    sf_set_value(ring, "/spec/resources", sf_doc_value(resources));
    if (sf_count(sf_doc_value(resources)))
        sf_set_value(objects, "/-", sf_doc_value(ring));
    sf_arena_clear(&arena);
}

/* ---- RBAC. ---- */

static void allow_parent(struct sf_roles *rbac, const char *api_version, const char *resource,
                         bool has_children)
{
    struct sf_arena *arena = &rbac->arena;
    const char *group = group_of(api_version, arena);
    sf_roles_allow(rbac, (struct sf_grant){group, resource, SF_READ ",\"patch\""});
    sf_roles_allow(
        rbac, (struct sf_grant){group, sf_arena_format(arena, "%s/status", resource), "\"patch\""});
    /* Some clusters ask for this before they accept an owner reference that blocks deletion. */
    if (has_children)
        sf_roles_allow(rbac,
                       (struct sf_grant){group, sf_arena_format(arena, "%s/finalizers", resource),
                                         "\"update\""});
}

static void allow_each(struct sf_roles *rbac, struct sf_hook_resources resources, const char *verbs)
{
    for (size_t i = 0; i < resources.count; i++)
        sf_roles_allow(rbac,
                       (struct sf_grant){group_of(resources.items[i].api_version, &rbac->arena),
                                         resources.items[i].resource, verbs});
}

static void allow_hook_controller(struct sf_roles *rbac, const struct sf_hook_spec *spec)
{
    allow_parent(rbac, spec->options.api_version, spec->options.resource, spec->owns.count);
    allow_each(rbac, spec->owns, SF_READ ",\"create\",\"patch\",\"delete\"");
    allow_each(rbac, spec->watches, SF_READ);
    const struct sf_hook_target *hooks[] = {&spec->sync, &spec->finalize, &spec->customize, NULL};
    for (const struct sf_hook_target **hook = hooks; *hook; hook++) {
        for (size_t i = 0; i < SF_HOOK_SOURCE_COUNT; i++) {
            const struct sf_hook_source *source = &(*hook)->access.sources[i];
            if (source->resource)
                sf_roles_allow(rbac, (struct sf_grant){"", source->resource, "\"get\"",
                                                       source->namespace_name, source->name});
        }
    }
}

static void allow_configs(struct sf_roles *rbac, const struct sf_workspace_api *api,
                          const char *resource)
{
    if (api->provider)
        allow_parent(rbac, api->api_version, resource, false);
    else
        sf_roles_allow(rbac, (struct sf_grant){api->group, resource, SF_READ});
}

static void allow_workspaces(struct sf_roles *rbac, const struct sf_workspace_options *options)
{
    const struct sf_workspace_api *api = options->api;
    allow_parent(rbac, api->api_version, SF_WORKSPACE_RESOURCE, false);
    allow_configs(rbac, api, SF_CONFIG_RESOURCE);
    if (api->is_namespaced)
        allow_configs(rbac, api, SF_CLUSTER_CONFIG_RESOURCE);
    if (api->provider) {
        const char *where = options->provider_namespace;
        sf_roles_allow(rbac, (struct sf_grant){"", "pods", "\"list\"", where});
        sf_roles_allow(rbac, (struct sf_grant){"apps", "replicasets", "\"list\"", where});
        sf_roles_allow(rbac, (struct sf_grant){"coordination.k8s.io", "leases", "\"list\"", where});
        sf_roles_allow(rbac, (struct sf_grant){"coordination.k8s.io", "leases", "\"delete\""});
        sf_roles_allow(
            rbac,
            (struct sf_grant){"apiextensions.k8s.io", "customresourcedefinitions", "\"get\"",
                              .name = sf_arena_format(&rbac->arena, "workspaces.%s", api->group)});
        sf_roles_allow(rbac,
                       (struct sf_grant){"source.toolkit.fluxcd.io", "gitrepositories", SF_READ});
        sf_roles_allow(rbac,
                       (struct sf_grant){"source.toolkit.fluxcd.io", "ocirepositories", SF_READ});
    }
    if (sf_is_set(options->runner)) {
        sf_roles_allow(rbac, (struct sf_grant){"", "pods", SF_READ ",\"create\",\"delete\""});
        sf_roles_allow(rbac, (struct sf_grant){"", "persistentvolumeclaims", "\"get\",\"create\""});
    }
    sf_roles_allow(rbac, (struct sf_grant){"", "configmaps", SF_READ});
    sf_roles_allow(rbac,
                   (struct sf_grant){"", "secrets", SF_READ ",\"create\",\"patch\",\"delete\""});
    /* For a module whose own backend is "kubernetes". */
    sf_roles_allow(rbac, (struct sf_grant){"", "secrets", "\"update\""});
    sf_roles_allow(
        rbac, (struct sf_grant){"coordination.k8s.io", "leases", "\"get\",\"create\",\"update\""});
}

void sf_needs_add_rbac(const struct sf_config *config, struct sf_fleet_names names,
                       struct sf_strings related, sf_doc *objects)
{
    struct sf_roles rbac = {0};
    for (size_t i = 0; i < config->hook_count; i++)
        allow_hook_controller(&rbac, &config->hooks[i]);
    for (size_t i = 0; i < related.count; i++) {
        char *resource = sf_arena_strdup(&rbac.arena, related.items[i]);
        char *dot = strchr(resource, '.');
        if (dot)
            *dot = '\0';
        sf_roles_allow(&rbac, (struct sf_grant){dot ? dot + 1 : "", resource, SF_READ});
    }
    for (size_t i = 0; i < config->workspace_count; i++)
        allow_workspaces(&rbac, &config->workspaces[i]);
    sf_roles_allow(&rbac, (struct sf_grant){"", "events", "\"create\",\"patch\""});
    sf_roles_allow(&rbac, (struct sf_grant){"shardfleet.io", "shardrings", SF_READ});
    sf_roles_allow(&rbac, (struct sf_grant){"coordination.k8s.io", "leases",
                                            SF_READ ",\"create\",\"update\",\"patch\"",
                                            names.namespace_name});

    sf_doc *account =
        sf_manifest_of("v1", "ServiceAccount", names.namespace_name, names.name, &rbac.arena);
    sf_set_value(objects, "/-", sf_doc_value(account));
    sf_roles_add(&rbac, names.name, (struct sf_account){names.namespace_name, names.name}, objects);
    sf_arena_clear(&rbac.arena);
}
