#include "shard/wrap/wrap_flags.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>

#define AT(field) offsetof(struct sf_wrap_settings, field)

enum {
    MAX_RATE = 1000000
};

const struct sf_flag sf_wrap_flags[] = {
    {"shard-label-selector", SF_FLAG_STRING, AT(replica.selector_text), "SELECTOR",
     .help = "show the command only the objects that match", .alias = "watch-label-selector"},
    {"ring", SF_FLAG_STRING, AT(replica.ring), "NAME",
     .help = "join this ShardRing; the selector must then be <labelKey>=<shard>"},
    {"pool", SF_FLAG_BOOL, AT(replica.pool),
     .help = "in place of a selector: wait as a spare, and take any shard of the ring's pool that "
             "has no leader"},
    {"controller-lease", SF_FLAG_STRINGS, AT(lease_names), "NAMESPACE/NAME",
     .help = "the Lease of the command's own leader election. Each shard gets one in its place, "
             "and waits for an unsharded installation to let go of this one"},
    {"controller-metrics-url", SF_FLAG_STRING, AT(urls[SF_ASK_METRICS]), "URL",
     .help = "the command's controller-runtime metrics, which show when it is idle"},
    {"max-idle-wait", SF_FLAG_DURATION, AT(idle_wait_ms), "DURATION", "1m",
     "how long handoffs wait for an idle moment before the command is restarted all the same"},
    {"controller-liveness-url", SF_FLAG_STRING, AT(urls[SF_ASK_LIVENESS]), "URL",
     .help = "while the command runs, /healthz fails if this does"},
    {"controller-readiness-url", SF_FLAG_STRING, AT(urls[SF_ASK_READINESS]), "URL",
     .help = "while the command runs, /readyz fails if this does"},
    {"controller-startup-timeout", SF_FLAG_DURATION, AT(startup_ms), "DURATION", "1m",
     "how long after each start of the command those two may fail before their first success"},
    {"graceful-shutdown-timeout", SF_FLAG_DURATION, AT(replica.tuning.graceful_shutdown_ms),
     "DURATION", "30s", "how long the command has to exit after SIGTERM, before it is killed"},
    {"allow-cross-shard-writes", SF_FLAG_BOOL, AT(allows_cross_shard_writes),
     .help = "let the command change and delete other shards' main objects, but not their status, "
             "as Flux does with those in its sources"},
    {"resource", SF_FLAG_STRINGS, AT(resource_names), "PLURAL.GROUP",
     .help = "without a ring, a resource that the selector applies to; without it, all"},
    {"leader-election-id", SF_FLAG_STRING, AT(replica.lease_name), "NAME",
     .help = "the shard's Lease, without a ring; by default made from the command's name, the "
             "selector and the namespaces"},
    {"dedicated", SF_FLAG_BOOL, AT(replica.dedicated),
     .help = "take only the tenants that the ring gives this shard"},
    {"namespace", SF_FLAG_STRINGS, AT(replica.namespaces), "NAMESPACE", .alias = "n",
     .help = "the command watches only here; without it, everywhere"},
    {"kube-api-qps", SF_FLAG_NUMBER, AT(replica.budget.qps), "N", "0",
     "the command's requests and the shard's own, in a second; 0 is no limit", .max = MAX_RATE},
    {"kube-api-burst", SF_FLAG_INT, AT(replica.budget.burst), "N", "100",
     "how many of those may go at once", .min = 1, .max = MAX_RATE},
    {"kube-api-budget-scope", SF_FLAG_CHOICE, AT(replica.budget.scope), "SCOPE", "process",
     "what shares that limit", .choices = (const char *const[]){"kind", "process", "fleet", NULL}},
    {"redis-url", SF_FLAG_STRING, AT(replica.budget.redis_url), "URL",
     .help = "the Redis of a fleet's limit; also $SHARDFLEET_REDIS_URL"},
    {0},
};

/* Splits a copy of `text` at the first `separator`. `rest` gets "" if there is none. */
static const char *split(struct sf_arena *arena, const char *text, const char *separator,
                         const char **rest)
{
    char *after = sf_arena_strdup(arena, text);
    const char *first = strsep(&after, separator);
    *rest = after ? after : "";
    return first;
}

static const char *lease_suffix(struct sf_wrap_settings *settings)
{
    const struct sf_replica_settings *replica = &settings->replica;
    if (replica->pool) /* the longest, until it has a shard */
        return sf_arena_strdup(&settings->arena, sf_pool_shard_name(SF_MAX_POOL_SHARDS - 1).text);
    if (replica->ring)
        return sf_selector_only_value(replica->selector);
    const char *selector = sf_selector_text(replica->selector);
    uint64_t hash = sf_hash_text(selector, 0);
    for (size_t i = 0; i < replica->namespaces.count; i++) {
        const char *name = replica->namespaces.items[i];
        hash = sf_hash_text(name, hash);
    }
    return sf_arena_format(&settings->arena, "%016" PRIx64, hash);
}

void sf_wrap_settings_name_leases(struct sf_wrap_settings *settings, const char *suffix)
{
    for (size_t i = 0; i < settings->lease_names.count; i++) {
        struct sf_lease_alias *lease = &settings->leases[i];
        sf_arena_release(&settings->arena, lease->shard_name);
        lease->shard_name = sf_arena_format(&settings->arena, "%s-%s", lease->name, suffix);
    }
}

static sf_status settle_leases(struct sf_wrap_settings *settings, struct sf_error *err)
{
    struct sf_arena *arena = &settings->arena;
    settings->leases =
        sf_arena_alloc(arena, settings->lease_names.count + 1, sizeof *settings->leases);
    for (size_t i = 0; i < settings->lease_names.count; i++) {
        const char *text = settings->lease_names.items[i];
        struct sf_lease_alias *lease = &settings->leases[i];
        lease->namespace_name = split(arena, text, "/", &lease->name);
        lease->shard_name = sf_arena_format(arena, "%s-%s", lease->name, lease_suffix(settings));
        if (!sf_is_dns_label(lease->namespace_name) || !sf_is_dns_subdomain(lease->name))
            return sf_fail(err, SF_EINVAL,
                           "--controller-lease: \"%s\" is not NAMESPACE/NAME, as in "
                           "flux-system/source-controller-leader-election",
                           text);
        if (!sf_is_dns_subdomain(lease->shard_name))
            return sf_fail(err, SF_EINVAL,
                           "--controller-lease: %s cannot name this shard's Lease; give the shard "
                           "a short name of lower-case letters, digits and -",
                           lease->shard_name);
    }
    return SF_OK;
}

/* With no ring to say which owns which, each may own any. */
static sf_status settle_resources(struct sf_wrap_settings *settings, struct sf_error *err)
{
    size_t count = settings->resource_names.count;
    if (count && settings->replica.ring)
        return sf_fail(err, SF_EINVAL,
                       "--resource cannot be used with --ring; list it in the ring's resources");
    struct sf_ring_resource *listed = sf_arena_alloc(&settings->arena, count + 1, sizeof *listed);
    for (size_t i = 0; i < count; i++) {
        const char *text = settings->resource_names.items[i];
        listed[i] = (struct sf_ring_resource){.owns = listed, .owns_count = count};
        listed[i].plural = split(&settings->arena, text, ".", &listed[i].group);
        if (!sf_is_dns_label(listed[i].plural) || !sf_is_dns_subdomain(text))
            return sf_fail(err, SF_EINVAL,
                           "--resource: \"%s\" is not a lower-case plural with its group, as in "
                           "deployments.apps or pods; repeat the flag for each",
                           text);
    }
    settings->listed = (struct sf_ring){.resources = listed, .resource_count = count};
    return SF_OK;
}

static sf_status check_urls(const struct sf_wrap_settings *settings, struct sf_error *err)
{
    for (const struct sf_flag *flag = sf_wrap_flags; flag->name; flag++) {
        if (!sf_has_prefix(flag->name, "controller-") || !sf_has_suffix(flag->name, "-url"))
            continue;
        const char *url = settings->urls[(flag->offset - AT(urls)) / sizeof(char *)];
        if (url && !sf_has_prefix(url, "http://") && !sf_has_prefix(url, "https://"))
            return sf_fail(err, SF_EINVAL,
                           "--%s: \"%s\" is not a URL such as http://127.0.0.1:8080/PATH",
                           flag->name, url);
    }
    return SF_OK;
}

/* Many a controller's binary is called "manager", so the name of its Lease says more. */
static const char *name_program(struct sf_wrap_settings *settings)
{
    const char *slash = strrchr(settings->command[0], '/');
    const char *name = slash ? slash + 1 : settings->command[0];
    char *program = sf_arena_format(&settings->arena, "wrap-%.40s",
                                    settings->lease_names.count ? settings->leases[0].name : name);
    for (char *c = program; *c; c++)
        *c = isalnum((unsigned char)*c) ? (char)tolower((unsigned char)*c) : '-';
    return program;
}

sf_status sf_wrap_settings_settle(struct sf_wrap_settings *settings, struct sf_strings command,
                                  struct sf_error *err)
{
    struct sf_replica_settings *replica = &settings->replica;
    replica->leader_elect = true;
    if (sf_replica_settings_settle(replica, err) || settle_leases(settings, err) ||
        settle_resources(settings, err) || check_urls(settings, err))
        return err->code;
    if (replica->budget.scope == SF_SCOPE_FLEET && replica->budget.qps <= 0)
        return sf_fail(err, SF_EINVAL, "--kube-api-budget-scope=fleet needs --kube-api-qps");

    settings->command = sf_arena_alloc(&settings->arena, command.count + 1, sizeof(char *));
    for (size_t i = 0; i < command.count; i++)
        settings->command[i] = sf_arena_strdup(&settings->arena, command.items[i]);
    settings->program = name_program(settings);
    return SF_OK;
}

void sf_wrap_settings_clear(struct sf_wrap_settings *settings)
{
    sf_selector_free(settings->replica.selector);
    sf_arena_clear(&settings->arena);
}
