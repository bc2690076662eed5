#include "shard/ring/ring.h"

#include "base/alloc.h"
#include "base/duration.h"
#include "base/json.h"
#include "base/text.h"
#include "kube/object.h"

#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>

enum {
    DEFAULT_FAILOVER_AFTER_MS = 10000
};

const struct sf_resource sf_shardrings = {
    .api_version = "shardfleet.io/v1alpha1",
    .group = "shardfleet.io",
    .plural = "shardrings",
    .kind = "ShardRing",
    .has_status = true,
};

/* Parsing */

static const char *text_or(struct sf_ring *ring, sf_value parent, const char *key,
                           const char *fallback)
{
    const char *text = sf_json_string(&ring->arena, sf_member(parent, key));
    return sf_is_empty(text) ? fallback : text;
}

static sf_status parse_resources(struct sf_ring *ring, sf_value list,
                                 const struct sf_ring_resource **parsed, size_t *count,
                                 struct sf_error *err)
{
    struct sf_ring_resource *items = sf_arena_alloc(&ring->arena, sf_count(list), sizeof *items);
    *parsed = items;
    SF_EACH (entry, list) {
        struct sf_ring_resource *item = &items[(*count)++];
        item->group = text_or(ring, entry.value, "group", "");
        item->plural = text_or(ring, entry.value, "resource", "");
        if (!sf_is_dns_label(item->plural))
            return sf_fail(err, SF_EINVAL, "spec.resources: \"%s\" is not a lower-case plural name",
                           item->plural);
        sf_value owns = sf_member(entry.value, "owns");
        if (sf_is_set(owns) && parse_resources(ring, owns, &item->owns, &item->owns_count, err))
            return SF_EINVAL;
    }
    return SF_OK;
}

static void parse_tenants(struct sf_ring *ring, sf_value list, struct sf_ring_shard *shard)
{
    const char **tenants = sf_arena_alloc(&ring->arena, sf_count(list), sizeof *tenants);
    SF_EACH (tenant, list) {
        if (sf_is_string(tenant.value))
            tenants[shard->tenant_count++] = sf_json_string(&ring->arena, tenant.value);
    }
    shard->tenants = tenants;
}

static void parse_leases(struct sf_ring *ring, sf_value list, struct sf_ring_shard *shard)
{
    struct sf_lease_name *leases = sf_arena_alloc(&ring->arena, sf_count(list), sizeof *leases);
    SF_EACH (lease, list) {
        leases[shard->lease_count++] = (struct sf_lease_name){
            .namespace_name = text_or(ring, lease.value, "namespace", ring->lease_namespace),
            .name = text_or(ring, lease.value, "name", ""),
        };
    }
    shard->leases = leases;
}

static sf_status parse_shards(struct sf_ring *ring, sf_value list, struct sf_error *err)
{
    struct sf_ring_shard *shards = sf_arena_alloc(&ring->arena, sf_count(list), sizeof *shards);
    ring->shards = shards;
    SF_EACH (entry, list) {
        struct sf_ring_shard shard = {
            .name = text_or(ring, entry.value, "name", ""),
            .weight = sf_to_int(sf_member(entry.value, "weight"), 1),
        };
        if (!shard.name[0] || !sf_is_label_value(shard.name) || sf_ring_shard(ring, shard.name))
            return sf_fail(err, SF_EINVAL,
                           "spec.shards: \"%s\" must be a label value, and be listed once",
                           shard.name);
        if (shard.weight < 0 || shard.weight > SF_MAX_WEIGHT)
            return sf_fail(err, SF_EINVAL, "spec.shards: the weight of %s must be from 0 to %d",
                           shard.name, SF_MAX_WEIGHT);
        parse_tenants(ring, sf_member(entry.value, "tenants"), &shard);
        parse_leases(ring, sf_member(entry.value, "leases"), &shard);
        shards[ring->shard_count++] = shard;
    }
    return SF_OK;
}

/* What Flux appends to the name of a Lease, for a controller with that selector. */
static const char *flux_suffix(struct sf_ring *ring, const char *selector)
{
    unsigned char sum[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)selector, strlen(selector), sum);
    return sf_arena_format(&ring->arena, "-%02x%02x%02x%02x", sum[0], sum[1], sum[2], sum[3]);
}

static void add_lease_once(struct sf_lease_name **leases, size_t *count, struct sf_lease_name lease)
{
    for (size_t i = 0; i < *count; i++) {
        if (sf_same((*leases)[i].name, lease.name) &&
            sf_same((*leases)[i].namespace_name, lease.namespace_name))
            return;
    }
    SF_PUSH(*leases, *count, lease);
}

/* A shard's Lease that is named as Flux names it tells what the same controller's would be called
 * with the selector for unlabelled objects, and with none. */
static void infer_unsharded_leases(struct sf_ring *ring, const struct sf_ring_shard *shard,
                                   struct sf_lease_name **leases, size_t *count)
{
    struct sf_arena *arena = &ring->arena;
    const char *own =
        flux_suffix(ring, sf_arena_format(arena, "%s=%s", ring->label_key, shard->name));
    const char *const others[] = {flux_suffix(ring, sf_arena_format(arena, "!%s", ring->label_key)),
                                  ""};
    for (size_t i = 0; i < shard->lease_count; i++) {
        struct sf_lease_name lease = shard->leases[i];
        int stem = (int)strlen(lease.name) - (int)strlen(own);
        if (stem <= 0 || !sf_same(lease.name + stem, own))
            continue;
        for (size_t j = 0; j < SF_COUNT_OF(others); j++) {
            const char *name = sf_arena_format(arena, "%.*s%s", stem, lease.name, others[j]);
            add_lease_once(leases, count, (struct sf_lease_name){lease.namespace_name, name});
        }
    }
}

static void parse_unsharded_leases(struct sf_ring *ring, sf_value list)
{
    struct sf_ring_shard listed = {0};
    parse_leases(ring, list, &listed);
    struct sf_lease_name *leases = NULL;
    size_t count = 0;
    for (size_t i = 0; i < listed.lease_count; i++)
        add_lease_once(&leases, &count, listed.leases[i]);
    for (size_t i = 0; i < ring->shard_count; i++)
        infer_unsharded_leases(ring, &ring->shards[i], &leases, &count);
    ring->unsharded_leases = sf_arena_keep(&ring->arena, leases, free);
    ring->unsharded_lease_count = count;
}

static void parse_draining(struct sf_ring *ring)
{
    char *list = sf_json_string(&ring->arena, sf_annotation(ring->object, SF_DRAINING_ANNOTATION));
    if (!list)
        return;
    const char **names = sf_arena_alloc(&ring->arena, strlen(list) / 2 + 1, sizeof *names);
    char *rest = NULL;
    for (char *name = strtok_r(list, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest))
        names[ring->draining_count++] = name;
    ring->draining = names;
}

static sf_status parse_protocol(struct sf_ring *ring, sf_value spec, struct sf_error *err)
{
    const char *protocol = text_or(ring, spec, "protocol", "Native");
    ring->protocol = sf_protocol_named(protocol);
    if (!ring->protocol)
        return sf_fail(err, SF_EINVAL,
                       "spec.protocol: \"%s\" is not Native, LeaderElection or ControllerRing",
                       protocol);

    const char *domain = ring->protocol->key_domain;
    const char *usual_key = sf_arena_format(&ring->arena, "shard.%s/%s", domain, ring->name);
    ring->label_key = text_or(ring, spec, "labelKey", usual_key);
    ring->drain_key = sf_arena_format(&ring->arena, "drain.%s/%s", domain, ring->name);
    ring->assigned_key = sf_arena_format(&ring->arena, "assigned.shardfleet.io/%s", ring->name);
    ring->load_key = sf_arena_format(&ring->arena, "load.shardfleet.io/%s", ring->name);
    ring->given_up_key = sf_arena_format(&ring->arena, "handoff.shardfleet.io/%s", ring->name);
    if (!sf_is_label_key(ring->label_key) || sf_same(ring->label_key, ring->drain_key))
        return sf_fail(err, SF_EINVAL, "spec.labelKey: \"%s\" cannot be the shard's label",
                       ring->label_key);
    return SF_OK;
}

static sf_status parse_selector(struct sf_ring *ring, sf_value spec, const char *key,
                                const struct sf_selector **parsed, struct sf_error *err)
{
    sf_value json = sf_member(spec, key);
    struct sf_selector *selector = NULL;
    if (sf_is_set(json) && sf_selector_from_json(json, &selector, err))
        return sf_wrap(err, "spec.%s", key);
    *parsed = sf_selector_keep(&ring->arena, selector);
    return SF_OK;
}

sf_status sf_ring_set_balance(struct sf_ring *ring, const char *balance, struct sf_error *err)
{
    ring->balances_load = sf_same(balance, "Load");
    if (!ring->balances_load && !sf_same(balance, "Hash"))
        return sf_fail(err, SF_EINVAL, "spec.balance: \"%s\" is not Hash or Load", balance);
    if (ring->balances_load && !ring->protocol->joinable)
        return sf_fail(err, SF_EINVAL,
                       "spec.balance: Load needs protocol Native, as shards of %s do not measure "
                       "their load",
                       ring->protocol->name);
    return SF_OK;
}

static sf_status parse_policy(struct sf_ring *ring, sf_value spec, struct sf_error *err)
{
    ring->tenant_label = text_or(ring, spec, "tenantLabel", NULL);
    ring->shards_per_tenant = (size_t)sf_max(0, sf_to_int(sf_member(spec, "shardsPerTenant"), 0));

    const char *policy = text_or(ring, spec, "rebalancePolicy", "Automatic");
    ring->never_rebalances = sf_same(policy, "Never");
    if (!ring->never_rebalances && !sf_same(policy, "Automatic"))
        return sf_fail(err, SF_EINVAL, "spec.rebalancePolicy: \"%s\" is not Automatic or Never",
                       policy);

    ring->failover_after_ms = DEFAULT_FAILOVER_AFTER_MS;
    const char *after = text_or(ring, spec, "failoverAfter", NULL);
    if (after && sf_duration_parse(after, &ring->failover_after_ms, err))
        return sf_wrap(err, "spec.failoverAfter");

    sf_status status =
        parse_selector(ring, spec, "namespaceSelector", &ring->namespace_selector, err);
    return status ? status
                  : parse_selector(ring, spec, "objectSelector", &ring->object_selector, err);
}

static sf_status parse_spec(struct sf_ring *ring, sf_value spec, struct sf_error *err)
{
    if (!sf_is_dns_label(ring->name))
        return sf_fail(err, SF_EINVAL, "metadata.name must be a DNS label");
    ring->lease_namespace = text_or(ring, spec, "leaseNamespace", "");
    if (!sf_is_dns_label(ring->lease_namespace))
        return sf_fail(err, SF_EINVAL, "spec.leaseNamespace must name a namespace");
    sf_value resources = sf_member(spec, "resources");
    if (!sf_count(resources))
        return sf_fail(err, SF_EINVAL, "spec.resources must list at least one resource");

    parse_draining(ring);
    bool failed = parse_protocol(ring, spec, err) || parse_policy(ring, spec, err) ||
                  sf_ring_set_balance(ring, text_or(ring, spec, "balance", "Hash"), err) ||
                  parse_resources(ring, resources, &ring->resources, &ring->resource_count, err) ||
                  parse_shards(ring, sf_member(spec, "shards"), err) ||
                  sf_ring_pool_parse(ring->object, &ring->arena, &ring->pool, err);
    if (!failed && ring->protocol->lists_leases)
        parse_unsharded_leases(ring, sf_member(spec, "unshardedLeases"));
    return failed ? SF_EINVAL : SF_OK;
}

sf_status sf_ring_parse(const sf_object *object, struct sf_ring **ring, struct sf_error *err)
{
    struct sf_ring *parsed = SF_NEW(struct sf_ring);
    parsed->object = sf_object_ref(object);
    parsed->name = sf_name(object);
    SF_EACH (condition, sf_get(object, "/status/conditions"))
        parsed->refused =
            parsed->refused || sf_string_is(sf_member(condition.value, "reason"), SF_RING_CONFLICT);
    sf_status status = parse_spec(parsed, sf_get(object, "/spec"), err);
    if (status != SF_OK) {
        sf_ring_free(parsed);
        parsed = NULL;
    }
    *ring = parsed;
    return status;
}

void sf_ring_free(struct sf_ring *ring)
{
    if (!ring)
        return;
    sf_arena_clear(&ring->arena);
    sf_object_unref(ring->object);
    free(ring);
}

static void release_ring(void *ring)
{
    sf_ring_free(ring);
}

struct sf_ring *sf_ring_keep(struct sf_arena *arena, struct sf_ring *ring)
{
    return sf_arena_keep(arena, ring, release_ring);
}

/* Questions */

static const struct sf_ring_resource *find_resource(const struct sf_ring_resource *list,
                                                    size_t count, const char *group,
                                                    const char *plural)
{
    for (size_t i = 0; i < count; i++) {
        if (sf_same(list[i].plural, plural) && sf_same(list[i].group, group))
            return &list[i];
    }
    return NULL;
}

const struct sf_ring_resource *sf_ring_main(const struct sf_ring *ring, const char *group,
                                            const char *plural)
{
    return find_resource(ring->resources, ring->resource_count, group, plural);
}

const struct sf_ring_resource *sf_ring_owned(const struct sf_ring_resource *main, const char *group,
                                             const char *plural)
{
    return find_resource(main->owns, main->owns_count, group, plural);
}

const struct sf_ring_shard *sf_ring_shard(const struct sf_ring *ring, const char *name)
{
    for (size_t i = 0; i < ring->shard_count; i++) {
        if (strcmp(ring->shards[i].name, name) == 0)
            return &ring->shards[i];
    }
    return NULL;
}

bool sf_ring_owns(const struct sf_ring *ring, const char *group, const char *plural)
{
    for (size_t i = 0; i < ring->resource_count; i++) {
        if (sf_ring_owned(&ring->resources[i], group, plural))
            return true;
    }
    return false;
}

bool sf_ring_is_draining(const struct sf_ring *ring, const char *shard)
{
    for (size_t i = 0; i < ring->draining_count; i++) {
        if (strcmp(ring->draining[i], shard) == 0)
            return true;
    }
    return sf_pool_has_shed(&ring->pool, shard);
}

bool sf_ring_keeps_tenants(const struct sf_ring *ring)
{
    return ring->shards_per_tenant > 0 && !ring->protocol->hands_over;
}

static bool same_at(const struct sf_ring *a, const struct sf_ring *b, const char *path)
{
    return sf_equal(sf_get(a->object, path), sf_get(b->object, path));
}

bool sf_ring_same(const struct sf_ring *a, const struct sf_ring *b)
{
    return sf_same(sf_uid(a->object), sf_uid(b->object)) && a->refused == b->refused &&
           same_at(a, b, "/spec") && same_at(a, b, "/status/pool/size") &&
           same_at(a, b, "/status/pool/retiring") &&
           sf_equal(sf_annotation(a->object, SF_DRAINING_ANNOTATION),
                    sf_annotation(b->object, SF_DRAINING_ANNOTATION));
}

bool sf_reference_is_to(sf_value reference, const struct sf_resource *resource)
{
    char group[320];
    if (!sf_string_is(sf_member(reference, "kind"), resource->kind) ||
        !sf_json_copy_string(sf_member(reference, "apiVersion"), group, sizeof group))
        return false;
    char *slash = strchr(group, '/');
    *(slash ? slash : group) = '\0';
    return sf_same(group, resource->group);
}

/* Conflicts */

static bool is_older(const struct sf_ring *a, const struct sf_ring *b)
{
    char born[2][48];
    sf_json_copy_string(sf_get(a->object, "/metadata/creationTimestamp"), born[0], sizeof born[0]);
    sf_json_copy_string(sf_get(b->object, "/metadata/creationTimestamp"), born[1], sizeof born[1]);
    int order = strcmp(born[0], born[1]); /* the server writes them all alike, to the second */
    return order ? order < 0 : strcmp(a->name, b->name) < 0;
}

static bool labels_resource(const struct sf_ring *ring, const struct sf_ring_resource *resource)
{
    return sf_ring_owns(ring, resource->group, resource->plural) ||
           sf_ring_main(ring, resource->group, resource->plural) != NULL;
}

/* Two rings may both own a resource, since each child follows its one controller owner. */
static const struct sf_ring_resource *contested(const struct sf_ring *a, const struct sf_ring *b)
{
    for (size_t i = 0; i < a->resource_count; i++) {
        if (labels_resource(b, &a->resources[i]))
            return &a->resources[i];
    }
    return NULL;
}

sf_status sf_ring_check_conflict(const struct sf_ring *ring, const struct sf_ring *other,
                                 struct sf_error *err)
{
    if (!sf_same(ring->label_key, other->label_key) || !is_older(other, ring))
        return SF_OK;
    const struct sf_ring_resource *resource = contested(ring, other);
    if (!resource)
        resource = contested(other, ring);
    if (!resource)
        return SF_OK;
    return sf_fail(err, SF_ECONFLICT,
                   "the older ring %s already puts the label %s on %s; recreate this ring with "
                   "another labelKey",
                   other->name, ring->label_key, resource->plural);
}

/* Marks */

static void copy_annotation(sf_value value, char mark[SF_SHARD_NAME_CAPACITY])
{
    if (sf_is_set(value) && !sf_json_copy_string(value, mark, SF_SHARD_NAME_CAPACITY))
        memcpy(mark, SF_ASSIGNED_BY_HAND, sizeof SF_ASSIGNED_BY_HAND);
}

struct sf_marks sf_marks_of(const struct sf_ring *ring, sf_value metadata)
{
    static const char *const map_keys[] = {"labels", "annotations"};
    sf_value maps[2];
    sf_json_pick(metadata, 2, map_keys, maps);
    sf_value labels[2];
    sf_json_pick(maps[0], 2, (const char *const[]){ring->label_key, ring->drain_key}, labels);
    sf_value annotations[3];
    sf_json_pick(maps[1], 3,
                 (const char *const[]){ring->assigned_key, ring->load_key, ring->given_up_key},
                 annotations);

    struct sf_marks marks = {.given_up = sf_is_set(annotations[2])};
    sf_json_copy_string(labels[0], marks.shard, sizeof marks.shard);
    sf_json_copy_string(labels[1], marks.drain, sizeof marks.drain);
    copy_annotation(annotations[0], marks.assigned);
    copy_annotation(annotations[1], marks.load);
    return marks;
}

struct sf_marks sf_marks_make(const char *shard, const char *drain, const char *assigned)
{
    struct sf_marks marks = {0};
    snprintf(marks.shard, sizeof marks.shard, "%s", shard ? shard : "");
    snprintf(marks.drain, sizeof marks.drain, "%s", drain ? drain : "");
    snprintf(marks.assigned, sizeof marks.assigned, "%s", assigned ? assigned : "");
    return marks;
}

bool sf_marks_equal(const struct sf_marks *a, const struct sf_marks *b)
{
    return strcmp(a->shard, b->shard) == 0 && strcmp(a->drain, b->drain) == 0 &&
           strcmp(a->assigned, b->assigned) == 0 && strcmp(a->load, b->load) == 0;
}

const char *sf_marks_destination(const struct sf_marks *marks)
{
    return marks->drain[0] ? marks->drain : marks->shard;
}

struct sf_marks sf_marks_on_arrival(const struct sf_marks *marks)
{
    struct sf_marks arrived = sf_marks_make(sf_marks_destination(marks), NULL, marks->assigned);
    if (sf_marks_for_load(marks))
        memcpy(arrived.load, marks->load, sizeof arrived.load);
    return arrived;
}

bool sf_marks_for_load(const struct sf_marks *marks)
{
    return marks->load[0] && strcmp(marks->load, sf_marks_destination(marks)) == 0 &&
           strcmp(marks->load, marks->assigned) == 0;
}

bool sf_marks_hidden(const struct sf_marks *marks)
{
    return marks->drain[0] && strcmp(marks->drain, marks->shard) == 0;
}

bool sf_marks_pinned(const struct sf_marks *marks)
{
    return marks->shard[0] && strcmp(marks->assigned, sf_marks_destination(marks)) != 0;
}

bool sf_marks_are_pin(const struct sf_ring *ring, const struct sf_marks *marks)
{
    return sf_marks_pinned(marks) && (marks->assigned[0] || !ring->protocol->adopts_labels);
}
