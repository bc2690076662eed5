#include "hook/children.h"

#include "base/text.h"

#include <shardfleet/cache.h>
#include <shardfleet/client.h>

struct doomed {
    const struct sf_hook_kind *kind;
    const sf_object *object;
    const char *why;
};

struct pass {
    sf_reconcile *rc;
    const sf_object *parent;
    const struct sf_hook_spec *spec;
    sf_value selector;
    struct doomed *doomed;
    size_t doomed_count;
    sf_status status; /* of the first failure, which `err` describes */
    struct sf_error *err;
};

static void note_failure(struct pass *pass, sf_status status, const struct sf_hook_kind *kind,
                         const char *name, const char *cause)
{
    if (status != SF_OK && pass->status == SF_OK)
        pass->status = sf_fail(pass->err, status, "%s %s: %s", kind->kind, name, cause);
}

static void doom(struct pass *pass, const struct sf_hook_kind *kind, const sf_object *object,
                 const char *why)
{
    SF_PUSH(pass->doomed, pass->doomed_count, (struct doomed){kind, object, why});
}

static void match_children(struct pass *pass, const struct sf_hook_kind *kind, sf_objects children,
                           struct sf_hook_reply *reply)
{
    for (size_t i = 0; i < children.count; i++) {
        const sf_object *live = children.items[i];
        struct sf_wanted_child *wanted =
            sf_hook_reply_find(reply, kind, sf_namespace(live), sf_name(live));
        if (wanted)
            wanted->live = live;
        else if (!sf_is_deleting(live))
            doom(pass, kind, live, "the hook left it out");
    }
}

static void apply(struct pass *pass, const struct sf_wanted_child *child)
{
    sf_status status = sf_apply(pass->rc, child->doc);
    note_failure(pass, status, child->kind, child->name, sf_last_error(pass->rc));
}

/* A child that has lost its owner reference still has its parent's uid in a label. */
static sf_status apply_or_reclaim(const struct pass *pass, const struct sf_wanted_child *child)
{
    const struct sf_hook_resource *resource = child->kind->resource;
    sf_status status = sf_apply(pass->rc, child->doc);
    if (status != SF_EEXISTS || !pass->spec->generate_selector)
        return status;
    sf_doc *selector = sf_scratch(pass->rc);
    sf_set_entry(selector, "/matchLabels", "controller-uid", sf_uid(pass->parent));
    status = sf_adopt(pass->rc, resource->api_version, resource->resource, sf_doc_value(selector));
    const sf_object *now = sf_cached(pass->rc, resource->api_version, resource->resource,
                                     child->namespace_name, child->name);
    if (status != SF_OK ||
        (now && sf_string_is(sf_member(sf_controller_owner(now), "uid"), sf_uid(pass->parent))))
        return status;                     /* its return calls the hook again */
    return sf_apply(pass->rc, child->doc); /* which says whose the name is */
}

static void create(struct pass *pass, const struct sf_wanted_child *child)
{
    /* sf_apply() refuses another parent's object, but not a sibling that isn't ours. */
    const struct sf_hook_resource *resource = child->kind->resource;
    const sf_object *existing = sf_cached(pass->rc, resource->api_version, resource->resource,
                                          child->namespace_name, child->name);
    if (existing && !sf_hook_claims(pass->spec, existing)) {
        note_failure(pass, SF_EEXISTS, child->kind, child->name,
                     "it exists and is not this controller's; choose another name");
        return;
    }
    sf_status status = apply_or_reclaim(pass, child);
    note_failure(pass, status, child->kind, child->name, sf_last_error(pass->rc));
}

static void apply_or_replace(struct pass *pass, const struct sf_wanted_child *child)
{
    bool replace;
    sf_status status = sf_needs_replacing(pass->rc, child->doc, &replace);
    if (status == SF_OK)
        status = replace ? sf_rehearse(pass->rc, child->doc) : sf_apply(pass->rc, child->doc);
    if (status == SF_OK && replace)
        doom(pass, child->kind, child->live, "it is to be recreated");
    note_failure(pass, status, child->kind, child->name, sf_last_error(pass->rc));
}

/* While the hook was thinking. To write its labels back would undo that. */
static bool has_strayed(const struct pass *pass, const struct sf_wanted_child *child)
{
    const struct sf_hook_resource *resource = child->kind->resource;
    const sf_object *now = sf_cached(pass->rc, resource->api_version, resource->resource,
                                     child->namespace_name, child->name);
    return now && pass->selector.json &&
           !sf_selects(pass->selector, sf_get(now, "/metadata/labels"));
}

static void bring_about(struct pass *pass, const struct sf_wanted_child *child)
{
    enum sf_update_strategy strategy = child->kind->resource->strategy;
    if (!child->live)
        create(pass, child);
    else if (sf_is_deleting(child->live) || has_strayed(pass, child))
        return; /* either will call the hook again */
    else if (strategy == SF_UPDATE_RECREATE)
        apply_or_replace(pass, child);
    else if (strategy != SF_UPDATE_ON_DELETE)
        apply(pass, child);
}

static void delete_child(struct pass *pass, const struct doomed *child)
{
    /* A parent that is being deleted may be orphaning its children, which our cache shows late. */
    sf_status status = sf_call(pass->rc,
                               &(sf_request){.size = sizeof(sf_request),
                                             .verb = SF_DELETE,
                                             .api_version = child->kind->resource->api_version,
                                             .resource = child->kind->resource->resource,
                                             .target = child->object,
                                             .if_unchanged = sf_is_deleting(pass->parent)},
                               NULL);
    if (status == SF_OK)
        sf_log(pass->rc, SF_LOG_INFO, "deleted %s %s: %s", child->kind->kind,
               sf_name(child->object), child->why);
    else if (status != SF_ENOTFOUND)
        note_failure(pass, status, child->kind, sf_name(child->object), sf_last_error(pass->rc));
}

static void disown_strayed(struct pass *pass, const struct sf_hook_kind *kind, sf_objects strayed)
{
    for (size_t i = 0; i < strayed.count; i++) {
        sf_status status = sf_disown(pass->rc, kind->resource->api_version,
                                     kind->resource->resource, strayed.items[i]);
        note_failure(pass, status, kind, sf_name(strayed.items[i]), sf_last_error(pass->rc));
    }
}

sf_status sf_hook_sync_children(sf_reconcile *rc, const sf_object *parent,
                                const struct sf_hook_request *request, struct sf_hook_reply *reply,
                                struct sf_error *err)
{
    struct pass pass = {.rc = rc,
                        .parent = parent,
                        .spec = request->question.spec,
                        .selector = request->question.selector,
                        .err = err};
    for (size_t i = 0; i < pass.spec->owns.count; i++) {
        disown_strayed(&pass, &request->question.kinds[i], request->strayed[i]);
        match_children(&pass, &request->question.kinds[i], request->children[i], reply);
    }

    /* A parent that is about to go needs no new children, and a terminating namespace would
     * refuse them and so keep the finalizer for ever. */
    bool is_leaving = reply->finalized && sf_is_deleting(parent);
    for (size_t i = 0; !is_leaving && i < reply->child_count; i++)
        bring_about(&pass, &reply->children[i]);

    bool may_delete = pass.status == SF_OK;
    for (size_t i = 0; may_delete && i < pass.doomed_count; i++)
        delete_child(&pass, &pass.doomed[i]);
    free(pass.doomed);
    return pass.status;
}
