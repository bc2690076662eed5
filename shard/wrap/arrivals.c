#include "shard/wrap/arrivals.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/object.h"
#include "shard/owner/relabel.h"

enum {
    REVIEW_MS = 1000,
    ASK_MS = 2000, /* before the first read of an owner, and between reads */
    FORGET_MS = 5000,
    /* An owner with no shard may yet be given another one, and would then wait for its child. */
    PLACEMENT_MS = 6000,
    MAX_GENERATIONS = 8, /* objects may own each other */
};

enum whereabouts {
    COMING,    /* or not known yet */
    HERE,      /* and taken in already */
    ELSEWHERE, /* the children will be brought after it */
    GONE,
};

/* The owner of something hidden. */
struct inquiry {
    struct sf_arrivals *arrivals;
    enum whereabouts whereabouts;
    int64_t began_ms;
    int64_t ask_ms;
    int64_t wanted_ms;
    struct sf_kube_call *call;
    UT_hash_handle hh;
    char uid[];
};

struct sf_arrivals {
    struct sf_kube *kube;
    const struct sf_view *view;
    const struct sf_holdings *holdings;
    const char *shard;
    struct inquiry *inquiries;
    int64_t review_ms;
};

static void on_owner(void *user, const struct sf_kube_reply *reply)
{
    struct inquiry *inquiry = user;
    const struct sf_arrivals *arrivals = inquiry->arrivals;
    inquiry->call = NULL;
    inquiry->ask_ms = sf_now_ms() + ASK_MS;
    if (reply->status != SF_OK && reply->status != SF_ENOTFOUND)
        return;
    const sf_object *owner = sf_reread_result(reply, inquiry->uid);
    if (!owner) {
        inquiry->whereabouts = GONE;
        return;
    }
    struct sf_marks marks = sf_object_marks(sf_view_ring(arrivals->view), owner);
    sf_object_unref(owner);
    if (sf_same(marks.shard, arrivals->shard))
        inquiry->whereabouts = marks.drain[0] ? COMING : HERE;
    else if (!marks.shard[0])
        inquiry->whereabouts = sf_now_ms() < inquiry->began_ms + PLACEMENT_MS ? COMING : ELSEWHERE;
    else if (sf_same(marks.drain, arrivals->shard) && !marks.given_up)
        inquiry->whereabouts = COMING;
    else
        inquiry->whereabouts = ELSEWHERE;
}

static enum whereabouts find_owner(struct sf_arrivals *arrivals, const sf_object *child)
{
    const struct sf_holding *kind = sf_holdings_of_owner(arrivals->holdings, child);
    sf_value reference = sf_controller_owner(child);
    char uid[SF_UID_CAPACITY], name[SF_KEY_CAPACITY];
    if (!kind || !sf_json_copy_string(sf_member(reference, "uid"), uid, sizeof uid) ||
        !sf_json_copy_string(sf_member(reference, "name"), name, sizeof name) ||
        (kind->resource->namespaced && !*sf_namespace(child)))
        return GONE;

    int64_t now_ms = sf_now_ms();
    struct inquiry *inquiry;
    HASH_FIND_STR(arrivals->inquiries, uid, inquiry);
    if (!inquiry) {
        inquiry = SF_NEW_NAMED(struct inquiry, uid, uid);
        inquiry->arrivals = arrivals;
        inquiry->began_ms = now_ms;
        inquiry->ask_ms = now_ms + ASK_MS;
        HASH_ADD_STR(arrivals->inquiries, uid, inquiry);
    }
    inquiry->wanted_ms = now_ms;
    if (!inquiry->call && now_ms >= inquiry->ask_ms) {
        struct sf_kube_request request = sf_reread_request(kind->resource, child);
        request.name = name;
        request.done = on_owner;
        request.user = inquiry;
        inquiry->call = sf_kube_send(arrivals->kube, &request);
    }
    return inquiry->whereabouts;
}

static bool awaits_forebear(struct sf_arrivals *arrivals, const sf_object *object, int generation)
{
    const sf_object *owner = sf_holdings_get_owner(arrivals->holdings, object);
    if (!owner)
        return find_owner(arrivals, object) == COMING;
    struct sf_marks marks = sf_object_marks(sf_view_ring(arrivals->view), owner);
    bool awaits = sf_marks_hidden(&marks) && generation < MAX_GENERATIONS &&
                  awaits_forebear(arrivals, owner, generation + 1);
    sf_object_unref(owner);
    return awaits;
}

bool sf_arrivals_hold(struct sf_arrivals *arrivals, const sf_object *object)
{
    return awaits_forebear(arrivals, object, 0);
}

static void on_shown(void *user, const struct sf_kube_reply *reply)
{
    (void)user;
    if (reply->status != SF_OK && reply->status != SF_ECONFLICT && reply->status != SF_ENOTFOUND)
        SF_WARN("cannot take in a child that came without its owner", "error", reply->message);
}

static void review_child(struct sf_arrivals *arrivals, const struct sf_resource *resource,
                         const sf_object *child)
{
    const struct sf_ring *ring = sf_view_ring(arrivals->view);
    const sf_object *owner = sf_holdings_get_owner(arrivals->holdings, child);
    bool has_handoff = owner && sf_object_marks(ring, owner).drain[0];
    sf_object_unref(owner);
    enum whereabouts whereabouts = has_handoff ? COMING : find_owner(arrivals, child);
    if (whereabouts != GONE && !(whereabouts == HERE && owner))
        return;

    struct sf_marks marks = sf_object_marks(ring, child);
    marks.drain[0] = '\0';
    struct sf_buf body = {0};
    sf_relabel_patch(&body, ring, child, &marks);
    struct sf_kube_request request = sf_relabel_request(resource, child, &body);
    request.done = on_shown;
    sf_kube_send(arrivals->kube, &request);
    sf_buf_free(&body);
}

static void free_inquiry(struct inquiry *inquiry)
{
    sf_kube_cancel(inquiry->call);
    free(inquiry);
}

void sf_arrivals_review(struct sf_arrivals *arrivals)
{
    int64_t now_ms = sf_now_ms();
    if (now_ms < arrivals->review_ms)
        return;
    arrivals->review_ms = now_ms + REVIEW_MS;
    struct inquiry *inquiry, *after;
    HASH_ITER (hh, arrivals->inquiries, inquiry, after) {
        if (now_ms >= inquiry->wanted_ms + FORGET_MS) {
            HASH_DEL(arrivals->inquiries, inquiry);
            free_inquiry(inquiry);
        }
    }
    for (size_t i = 0; i < arrivals->holdings->count; i++) {
        const struct sf_holding *kind = &arrivals->holdings->kinds[i];
        if (kind->name.is_main || !kind->cache)
            continue;
        sf_objects children = sf_informer_list(kind->cache);
        for (size_t j = 0; j < children.count; j++)
            review_child(arrivals, kind->resource, children.items[j]);
        sf_objects_free(&children);
    }
}

struct sf_arrivals *sf_arrivals_new(struct sf_kube *kube, const struct sf_view *view,
                                    const struct sf_holdings *holdings, const char *shard)
{
    struct sf_arrivals *arrivals = SF_NEW(struct sf_arrivals);
    *arrivals = (struct sf_arrivals){kube, view, holdings, shard};
    return arrivals;
}

void sf_arrivals_free(struct sf_arrivals *arrivals)
{
    if (!arrivals)
        return;
    SF_HASH_FREE_ALL(arrivals->inquiries, free_inquiry);
    free(arrivals);
}
