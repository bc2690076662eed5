/* Paged lists. Items are handed on as their bytes arrive, so memory does not grow with a page. */
#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "kube/call.h"
#include "kube/framing.h"
#include "kube/object.h"
#include "kube/pager.h"
#include "kube/rest.h"

struct list {
    struct sf_kube_call call;
    struct sf_arena arena;
    struct sf_kube_request spec;
    void (*each_object)(void *user, const sf_object *item);
    void (*each_outline)(void *user, const struct sf_outline *item);

    struct sf_kube_call *page;
    int64_t page_asked_ms;
    struct sf_pager pager;
    struct sf_list_framer framer;
    bool in_callback;
    bool dropped; /* by that callback */
};

static void free_list(struct list *list)
{
    sf_list_framer_reset(&list->framer);
    sf_pager_reset(&list->pager);
    sf_arena_clear(&list->arena);
    free(list);
}

static void drop_list(struct sf_kube_call *call)
{
    struct list *list = SF_CONTAINER_OF(call, struct list, call);
    sf_kube_cancel(list->page);
    list->dropped = true;
    if (!list->in_callback)
        free_list(list);
}

static void finish(struct list *list, const struct sf_kube_reply *reply)
{
    sf_kube_cancel(list->page);
    sf_call_end(&list->call);
    list->spec.done(list->spec.user, reply);
    free_list(list);
}

static void fail(struct list *list, enum sf_framing why)
{
    struct sf_error err;
    if (why == SF_FRAME_TOO_LARGE)
        sf_fail(&err, SF_ETOOLARGE, "an item is larger than %d MiB", SF_MAX_FRAME_SIZE >> 20);
    else
        sf_fail(&err, SF_ESERVER, "the reply is not a list of objects; check the server's URL");
    sf_rest_wrap(&list->spec, &err);
    finish(list,
           &(struct sf_kube_reply){.status = err.code, .http_status = 200, .message = err.message});
}

static void hand_on(struct list *list, const struct sf_outline *item)
{
    if (!sf_pager_keeps(&list->pager, item->labels))
        return;
    if (list->each_outline) {
        list->each_outline(list->spec.user, item);
        return;
    }
    const struct sf_resource *resource = list->spec.resource;
    const char *api_version = resource ? resource->api_version : NULL;
    const char *kind = resource ? resource->kind : NULL;
    const sf_object *object = list->spec.metadata_only
                                  ? sf_object_from_metadata(item, api_version, kind)
                                  : sf_object_from(item, api_version, kind);
    if (list->each_object)
        list->each_object(list->spec.user, object);
    sf_object_unref(object);
}

static void on_bytes(void *user, const char *bytes, size_t size)
{
    struct list *list = user;
    struct sf_input input = {bytes, size};
    sf_value json;
    enum sf_framing outcome;
    while ((outcome = sf_list_framer_next(&list->framer, &input, &json)) == SF_FRAME_READY) {
        struct sf_outline item;
        if (!sf_outline_read(&item, json))
            break;
        list->in_callback = true;
        hand_on(list, &item);
        list->in_callback = false;
        if (list->dropped) {
            free_list(list);
            return;
        }
    }
    if (outcome != SF_FRAME_STARVED)
        fail(list, outcome);
}

static void request_page(struct list *list);

static void on_page(void *user, const struct sf_kube_reply *reply)
{
    struct list *list = user;
    list->page = NULL;
    if (sf_pager_falls_back(&list->pager, &list->spec, reply)) {
        SF_WARN("a list timed out, and goes on without its selector", "error", reply->message);
        request_page(list);
        return;
    }
    if (reply->status != SF_OK) {
        finish(list, reply);
        return;
    }
    struct sf_kube_reply last = *reply;
    last.body = sf_list_framer_envelope(&list->framer);
    enum sf_page_outcome page = sf_pager_turn(&list->pager, last.body);
    sf_pager_grow(&list->pager, sf_now_ms() - list->page_asked_ms);
    if (!last.body.json || page == SF_PAGE_REPEATS)
        fail(list, SF_FRAME_INVALID);
    else if (page == SF_PAGE_HAS_NEXT)
        request_page(list);
    else
        finish(list, &last);
}

static bool on_before_send(void *user, struct sf_buf *body)
{
    struct list *list = user;
    return list->spec.before_send(list->spec.user, body);
}

static void on_throttled(void *user, bool waiting)
{
    struct list *list = user;
    list->spec.throttled(list->spec.user, waiting);
}

static void request_page(struct list *list)
{
    struct sf_kube_request page = sf_pager_request(&list->pager, &list->spec);
    page.before_send = page.before_send ? on_before_send : NULL;
    page.throttled = page.throttled ? on_throttled : NULL;
    page.may_send = NULL;
    page.received = on_bytes;
    page.done = on_page;
    page.user = list;
    sf_list_framer_reset(&list->framer);
    list->page_asked_ms = sf_now_ms();
    list->page = sf_kube_send(list->call.kube, &page);
}

static struct list *start_list(struct sf_kube *kube, const struct sf_kube_request *request)
{
    struct list *list = SF_NEW(struct list);
    sf_call_begin(kube, &list->call, drop_list);
    list->spec = sf_request_copy(&list->arena, request);
    list->spec.name = NULL;
    request_page(list);
    return list;
}

struct sf_kube_call *sf_kube_list(struct sf_kube *kube, const struct sf_kube_request *request,
                                  void (*each)(void *user, const sf_object *item))
{
    struct list *list = start_list(kube, request);
    list->each_object = each;
    return &list->call;
}

struct sf_kube_call *sf_kube_list_outlines(struct sf_kube *kube,
                                           const struct sf_kube_request *request,
                                           void (*each)(void *user, const struct sf_outline *item))
{
    struct list *list = start_list(kube, request);
    list->each_outline = each;
    return &list->call;
}
