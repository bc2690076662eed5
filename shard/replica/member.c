#include "shard/replica/member.h"

#include "base/alloc.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/budget.h"
#include "kube/informer.h"

enum {
    /* A ring that is installed together with its shards may be a moment behind them. */
    JOIN_PATIENCE_MS = 5000
};

struct sf_member {
    struct sf_member_options options;
    struct sf_arena arena;
    struct sf_shard self;
    struct sf_informer *rings;
    struct sf_timer give_up;
    struct sf_error obstacle; /* to joining */

    /* Once it has joined. */
    struct sf_view *view;
    struct sf_view_listener listener;
    struct sf_seat seat;
};

static void give_up(void *user)
{
    struct sf_member *member = user;
    sf_timer_stop(&member->give_up);
    sf_informer_free(member->rings);
    member->rings = NULL;
    member->options.failed(member->options.user, &member->obstacle);
}

static void be_patient(struct sf_member *member)
{
    if (!sf_timer_is_set(&member->give_up))
        sf_timer_after(&member->give_up, JOIN_PATIENCE_MS);
}

static sf_status check_selector(const struct sf_member *member, const struct sf_ring *ring,
                                struct sf_error *err)
{
    const char *shard = member->self.name;
    if (sf_is_empty(shard) ||
        !sf_same(sf_selector_key(member->options.settings->selector, 0), ring->label_key))
        return sf_fail(err, SF_EINVAL, "--shard-label-selector must be %s=<shard>",
                       ring->label_key);
    struct sf_arena arena = {0};
    const struct sf_lease_name *lease;
    bool has_lease = sf_ring_leases_of(ring, shard, &arena, &lease);
    sf_arena_clear(&arena);
    if (!has_lease)
        return sf_fail(err, SF_EINVAL,
                       "the shard %s cannot name a Lease; use lower-case letters, digits and -",
                       shard);
    return SF_OK;
}

static sf_status check_ring(const struct sf_member *member, const struct sf_ring *ring,
                            struct sf_error *err)
{
    if (!ring->protocol->joinable)
        return sf_fail(err, SF_EINVAL,
                       "it is for controllers of another protocol; join one of protocol Native");
    if (!member->options.settings->pool && check_selector(member, ring, err) != SF_OK)
        return SF_EINVAL;
    const struct sf_ring *joined = member->view ? sf_view_ring(member->view) : ring;
    if (!sf_same(ring->lease_namespace, joined->lease_namespace))
        return sf_fail(err, SF_EINVAL, "it was recreated with another leaseNamespace; restart");
    if (!sf_same(ring->label_key, joined->label_key))
        return sf_fail(err, SF_EINVAL, "it was recreated with another labelKey; restart");
    return SF_OK;
}

static void on_view_changed(void *user, enum sf_view_change change)
{
    const struct sf_member *member = user;
    const struct sf_roster *roster = sf_view_roster(member->view);
    size_t live =
        sf_roster_count(roster, SF_SHARD_LIVE) + sf_roster_count(roster, SF_SHARD_STOPPING);
    if (change == SF_VIEW_SHARDS && member->options.budget)
        sf_budget_set_shards(member->options.budget, live ? live : 1);
}

static void join(struct sf_member *member, struct sf_ring *ring)
{
    sf_timer_stop(&member->give_up);
    member->view = sf_view_start(&(struct sf_view_options){.kube = member->options.kube}, ring);
    member->listener = (struct sf_view_listener){on_view_changed, member};
    sf_view_listen(member->view, &member->listener);

    member->seat = sf_ring_seat(member->view, &member->self, &member->arena);
    SF_INFO("joined ring", "ring", ring->name, "shard",
            member->self.name[0] ? member->self.name : NULL);
    member->options.joined(member->options.user, &member->seat);
}

static void on_ring(void *user, const struct sf_change *change)
{
    struct sf_member *member = user;
    if (!change->after) {
        SF_WARN("the ring was deleted; carrying on with its last version", "ring",
                member->options.settings->ring);
        return;
    }
    struct sf_ring *ring = NULL;
    struct sf_error *err = &member->obstacle;
    if (sf_ring_parse(change->after, &ring, err) != SF_OK && member->view) {
        if (!change->before || sf_generation(change->before) != sf_generation(change->after))
            SF_WARN("ignoring an edit to the ring", "ring", member->options.settings->ring, "error",
                    err->message);
        return;
    }
    if (ring && ring->refused && !(member->view && sf_view_ring(member->view)->refused))
        SF_WARN("reconciling nothing while the ring is refused; its status says why", "ring",
                ring->name);
    if (!ring || check_ring(member, ring, err) != SF_OK) {
        sf_ring_free(ring);
        sf_wrap(err, "ring %s", member->options.settings->ring);
        give_up(member);
    } else if (member->view) {
        sf_view_update(member->view, ring);
    } else if (member->options.settings->pool && !ring->pool.shards) {
        sf_fail(err, SF_EINVAL,
                "ring %s has no pool; set its spec.pool.shards, or give this replica a "
                "--shard-label-selector in place of --pool",
                ring->name);
        sf_ring_free(ring);
        be_patient(member);
    } else {
        join(member, ring);
    }
}

static void on_synced(void *user)
{
    struct sf_member *member = user;
    if (member->view || sf_informer_count(member->rings))
        return;
    sf_fail(&member->obstacle, SF_ENOTFOUND,
            "there is no ShardRing named %s; create it, or correct --ring",
            member->options.settings->ring);
    be_patient(member);
}

static void on_failed(void *user, const struct sf_error *err)
{
    struct sf_member *member = user;
    if (member->view) {
        SF_WARN("cannot watch the ring", "ring", member->options.settings->ring, "error",
                err->message);
        return;
    }
    member->obstacle = *err;
    if (sf_is_transient(err->code) || err->code == SF_ENOTINSTALLED)
        be_patient(member);
    else
        give_up(member);
}

static const char *join_namespaces(struct sf_member *member)
{
    struct sf_strings namespaces = member->options.settings->namespaces;
    if (!namespaces.count)
        return NULL;
    struct sf_buf list = {0};
    for (size_t i = 0; i < namespaces.count; i++)
        sf_buf_printf(&list, "%s%s", i ? "," : "", namespaces.items[i]);
    return sf_arena_keep(&member->arena, sf_buf_take(&list), free);
}

struct sf_member *sf_member_start(const struct sf_member_options *options)
{
    const struct sf_replica_settings *settings = options->settings;
    struct sf_member *member = SF_NEW(struct sf_member);
    member->options = *options;
    member->self = (struct sf_shard){
        .name = settings->pool ? "" : sf_selector_only_value(settings->selector),
        .dedicated = settings->dedicated,
        .namespaces = join_namespaces(member),
        .wrapped = options->wrapped,
    };
    sf_timer_init(&member->give_up, sf_kube_loop(options->kube), give_up, member);

    struct sf_informer_options watch = {
        .resource = &sf_shardrings,
        .field_selector = sf_arena_format(&member->arena, "metadata.name=%s", settings->ring),
        .changed = on_ring,
        .synced = on_synced,
        .failed = on_failed,
        .user = member,
    };
    member->rings = sf_informer_start(options->kube, &watch);
    return member;
}

void sf_member_free(struct sf_member *member)
{
    if (!member)
        return;
    sf_timer_stop(&member->give_up);
    sf_informer_free(member->rings);
    sf_view_free(member->view);
    sf_arena_clear(&member->arena);
    free(member);
}
