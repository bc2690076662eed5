/* Applying children. Runs on the worker.
 *
 * A child carries a hash of the document that it was last applied from. With that, any shard can
 * tell from its cache that nothing is to be sent, even that no field has been dropped. */
#include "base/text.h"
#include "controller/run.h"
#include "controller/source.h"
#include "kube/object.h"

#include <inttypes.h>

#define APPLIED_ANNOTATION "shardfleet.io/applied-hash"
#define APPLIER_ANNOTATION "shardfleet.io/applied-by"

/* No object has this version, so an apply that carries it creates or else conflicts. */
#define CREATE_ONLY_VERSION "1"

struct child {
    const struct sf_watch *input;
    const char *namespace_name;
    const char *name;
    sf_doc *body;
    const char *hash;
};

static const struct sf_watch *find_owned(const sf_controller *controller, sf_value api_version,
                                         sf_value kind)
{
    for (size_t i = 0; i < controller->input_count; i++) {
        const struct sf_watch *input = controller->inputs[i];
        if (input->relation == SF_RELATION_OWNS &&
            sf_string_is(api_version, input->resource->api_version) &&
            sf_string_is(kind, input->resource->kind))
            return input;
    }
    return NULL;
}

sf_doc *sf_child(sf_reconcile *rc, const char *api_version, const char *resource, const char *name)
{
    /* For a resource that is not owned, sf_apply() reports the plural in place of the kind. */
    const struct sf_watch *input = sf_controller_input(rc->controller, api_version, resource);
    sf_doc *child = sf_scratch(rc);
    sf_set_string(child, "/apiVersion", api_version);
    sf_set_string(child, "/kind", input ? input->resource->kind : resource);
    sf_set_string(child, "/metadata/name", name);
    if (input && input->resource->namespaced && *sf_namespace(rc->object))
        sf_set_string(child, "/metadata/namespace", sf_namespace(rc->object));
    return child;
}

static void release_objects(void *objects)
{
    sf_objects_free(objects);
    free(objects);
}

/* Anybody can write an owner reference, so one from another namespace does not count. Nor does
 * what another controller made for the same parent, which this one would take for unwanted. */
static bool is_own_child(const sf_reconcile *rc, const sf_object *child)
{
    const char *home = sf_namespace(rc->object);
    sf_value applier = sf_annotation(child, APPLIER_ANNOTATION);
    return (!*home || sf_same(sf_namespace(child), home)) &&
           (!sf_is_set(applier) || sf_string_is(applier, rc->controller->field_manager));
}

sf_objects sf_children(sf_reconcile *rc, const char *api_version, const char *resource)
{
    const struct sf_watch *named = sf_controller_input(rc->controller, api_version, resource);
    for (size_t i = 0; named && i < rc->controller->input_count; i++) {
        const struct sf_watch *input = rc->controller->inputs[i];
        if (input->relation != SF_RELATION_OWNS || input->resource != named->resource)
            continue;
        sf_objects *all = sf_arena_keep(&rc->arena, SF_NEW(sf_objects), release_objects);
        *all = sf_informer_owned_by(input->source->informer, sf_uid(rc->object));
        const sf_object **own = sf_arena_alloc(&rc->arena, all->count, sizeof(sf_object *));
        size_t count = 0;
        for (size_t j = 0; j < all->count; j++) {
            if (is_own_child(rc, all->items[j]))
                own[count++] = all->items[j];
        }
        return (sf_objects){own, count};
    }
    return (sf_objects){0};
}

static const char *text_or_empty(sf_reconcile *rc, sf_value value)
{
    const char *text = sf_text(rc, value);
    return text ? text : "";
}

static sf_status locate(sf_reconcile *rc, sf_value wanted, struct child *child)
{
    sf_value api_version = sf_member(wanted, "apiVersion");
    sf_value kind = sf_member(wanted, "kind");
    child->input = find_owned(rc->controller, api_version, kind);
    child->name = text_or_empty(rc, sf_at(wanted, "/metadata/name"));
    child->namespace_name = text_or_empty(rc, sf_at(wanted, "/metadata/namespace"));
    if (!child->input)
        return sf_fail(&rc->error, SF_EINVAL,
                       "child \"%s\" is a %s %s, which the controller does not own; add it to what "
                       "it owns",
                       child->name, text_or_empty(rc, api_version), text_or_empty(rc, kind));

    const char *home = sf_namespace(rc->object);
    if (!child->input->resource->namespaced)
        child->namespace_name = "";
    else if (!*child->namespace_name)
        child->namespace_name = home;
    const char *fault = NULL;
    if (!*child->name)
        fault = "has no metadata.name";
    else if (*home && !sf_same(child->namespace_name, home))
        fault = "is outside its parent's namespace, where its parent cannot own it";
    else if (child->input->resource->namespaced && !*child->namespace_name)
        fault = "needs metadata.namespace, as its parent is cluster-scoped";
    if (!fault)
        return SF_OK;
    return sf_fail(&rc->error, SF_EINVAL, "child %s \"%s\" %s", child->input->resource->kind,
                   child->name, fault);
}

static void set_owners(sf_reconcile *rc, sf_doc *body, sf_value given)
{
    const struct sf_resource *resource = sf_controller_resource(rc->controller);
    sf_doc *owner = sf_scratch(rc);
    sf_set_value(owner, "", SF_JSON("{\"controller\":true,\"blockOwnerDeletion\":true}"));
    sf_set_string(owner, "/apiVersion", resource->api_version);
    sf_set_string(owner, "/kind", resource->kind);
    sf_set_string(owner, "/name", sf_name(rc->object));
    sf_set_string(owner, "/uid", sf_uid(rc->object));

    sf_set_value(body, "/metadata/ownerReferences", SF_JSON("[]"));
    sf_set_value(body, "/metadata/ownerReferences/-", sf_doc_value(owner));
    SF_EACH (other, given) {
        if (!sf_string_is(sf_member(other.value, "uid"), sf_uid(rc->object)))
            sf_set_value(body, "/metadata/ownerReferences/-", other.value);
    }
}

/* Sets or removes each label that the shard's selector mentions, as the parent has it. */
static void set_shard_labels(const sf_reconcile *rc, sf_doc *body, const sf_object *parent)
{
    const sf_controller *controller = rc->controller;
    const char *key;
    for (size_t i = 0; !controller->options.singleton &&
                       (key = sf_selector_key(controller->manager->setup.selector, i));
         i++)
        sf_set_entry_value(body, "/metadata/labels", key,
                           parent ? sf_label(parent, key) : (sf_value){0});
}

static void drop_if_empty(sf_doc *body, const char *path)
{
    if (!sf_count(sf_at(sf_doc_value(body), path)))
        sf_set_value(body, path, (sf_value){0});
}

static sf_status build(sf_reconcile *rc, sf_doc *document, struct child *child)
{
    /* A reconciler may hand back a child as it was read. */
    static const char *const set_by_the_server[] = {"uid",
                                                    "resourceVersion",
                                                    "generation",
                                                    "creationTimestamp",
                                                    "deletionTimestamp",
                                                    "deletionGracePeriodSeconds",
                                                    "managedFields",
                                                    "namespace"};
    sf_value wanted = sf_doc_value(document);
    sf_status status = locate(rc, wanted, child);
    if (status != SF_OK)
        return status;

    sf_doc *body = child->body = sf_scratch(rc);
    sf_set_value(body, "", wanted);
    for (size_t i = 0; i < SF_COUNT_OF(set_by_the_server); i++)
        sf_set_entry_value(body, "/metadata", set_by_the_server[i], (sf_value){0});
    if (child->input->resource->has_status)
        sf_set_value(body, "/status", (sf_value){0});
    set_owners(rc, body, sf_at(wanted, "/metadata/ownerReferences"));

    /* The hash leaves out who applies it, so that a move or a renaming is not a change. */
    sf_set_entry_value(body, "/metadata/annotations", APPLIER_ANNOTATION, (sf_value){0});
    sf_set_entry_value(body, "/metadata/annotations", APPLIED_ANNOTATION, (sf_value){0});
    set_shard_labels(rc, body, NULL);
    drop_if_empty(body, "/metadata/annotations");
    drop_if_empty(body, "/metadata/labels");
    child->hash = sf_arena_format(&rc->arena, "%016" PRIx64, sf_json_hash(sf_doc_value(body)));
    sf_set_entry(body, "/metadata/annotations", APPLIED_ANNOTATION, child->hash);
    sf_set_entry(body, "/metadata/annotations", APPLIER_ANNOTATION, rc->controller->field_manager);
    set_shard_labels(rc, body, rc->object);
    return SF_OK;
}

static const sf_object *find_cached(sf_reconcile *rc, const struct child *child)
{
    char key[SF_KEY_CAPACITY];
    if (!sf_make_key(key, child->namespace_name, child->name))
        return NULL;
    return sf_run_keep(rc, sf_informer_get(child->input->source->informer, key));
}

static bool is_ours(const sf_reconcile *rc, const sf_object *existing)
{
    return sf_string_is(sf_member(sf_controller_owner(existing), "uid"), sf_uid(rc->object));
}

/* The other controller of this program that applied the child, or NULL. If both applied it, each
 * would undo the other for ever. A name that no controller has is one from before a renaming. */
static const sf_controller *rival_for(const sf_reconcile *rc, const sf_object *existing)
{
    const sf_manager *manager = rc->controller->manager;
    sf_value applier = sf_annotation(existing, APPLIER_ANNOTATION);
    for (size_t i = 0; i < manager->controller_count; i++) {
        const sf_controller *other = manager->controllers[i];
        if (other != rc->controller && sf_string_is(applier, other->field_manager))
            return other;
    }
    return NULL;
}

static bool has_hash(const struct child *child, const sf_object *existing)
{
    return sf_string_is(sf_annotation(existing, APPLIED_ANNOTATION), child->hash);
}

bool sf_is_applied(sf_reconcile *rc, sf_doc *child)
{
    struct child built;
    const sf_object *existing = build(rc, child, &built) == SF_OK ? find_cached(rc, &built) : NULL;
    return existing && is_ours(rc, existing) && has_hash(&built, existing);
}

/* Covers all that an apply can change, and through the annotation, the document applied. */
static uint64_t fingerprint(const sf_object *existing)
{
    uint64_t hash = sf_json_hash(sf_member(sf_object_metadata(existing), "labels")) * 31 +
                    sf_json_hash(sf_member(sf_object_metadata(existing), "annotations"));
    SF_EACH (member, sf_get(existing, "")) {
        if (!sf_string_is(member.key, "metadata") && !sf_string_is(member.key, "status"))
            hash = hash * 31 + sf_json_hash(member.value);
    }
    return hash;
}

static bool is_listed(const struct sf_futile *futile, uint64_t hash)
{
    size_t i = 0;
    while (i < futile->count && futile->hashes[i] != hash)
        i++;
    return i < futile->count;
}

static bool is_as_wanted(sf_reconcile *rc, const struct child *child, const sf_object *existing)
{
    if (!has_hash(child, existing))
        return false;
    if (sf_json_contains(sf_get(existing, ""), sf_doc_value(child->body)))
        return true;
    /* Somebody changed it, or the server respells it, as it does "1000m" and stringData. */
    uint64_t hash = fingerprint(existing);
    if (is_listed(&rc->was_futile, hash) && !is_listed(&rc->futile, hash))
        SF_PUSH(rc->futile.hashes, rc->futile.count, hash);
    return is_listed(&rc->futile, hash);
}

static sf_request request_for(const struct child *child, sf_verb verb)
{
    return (sf_request){.size = sizeof(sf_request),
                        .verb = verb,
                        .api_version = child->input->options.api_version,
                        .resource = child->input->options.resource,
                        .namespace_name = child->namespace_name,
                        .name = child->name};
}

static sf_status send_apply(sf_reconcile *rc, const struct child *child, const sf_object *existing)
{
    sf_request request = request_for(child, SF_APPLY);
    request.target = existing;
    if (!existing)
        sf_set_string(child->body, "/metadata/resourceVersion", CREATE_ONLY_VERSION);
    request.body = sf_doc_value(child->body);
    const sf_object *stored;
    sf_status status = sf_call(rc, &request, &stored);
    sf_set_value(child->body, "/metadata/resourceVersion", (sf_value){0});
    if (stored && !sf_json_contains(sf_get(stored, ""), sf_doc_value(child->body)))
        SF_PUSH(rc->futile.hashes, rc->futile.count, fingerprint(stored));
    return status;
}

sf_status sf_apply(sf_reconcile *rc, sf_doc *child)
{
    struct child built;
    sf_status status = build(rc, child, &built);
    if (status != SF_OK)
        return status;

    const sf_object *existing = find_cached(rc, &built);
    if (!existing) {
        /* The cache holds only this shard's objects, so the name may still be taken. */
        status = send_apply(rc, &built, NULL);
        if (status != SF_ECONFLICT)
            return status;
        sf_request read = request_for(&built, SF_GET);
        status = sf_call(rc, &read, &existing);
        if (status != SF_OK)
            return status;
    }
    if (!existing || !is_ours(rc, existing))
        return sf_fail(&rc->error, SF_EEXISTS,
                       "%s \"%s\" exists and is not this object's child; delete it or choose "
                       "another name",
                       built.input->resource->kind, built.name);
    const sf_controller *rival = rival_for(rc, existing);
    if (rival)
        return sf_fail(&rc->error, SF_EEXISTS,
                       "%s \"%s\" is the controller %s's child; choose another name",
                       built.input->resource->kind, built.name, rival->options.name);
    return is_as_wanted(rc, &built, existing) ? SF_OK : send_apply(rc, &built, existing);
}

/* The API server validates and admits an object before it sees that the name is taken. */
sf_status sf_rehearse(sf_reconcile *rc, sf_doc *child)
{
    struct child built;
    sf_status status = build(rc, child, &built);
    if (status != SF_OK)
        return status;
    sf_request request = request_for(&built, SF_CREATE);
    request.name = NULL;
    request.body = sf_doc_value(built.body);
    request.dry_run = true;
    status = sf_call(rc, &request, NULL);
    return status == SF_EEXISTS ? SF_OK : status;
}
