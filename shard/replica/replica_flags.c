#include "shard/replica/replica_flags.h"

#include "base/alloc.h"
#include "base/text.h"

#include <string.h>

#define AT(field) offsetof(struct sf_replica_settings, field)

enum {
    MAX_RATE = 1000000
};

const struct sf_flag sf_replica_flags[] = {
    {"shard-label-selector", SF_FLAG_STRING, AT(selector_text), "SELECTOR",
     .help = "reconcile only the objects that match; without it, all",
     .alias = "watch-label-selector"},
    {"ring", SF_FLAG_STRING, AT(ring), "NAME",
     .help = "join this ShardRing; the selector must then be <labelKey>=<shard>"},
    {"pool", SF_FLAG_BOOL, AT(pool),
     .help = "in place of a selector: wait as a spare, and take any shard of the ring's pool that "
             "has no leader"},
    {"dedicated", SF_FLAG_BOOL, AT(dedicated),
     .help = "take only the tenants that the ring gives this shard, and run no singleton"},
    {"namespace", SF_FLAG_STRINGS, AT(namespaces), "NAMESPACE", .alias = "n",
     .help = "watch only here; without it, everywhere"},
    {"leader-elect", SF_FLAG_BOOL, AT(leader_elect), NULL, "true",
     "elect the shard's leader on a Lease; may be false only without a ring"},
    {"leader-election-id", SF_FLAG_STRING, AT(lease_name), "NAME",
     .help = "the Lease, without a ring; by default made from the controllers, the selector and "
             "the namespaces"},
    {"max-concurrent-reconciles", SF_FLAG_INT, AT(tuning.max_concurrent_reconciles), "N", "5",
     "workers for each controller; 0 means the default", .max = SF_MAX_CONCURRENCY},
    {"concurrency", SF_FLAG_STRINGS, AT(tuning.concurrency), "NAME=N",
     .help = "one controller's workers; 0 inherits"},
    {"max-reconcile-rate", SF_FLAG_NUMBER, AT(tuning.max_reconcile_rate), "N", "0",
     "reconciles started in a second, by all controllers together; 0 is no limit", .max = MAX_RATE},
    {"max-reconciles-per-tenant", SF_FLAG_INT, AT(tuning.max_per_tenant), "N", "0",
     "workers of a controller that one tenant may hold; 0 is all, and for Workspaces all but one",
     .max = SF_MAX_CONCURRENCY},
    {"tenant-label", SF_FLAG_STRING, AT(tenant_label), "KEY",
     .help = "without a ring, the label that names the tenant, on the Namespace or else on the "
             "object; by default the tenant is the namespace"},
    {"debounce", SF_FLAG_DURATION, AT(tuning.debounce_ms), "DURATION", "0s",
     "reconcile an object once its changes have paused for this long"},
    {"debounce-max", SF_FLAG_DURATION, AT(tuning.debounce_max_ms), "DURATION",
     .help = "the longest that changes can put a reconcile off; by default ten times the debounce"},
    {"kube-api-qps", SF_FLAG_NUMBER, AT(budget.qps), "N", "50",
     "requests to the API server in a second; 0 is no limit", .max = MAX_RATE},
    {"kube-api-burst", SF_FLAG_INT, AT(budget.burst), "N", "100",
     "requests that may go at once after a quiet spell", .min = 1, .max = MAX_RATE},
    {"kube-api-budget-scope", SF_FLAG_CHOICE, AT(budget.scope), "SCOPE", "process",
     "what shares one budget", .choices = (const char *const[]){"kind", "process", "fleet", NULL}},
    {"redis-url", SF_FLAG_STRING, AT(budget.redis_url), "URL",
     .help = "where the fleet's budget is kept; also $SHARDFLEET_REDIS_URL"},
    {"graceful-shutdown-timeout", SF_FLAG_DURATION, AT(tuning.graceful_shutdown_ms), "DURATION",
     "30s", "how long running reconciles may go on after SIGTERM before they are cancelled"},
    {0},
};

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static sf_status settle_namespaces(struct sf_strings *namespaces, struct sf_error *err)
{
    if (namespaces->count)
        qsort((void *)namespaces->items, namespaces->count, sizeof(char *), by_text);
    size_t kept = 0;
    for (size_t i = 0; i < namespaces->count; i++) {
        const char *name = namespaces->items[i];
        if (!sf_is_dns_label(name))
            return sf_fail(err, SF_EINVAL,
                           "--namespace: \"%s\" cannot name a namespace; repeat the flag for each",
                           name);
        if (!kept || !sf_same(namespaces->items[kept - 1], name))
            namespaces->items[kept++] = name;
    }
    namespaces->count = kept;
    return SF_OK;
}

static const char *find_fault_in_ring(const struct sf_replica_settings *settings)
{
    if (!sf_is_dns_label(settings->ring))
        return "--ring: a ring's name is a DNS label, such as \"terraform\"";
    if (settings->pool && !sf_is_empty(settings->selector_text))
        return "--pool cannot be used with --shard-label-selector: the pool chooses the shard";
    if (settings->pool && settings->dedicated)
        return "--dedicated cannot be used with --pool; give the shard tenants in the ring's "
               "spec.shards";
    if (!settings->pool && sf_is_empty(sf_selector_only_value(settings->selector)))
        return "--ring needs a --shard-label-selector of the form <labelKey>=<shard>, or --pool";
    if (!settings->leader_elect)
        return "--leader-elect cannot be false with --ring: the Lease is how a shard joins it";
    if (settings->lease_name)
        return "--leader-election-id cannot be used with --ring, which names the Lease itself";
    if (settings->tenant_label)
        return "--tenant-label cannot be used with --ring; set the ring's spec.tenantLabel";
    return NULL;
}

static const char *find_fault_alone(const struct sf_replica_settings *settings)
{
    if (settings->pool)
        return "--pool needs --ring, whose spec.pool says how many shards there are";
    if (settings->dedicated)
        return "--dedicated needs --ring, which says whose tenants the shard takes";
    if (settings->lease_name && !sf_is_dns_subdomain(settings->lease_name))
        return "--leader-election-id: use lower-case letters, digits, \"-\" and \".\"";
    if (settings->tenant_label && !sf_is_label_key(settings->tenant_label))
        return "--tenant-label: give a label key, such as \"example.com/team\"";
    return NULL;
}

sf_status sf_replica_settings_settle(struct sf_replica_settings *settings, struct sf_error *err)
{
    if (!settings->budget.redis_url && !sf_is_empty(getenv("SHARDFLEET_REDIS_URL")))
        settings->budget.redis_url = getenv("SHARDFLEET_REDIS_URL");
    if (sf_selector_parse(settings->selector_text, &settings->selector, err) != SF_OK)
        return sf_wrap(err, "--shard-label-selector");
    const char *fault = settings->ring ? find_fault_in_ring(settings) : find_fault_alone(settings);
    if (fault)
        return sf_fail(err, SF_EINVAL, "%s", fault);
    sf_status status = settle_namespaces(&settings->namespaces, err);
    return status ? status : sf_runtime_check(&settings->runtime, err);
}
