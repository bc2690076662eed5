#include "cli/inject/ring.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/yaml.h"
#include "kube/object.h"

#include <string.h>

#define LEASES "coordination.k8s.io", "leases"
#define HOLD SF_READ ",\"create\",\"update\",\"patch\""

/* ---- The ring. ---- */

/* NULL if it is not PLURAL.GROUP. */
static sf_doc *entry_of(struct sf_arena *arena, const char *text)
{
    char *group = sf_arena_strdup(arena, text);
    const char *plural = strsep(&group, ".");
    if (!sf_is_dns_label(plural) || !sf_is_dns_subdomain(text))
        return NULL;
    sf_doc *entry = sf_json_doc(arena);
    sf_set_string(entry, "/group", group ? group : "");
    sf_set_string(entry, "/resource", plural);
    return entry;
}

static sf_doc *family_of(struct sf_arena *arena, const char *text)
{
    char *children = sf_arena_strdup(arena, text);
    sf_doc *entry = entry_of(arena, strsep(&children, "="));
    while (entry && children) {
        sf_doc *child = entry_of(arena, strsep(&children, ","));
        if (!child)
            return NULL;
        sf_set_value(entry, "/owns/-", sf_doc_value(child));
    }
    return entry;
}

/* The fields of a ring's spec, but for the pool, which has flags of its own. */
static const struct field {
    const char *name;
    sf_type type;
} fields[] = {
    {"leaseNamespace", SF_STRING},    {"resources", SF_ARRAY},       {"labelKey", SF_STRING},
    {"namespaceSelector", SF_OBJECT}, {"objectSelector", SF_OBJECT}, {"tenantLabel", SF_STRING},
    {"shardsPerTenant", SF_NUMBER},   {"failoverAfter", SF_STRING},  {"balance", SF_STRING},
    {"rebalancePolicy", SF_STRING},   {"protocol", SF_STRING},       {"shards", SF_ARRAY},
    {"unshardedLeases", SF_ARRAY},
};

static sf_status check_field(sf_value key, sf_value value, struct sf_error *err)
{
    static const char *const types[] = {[SF_NUMBER] = "a number",
                                        [SF_STRING] = "a string",
                                        [SF_ARRAY] = "a list",
                                        [SF_OBJECT] = "a mapping"};
    if (sf_string_is(key, "pool"))
        return sf_fail(err, SF_EINVAL,
                       "--ring-spec: --pool sets the pool, with --shards and --spares");
    for (size_t i = 0; i < SF_COUNT_OF(fields); i++) {
        const struct field *field = &fields[i];
        if (!sf_string_is(key, field->name))
            continue;
        if (!sf_is_set(value) || sf_type_of(value) == field->type)
            return SF_OK;
        return sf_fail(err, SF_EINVAL, "--ring-spec: %s must be %s, not %.*s", field->name,
                       types[field->type], (int)value.size, value.json);
    }
    return sf_fail(err, SF_EINVAL,
                   "--ring-spec: a ring has no field %.*s; `kubectl explain shardring.spec` lists "
                   "them",
                   (int)key.size, key.json);
}

/* kubectl would reject the ring alone, and go on to stop the original controller. */
static sf_status check_fields(sf_value spec, struct sf_error *err)
{
    if (!sf_is_object(spec))
        return sf_fail(err, SF_EINVAL,
                       "--ring-spec must be a mapping, as in '{shardsPerTenant: 1}'");
    SF_EACH (member, spec) {
        if (check_field(member.key, member.value, err) != SF_OK)
            return SF_EINVAL;
    }
    return SF_OK;
}

static sf_status add_to_spec(struct sf_arena *arena, const char *text, sf_doc *ring,
                             struct sf_error *err)
{
    struct sf_yaml *yaml = NULL;
    if (sf_yaml_parse("--ring-spec", text, strlen(text), &yaml, err) != SF_OK)
        return SF_EINVAL;
    sf_value spec = sf_yaml_count(yaml) == 1 ? sf_yaml_document(yaml, 0) : (sf_value){0};
    sf_status status = check_fields(spec, err);
    SF_EACH (member, status == SF_OK ? spec : (sf_value){0})
        sf_set_entry_value(ring, "/spec", sf_json_string(arena, member.key), member.value);
    sf_yaml_free(yaml);
    return status;
}

static sf_status parse(struct sf_arena *arena, sf_value json, const struct sf_ring **parsed,
                       struct sf_error *err)
{
    sf_value protocol = sf_at(json, "/spec/protocol");
    if (sf_is_set(protocol) && !sf_string_is(protocol, "Native"))
        return sf_fail(err, SF_EINVAL, "a wrapped shard needs the protocol Native");
    const sf_object *object = sf_object_new(json, NULL, NULL);
    struct sf_ring *ring = NULL;
    sf_status status = sf_ring_parse(object, &ring, err);
    sf_object_unref(object);
    *parsed = sf_ring_keep(arena, ring);
    return status;
}

sf_status sf_inject_ring(struct sf_arena *arena, struct sf_strings resources, const char *spec,
                         sf_doc *ring, const struct sf_ring **parsed, struct sf_error *err)
{
    for (size_t i = 0; i < resources.count; i++) {
        sf_doc *entry = family_of(arena, resources.items[i]);
        if (!entry)
            return sf_fail(err, SF_EINVAL,
                           "--resource: \"%s\" is not a lower-case plural with its group, and "
                           "then any children, as in sites.example.com=configmaps,deployments.apps",
                           resources.items[i]);
        sf_set_value(ring, "/spec/resources/-", sf_doc_value(entry));
    }
    /* The default leaves out kube-system, whose objects would then have no worker. */
    sf_set_value(ring, "/spec/namespaceSelector", SF_JSON("{}"));
    if (spec && add_to_spec(arena, spec, ring, err) != SF_OK)
        return SF_EINVAL;
    return parse(arena, sf_doc_value(ring), parsed, err) ? sf_wrap(err, "the ring") : SF_OK;
}

/* ---- The roles. ---- */

static void allow_moving(struct sf_roles *roles, const struct sf_ring_resource *resource,
                         const char *where)
{
    sf_roles_allow(
        roles, (struct sf_grant){resource->group, resource->plural, SF_READ ",\"patch\"", where});
}

static void allow_moves(struct sf_roles *roles, const struct sf_ring *ring, const char *where)
{
    for (size_t i = 0; i < ring->resource_count; i++) {
        allow_moving(roles, &ring->resources[i], where);
        for (size_t j = 0; j < ring->resources[i].owns_count; j++)
            allow_moving(roles, &ring->resources[i].owns[j], where);
    }
}

static void add_roles(struct sf_roles *roles, const struct sf_ring *ring, const char *holder,
                      struct sf_account account, sf_doc *objects)
{
    const char *name = sf_arena_format(&roles->arena, "shardfleet:wrap:%s:%s", ring->name, holder);
    sf_roles_add(roles, name, account, objects);
    sf_arena_clear(&roles->arena);
}

void sf_inject_shard_roles(const struct sf_ring *ring, const struct sf_wrap_settings *wrap,
                           struct sf_account account, sf_doc *objects)
{
    struct sf_roles roles = {0};
    struct sf_strings watched = wrap->replica.namespaces;
    for (size_t i = 0; i < watched.count || i == 0; i++) {
        const char *where = watched.count ? watched.items[i] : NULL;
        allow_moves(&roles, ring, where);
        sf_roles_allow(&roles, (struct sf_grant){"", "events", "\"create\",\"patch\"", where});
    }
    sf_roles_allow(&roles, (struct sf_grant){"shardfleet.io", "shardrings", SF_READ});
    if (ring->tenant_label)
        sf_roles_allow(&roles, (struct sf_grant){"", "namespaces", SF_READ});
    sf_roles_allow(&roles, (struct sf_grant){LEASES, HOLD, ring->lease_namespace});
    for (size_t i = 0; i < wrap->lease_names.count; i++)
        sf_roles_allow(&roles, (struct sf_grant){LEASES, HOLD, wrap->leases[i].namespace_name});
    add_roles(&roles, ring, "shards", account, objects);
}

/* The webhook sets a pool's size and its Deployment's, and marks the spares to be removed first. */
static void allow_scaling(struct sf_roles *roles, const struct sf_ring *ring)
{
    const struct sf_scale_target *target = &ring->pool.target;
    sf_roles_allow(
        roles, (struct sf_grant){"shardfleet.io", "shardrings", "\"patch\"", .name = ring->name});
    const char *home = ring->lease_namespace;
    sf_roles_allow(roles,
                   (struct sf_grant){"shardfleet.io", "shardpools", SF_READ ",\"patch\"", home});
    sf_roles_allow(roles,
                   (struct sf_grant){"shardfleet.io", "shardpools/status", "\"patch\"", home});
    if (!sf_same(target->kind, "Deployment"))
        return;
    sf_roles_allow(roles, (struct sf_grant){"apps", "deployments/scale", "\"get\",\"patch\"",
                                            target->namespace_name, target->name});
    sf_roles_allow(roles,
                   (struct sf_grant){"", "pods", "\"list\",\"patch\"", target->namespace_name});
}

void sf_inject_webhook_roles(const struct sf_ring *ring, struct sf_account account, sf_doc *objects)
{
    struct sf_roles roles = {0};
    allow_moves(&roles, ring, NULL);
    sf_roles_allow(&roles, (struct sf_grant){LEASES, HOLD ",\"delete\"", ring->lease_namespace});
    if (ring->pool.shards)
        allow_scaling(&roles, ring);
    add_roles(&roles, ring, "webhook", account, objects);
}
