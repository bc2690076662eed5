#include "cli/needs.h"

#include "base/json.h"
#include "base/text.h"

#include <string.h>

#define RBAC "rbac.authorization.k8s.io"
#define READ "\"get\",\"list\",\"watch\""

static const char *group_of(const char *api_version, struct sf_arena *arena)
{
    const char *slash = strchr(api_version, '/');
    return sf_arena_format(arena, "%.*s", slash ? (int)(slash - api_version) : 0, api_version);
}

static void append_once(sf_doc *list, sf_value item)
{
    SF_EACH (present, sf_doc_value(list)) {
        if (sf_equal(present.value, item))
            return;
    }
    sf_set_value(list, "/-", item);
}

static sf_doc *new_list(struct sf_arena *arena)
{
    sf_doc *list = sf_json_doc(arena);
    sf_set_value(list, "", SF_JSON("[]"));
    return list;
}

static sf_doc *new_object(const char *api_version, const char *kind, const char *namespace_name,
                          const char *name, struct sf_arena *arena)
{
    sf_doc *object = sf_json_doc(arena);
    sf_set_string(object, "/apiVersion", api_version);
    sf_set_string(object, "/kind", kind);
    sf_set_string(object, "/metadata/name", name);
    if (namespace_name)
        sf_set_string(object, "/metadata/namespace", namespace_name);
    return object;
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
            append_once(owns, sf_doc_value(ring_entry(owned->api_version, owned->resource, arena)));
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
            append_once(resources, entry_with_children(config, &config->hooks[i].options, &arena));
    }
    for (size_t i = 0; i < config->workspace_count; i++) {
        const sf_controller_options parent = {.api_version = config->workspaces[i].api->api_version,
                                              .resource = SF_WORKSPACE_RESOURCE};
        if (!config->workspaces[i].tuning.singleton)
            append_once(resources, entry_with_children(config, &parent, &arena));
    }

    sf_doc *ring = new_object("shardfleet.io/v1alpha1", "ShardRing", NULL, names.name, &arena);
    sf_set_string(ring, "/spec/leaseNamespace", names.namespace_name);
    sf_set_value(ring, "/spec/resources", sf_doc_value(resources));
    if (sf_count(sf_doc_value(resources)))
        sf_set_value(objects, "/-", sf_doc_value(ring));
    sf_arena_clear(&arena);
}

/* ---- RBAC. ---- */

struct rbac {
    struct sf_fleet_names names;
    struct sf_arena arena;
    sf_doc *rules; /* an object of lists, by namespace; "" is the whole cluster */
};

struct grant {
    const char *group;
    const char *resource;
    const char *verbs; /* JSON strings, separated by commas */
    const char *namespace_name;
    const char *name;
};

static void allow(struct rbac *rbac, struct grant grant)
{
    const char *where = grant.namespace_name ? grant.namespace_name : "";
    const char *verbs = sf_arena_format(&rbac->arena, "[%s]", grant.verbs);
    sf_doc *rule = sf_json_doc(&rbac->arena);
    sf_set_string(rule, "/apiGroups/-", grant.group);
    sf_set_string(rule, "/resources/-", grant.resource);
    if (grant.name)
        sf_set_string(rule, "/resourceNames/-", grant.name);
    sf_set_value(rule, "/verbs", sf_parse(verbs, strlen(verbs)));
    sf_doc *list = sf_doc_from(sf_member(sf_doc_value(rbac->rules), where));
    append_once(list, sf_doc_value(rule));
    sf_set_entry_value(rbac->rules, "", where, sf_doc_value(list));
    sf_doc_free(list);
}

static void allow_parent(struct rbac *rbac, const char *api_version, const char *resource,
                         bool has_children)
{
    struct sf_arena *arena = &rbac->arena;
    const char *group = group_of(api_version, arena);
    allow(rbac, (struct grant){group, resource, READ ",\"patch\""});
    allow(rbac, (struct grant){group, sf_arena_format(arena, "%s/status", resource), "\"patch\""});
    /* Some clusters ask for this before they accept an owner reference that blocks deletion. */
    if (has_children)
        allow(rbac, (struct grant){group, sf_arena_format(arena, "%s/finalizers", resource),
                                   "\"update\""});
}

static void allow_each(struct rbac *rbac, struct sf_hook_resources resources, const char *verbs)
{
    for (size_t i = 0; i < resources.count; i++)
        allow(rbac, (struct grant){group_of(resources.items[i].api_version, &rbac->arena),
                                   resources.items[i].resource, verbs});
}

static void allow_hook_controller(struct rbac *rbac, const struct sf_hook_spec *spec)
{
    allow_parent(rbac, spec->options.api_version, spec->options.resource, spec->owns.count);
    allow_each(rbac, spec->owns, READ ",\"create\",\"patch\",\"delete\"");
    allow_each(rbac, spec->watches, READ);
    const struct sf_hook_target *hooks[] = {&spec->sync, &spec->finalize, &spec->customize, NULL};
    for (const struct sf_hook_target **hook = hooks; *hook; hook++) {
        for (size_t i = 0; i < SF_HOOK_SOURCE_COUNT; i++) {
            const struct sf_hook_source *source = &(*hook)->access.sources[i];
            if (source->resource)
                allow(rbac, (struct grant){"", source->resource, "\"get\"", source->namespace_name,
                                           source->name});
        }
    }
}

static void allow_configs(struct rbac *rbac, const struct sf_workspace_api *api,
                          const char *resource)
{
    if (api->provider)
        allow_parent(rbac, api->api_version, resource, false);
    else
        allow(rbac, (struct grant){api->group, resource, READ});
}

static void allow_workspaces(struct rbac *rbac, const struct sf_workspace_options *options)
{
    const struct sf_workspace_api *api = options->api;
    allow_parent(rbac, api->api_version, SF_WORKSPACE_RESOURCE, false);
    allow_configs(rbac, api, SF_CONFIG_RESOURCE);
    if (api->is_namespaced)
        allow_configs(rbac, api, SF_CLUSTER_CONFIG_RESOURCE);
    if (api->provider) {
        const char *where = options->provider_namespace;
        allow(rbac, (struct grant){"", "pods", "\"list\"", where});
        allow(rbac, (struct grant){"apps", "replicasets", "\"list\"", where});
        allow(rbac, (struct grant){"coordination.k8s.io", "leases", "\"list\"", where});
        allow(rbac, (struct grant){"coordination.k8s.io", "leases", "\"delete\""});
        allow(rbac,
              (struct grant){"apiextensions.k8s.io", "customresourcedefinitions", "\"get\"",
                             .name = sf_arena_format(&rbac->arena, "workspaces.%s", api->group)});
        allow(rbac, (struct grant){"source.toolkit.fluxcd.io", "gitrepositories", READ});
        allow(rbac, (struct grant){"source.toolkit.fluxcd.io", "ocirepositories", READ});
    }
    allow(rbac, (struct grant){"", "configmaps", READ});
    allow(rbac, (struct grant){"", "secrets", READ ",\"create\",\"patch\",\"delete\""});
    /* For a module whose own backend is "kubernetes". */
    allow(rbac, (struct grant){"", "secrets", "\"update\""});
    allow(rbac, (struct grant){"coordination.k8s.io", "leases", "\"get\",\"create\",\"update\""});
}

static void add_role(struct rbac *rbac, const char *namespace_name, sf_value rules, sf_doc *objects)
{
    const char *where = *namespace_name ? namespace_name : NULL;
    const char *kind = where ? "Role" : "ClusterRole";
    sf_doc *role = new_object(RBAC "/v1", kind, where, rbac->names.name, &rbac->arena);
    sf_set_value(role, "/rules", rules);
    sf_set_value(objects, "/-", sf_doc_value(role));

    sf_doc *binding = new_object(RBAC "/v1", where ? "RoleBinding" : "ClusterRoleBinding", where,
                                 rbac->names.name, &rbac->arena);
    sf_set_string(binding, "/roleRef/apiGroup", RBAC);
    sf_set_string(binding, "/roleRef/kind", kind);
    sf_set_string(binding, "/roleRef/name", rbac->names.name);
    sf_set_string(binding, "/subjects/-/kind", "ServiceAccount");
    sf_set_string(binding, "/subjects/0/name", rbac->names.name);
    sf_set_string(binding, "/subjects/0/namespace", rbac->names.namespace_name);
    sf_set_value(objects, "/-", sf_doc_value(binding));
}

void sf_needs_add_rbac(const struct sf_config *config, struct sf_fleet_names names,
                       struct sf_strings related, sf_doc *objects)
{
    struct rbac rbac = {names};
    rbac.rules = sf_json_doc(&rbac.arena);
    for (size_t i = 0; i < config->hook_count; i++)
        allow_hook_controller(&rbac, &config->hooks[i]);
    for (size_t i = 0; i < related.count; i++) {
        char *resource = sf_arena_strdup(&rbac.arena, related.items[i]);
        char *dot = strchr(resource, '.');
        if (dot)
            *dot = '\0';
        allow(&rbac, (struct grant){dot ? dot + 1 : "", resource, READ});
    }
    for (size_t i = 0; i < config->workspace_count; i++)
        allow_workspaces(&rbac, &config->workspaces[i]);
    allow(&rbac, (struct grant){"", "events", "\"create\",\"patch\""});
    allow(&rbac, (struct grant){"shardfleet.io", "shardrings", READ});
    allow(&rbac, (struct grant){"coordination.k8s.io", "leases",
                                READ ",\"create\",\"update\",\"patch\"", names.namespace_name});

    sf_doc *account =
        new_object("v1", "ServiceAccount", names.namespace_name, names.name, &rbac.arena);
    sf_set_value(objects, "/-", sf_doc_value(account));
    SF_EACH (rules, sf_doc_value(rbac.rules))
        add_role(&rbac, sf_json_string(&rbac.arena, rules.key), rules.value, objects);
    sf_arena_clear(&rbac.arena);
}
