#include "webhook/scan.h"

#include "base/alloc.h"
#include "kube/object.h"

void sf_scan_add(struct sf_scan *scan, const struct sf_resource *resource, const char *selector)
{
    SF_PUSH(scan->lists, scan->list_count,
            (struct sf_scan_list){resource, sf_arena_strdup(&scan->arena, selector)});
}

bool sf_scan_is_running(const struct sf_scan *scan)
{
    return scan->list_count > 0;
}

void sf_scan_stop(struct sf_scan *scan)
{
    sf_kube_cancel(scan->call);
    free(scan->lists);
    free(scan->error);
    sf_pager_reset(&scan->pager);
    sf_arena_clear(&scan->arena);
    *scan = (struct sf_scan){scan->kube, scan->each, scan->has_room, scan->done, scan->user};
}

static struct sf_kube_request current_list(const struct sf_scan *scan)
{
    const struct sf_scan_list *list = &scan->lists[scan->current];
    return (struct sf_kube_request){
        .resource = list->resource, .label_selector = list->selector, .metadata_only = true};
}

/* One list that fails does not keep the others from being read. */
static void end_list(struct sf_scan *scan, const char *error)
{
    if (error && !scan->error)
        scan->error = sf_strdup(error);
    sf_pager_reset(&scan->pager);
    scan->current++;
}

static void take_page(struct sf_scan *scan, sf_value body)
{
    SF_EACH (item, sf_member(body, "items")) {
        const sf_object *object = sf_object_new(item.value, NULL, NULL);
        if (object && sf_pager_keeps(&scan->pager, sf_object_labels(object)))
            scan->each(scan->user, scan->lists[scan->current].resource, object);
        sf_object_unref(object);
    }
    enum sf_page_outcome page = sf_pager_turn(&scan->pager, body);
    if (page != SF_PAGE_HAS_NEXT)
        end_list(scan, page == SF_PAGE_REPEATS ? "one page came twice; check any proxy" : NULL);
}

static void on_page(void *user, const struct sf_kube_reply *reply)
{
    struct sf_scan *scan = user;
    struct sf_kube_request list = current_list(scan);
    if (reply->status == SF_OK)
        take_page(scan, reply->body);
    else if (!sf_pager_falls_back(&scan->pager, &list, reply))
        end_list(scan, reply->message);
    scan->call = NULL; /* only now, so that `each` cannot resume the scan in mid-page */
    if (scan->current < scan->list_count) {
        sf_scan_resume(scan);
        return;
    }
    char *error = sf_strdup(scan->error);
    sf_scan_stop(scan);
    scan->done(scan->user, error);
    free(error);
}

void sf_scan_resume(struct sf_scan *scan)
{
    if (!sf_scan_is_running(scan) || scan->call || !scan->has_room(scan->user))
        return;
    struct sf_kube_request list = current_list(scan);
    struct sf_kube_request page = sf_pager_request(&scan->pager, &list);
    page.done = on_page;
    page.user = scan;
    scan->call = sf_kube_send(scan->kube, &page);
}
