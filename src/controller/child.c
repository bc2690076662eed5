#include "controller/child.h"

#include "base/alloc.h"
#include "base/text.h"
#include "controller/lookup.h"
#include "controller/merge.h"
#include "controller/stamps.h"

#include <inttypes.h>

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
    const struct sf_watch *input =
        sf_controller_input(sf_run_controller(rc), api_version, resource);
    sf_doc *child = sf_scratch(rc);
    sf_set_string(child, "/apiVersion", api_version);
    sf_set_string(child, "/kind", input ? input->resource->kind : resource);
    sf_set_string(child, "/metadata/name", name);
    if (input && input->resource->namespaced && *sf_namespace(sf_run_object(rc)))
        sf_set_string(child, "/metadata/namespace", sf_namespace(sf_run_object(rc)));
    return child;
}

const struct sf_watch *sf_owned_watch(sf_reconcile *rc, const char *api_version,
                                      const char *resource)
{
    const struct sf_watch *named =
        sf_controller_input(sf_run_controller(rc), api_version, resource);
    for (size_t i = 0; named && i < sf_run_controller(rc)->input_count; i++) {
        const struct sf_watch *watch = sf_run_controller(rc)->inputs[i];
        if (watch->relation == SF_RELATION_OWNS && watch->resource == named->resource)
            return watch;
    }
    sf_fail_undeclared(rc, "own", api_version, resource);
    return NULL;
}

bool sf_is_controlled(const sf_reconcile *rc, const sf_object *object)
{
    return sf_string_is(sf_member(sf_controller_owner(object), "uid"), sf_uid(sf_run_object(rc)));
}

static const char *text_or_empty(sf_reconcile *rc, sf_value value)
{
    const char *text = sf_text(rc, value);
    return text ? text : "";
}

static sf_status locate(sf_reconcile *rc, sf_value wanted, struct sf_child *child)
{
    sf_value api_version = sf_member(wanted, "apiVersion");
    sf_value kind = sf_member(wanted, "kind");
    child->watch = find_owned(sf_run_controller(rc), api_version, kind);
    child->name = text_or_empty(rc, sf_at(wanted, "/metadata/name"));
    child->namespace_name = text_or_empty(rc, sf_at(wanted, "/metadata/namespace"));
    if (!child->watch)
        return sf_fail(sf_run_error(rc), SF_EINVAL,
                       "child \"%s\" is a %s %s, which the controller does not own; add it to what "
                       "it owns",
                       child->name, text_or_empty(rc, api_version), text_or_empty(rc, kind));

    const char *home = sf_namespace(sf_run_object(rc));
    if (!child->watch->resource->namespaced)
        child->namespace_name = "";
    else if (!*child->namespace_name)
        child->namespace_name = home;
    const char *fault = NULL;
    if (!*child->name)
        fault = "has no metadata.name";
    else if (*home && !sf_same(child->namespace_name, home))
        fault = "is outside its parent's namespace, where its parent cannot own it";
    else if (child->watch->resource->namespaced && !*child->namespace_name)
        fault = "needs metadata.namespace, as its parent is cluster-scoped";
    if (!fault)
        return SF_OK;
    return sf_fail(sf_run_error(rc), SF_EINVAL, "child %s \"%s\" %s", child->watch->resource->kind,
                   child->name, fault);
}

void sf_child_set_owners(sf_reconcile *rc, sf_doc *body, sf_value others)
{
    const struct sf_resource *resource = sf_controller_resource(sf_run_controller(rc));
    sf_doc *owner = sf_scratch(rc);
    sf_set_value(owner, "", SF_JSON("{\"controller\":true,\"blockOwnerDeletion\":true}"));
    sf_set_string(owner, "/apiVersion", resource->api_version);
    sf_set_string(owner, "/kind", resource->kind);
    sf_set_string(owner, "/name", sf_name(sf_run_object(rc)));
    sf_set_string(owner, "/uid", sf_uid(sf_run_object(rc)));

    sf_set_value(body, "/metadata/ownerReferences", SF_JSON("[]"));
    sf_set_value(body, "/metadata/ownerReferences/-", sf_doc_value(owner));
    SF_EACH (other, others) {
        if (!sf_string_is(sf_member(other.value, "uid"), sf_uid(sf_run_object(rc))))
            sf_set_value(body, "/metadata/ownerReferences/-", other.value);
    }
}

void sf_child_set_shard_labels(const sf_reconcile *rc, sf_doc *body, const sf_object *model)
{
    const sf_controller *controller = sf_run_controller(rc);
    const char *key;
    for (size_t i = 0;
         !controller->options.singleton && (key = sf_selector_key(sf_run_context(rc)->selector, i));
         i++)
        sf_set_entry_value(body, "/metadata/labels", key,
                           model ? sf_label(model, key) : (sf_value){0});
}

/* A reconciler may hand back a child as it was read. The hash is taken of what this leaves, and is
 * stored in objects, so a move, a renaming or a new release must not change that. */
static void strip(const sf_reconcile *rc, const struct sf_child *child, sf_doc *body)
{
    static const char *const set_by_the_server[] = {"uid",
                                                    "resourceVersion",
                                                    "generation",
                                                    "creationTimestamp",
                                                    "deletionTimestamp",
                                                    "deletionGracePeriodSeconds",
                                                    "managedFields",
                                                    "namespace"};
    for (size_t i = 0; i < SF_COUNT_OF(set_by_the_server); i++)
        sf_set_entry_value(body, "/metadata", set_by_the_server[i], (sf_value){0});
    if (child->watch->resource->has_status)
        sf_set_value(body, "/status", (sf_value){0});
    sf_child_set_shard_labels(rc, body, NULL);
    sf_stamps_remove(body);
}

/* stringData is only ever written: the server moves it into data. */
static void fold_string_data(const struct sf_child *child, sf_doc *body, sf_value document)
{
    const struct sf_resource *resource = child->watch->resource;
    if (*resource->group || !sf_same(resource->plural, "secrets"))
        return;
    sf_value strings = sf_member(document, "stringData");
    SF_EACH (entry, strings) {
        if (!sf_is_string(entry.key) || (sf_is_set(entry.value) && !sf_is_string(entry.value)))
            return; /* for the server to refuse */
    }
    struct sf_buf json = {0};
    SF_EACH (entry, strings) {
        size_t size = 0;
        char *key = sf_to_string(entry.key, NULL);
        char *text = sf_to_string(entry.value, &size);
        sf_buf_truncate(&json, 0);
        sf_buf_add_char(&json, '"');
        sf_buf_add_base64(&json, text ? text : "", size);
        sf_buf_add_char(&json, '"');
        sf_set_entry_value(body, "/data", key, sf_buf_value(&json));
        free(key);
        free(text);
    }
    sf_buf_free(&json);
    if (sf_is_object(strings))
        sf_set_value(body, "/stringData", (sf_value){0});
}

sf_value sf_child_essence(sf_reconcile *rc, const struct sf_child *child, sf_value document)
{
    sf_doc *body = sf_scratch(rc);
    sf_set_value(body, "", document);
    strip(rc, child, body);
    fold_string_data(child, body, document);
    return sf_doc_value(body);
}

sf_status sf_child_prepare(sf_reconcile *rc, sf_doc *document, struct sf_child *child)
{
    child->given = sf_doc_value(document);
    sf_status status = locate(rc, child->given, child);
    if (status != SF_OK)
        return status;
    sf_doc *body = sf_scratch(rc);
    sf_set_value(body, "", child->given);
    sf_child_set_owners(rc, body, sf_at(child->given, "/metadata/ownerReferences"));
    strip(rc, child, body);
    child->hash =
        sf_arena_format(sf_run_arena(rc), "%016" PRIx64, sf_json_hash(sf_doc_value(body)));
    fold_string_data(child, body, child->given);
    child->wanted = sf_doc_value(body);

    struct sf_buf fields = {0};
    sf_buf_add_field_set(&fields, child->wanted);
    child->fields = sf_run_keep_json(rc, &fields);
    return SF_OK;
}

void sf_child_stamp(const sf_reconcile *rc, const struct sf_child *child, sf_doc *body)
{
    sf_stamps_set(body, child->hash, child->fields, sf_run_controller(rc)->field_manager);
}
