#include "controller/lookup.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "controller/call.h"
#include "controller/follow.h"
#include "controller/index.h"
#include "controller/sized.h"
#include "controller/source.h"
#include "kube/object.h"

#include <string.h>

/* New references, in an SF_PUSH array. */
struct candidates {
    const sf_object **items;
    size_t count;
};

static void release_candidates(void *user)
{
    struct candidates *candidates = user;
    for (size_t i = 0; i < candidates->count; i++)
        sf_object_unref(candidates->items[i]);
    free((void *)candidates->items);
    free(candidates);
}

static struct candidates *new_candidates(sf_reconcile *rc)
{
    return sf_arena_keep(sf_run_arena(rc), SF_NEW(struct candidates), release_candidates);
}

static void take_all(struct candidates *candidates, sf_objects objects)
{
    for (size_t i = 0; i < objects.count; i++)
        SF_PUSH(candidates->items, candidates->count, sf_object_ref(objects.items[i]));
    sf_objects_free(&objects);
}

/* For a run with no caches, as in a test. A background task is refused the list too. */
static sf_status list_instead(sf_reconcile *rc, const struct sf_resource *resource,
                              const char *namespace_name, struct candidates *candidates)
{
    sf_objects all;
    sf_status status = sf_list(rc,
                               &(sf_request){.size = sizeof(sf_request),
                                             .api_version = resource->api_version,
                                             .resource = resource->plural,
                                             .namespace_name = namespace_name},
                               &all);
    for (size_t i = 0; i < all.count; i++)
        SF_PUSH(candidates->items, candidates->count, sf_object_ref(all.items[i]));
    sf_run_draft(rc)->is_mistaken |= status != SF_OK;
    return status;
}

static int compare_keys(const void *left, const void *right)
{
    return strcmp(sf_object_key(*(const sf_object *const *)left),
                  sf_object_key(*(const sf_object *const *)right));
}

/* Those that pass, each once and in order. */
static sf_objects choose(sf_reconcile *rc, const struct candidates *candidates,
                         bool (*passes)(const void *user, const sf_object *object),
                         const void *user)
{
    const sf_object **chosen =
        sf_arena_alloc(sf_run_arena(rc), candidates->count + 1, sizeof(sf_object *));
    size_t count = 0;
    for (size_t i = 0; i < candidates->count; i++) {
        if (passes(user, candidates->items[i]))
            chosen[count++] = candidates->items[i];
    }
    qsort((void *)chosen, count, sizeof(sf_object *), compare_keys);
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++) {
        if (!distinct || compare_keys(&chosen[distinct - 1], &chosen[i]) != 0)
            chosen[distinct++] = chosen[i];
    }
    return (sf_objects){chosen, distinct};
}

/* ---- One watch. ---- */

/* A background task can outlast the caches. */
static bool has_cache(const sf_reconcile *rc, const struct sf_watch *watch)
{
    return !sf_run_is_in_background(rc) && watch->source;
}

static bool is_selected(const struct sf_watch *watch, const sf_object *object)
{
    return watch->relation != SF_RELATION_WATCHES ||
           sf_selector_matches(watch->selector, sf_object_labels(object));
}

static void list_watched(sf_reconcile *rc, const struct sf_watch *watch, const char *namespace_name,
                         struct candidates *candidates)
{
    if (has_cache(rc, watch)) {
        take_all(candidates, sf_informer_list(sf_source_cache(watch->source)));
        return;
    }
    struct candidates *all = new_candidates(rc);
    list_instead(rc, watch->resource, namespace_name, all);
    for (size_t i = 0; i < all->count; i++) {
        if (is_selected(watch, all->items[i]))
            SF_PUSH(candidates->items, candidates->count, sf_object_ref(all->items[i]));
    }
}

const sf_object *sf_watch_get(sf_reconcile *rc, const struct sf_watch *watch,
                              const char *namespace_name, const char *name)
{
    char key[SF_KEY_CAPACITY];
    if (!sf_make_key(key, watch->resource->namespaced ? namespace_name : "", name))
        return NULL;
    if (has_cache(rc, watch))
        return sf_run_keep(rc, sf_informer_get(sf_source_cache(watch->source), key));
    struct candidates *all = new_candidates(rc);
    list_watched(rc, watch, namespace_name, all);
    for (size_t i = 0; i < all->count; i++) {
        if (sf_same(sf_object_key(all->items[i]), key))
            return all->items[i];
    }
    return NULL;
}

static bool has_controller(const void *uid, const sf_object *object)
{
    return sf_string_is(sf_member(sf_controller_owner(object), "uid"), uid);
}

sf_objects sf_watch_controlled(sf_reconcile *rc, const struct sf_watch *watch)
{
    const sf_object *parent = sf_run_object(rc);
    struct candidates *candidates = new_candidates(rc);
    if (!has_cache(rc, watch)) {
        list_watched(rc, watch, sf_namespace(parent), candidates);
        return choose(rc, candidates, has_controller, sf_uid(parent));
    }
    take_all(candidates, sf_informer_owned_by(sf_source_cache(watch->source), sf_uid(parent)));
    return (sf_objects){candidates->items, candidates->count};
}

sf_status sf_fail_undeclared(sf_reconcile *rc, const char *verb, const char *api_version,
                             const char *resource)
{
    sf_fail(sf_run_error(rc), SF_EINVAL,
            "the controller does not %s %s in %s; declare that with sf_controller_%s()", verb,
            resource ? resource : "", api_version ? api_version : "",
            sf_same(verb, "own") ? "owns" : "watches");
    /* An empty answer looks like a true one, so a program that does not check is told too. */
    if (!sf_run_draft(rc)->is_mistaken)
        sf_log(rc, SF_LOG_ERROR, "%s", sf_last_error(rc));
    sf_run_draft(rc)->is_mistaken = true;
    return SF_EINVAL;
}

const sf_object *sf_cached(sf_reconcile *rc, const char *api_version, const char *resource,
                           const char *namespace_name, const char *name)
{
    const sf_controller *controller = sf_run_controller(rc);
    const struct sf_watch *first = sf_controller_input(controller, api_version, resource);
    if (!first)
        sf_fail_undeclared(rc, "watch", api_version, resource);
    if (!namespace_name)
        namespace_name = sf_namespace(sf_run_object(rc));
    /* One resource can be both owned and watched, in two caches with different selectors. */
    const sf_object *object = NULL;
    for (size_t i = 0; first && name && !object && i < controller->input_count; i++) {
        if (controller->inputs[i]->resource == first->resource)
            object = sf_watch_get(rc, controller->inputs[i], namespace_name, name);
    }
    return object;
}

/* ---- Lookups. ---- */

struct search {
    sf_lookup lookup;
    const struct sf_resource *resource;
    struct sf_filter filter;
    const char *index_path;
};

static sf_status settle_filter(sf_reconcile *rc, struct search *search)
{
    const sf_lookup *lookup = &search->lookup;
    struct sf_arena *arena = sf_run_arena(rc);
    struct sf_selector *selector = NULL;
    if (sf_selector_from_json(lookup->selector, &selector, sf_run_error(rc)) != SF_OK)
        return sf_wrap(sf_run_error(rc), "selector");
    sf_selector_keep(arena, selector);
    if (!sf_is_empty(lookup->label_selector)) {
        const char *terms = sf_selector_text(selector);
        terms = sf_arena_format(arena, "%s%s%s", lookup->label_selector, *terms ? "," : "", terms);
        if (sf_selector_parse(terms, &selector, sf_run_error(rc)) != SF_OK)
            return sf_wrap(sf_run_error(rc), "label_selector");
        sf_selector_keep(arena, selector);
    }
    const char *place =
        lookup->namespace_name ? lookup->namespace_name : sf_namespace(sf_run_object(rc));
    search->filter =
        (struct sf_filter){search->resource->namespaced ? place : "", lookup->name, selector};
    return SF_OK;
}

static bool is_sought(const void *user, const sf_object *object)
{
    const struct search *search = user;
    sf_value indexed = search->index_path ? sf_get(object, search->index_path) : (sf_value){0};
    bool found = !search->index_path || sf_string_is(indexed, search->lookup.index_value);
    SF_EACH (item, sf_is_array(indexed) ? indexed : (sf_value){0})
        found |= sf_string_is(item.value, search->lookup.index_value);
    return found && sf_filter_matches(&search->filter, object);
}

static const struct sf_watch_index *find_index(const struct sf_watch *watch, const char *name)
{
    const struct sf_watch_index *index = watch->indexes;
    while (index && !sf_same(index->name, name))
        index = index->next;
    return index;
}

sf_status sf_cached_list(sf_reconcile *rc, const sf_lookup *lookup, sf_objects *found)
{
    *found = (sf_objects){0};
    struct search search = {0};
    if (SF_COPY_SIZED(sf_lookup, &search.lookup, lookup, sf_run_error(rc)) != SF_OK)
        return SF_EINVAL;
    lookup = &search.lookup;
    const sf_controller *controller = sf_run_controller(rc);
    const struct sf_watch *first =
        sf_controller_input(controller, lookup->api_version, lookup->resource);
    if (!first)
        return sf_fail_undeclared(rc, "watch", lookup->api_version, lookup->resource);
    search.resource = first->resource;
    if (settle_filter(rc, &search) != SF_OK)
        return SF_EINVAL;
    if (lookup->index && !(lookup->index_value && find_index(first, lookup->index)))
        return sf_fail(sf_run_error(rc), SF_EINVAL,
                       "the index \"%s\" of %s needs sf_controller_index() and an index_value",
                       lookup->index, lookup->resource);

    struct candidates *candidates = new_candidates(rc);
    for (size_t i = 0; i < controller->input_count; i++) {
        const struct sf_watch *watch = controller->inputs[i];
        const struct sf_watch_index *index = find_index(watch, lookup->index);
        if (watch->resource != first->resource)
            continue;
        search.index_path = index ? index->path : search.index_path;
        if (index && has_cache(rc, watch))
            sf_index_collect(index->index, lookup->index_value, &candidates->items,
                             &candidates->count);
        else
            list_watched(rc, watch, search.filter.namespace_name, candidates);
    }
    *found = choose(rc, candidates, is_sought, &search);
    return SF_OK;
}

static sf_status follow(sf_reconcile *rc, const sf_lookup *lookup, bool orphans, sf_objects *found)
{
    *found = (sf_objects){0};
    struct search search = {0};
    if (SF_COPY_SIZED(sf_lookup, &search.lookup, lookup, sf_run_error(rc)) != SF_OK)
        return SF_EINVAL;
    if (search.lookup.index)
        return sf_fail(sf_run_error(rc), SF_EINVAL, "sf_follow() has no indexes");
    search.resource = sf_run_resource(rc, search.lookup.api_version, search.lookup.resource);
    if (!search.resource || settle_filter(rc, &search) != SF_OK)
        return sf_run_error(rc)->code;
    search.filter.orphans = orphans;
    struct candidates *candidates = new_candidates(rc);
    sf_status status =
        sf_run_follows(rc)
            ? sf_follows_collect(rc, search.resource, &search.filter, &candidates->items,
                                 &candidates->count)
            : list_instead(rc, search.resource, search.filter.namespace_name, candidates);
    *found = choose(rc, candidates, is_sought, &search);
    return status;
}

sf_status sf_follow(sf_reconcile *rc, const sf_lookup *lookup, sf_objects *found)
{
    return follow(rc, lookup, false, found);
}

sf_status sf_follow_orphans(sf_reconcile *rc, const sf_lookup *lookup, sf_objects *found)
{
    return follow(rc, lookup, true, found);
}

bool sf_selects(sf_value selector, sf_value labels)
{
    struct sf_selector *parsed = NULL;
    struct sf_error err;
    bool selects = sf_selector_from_json(selector, &parsed, &err) == SF_OK &&
                   sf_selector_matches(parsed, labels);
    sf_selector_free(parsed);
    return selects;
}
