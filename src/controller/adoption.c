/* Taking orphans as children, and letting children go, by Kubernetes' rules for controllers. */
#include "base/text.h"
#include "controller/child.h"
#include "controller/lookup.h"
#include "controller/stamps.h"

/* Succeeds too if the object has gone. */
static sf_status patch_unchanged(sf_reconcile *rc, const struct sf_watch *watch,
                                 const sf_object *object, sf_doc *patch)
{
    sf_status status = sf_call(rc,
                               &(sf_request){.size = sizeof(sf_request),
                                             .verb = SF_MERGE_PATCH,
                                             .api_version = watch->options.api_version,
                                             .resource = watch->options.resource,
                                             .target = object,
                                             .if_unchanged = true,
                                             .body = sf_doc_value(patch)},
                               NULL);
    return status == SF_ENOTFOUND ? SF_OK : status;
}

/* A parent that is being deleted orphans its children on purpose, and our cache may show the
 * orphans first. One that took them back would have them deleted with it. */
static sf_status check_parent_stays(sf_reconcile *rc)
{
    const sf_controller_options *options = &sf_run_controller(rc)->options;
    const sf_object *parent = sf_run_object(rc);
    const sf_object *now;
    sf_status status = sf_call(rc,
                               &(sf_request){.size = sizeof(sf_request),
                                             .api_version = options->api_version,
                                             .resource = options->resource,
                                             .target = parent},
                               &now);
    if (status == SF_ENOTFOUND ||
        (status == SF_OK && (!sf_same(sf_uid(now), sf_uid(parent)) || sf_is_deleting(now))))
        return sf_fail(sf_run_error(rc), SF_ECONFLICT, "%s is being deleted", sf_name(parent));
    return status;
}

static sf_status adopt(sf_reconcile *rc, const struct sf_watch *watch, const sf_object *orphan)
{
    sf_doc *patch = sf_scratch(rc);
    sf_child_set_owners(rc, patch, sf_get(orphan, "/metadata/ownerReferences"));
    sf_stamps_patch_applier(patch, orphan, sf_run_controller(rc)->field_manager);
    /* It may still have the label of its last parent's shard. */
    sf_doc *theirs = sf_scratch(rc);
    sf_child_set_shard_labels(rc, theirs, orphan);
    SF_EACH (label, sf_at(sf_doc_value(theirs), "/metadata/labels"))
        sf_set_entry(patch, "/metadata/labels", sf_text(rc, label.key), NULL);
    sf_doc *ours = sf_scratch(rc);
    sf_child_set_shard_labels(rc, ours, sf_run_object(rc));
    SF_EACH (label, sf_at(sf_doc_value(ours), "/metadata/labels"))
        sf_set_entry_value(patch, "/metadata/labels", sf_text(rc, label.key), label.value);

    sf_status status = patch_unchanged(rc, watch, orphan, patch);
    if (status == SF_OK)
        sf_log(rc, SF_LOG_INFO, "adopted %s %s", watch->resource->kind, sf_name(orphan));
    return status;
}

sf_status sf_adopt(sf_reconcile *rc, const char *api_version, const char *resource,
                   sf_value selector)
{
    const sf_object *parent = sf_run_object(rc);
    const struct sf_watch *watch = sf_owned_watch(rc, api_version, resource);
    if (!watch)
        return SF_EINVAL;
    if (!sf_count(sf_member(selector, "matchLabels")) &&
        !sf_count(sf_member(selector, "matchExpressions")))
        return sf_fail(sf_run_error(rc), SF_EINVAL, "an empty selector would adopt every orphan");
    if (sf_is_deleting(parent) || (*sf_namespace(parent) && !watch->resource->namespaced))
        return SF_OK;
    sf_objects orphans;
    sf_lookup lookup = {sizeof lookup, api_version, resource, .selector = selector};
    sf_status status = sf_follow_orphans(rc, &lookup, &orphans);
    bool is_checked = false;
    for (size_t i = 0; status == SF_OK && i < orphans.count; i++) {
        const sf_object *orphan = orphans.items[i];
        const sf_object *cached = sf_watch_get(rc, watch, sf_namespace(orphan), sf_name(orphan));
        if (sf_is_deleting(orphan) || sf_same(sf_uid(orphan), sf_uid(parent)) ||
            (cached && sf_is_controlled(rc, cached)))
            continue;
        status = is_checked ? SF_OK : check_parent_stays(rc);
        is_checked = true;
        if (status == SF_OK)
            status = adopt(rc, watch, orphan);
    }
    return status;
}

sf_status sf_disown(sf_reconcile *rc, const char *api_version, const char *resource,
                    const sf_object *child)
{
    const struct sf_watch *watch = sf_owned_watch(rc, api_version, resource);
    if (!watch)
        return SF_EINVAL;
    if (!sf_is_controlled(rc, child) || sf_is_deleting(sf_run_object(rc)))
        return SF_OK;
    sf_doc *patch = sf_scratch(rc);
    sf_stamps_patch_applier(patch, child, NULL);
    sf_set_null(patch, "/metadata/ownerReferences");
    SF_EACH (owner, sf_get(child, "/metadata/ownerReferences")) {
        if (!sf_string_is(sf_member(owner.value, "uid"), sf_uid(sf_run_object(rc))))
            sf_set_value(patch, "/metadata/ownerReferences/-", owner.value);
    }
    sf_status status = patch_unchanged(rc, watch, child, patch);
    if (status == SF_OK)
        sf_log(rc, SF_LOG_INFO, "let %s %s go", watch->resource->kind, sf_name(child));
    return status;
}
