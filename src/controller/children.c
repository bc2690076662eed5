/* Making children as they are wanted. Runs on the worker.
 *
 * A new child is created. An existing one is merged with what is wanted (merge.h), and patched if
 * that changes it, on condition that nobody else has meanwhile. Its stamps let any shard tell from
 * its cache that nothing is to be sent.
 *
 * The server may store something else than it is sent: it respells "1000m", drops a `false` and
 * lets admission rewrite anything. So where a child differs although the wish has not changed, a
 * dry run asks whether a write would have any effect, and "no" is remembered. */
#include "base/alloc.h"
#include "base/text.h"
#include "controller/call.h"
#include "controller/child.h"
#include "controller/lookup.h"
#include "controller/merge.h"
#include "controller/predecessor.h"
#include "controller/stamps.h"
#include "kube/object.h"

enum {
    MAX_RACES = 5,
    MAX_REFUSALS = 8,
};

/* Anybody can write an owner reference, so one from another namespace does not count. Nor does
 * what another controller made for the same parent, which this one would take for unwanted. */
static bool is_own_child(const sf_reconcile *rc, const sf_object *child)
{
    const char *home = sf_namespace(sf_run_object(rc));
    return (!*home || sf_same(sf_namespace(child), home)) &&
           !sf_is_applied_by_another(child, sf_run_controller(rc)->field_manager);
}

sf_objects sf_children(sf_reconcile *rc, const char *api_version, const char *resource)
{
    const struct sf_watch *watch = sf_owned_watch(rc, api_version, resource);
    if (!watch)
        return (sf_objects){0};
    sf_objects all = sf_watch_controlled(rc, watch);
    const sf_object **own = sf_arena_alloc(sf_run_arena(rc), all.count, sizeof(sf_object *));
    size_t count = 0;
    for (size_t i = 0; i < all.count; i++) {
        if (is_own_child(rc, all.items[i]))
            own[count++] = all.items[i];
    }
    return (sf_objects){own, count};
}

static const sf_object *find_cached(sf_reconcile *rc, const struct sf_child *child)
{
    return sf_watch_get(rc, child->watch, child->namespace_name, child->name);
}

static sf_request request_for(const struct sf_child *child, sf_verb verb)
{
    return (sf_request){.size = sizeof(sf_request),
                        .verb = verb,
                        .api_version = child->watch->options.api_version,
                        .resource = child->watch->options.resource,
                        .namespace_name = child->namespace_name,
                        .name = child->name};
}

/* A child that exists, beside what is wanted of it. */
struct update {
    sf_reconcile *rc;
    const struct sf_child *child;
    const sf_object *live;
    sf_value applied;  /* the field set that it was last given */
    bool is_same_wish; /* as the last one applied, or the child itself handed back */
    bool content_only; /* leave its owners and shard labels as they are */
    sf_value merged;   /* what it should become, but for the stamps */
    struct sf_disputes disputes;
};

static bool has_hash(const struct sf_child *child, const sf_object *live)
{
    return sf_string_is(sf_stamp(sf_object_metadata(live), SF_APPLIED_HASH), child->hash);
}

/* True if the reconciler's document began as a copy of this child, as it was last applied. */
static bool is_copy(const struct sf_child *child, const sf_object *live)
{
    sf_value metadata = sf_member(child->given, "metadata");
    sf_value hash = sf_stamp(metadata, SF_APPLIED_HASH);
    return (hash.json || sf_string_is(sf_member(metadata, "uid"), sf_uid(live))) &&
           sf_equal(hash, sf_stamp(sf_object_metadata(live), SF_APPLIED_HASH));
}

/* To apply a copy of an older version would undo whatever has happened to the child since. */
static sf_status check_fresh(sf_reconcile *rc, const struct sf_child *child, const sf_object *live)
{
    sf_value version = sf_at(child->given, "/metadata/resourceVersion");
    if (!sf_is_string(version) || sf_string_is(version, sf_resource_version(live)) ||
        has_hash(child, live) || !is_copy(child, live))
        return SF_OK;
    return sf_fail(sf_run_error(rc), SF_ECONFLICT, "%s \"%s\" has changed since it was read",
                   child->watch->resource->kind, child->name);
}

static sf_status recall_applied(struct update *update)
{
    sf_reconcile *rc = update->rc;
    const struct sf_child *child = update->child;
    const char *stamp = sf_text(rc, sf_annotation(update->live, SF_APPLIED_FIELDS));
    sf_value stamped = stamp ? sf_parse(stamp, strlen(stamp)) : (sf_value){0};
    if (sf_is_object(stamped)) {
        update->applied = stamped;
        return SF_OK;
    }
    sf_request read = request_for(child, SF_GET);
    sf_value whole;
    sf_status status = sf_call_verbatim(rc, &read, NULL, &whole);
    if (status != SF_OK)
        return status;
    struct sf_buf json = {0};
    sf_buf_add_last_wanted(&json, whole, sf_uid(sf_run_object(rc)),
                           sf_run_controller(rc)->field_manager);
    sf_value last = sf_child_essence(rc, child, sf_run_keep_json(rc, &json));
    sf_buf_add_field_set(&json, last);
    update->applied = sf_run_keep_json(rc, &json);
    return SF_OK;
}

static void merge(struct update *update)
{
    sf_reconcile *rc = update->rc;
    sf_value live = sf_get(update->live, "");
    struct sf_buf json = {0};
    sf_buf_add_merged(&json, live, update->child->wanted, update->applied, &update->disputes);
    sf_doc *merged = sf_scratch(rc);
    sf_set_value(merged, "", sf_buf_value(&json));
    sf_buf_free(&json);
    sf_child_set_shard_labels(rc, merged, update->content_only ? update->live : sf_run_object(rc));
    if (update->content_only)
        sf_set_value(merged, "/metadata/ownerReferences", sf_at(live, "/metadata/ownerReferences"));
    update->merged = sf_doc_value(merged);
}

static bool differs(const struct update *update)
{
    return !sf_equal(update->merged, sf_get(update->live, ""));
}

static sf_status compare(struct update *update)
{
    const struct sf_child *child = update->child;
    sf_reconcile *rc = update->rc;
    update->is_same_wish = has_hash(child, update->live);
    if (!update->is_same_wish && is_copy(child, update->live))
        update->is_same_wish =
            sf_equal(child->wanted, sf_child_essence(rc, child, sf_get(update->live, "")));
    sf_status status = SF_OK;
    if (update->is_same_wish)
        update->applied = child->fields;
    else if ((status = check_fresh(rc, child, update->live)) == SF_OK)
        status = recall_applied(update);
    if (status == SF_OK)
        merge(update);
    return status;
}

static uint64_t hash_without_stamps(sf_value map)
{
    uint64_t hash = 0;
    SF_EACH (entry, map) {
        if (!sf_is_stamp_key(entry.key))
            hash += sf_json_hash(entry.key) * 31 ^ sf_json_hash(entry.value);
    }
    return hash;
}

/* Covers all that an apply can change. A list and a reply order the members differently. */
static uint64_t fingerprint(const struct sf_child *child, const sf_object *object)
{
    sf_value metadata = sf_object_metadata(object);
    uint64_t hash = hash_without_stamps(sf_member(metadata, "labels"));
    hash = hash * 31 + hash_without_stamps(sf_member(metadata, "annotations"));
    hash = hash * 31 + sf_json_hash(sf_member(metadata, "ownerReferences"));
    hash = hash * 31 + sf_json_hash(sf_member(metadata, "finalizers"));
    SF_EACH (member, sf_get(object, "")) {
        bool is_status = child->watch->resource->has_status && sf_string_is(member.key, "status");
        if (!is_status && !sf_string_is(member.key, "metadata"))
            hash += sf_json_hash(member.key) * 31 ^ sf_json_hash(member.value);
    }
    return hash;
}

/* Names one question: would this wish, from this parent's shard, change the child as it is? */
static uint64_t question_of(const struct update *update)
{
    return fingerprint(update->child, update->live) ^ sf_hash_text(update->child->hash, 0) ^
           sf_json_hash(sf_at(update->merged, "/metadata/labels"));
}

static bool is_listed(const struct sf_futile *futile, uint64_t hash)
{
    size_t i = 0;
    while (i < futile->count && futile->hashes[i] != hash)
        i++;
    return i < futile->count;
}

/* Why a write would do no good. */
enum futility {
    NO_EFFECT,
    REFUSED,
};

static void note_futile(const struct update *update, enum futility why)
{
    struct sf_futile *futile = &sf_run_draft(update->rc)->futile;
    uint64_t answer = question_of(update) + why;
    if (!is_listed(futile, answer))
        SF_PUSH(futile->hashes, futile->count, answer);
}

/* A child that cannot be mended may still be replaced, so for that question a refusal is news. */
static bool is_futile(const struct update *update)
{
    const struct sf_draft *draft = sf_run_draft(update->rc);
    uint64_t question = question_of(update);
    for (enum futility why = NO_EFFECT; why <= (update->content_only ? NO_EFFECT : REFUSED);
         why++) {
        if (is_listed(&draft->was_futile, question + why) ||
            is_listed(&draft->futile, question + why)) {
            note_futile(update, why);
            return true;
        }
    }
    return false;
}

/* Remembers that this is the best that the server makes of the wish. */
static void note_stored(sf_reconcile *rc, const struct sf_child *child, const sf_object *stored)
{
    struct update update = {rc, child, stored, child->fields};
    if (!stored)
        return;
    merge(&update);
    if (differs(&update))
        note_futile(&update, NO_EFFECT);
}

/* Adds the JSON Patch operations that replace each member of `from` that is different in `to`. */
static void add_operations(sf_doc *patch, const char *prefix, sf_value from, sf_value to)
{
    for (int removing = 0; removing < 2; removing++) {
        SF_EACH (member, removing ? from : to) {
            char *key = sf_to_string(member.key, NULL);
            sf_value other = sf_member(removing ? to : from, key);
            struct sf_buf path = {0};
            sf_buf_printf(&path, "%s/", prefix);
            sf_buf_add_pointer_segment(&path, key);
            if (sf_same(path.data, "/metadata")) {
                if (!removing)
                    add_operations(patch, path.data, other, member.value);
            } else if (removing ? !other.json : !sf_equal(other, member.value)) {
                sf_doc *operation = sf_doc_new();
                sf_set_string(operation, "/op", removing ? "remove" : "add");
                sf_set_string(operation, "/path", path.data);
                sf_set_value(operation, "/value", removing ? (sf_value){0} : member.value);
                sf_set_value(patch, "/-", sf_doc_value(operation));
                sf_doc_free(operation);
            }
            sf_buf_free(&path);
            free(key);
        }
    }
}

static sf_status send_patch(const struct update *update, bool dry_run, const sf_object **stored,
                            sf_value *refusal)
{
    sf_doc *body = sf_doc_from(update->merged);
    sf_doc *patch = sf_doc_from(SF_JSON("[]"));
    sf_child_stamp(update->rc, update->child, body);
    add_operations(patch, "", sf_get(update->live, ""), sf_doc_value(body));
    sf_request request = request_for(update->child, SF_JSON_PATCH);
    request.target = update->live;
    request.if_unchanged = true;
    request.dry_run = dry_run;
    request.body = sf_doc_value(patch);
    sf_status status = sf_call_verbatim(update->rc, &request, stored, refusal);
    sf_doc_free(patch);
    sf_doc_free(body);
    return status;
}

/* Gives up more of what others have set, until that makes a difference. */
static bool concede(struct update *update, sf_value refusal)
{
    sf_value refused = update->merged;
    while (sf_equal(update->merged, refused)) {
        if (!sf_disputes_widen(&update->disputes, refusal))
            return false;
        merge(update);
    }
    return true;
}

/* What others have set, or the server by default, may not go with what is wanted: an env variable
 * cannot have both value and valueFrom. The server says where, and the wish prevails there. */
static sf_status write_merged(struct update *update, bool dry_run, const sf_object **stored)
{
    sf_value refusal;
    sf_value merged = update->merged;
    sf_status status = send_patch(update, dry_run, stored, &refusal);
    struct sf_error first = *sf_run_error(update->rc);
    for (int i = 1; status == SF_EINVAL && i < MAX_REFUSALS && concede(update, refusal); i++)
        status = send_patch(update, dry_run, stored, &refusal);
    if (status == SF_EINVAL)
        *sf_run_error(update->rc) = first;
    sf_disputes_free(&update->disputes);
    update->merged = merged;
    return status;
}

/* Sets `*changes` to whether a write would change the child. SF_EINVAL if it would be refused. */
static sf_status try_merged(struct update *update, bool *changes)
{
    *changes = differs(update) && !is_futile(update);
    if (!*changes)
        return SF_OK;
    const sf_object *stored;
    sf_status status = write_merged(update, true, &stored);
    if (status == SF_OK && stored)
        *changes = fingerprint(update->child, stored) != fingerprint(update->child, update->live);
    if (!*changes)
        note_futile(update, NO_EFFECT);
    return status;
}

static bool needs_stamp(const struct update *update)
{
    const char *field_manager = sf_run_controller(update->rc)->field_manager;
    if (update->is_same_wish)
        return sf_is_applied_by_another(update->live, field_manager);
    return !sf_is_applied_by(update->live, field_manager) ||
           !sf_equal(update->applied, update->child->fields);
}

/* The wish was accepted once, so the child differs in a field that cannot be changed back, or
 * that admission set when it was created. Trying again would only hold up its parent. */
static void put_up_with(const struct update *update)
{
    note_futile(update, REFUSED);
    sf_event(update->rc, SF_EVENT_WARNING, "ChildDiffers",
             "%s %s is not as it was applied, and cannot be changed back: %s",
             update->child->watch->resource->kind, update->child->name, sf_last_error(update->rc));
}

static sf_status update_child(sf_reconcile *rc, const struct sf_child *child, const sf_object *live)
{
    struct update update = {rc, child, live};
    sf_status status = compare(&update);
    if (status != SF_OK)
        return status;
    bool changes = needs_stamp(&update);
    if (!changes && update.is_same_wish)
        status = try_merged(&update, &changes);
    else if (!changes)
        changes = differs(&update) && !is_futile(&update);
    if (status == SF_EINVAL) {
        put_up_with(&update);
        return SF_OK;
    }
    if (status != SF_OK || !changes)
        return status;
    const sf_object *stored;
    status = write_merged(&update, false, &stored);
    if (status == SF_OK)
        note_stored(rc, child, stored);
    return status;
}

static sf_doc *new_body(sf_reconcile *rc, const struct sf_child *child)
{
    sf_doc *body = sf_scratch(rc);
    sf_set_value(body, "", child->wanted);
    sf_child_set_shard_labels(rc, body, sf_run_object(rc));
    sf_child_stamp(rc, child, body);
    return body;
}

static sf_status create_child(sf_reconcile *rc, const struct sf_child *child)
{
    sf_request request = request_for(child, SF_CREATE);
    request.body = sf_doc_value(new_body(rc, child));
    const sf_object *stored;
    sf_status status = sf_call(rc, &request, &stored);
    note_stored(rc, child, stored);
    return status;
}

/* The other controller of this program that applied the child, or NULL. If both applied it, each
 * would undo the other for ever. A name that no controller has is one from before a renaming. */
static const sf_controller *rival_for(const sf_reconcile *rc, const sf_object *existing)
{
    const sf_manager *manager = sf_run_controller(rc)->manager;
    for (size_t i = 0; i < manager->controller_count; i++) {
        const sf_controller *other = manager->controllers[i];
        if (other != sf_run_controller(rc) && sf_is_applied_by(existing, other->field_manager))
            return other;
    }
    return NULL;
}

static sf_status check_ours(sf_reconcile *rc, const struct sf_child *child, const sf_object *live)
{
    const char *kind = child->watch->resource->kind;
    if (!live || !sf_is_controlled(rc, live))
        return sf_fail(sf_run_error(rc), SF_EEXISTS,
                       "%s \"%s\" exists and is not this object's child; delete it or choose "
                       "another name",
                       kind, child->name);
    const sf_controller *rival = rival_for(rc, live);
    if (rival)
        return sf_fail(sf_run_error(rc), SF_EEXISTS,
                       "%s \"%s\" is the controller %s's child; choose another name", kind,
                       child->name, rival->options.name);
    return SF_OK;
}

static sf_status read_child(sf_reconcile *rc, const struct sf_child *child, const sf_object **live)
{
    sf_request read = request_for(child, SF_GET);
    return sf_call(rc, &read, live);
}

/* The cache holds only this shard's objects, so the name may be taken. A Service that exists is
 * even refused for its own port or address, and anything for its own share of a quota, before the
 * server looks at the name. Sets `*live` if the child turns out to exist. */
static sf_status create_or_read(sf_reconcile *rc, const struct sf_child *child,
                                const sf_object **live)
{
    sf_status status = create_child(rc, child);
    struct sf_error refusal = *sf_run_error(rc);
    bool may_exist = status == SF_EEXISTS || strstr(refusal.message, "already allocated") ||
                     strstr(refusal.message, "exceeded quota");
    if (status == SF_OK || !may_exist || read_child(rc, child, live) == SF_OK)
        return *live ? SF_OK : status;
    if (status != SF_EEXISTS)
        *sf_run_error(rc) = refusal;
    return sf_run_error(rc)->code;
}

sf_status sf_apply(sf_reconcile *rc, sf_doc *child)
{
    struct sf_child prepared;
    sf_status status = sf_child_prepare(rc, child, &prepared);
    if (status != SF_OK)
        return status;
    const sf_object *live = find_cached(rc, &prepared);
    if (!live)
        status = create_or_read(rc, &prepared, &live);
    for (int races = 0; live && status == SF_OK; races++) {
        status = check_ours(rc, &prepared, live);
        if (status == SF_OK)
            status = update_child(rc, &prepared, live);
        if (status != SF_ECONFLICT || races == MAX_RACES || is_copy(&prepared, live))
            break;
        status = read_child(rc, &prepared, &live);
    }
    return status;
}

bool sf_is_applied(sf_reconcile *rc, sf_doc *child)
{
    struct sf_child prepared;
    const sf_object *live =
        sf_child_prepare(rc, child, &prepared) == SF_OK ? find_cached(rc, &prepared) : NULL;
    if (!live || !sf_is_controlled(rc, live))
        return false;
    bool needed = true;
    return has_hash(&prepared, live) ||
           (sf_needs_replacing(rc, child, &needed) != SF_OK || !needed);
}

sf_status sf_needs_replacing(sf_reconcile *rc, sf_doc *child, bool *needed)
{
    *needed = false;
    struct sf_child prepared;
    sf_status status = sf_child_prepare(rc, child, &prepared);
    const sf_object *live = status == SF_OK ? find_cached(rc, &prepared) : NULL;
    if (!live || (status = check_ours(rc, &prepared, live)) != SF_OK)
        return status;
    /* Others' edits are mended in place, unless they have also frozen the child. */
    if (has_hash(&prepared, live) && !sf_to_bool(sf_get(live, "/immutable"), false))
        return SF_OK;
    struct update update = {rc, &prepared, live, .content_only = true};
    status = compare(&update);
    if (status != SF_OK)
        return status;
    status = try_merged(&update, needed);
    if (status == SF_EINVAL || status == SF_EFORBIDDEN)
        return SF_OK; /* it cannot be made so in place, so it is not so now */
    *needed &= status == SF_OK && !update.is_same_wish;
    return status;
}

/* The ports and addresses that a Service holds will be free for its successor. */
static void omit_held(sf_doc *body, const struct sf_child *child, const sf_object *live)
{
    static const char *const paths[] = {"/spec/clusterIP", "/spec/clusterIPs",
                                        "/spec/healthCheckNodePort"};
    sf_value address = sf_at(child->wanted, paths[0]);
    for (size_t i = 0; i < SF_COUNT_OF(paths); i++) {
        if (sf_equal(sf_at(child->wanted, paths[i]), sf_get(live, paths[i])) &&
            !sf_string_is(address, "None"))
            sf_set_value(body, paths[i], (sf_value){0});
    }
    size_t index = 0;
    SF_EACH (port, sf_at(child->wanted, "/spec/ports")) {
        char *path = sf_format("/spec/ports/%zu/nodePort", index++);
        SF_EACH (held, sf_get(live, "/spec/ports")) {
            if (sf_equal(sf_member(port.value, "nodePort"), sf_member(held.value, "nodePort")))
                sf_set_value(body, path, (sf_value){0});
        }
        free(path);
    }
}

/* The API server validates and admits an object before it sees that the name is taken. */
sf_status sf_rehearse(sf_reconcile *rc, sf_doc *child)
{
    struct sf_child prepared;
    sf_status status = sf_child_prepare(rc, child, &prepared);
    if (status != SF_OK)
        return status;
    sf_doc *body = new_body(rc, &prepared);
    sf_request request = request_for(&prepared, SF_CREATE);
    request.body = sf_doc_value(body);
    request.dry_run = true;
    status = sf_call(rc, &request, NULL);

    /* A Service is validated before its ports are allocated, so the first try has done that. */
    const sf_object *live = find_cached(rc, &prepared);
    if (status != SF_OK && live && strstr(sf_last_error(rc), "already allocated")) {
        omit_held(body, &prepared, live);
        request.body = sf_doc_value(body);
        status = sf_call(rc, &request, NULL);
    }
    return status == SF_EEXISTS ? SF_OK : status;
}
