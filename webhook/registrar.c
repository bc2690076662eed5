/* A pass compares every registration with what it should be, and stops at the first write. The
 * reply starts the next pass, so one write is under way at a time. An object that was written
 * rests for a while, longer each time, so that neither a failure nor somebody who keeps changing it
 * back can hold up the others or cause a hot loop. */
#include "webhook/registrar.h"

#include "base/hash.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "base/x509.h"
#include "kube/informer.h"
#include "kube/object.h"

#include <string.h>

enum {
    FIRST_REST_MS = 100,
    LONGEST_REST_MS = 10 * 1000,
    CALM_MS = 5 * 1000, /* with no need of a write for this long after a rest, it starts afresh */
    /* An edit that comes back after so many repairs is some controller's, and is left a while. */
    MAX_REPAIRS = 3,
    TRUCE_MS = 10 * 60 * 1000,
};

static const struct sf_resource cluster_roles = {
    "rbac.authorization.k8s.io/v1", "rbac.authorization.k8s.io", "clusterroles", "ClusterRole"};

/* What we remember of writing one object. */
struct history {
    enum sf_registration_kind kind;
    unsigned writes;
    int64_t rest_until_ms;
    /* What we last wrote, and a hash of what the server made of it, since a newer server or a
     * managed cluster may add to it. */
    sf_value wanted;
    uint64_t stored;
    /* The hash of the body that this replaced, and how often in a row that was the same. */
    uint64_t replaced;
    unsigned repairs;
    int64_t repaired_ms;
    UT_hash_handle hh;
    char name[];
};

struct sf_registrar {
    struct sf_registrar_options options;
    struct sf_informer *informers[SF_REGISTRATION_KINDS];
    struct sf_informer *owner;
    struct history *histories[SF_REGISTRATION_KINDS];
    struct sf_timer timer;
    enum {
        FOLLOWING,
        INHERITING,
        LEADING,
    } role;

    struct sf_kube_call *write;
    struct history *written;
    sf_verb verb;
};

/* The ring that an object registers, if it is one of ours and this process serves that ring. */
static const char *ring_of(const struct sf_registrar *registrar, const sf_object *object)
{
    if (!sf_has_prefix(sf_name(object), SF_REGISTRATION_PREFIX))
        return NULL;
    const char *ring = sf_name(object) + strlen(SF_REGISTRATION_PREFIX);
    bool ours = sf_string_is(sf_label(object, SF_REGISTRATION_LABEL), ring) &&
                sf_rings_covers(registrar->options.rings, ring);
    return ours ? ring : NULL;
}

/* The PEM bundle of each webhook of a served ring, in `arena`. */
static size_t registered_bundles(const struct sf_registrar *registrar, struct sf_arena *arena,
                                 const char ***bundles)
{
    size_t count = 0;
    *bundles = NULL;
    sf_objects all = sf_informer_list(registrar->informers[SF_WEBHOOK_CONFIGURATION]);
    for (size_t i = 0; i < all.count; i++) {
        const char *ring = ring_of(registrar, all.items[i]);
        if (!ring || !sf_rings_view(registrar->options.rings, ring))
            continue;
        SF_EACH (webhook, sf_get(all.items[i], "/webhooks")) {
            char *pem = sf_from_base64(sf_at(webhook.value, "/clientConfig/caBundle"), NULL);
            SF_PUSH(*bundles, count, pem ? sf_arena_keep(arena, pem, free) : "");
        }
    }
    sf_objects_free(&all);
    sf_arena_keep(arena, (void *)*bundles, free);
    return count;
}

bool sf_registrar_trusts(const struct sf_registrar *registrar, const char *authorities)
{
    struct sf_arena arena = {0};
    const char **bundles = NULL;
    size_t count = registered_bundles(registrar, &arena, &bundles);
    bool trusts = sf_informer_has_synced(registrar->informers[SF_WEBHOOK_CONFIGURATION]) &&
                  sf_rings_has_synced(registrar->options.rings);
    for (size_t i = 0; trusts && i < count; i++)
        trusts = sf_x509_bundle_has(bundles[i], authorities);
    sf_arena_clear(&arena);
    return trusts;
}

static const char *wanted_bundle(struct sf_registrar *registrar)
{
    const struct sf_registrar_options *options = &registrar->options;
    if (registrar->role == LEADING)
        return options->bundle(options->user, NULL);
    registrar->role = LEADING;
    struct sf_arena arena = {0};
    const char **bundles = NULL;
    size_t count = registered_bundles(registrar, &arena, &bundles);
    struct sf_buf inherited = {0};
    for (size_t i = 0; i < count; i++) {
        if (!strstr(sf_buf_text(&inherited), bundles[i]))
            sf_buf_printf(&inherited, "%s\n", bundles[i]);
    }
    const char *bundle = options->bundle(options->user, sf_buf_text(&inherited));
    sf_buf_free(&inherited);
    sf_arena_clear(&arena);
    return bundle;
}

static struct history *history_of(struct sf_registrar *registrar, enum sf_registration_kind kind,
                                  const char *name)
{
    struct history *history = NULL;
    HASH_FIND_STR(registrar->histories[kind], name, history);
    if (!history) {
        history = SF_NEW_NAMED(struct history, name, name);
        history->kind = kind;
        HASH_ADD_STR(registrar->histories[kind], name, history);
    }
    return history;
}

static void free_history(struct history *history)
{
    sf_json_free(&history->wanted);
    free(history);
}

static uint64_t hash_own_part(enum sf_registration_kind kind, sf_value stored, sf_value wanted)
{
    sf_doc *own = sf_registration_own_part(kind, stored, wanted);
    uint64_t hash = sf_json_hash(sf_doc_value(own));
    sf_doc_free(own);
    return hash;
}

static void count_repair(struct history *history)
{
    history->repaired_ms = sf_now_ms();
    if (++history->repairs >= MAX_REPAIRS)
        SF_WARN("something keeps editing a registration; leaving it alone for ten minutes", "kind",
                sf_registration_resources[history->kind].kind, "name", history->name);
}

static void on_written(void *user, const struct sf_kube_reply *reply)
{
    struct sf_registrar *registrar = user;
    struct history *history = registrar->written;
    const char *kind = sf_registration_resources[history->kind].kind;
    registrar->write = NULL;
    sf_registrar_refresh(registrar);
    history->rest_until_ms =
        sf_now_ms() + sf_backoff_ms(FIRST_REST_MS, LONGEST_REST_MS, history->writes++);

    if (reply->status == SF_OK && registrar->verb == SF_DELETE) {
        SF_INFO("removed a registration", "kind", kind, "name", history->name);
    } else if (reply->status == SF_OK) {
        SF_INFO("wrote a registration", "kind", kind, "name", history->name);
        history->stored = hash_own_part(history->kind, reply->body, history->wanted);
        registrar->options.error->code = SF_OK;
        if (registrar->verb == SF_UPDATE)
            count_repair(history);
        const sf_object *object = sf_object_new(reply->body, NULL, NULL);
        if (object)
            sf_informer_offer(registrar->informers[history->kind], object);
        sf_object_unref(object);
    } else if (reply->status != SF_ECONFLICT && reply->status != SF_EEXISTS &&
               reply->status != SF_ENOTFOUND) { /* those mean only that the cache is behind */
        SF_ERROR("cannot write a registration", "error", reply->message);
        sf_fail(registrar->options.error, reply->status, "%s", reply->message);
    }
}

/* Returns false if the object is resting. */
static bool send_write(struct sf_registrar *registrar, struct history *history, sf_verb verb,
                       sf_doc *body)
{
    int64_t now_ms = sf_now_ms();
    if (now_ms < history->rest_until_ms) {
        sf_timer_by(&registrar->timer, history->rest_until_ms);
        return false;
    }
    if (now_ms > history->rest_until_ms + CALM_MS)
        history->writes = 0;
    struct sf_kube_request request = {
        .verb = verb,
        .resource = &sf_registration_resources[history->kind],
        .name = verb == SF_CREATE ? NULL : history->name,
        .body = sf_doc_value(body),
        .done = on_written,
        .user = registrar,
    };
    registrar->write = sf_kube_send(registrar->options.kube, &request);
    registrar->written = history;
    registrar->verb = verb;
    return true;
}

static bool is_as_wanted(const sf_object *current, sf_value wanted, const struct history *history)
{
    sf_doc *own = sf_registration_own_part(history->kind, sf_get(current, ""), wanted);
    sf_value body = sf_doc_value(own);
    bool as_wanted = sf_json_contains(sf_object_metadata(current), sf_member(wanted, "metadata")) &&
                     (sf_equal(body, sf_at(wanted, sf_registration_body(history->kind))) ||
                      (sf_equal(wanted, history->wanted) && sf_json_hash(body) == history->stored));
    sf_doc_free(own);
    return as_wanted;
}

/* A whole new body, which a patch could not give, under the labels and annotations of others. */
static sf_doc *repaired(const sf_object *current, sf_value wanted, const char *body_path)
{
    sf_doc *doc = sf_doc_from(sf_get(current, ""));
    sf_set_value(doc, body_path, sf_at(wanted, body_path));
    sf_set_value(doc, "/metadata/ownerReferences", sf_at(wanted, "/metadata/ownerReferences"));
    sf_set_entry_value(doc, "/metadata/labels", SF_REGISTRATION_LABEL,
                       sf_member(sf_at(wanted, "/metadata/labels"), SF_REGISTRATION_LABEL));
    sf_value annotations = sf_at(wanted, "/metadata/annotations");
    SF_EACH (annotation, annotations) {
        char *key = sf_to_string(annotation.key, NULL);
        sf_set_entry_value(doc, "/metadata/annotations", key, annotation.value);
        free(key);
    }
    return doc;
}

static void write_registration(struct sf_registrar *registrar, struct history *history,
                               const sf_object *current, sf_value wanted)
{
    const char *path = sf_registration_body(history->kind);
    uint64_t found = current ? sf_json_hash(sf_get(current, path)) : 0;
    if (found != history->replaced || !sf_equal(wanted, history->wanted) ||
        sf_now_ms() > history->repaired_ms + 2 * TRUCE_MS)
        history->repairs = 0;
    if (history->repairs >= MAX_REPAIRS && sf_now_ms() < history->repaired_ms + TRUCE_MS) {
        sf_timer_by(&registrar->timer, history->repaired_ms + TRUCE_MS);
        return;
    }
    sf_doc *body = current ? repaired(current, wanted, path) : sf_doc_from(wanted);
    if (send_write(registrar, history, current ? SF_UPDATE : SF_CREATE, body)) {
        sf_json_free(&history->wanted);
        history->wanted = sf_json_clone(wanted);
        history->stored = 0;
        history->replaced = found;
    }
    sf_doc_free(body);
}

static void keep(struct sf_registrar *registrar, enum sf_registration_kind kind,
                 const struct sf_registration_inputs *inputs)
{
    sf_doc *doc = sf_registration_make(kind, inputs);
    sf_value wanted = sf_doc_value(doc);
    char *name = sf_to_string(sf_at(wanted, "/metadata/name"), NULL);
    struct history *history = history_of(registrar, kind, name);
    const sf_object *current = sf_informer_get(registrar->informers[kind], name);
    if (!current || !is_as_wanted(current, wanted, history))
        write_registration(registrar, history, current, wanted);
    sf_object_unref(current);
    free(name);
    sf_doc_free(doc);
}

static void keep_all(struct sf_registrar *registrar, const char *bundle, const sf_object *owner)
{
    const struct sf_ring *ring = NULL;
    for (size_t i = 0; (ring = sf_rings_served(registrar->options.rings, i)); i++) {
        struct sf_registration_inputs inputs = {ring, registrar->options.address, bundle,
                                                owner ? owner : ring->object};
        for (int kind = 0; kind < SF_REGISTRATION_KINDS && !registrar->write; kind++)
            keep(registrar, kind, &inputs);
    }
}

static void remove_unwanted(struct sf_registrar *registrar, enum sf_registration_kind kind)
{
    sf_objects all = sf_informer_list(registrar->informers[kind]);
    for (size_t i = 0; i < all.count && !registrar->write; i++) {
        const sf_object *object = all.items[i];
        const char *ring = ring_of(registrar, object);
        if (!ring || sf_is_deleting(object) ||
            sf_rings_needs_guarding(registrar->options.rings, ring))
            continue;
        sf_doc *options = sf_doc_new();
        sf_set_string(options, "/preconditions/uid", sf_uid(object));
        send_write(registrar, history_of(registrar, kind, sf_name(object)), SF_DELETE, options);
        sf_doc_free(options);
    }
    sf_objects_free(&all);
}

static bool has_synced(const struct sf_registrar *registrar)
{
    for (int kind = 0; kind < SF_REGISTRATION_KINDS; kind++) {
        if (!sf_informer_has_synced(registrar->informers[kind]))
            return false;
    }
    return sf_rings_has_synced(registrar->options.rings) &&
           (!registrar->owner || sf_informer_has_synced(registrar->owner));
}

static void run_pass(void *user)
{
    struct sf_registrar *registrar = user;
    if (registrar->role == FOLLOWING || registrar->write || !has_synced(registrar))
        return;
    /* The binding first: the policy without the webhook would deny what the ring no longer needs
     * to prevent. */
    for (int kind = SF_REGISTRATION_KINDS - 1; kind >= 0; kind--)
        remove_unwanted(registrar, kind);

    const char *role = registrar->options.owner_cluster_role;
    const sf_object *owner = role ? sf_informer_get(registrar->owner, role) : NULL;
    const char *bundle = wanted_bundle(registrar);
    if (role && !owner)
        SF_WARN("registering nothing until --owner-cluster-role exists", "name", role);
    else if (bundle)
        keep_all(registrar, bundle, owner);
    sf_object_unref(owner);
}

void sf_registrar_refresh(struct sf_registrar *registrar)
{
    sf_timer_by(&registrar->timer, sf_now_ms());
}

void sf_registrar_set_leading(struct sf_registrar *registrar, bool leading)
{
    registrar->role = leading ? INHERITING : FOLLOWING;
    sf_kube_cancel(registrar->write);
    registrar->write = NULL;
    sf_registrar_refresh(registrar);
}

static void on_changed(void *user, const struct sf_change *change)
{
    (void)change;
    sf_registrar_refresh(user);
}

static void on_synced(void *user)
{
    sf_registrar_refresh(user);
}

static void on_failed(void *user, const struct sf_error *err)
{
    struct sf_registrar *registrar = user;
    *registrar->options.error = *err;
    registrar->options.failed(registrar->options.user, err);
}

/* With no label selector, so that one whose label was removed is still seen and repaired. */
static struct sf_informer *watch(struct sf_registrar *registrar, const struct sf_resource *resource,
                                 const char *name)
{
    char *by_name = name ? sf_format("metadata.name=%s", name) : NULL;
    struct sf_informer_options options = {
        .resource = resource,
        .field_selector = by_name,
        .changed = on_changed,
        .synced = on_synced,
        .failed = on_failed,
        .user = registrar,
    };
    struct sf_informer *informer = sf_informer_start(registrar->options.kube, &options);
    free(by_name);
    return informer;
}

struct sf_registrar *sf_registrar_start(const struct sf_registrar_options *options)
{
    struct sf_registrar *registrar = SF_NEW(struct sf_registrar);
    registrar->options = *options;
    sf_timer_init(&registrar->timer, sf_kube_loop(options->kube), run_pass, registrar);
    for (int kind = 0; kind < SF_REGISTRATION_KINDS; kind++)
        registrar->informers[kind] = watch(registrar, &sf_registration_resources[kind], NULL);
    if (options->owner_cluster_role)
        registrar->owner = watch(registrar, &cluster_roles, options->owner_cluster_role);
    return registrar;
}

void sf_registrar_free(struct sf_registrar *registrar)
{
    if (!registrar)
        return;
    sf_timer_stop(&registrar->timer);
    sf_kube_cancel(registrar->write);
    sf_informer_free(registrar->owner);
    for (int kind = 0; kind < SF_REGISTRATION_KINDS; kind++) {
        sf_informer_free(registrar->informers[kind]);
        SF_HASH_FREE_ALL(registrar->histories[kind], free_history);
    }
    free(registrar);
}
