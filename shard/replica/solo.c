#include "shard/replica/solo.h"

#include "base/hash.h"
#include "base/json.h"
#include "base/text.h"
#include "kube/informer.h"
#include "kube/object.h"

#include <inttypes.h>

#define FLEET_LABEL "shardfleet.io/fleet"

/* A shard that crashed for good leaves its name on its Lease. It stops counting once nobody has
 * written the Lease for this many durations: late enough that a restart changes nothing. */
enum {
    GONE_AFTER_DURATIONS = 2
};

struct peer {
    int64_t written_ms;
    UT_hash_handle hh;
    char name[];
};

struct sf_solo {
    struct sf_solo_program program;
    struct sf_member_options options;
    const char *lease_namespace;
    char *fleet;
    bool joined;
    struct sf_seat seat;
    struct sf_arena arena; /* holds what the seat points to */

    struct sf_informer *namespaces;
    char tenant[SF_KEY_CAPACITY];

    struct sf_informer *leases;
    struct peer *peers;
};

struct sf_solo_program sf_solo_program_of(const sf_manager *manager)
{
    uint64_t sum = 0; /* so that their order does not matter */
    for (size_t i = 0; i < manager->controller_count; i++)
        sum += sf_hash_text(manager->controllers[i]->options.name, 0);
    return (struct sf_solo_program){manager->name, sum};
}

char *sf_solo_fleet_name(struct sf_solo_program program)
{
    return sf_format("%.40s-%08" PRIx32, program.name, (uint32_t)program.controllers);
}

char *sf_solo_lease_name(struct sf_solo_program program, const struct sf_selector *selector,
                         struct sf_strings namespaces)
{
    uint64_t hash = sf_hash_text(sf_selector_text(selector), program.controllers);
    for (size_t i = 0; i < namespaces.count; i++)
        hash = sf_hash_text(namespaces.items[i], hash);
    const char *shard = sf_selector_only_value(selector);
    bool readable = shard && sf_is_dns_label(shard);
    return sf_format("%s-%s%s%016" PRIx64, program.name, readable ? shard : "", readable ? "-" : "",
                     hash);
}

char *sf_singleton_lease_name(const sf_controller *singleton)
{
    const struct sf_resource *resource = sf_controller_resource(singleton);
    char *what = sf_format("%s/%s", resource->group, resource->plural);
    char *name = sf_format("%s-singleton-%08" PRIx32, singleton->field_manager,
                           (uint32_t)sf_hash_text(what, 0));
    free(what);
    return name;
}

static const char *tenant_of(void *user, const struct sf_resource *resource,
                             const sf_object *object)
{
    struct sf_solo *solo = user;
    const char *key = solo->options.settings->tenant_label;
    const sf_object *home =
        resource->namespaced ? sf_informer_get(solo->namespaces, sf_namespace(object)) : NULL;
    sf_value label = home ? sf_label(home, key) : (sf_value){0};
    bool named = sf_json_copy_string(sf_is_string(label) ? label : sf_label(object, key),
                                     solo->tenant, sizeof solo->tenant);
    sf_object_unref(home);
    return named && *solo->tenant ? solo->tenant : sf_namespace(object);
}

static void join(void *user)
{
    struct sf_solo *solo = user;
    const struct sf_replica_settings *settings = solo->options.settings;
    bool waiting = (solo->namespaces && !sf_informer_has_synced(solo->namespaces)) ||
                   (solo->leases && !sf_informer_has_synced(solo->leases));
    if (solo->joined || waiting)
        return;
    solo->joined = true;

    const char *name = settings->lease_name;
    if (!name)
        name = sf_arena_keep(
            &solo->arena,
            sf_solo_lease_name(solo->program, settings->selector, settings->namespaces), free);
    sf_doc *labels = sf_json_doc(&solo->arena);
    sf_set_entry(labels, "", FLEET_LABEL, solo->fleet);
    sf_doc *annotations = sf_json_doc(&solo->arena);
    sf_set_entry(annotations, "", "shardfleet.io/selector", sf_selector_text(settings->selector));
    solo->seat = (struct sf_seat){
        .selector = settings->selector,
        .lease_namespace = solo->lease_namespace,
        .lease_name = settings->leader_elect ? name : NULL,
        .lease_labels = sf_doc_value(labels),
        .lease_annotations = sf_doc_value(annotations),
        .territory = {.tenant = solo->namespaces ? tenant_of : NULL, .user = solo},
        .runs_singletons = true,
    };
    solo->options.joined(solo->options.user, &solo->seat);
}

static void on_failed(void *user, const struct sf_error *err)
{
    struct sf_solo *solo = user;
    if (solo->joined)
        SF_WARN("watch interrupted; trying again", "error", err->message);
    else
        solo->options.failed(solo->options.user, err);
}

static void on_namespace(void *user, const struct sf_change *change)
{
    (void)user, (void)change;
}

/* Our own renewals come through here too, so the count is reviewed often with no timer. */
static void on_lease(void *user, const struct sf_change *change)
{
    struct sf_solo *solo = user;
    const sf_object *lease = change->after ? change->after : change->before;
    struct peer *peer, *after;
    HASH_FIND_STR(solo->peers, sf_name(lease), peer);
    if (!peer) {
        peer = SF_NEW_NAMED(struct peer, name, sf_name(lease));
        HASH_ADD_STR(solo->peers, name, peer);
    }
    sf_value holder = sf_get(lease, "/spec/holderIdentity");
    bool held = change->after && sf_is_string(holder) && !sf_string_is(holder, "");
    int64_t now_ms = sf_now_ms();
    peer->written_ms = held ? now_ms : -SF_NEVER;

    int64_t patience_ms =
        GONE_AFTER_DURATIONS * solo->options.settings->runtime.lease_timing.duration_ms;
    HASH_ITER (hh, solo->peers, peer, after) {
        if (peer->written_ms + patience_ms < now_ms) {
            HASH_DEL(solo->peers, peer);
            free(peer);
        }
    }
    sf_budget_set_shards(solo->options.budget, solo->peers ? HASH_COUNT(solo->peers) : 1);
}

static struct sf_informer *follow(struct sf_solo *solo, struct sf_informer_options options)
{
    options.synced = join;
    options.failed = on_failed;
    options.user = solo;
    return sf_informer_start(solo->options.kube, &options);
}

struct sf_solo *sf_solo_start(struct sf_solo_program program,
                              const struct sf_member_options *options, const char *lease_namespace)
{
    const struct sf_replica_settings *settings = options->settings;
    struct sf_solo *solo = SF_NEW(struct sf_solo);
    solo->program = program;
    solo->options = *options;
    solo->lease_namespace = lease_namespace;
    solo->fleet = sf_solo_fleet_name(program);
    if (settings->tenant_label)
        solo->namespaces = follow(solo, (struct sf_informer_options){.resource = &sf_namespaces,
                                                                     .metadata_only = true,
                                                                     .changed = on_namespace});
    if (settings->budget.scope == SF_SCOPE_FLEET && settings->leader_elect) {
        char *selector = sf_format(FLEET_LABEL "=%s", solo->fleet);
        solo->leases = follow(solo, (struct sf_informer_options){.resource = &sf_leases,
                                                                 .namespaces = &lease_namespace,
                                                                 .namespace_count = 1,
                                                                 .label_selector = selector,
                                                                 .exempt = true,
                                                                 .changed = on_lease});
        free(selector);
    }
    join(solo);
    return solo;
}

void sf_solo_free(struct sf_solo *solo)
{
    if (!solo)
        return;
    sf_informer_free(solo->namespaces);
    sf_informer_free(solo->leases);
    SF_HASH_FREE_ALL(solo->peers, free);
    sf_arena_clear(&solo->arena);
    free(solo->fleet);
    free(solo);
}
