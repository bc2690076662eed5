#include "shard/replica/seating.h"

#include "base/alloc.h"
#include "base/usage.h"
#include "shard/replica/pool_member.h"

/* The budget that the flags ask for, named after the ring if there is one. */
static sf_status open_budget(struct sf_seating *seating, struct sf_error *err)
{
    const struct sf_replica_settings *settings = seating->settings;
    struct sf_budget_options options = settings->budget;
    char *fleet = sf_solo_fleet_name(seating->program);
    char *lease = sf_solo_lease_name(seating->program, settings->selector, settings->namespaces);
    options.fleet = settings->ring ? settings->ring : fleet;
    options.shard = settings->ring ? sf_manager_shard_name(settings->selector) : lease;
    struct sf_pool_shard_name first = sf_pool_shard_name(0);
    if (settings->pool)
        options.shard = first.text;
    sf_status status = sf_budget_new(seating->runtime.loop, &options, &seating->budget, err);
    free(fleet);
    free(lease);
    return status;
}

int sf_seating_open(struct sf_seating *seating, const char *name, struct sf_error *err)
{
    const struct sf_replica_settings *settings = seating->settings;
    struct sf_runtime *runtime = &seating->runtime;
    if (sf_runtime_open(runtime, name, &settings->cluster, &settings->runtime, err) != SF_OK)
        return runtime->cluster && err->code == SF_EINVAL ? SF_EXIT_USAGE : SF_EXIT_FAILURE;
    if (open_budget(seating, err) != SF_OK)
        return SF_EXIT_USAGE;
    seating->kube = sf_kube_new(runtime->loop, runtime->cluster, name, seating->budget);
    return 0;
}

static void on_joined(void *user, const struct sf_seat *seat)
{
    struct sf_seating *seating = user;
    if (seating->stopping)
        return;
    if (seating->settings->pool)
        seating->pool_member = sf_pool_member_start(&(struct sf_pool_member_options){
            &seating->runtime, seating->budget, seating->settings->runtime.lease_timing, *seat,
            seating->occupant});
    else
        seating->occupant.sit(seating->occupant.user, seat);
}

static void on_failed(void *user, const struct sf_error *err)
{
    const struct sf_seating *seating = user;
    seating->occupant.failed(seating->occupant.user, err);
}

void sf_seating_start(struct sf_seating *seating)
{
    struct sf_member_options options = {
        .kube = seating->kube,
        .budget = seating->budget,
        .settings = seating->settings,
        .wrapped = seating->wrapped,
        .joined = on_joined,
        .failed = on_failed,
        .user = seating,
    };
    if (seating->settings->ring)
        seating->member = sf_member_start(&options);
    else
        seating->solo = sf_solo_start(seating->program, &options, seating->runtime.lease_namespace);
}

void sf_seating_left(struct sf_seating *seating)
{
    sf_pool_member_left(seating->pool_member);
}

void sf_seating_stop(struct sf_seating *seating)
{
    seating->stopping = true;
    if (seating->pool_member)
        sf_pool_member_stop(seating->pool_member);
}

void sf_seating_close(struct sf_seating *seating)
{
    sf_pool_member_free(seating->pool_member);
    sf_member_free(seating->member);
    sf_solo_free(seating->solo);
    sf_kube_free(seating->kube);
    if (seating->budget)
        sf_budget_free(seating->budget);
    sf_runtime_close(&seating->runtime);
}

const char *sf_seating_why_unready(const struct sf_seating *seating, const char *loading)
{
    if (seating->stopping)
        return "shutting down";
    const struct sf_owner *owner = seating->occupant.owner(seating->occupant.user);
    if (owner && sf_owner_why_unable(owner))
        return sf_owner_why_unable(owner);
    if (!seating->pool_member)
        return loading;
    /* It stays ready from seat to seat, as a Deployment that shrinks removes unready pods first. */
    if (sf_pool_member_has_started(seating->pool_member))
        return NULL;
    return loading ? loading : "waiting for its watches, and for the ring's Leases";
}
