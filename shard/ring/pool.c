#include "shard/ring/pool.h"

#include "base/duration.h"
#include "base/json.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAME_PREFIX "shard-"

enum {
    DEFAULT_SPARES = 1,
    DEFAULT_TARGET_WAIT_MS = 5000,
};

/* Parsing */

/* Leaves `count` alone if the field is absent. */
static sf_status parse_count(sf_value parent, const char *key, int64_t least, int64_t *count,
                             struct sf_error *err)
{
    sf_value value = sf_member(parent, key);
    if (!sf_is_set(value))
        return SF_OK;
    *count = sf_to_int(value, -1);
    if (*count < least || *count > SF_MAX_POOL_SHARDS)
        return sf_fail(err, SF_EINVAL, "%s must be from %" PRId64 " to %d", key, least,
                       SF_MAX_POOL_SHARDS);
    return SF_OK;
}

static sf_status parse_autoscale(sf_value json, struct sf_arena *arena, struct sf_ring_pool *pool,
                                 struct sf_error *err)
{
    pool->autoscales = sf_is_set(json);
    pool->min = 1;
    pool->max = SF_MAX_POOL_SHARDS;
    pool->target_wait_ms = DEFAULT_TARGET_WAIT_MS;
    if (parse_count(json, "min", 1, &pool->min, err) ||
        parse_count(json, "max", pool->min, &pool->max, err))
        return SF_EINVAL;
    const char *wait = sf_json_string(arena, sf_member(json, "targetWait"));
    if (wait && sf_duration_parse(wait, &pool->target_wait_ms, err))
        return sf_wrap(err, "targetWait");
    if (pool->target_wait_ms == 0)
        return sf_fail(err, SF_EINVAL, "targetWait must be more than 0");
    return SF_OK;
}

static sf_status parse_target(sf_value json, sf_value lease_namespace, struct sf_arena *arena,
                              struct sf_scale_target *target, struct sf_error *err)
{
    if (!sf_is_set(json))
        return SF_OK;
    sf_value namespace_name = sf_member(json, "namespace");
    *target = (struct sf_scale_target){
        .api_version = sf_json_string(arena, sf_member(json, "apiVersion")),
        .kind = sf_json_string(arena, sf_member(json, "kind")),
        .namespace_name =
            sf_json_string(arena, sf_is_set(namespace_name) ? namespace_name : lease_namespace),
        .name = sf_json_string(arena, sf_member(json, "name")),
    };
    if (sf_is_empty(target->api_version))
        target->api_version = "apps/v1";
    if (sf_is_empty(target->kind) || sf_is_empty(target->name) ||
        sf_is_empty(target->namespace_name))
        return sf_fail(err, SF_EINVAL, "scaleTargetRef must have a kind and a name");
    return SF_OK;
}

static void parse_status(sf_value json, struct sf_arena *arena, struct sf_ring_pool *pool)
{
    pool->observed_shards =
        sf_min(sf_max(sf_to_int(sf_member(json, "size"), 0), 0), SF_MAX_POOL_SHARDS);
    sf_value names = sf_member(json, "retiring");
    int64_t *retiring = sf_arena_alloc(arena, sf_count(names), sizeof *retiring);
    SF_EACH (name, names) {
        const char *shard = sf_json_string(arena, name.value);
        if (shard && sf_pool_index(shard) >= 0)
            retiring[pool->retiring_count++] = sf_pool_index(shard);
    }
    pool->retiring = retiring;
}

sf_status sf_ring_pool_parse(const sf_object *ring, struct sf_arena *arena,
                             struct sf_ring_pool *pool, struct sf_error *err)
{
    *pool = (struct sf_ring_pool){0};
    sf_value spec = sf_get(ring, "/spec/pool");
    if (!sf_is_set(spec))
        return SF_OK;
    parse_status(sf_get(ring, "/status/pool"), arena, pool);
    if (parse_autoscale(sf_member(spec, "autoscale"), arena, pool, err))
        return sf_wrap(err, "spec.pool.autoscale");

    pool->is_sized = sf_is_set(sf_member(spec, "shards"));
    pool->shards = pool->observed_shards ? pool->observed_shards : pool->min;
    pool->spares = DEFAULT_SPARES;
    if (parse_count(spec, "shards", 1, &pool->shards, err) ||
        parse_count(spec, "spares", 0, &pool->spares, err) ||
        parse_target(sf_member(spec, "scaleTargetRef"), sf_get(ring, "/spec/leaseNamespace"), arena,
                     &pool->target, err))
        return sf_wrap(err, "spec.pool");
    return SF_OK;
}

/* Names */

struct sf_pool_shard_name sf_pool_shard_name(int64_t index)
{
    struct sf_pool_shard_name name;
    snprintf(name.text, sizeof name.text, NAME_PREFIX "%" PRId64, index);
    return name;
}

int64_t sf_pool_index(const char *shard)
{
    if (!sf_has_prefix(shard, NAME_PREFIX))
        return -1;
    const char *digits = shard + strlen(NAME_PREFIX);
    char *end;
    int64_t index = strtoll(digits, &end, 10);
    bool is_plain = digits[0] == '0' ? !digits[1] : digits[0] >= '1' && digits[0] <= '9' && !*end;
    return is_plain && index < SF_MAX_POOL_SHARDS ? index : -1;
}

/* Questions */

bool sf_pool_has_shed(const struct sf_ring_pool *pool, const char *shard)
{
    return pool->shards && sf_pool_index(shard) >= pool->shards;
}

bool sf_pool_needs_leader(const struct sf_ring_pool *pool, const char *shard)
{
    int64_t index = sf_pool_index(shard);
    for (size_t i = 0; i < pool->retiring_count; i++) {
        if (pool->retiring[i] == index)
            return true;
    }
    return index >= 0 && index < sf_max(pool->shards, pool->observed_shards);
}

int64_t sf_pool_extent(const struct sf_ring_pool *pool)
{
    int64_t extent = sf_max(pool->shards, pool->observed_shards);
    for (size_t i = 0; i < pool->retiring_count; i++)
        extent = sf_max(extent, pool->retiring[i] + 1);
    return extent;
}
