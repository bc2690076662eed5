#include "shard/replica/member.h"

#include "base/alloc.h"
#include "base/json.h"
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

static sf_status check_ring(struct sf_member *member, const struct sf_ring *ring,
                            struct sf_error *err)
{
    if (!ring->protocol->joinable)
        return sf_fail(err, SF_EINVAL,
                       "it is for controllers of another protocol; join one of protocol Native");
    const char *shard = member->self.name;
    if (sf_is_empty(shard) ||
        !sf_same(sf_selector_key(member->options.selector, 0), ring->label_key))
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
    if (member->view &&
        !sf_same(ring->lease_namespace, sf_view_ring(member->view)->lease_namespace))
        return sf_fail(err, SF_EINVAL, "it was recreated with another leaseNamespace; restart");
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

    const struct sf_shard *self = &member->self;
    sf_doc *labels = sf_json_doc(&member->arena);
    sf_set_entry(labels, "", SF_LEASE_RING_LABEL, ring->name);
    sf_set_entry(labels, "", SF_LEASE_SHARD_LABEL, self->name);
    /* Null removes what a replica with other flags left there. */
    sf_doc *annotations = sf_json_doc(&member->arena);
    sf_set_entry(annotations, "", SF_LEASE_DEDICATED_ANNOTATION, self->dedicated ? "true" : NULL);
    sf_set_entry(annotations, "", SF_LEASE_NAMESPACES_ANNOTATION, self->namespaces);
    sf_set_entry(annotations, "", SF_LEASE_WRAPPED_ANNOTATION, self->wrapped ? "true" : NULL);

    const struct sf_lease_name *lease;
    sf_ring_leases_of(ring, self->name, &member->arena, &lease);
    struct sf_seat seat = {
        .lease_namespace = lease->namespace_name,
        .lease_name = lease->name,
        .lease_labels = sf_doc_value(labels),
        .lease_annotations = sf_doc_value(annotations),
        .territory = {member->view, self},
    };
    SF_INFO("joined ring", "ring", ring->name, "shard", self->name);
    member->options.joined(member->options.user, &seat);
}

static void on_ring(void *user, const struct sf_change *change)
{
    struct sf_member *member = user;
    if (!change->after) {
        SF_WARN("the ring was deleted; carrying on with its last version", "ring",
                member->options.ring);
        return;
    }
    struct sf_ring *ring = NULL;
    struct sf_error *err = &member->obstacle;
    if (sf_ring_parse(change->after, &ring, err) != SF_OK && member->view) {
        if (!change->before || sf_generation(change->before) != sf_generation(change->after))
            SF_WARN("ignoring an edit to the ring", "ring", member->options.ring, "error",
                    err->message);
        return;
    }
    if (ring && ring->refused && !(member->view && sf_view_ring(member->view)->refused))
        SF_WARN("reconciling nothing while the ring is refused; its status says why", "ring",
                ring->name);
    if (!ring || check_ring(member, ring, err) != SF_OK) {
        sf_ring_free(ring);
        sf_wrap(err, "ring %s", member->options.ring);
        give_up(member);
    } else if (member->view) {
        sf_view_update(member->view, ring);
    } else {
        join(member, ring);
    }
}

static void on_synced(void *user)
{
    struct sf_member *member = user;
    if (member->view)
        return;
    sf_fail(&member->obstacle, SF_ENOTFOUND,
            "there is no ShardRing named %s; create it, or correct --ring", member->options.ring);
    be_patient(member);
}

static void on_failed(void *user, const struct sf_error *err)
{
    struct sf_member *member = user;
    if (member->view) {
        SF_WARN("cannot watch the ring", "ring", member->options.ring, "error", err->message);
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
    if (!member->options.namespace_count)
        return NULL;
    struct sf_buf list = {0};
    for (size_t i = 0; i < member->options.namespace_count; i++)
        sf_buf_printf(&list, "%s%s", i ? "," : "", member->options.namespaces[i]);
    return sf_arena_keep(&member->arena, sf_buf_take(&list), free);
}

static sf_value keep_value(struct sf_arena *arena, sf_value value)
{
    return (sf_value){sf_arena_keep(arena, sf_strndup(value.json, value.size), free), value.size};
}

struct sf_seat sf_seat_copy(const struct sf_seat *seat, struct sf_arena *arena)
{
    return (struct sf_seat){
        .lease_namespace = sf_arena_strdup(arena, seat->lease_namespace),
        .lease_name = sf_arena_strdup(arena, seat->lease_name),
        .lease_labels = keep_value(arena, seat->lease_labels),
        .lease_annotations = keep_value(arena, seat->lease_annotations),
        .territory = seat->territory,
    };
}

struct sf_member_options sf_member_options_of(const struct sf_replica_settings *settings,
                                              struct sf_kube *kube, struct sf_budget *budget)
{
    return (struct sf_member_options){
        .kube = kube,
        .budget = budget,
        .ring = settings->ring,
        .selector = settings->selector,
        .dedicated = settings->dedicated,
        .namespaces = settings->namespaces.items,
        .namespace_count = settings->namespaces.count,
    };
}

struct sf_member *sf_member_start(const struct sf_member_options *options)
{
    struct sf_member *member = SF_NEW(struct sf_member);
    member->options = *options;
    member->self = (struct sf_shard){
        .name = sf_selector_only_value(options->selector),
        .dedicated = options->dedicated,
        .namespaces = join_namespaces(member),
        .wrapped = options->wrapped,
    };
    sf_timer_init(&member->give_up, sf_kube_loop(options->kube), give_up, member);

    struct sf_informer_options watch = {
        .resource = &sf_shardrings,
        .field_selector = sf_arena_format(&member->arena, "metadata.name=%s", options->ring),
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
