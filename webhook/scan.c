#include "webhook/scan.h"

#include "base/alloc.h"
#include "base/text.h"
#include "kube/object.h"

enum {
    PAGE_SIZE = 500
};

void sf_scan_add(struct sf_scan *scan, const struct sf_resource *resource, const char *selector)
{
    SF_PUSH(scan->legs, scan->leg_count,
            (struct sf_scan_leg){resource, sf_arena_strdup(&scan->arena, selector)});
}

bool sf_scan_is_running(const struct sf_scan *scan)
{
    return scan->leg_count > 0;
}

void sf_scan_stop(struct sf_scan *scan)
{
    sf_kube_cancel(scan->call);
    free(scan->legs);
    free(scan->token);
    sf_arena_clear(&scan->arena);
    *scan = (struct sf_scan){scan->kube, scan->each, scan->has_room, scan->done, scan->user};
}

static void take_page(struct sf_scan *scan, sf_value page)
{
    const struct sf_resource *resource = scan->legs[scan->leg].resource;
    SF_EACH (item, sf_member(page, "items")) {
        const sf_object *object = sf_object_new(item.value, NULL, NULL);
        if (object)
            scan->each(scan->user, resource, object);
        sf_object_unref(object);
    }
    scan->token = sf_to_string(sf_at(page, "/metadata/continue"), NULL);
    if (sf_is_empty(scan->token))
        scan->leg++;
}

static void on_page(void *user, const struct sf_kube_reply *reply)
{
    struct sf_scan *scan = user;
    free(scan->token);
    scan->token = NULL;
    if (reply->status == SF_OK)
        take_page(scan, reply->body);
    scan->call = NULL; /* only now, so that `each` cannot resume the scan in mid-page */

    bool failed = reply->status != SF_OK;
    if (failed || scan->leg == scan->leg_count) {
        sf_scan_stop(scan);
        scan->done(scan->user, failed ? reply->message : NULL);
    } else {
        sf_scan_resume(scan);
    }
}

void sf_scan_resume(struct sf_scan *scan)
{
    if (!sf_scan_is_running(scan) || scan->call || !scan->has_room(scan->user))
        return;
    struct sf_kube_request request = {
        .resource = scan->legs[scan->leg].resource,
        .label_selector = scan->legs[scan->leg].selector,
        .continue_token = sf_is_empty(scan->token) ? NULL : scan->token,
        .limit = PAGE_SIZE,
        .metadata_only = true,
        .done = on_page,
        .user = scan,
    };
    scan->call = sf_kube_send(scan->kube, &request);
}
