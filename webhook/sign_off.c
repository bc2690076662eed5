#include "webhook/sign_off.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/loop.h"
#include "webhook/ring_status.h"

enum {
    SUCCESSION_MS = 250, /* a standby watches the Lease; one that is later still corrects us */
    TIMEOUT_MS = 2000,
};

struct sf_sign_off {
    struct sf_sign_off_options options;
    struct sf_timer look;
    struct sf_timer deadline;
    struct sf_kube_call *call;
    size_t rings_done;
};

static void mark_next_ring(void *user, const struct sf_kube_reply *reply)
{
    (void)reply;
    struct sf_sign_off *sign_off = user;
    const struct sf_ring *ring = sf_rings_served(sign_off->options.rings, sign_off->rings_done++);
    sign_off->call = NULL;
    if (!ring) {
        sf_timer_after(&sign_off->deadline, 0);
        return;
    }
    struct sf_arena arena = {0};
    struct sf_condition stopped = {SF_IS_FALSE, "WebhookStopped",
                                   "no webhook is running, so nothing is placed or moved, and this "
                                   "status is not kept up; start one"};
    struct sf_kube_request request = sf_ring_readiness_request(ring->object, &stopped, &arena);
    request.done = mark_next_ring;
    request.user = sign_off;
    sign_off->call = sf_kube_send(sign_off->options.kube, &request);
    sf_arena_clear(&arena);
}

static void on_lease(void *user, const struct sf_kube_reply *reply)
{
    struct sf_sign_off *sign_off = user;
    sf_value holder = sf_at(reply->body, "/spec/holderIdentity");
    sign_off->call = NULL;
    if (reply->status == SF_OK && (!sf_is_set(holder) || sf_string_is(holder, "")))
        mark_next_ring(sign_off, NULL);
    else
        sf_timer_after(&sign_off->deadline, 0);
}

static void read_lease(void *user)
{
    struct sf_sign_off *sign_off = user;
    struct sf_kube_request request = {
        .resource = &sf_leases,
        .namespace_name = sign_off->options.lease.namespace_name,
        .name = sign_off->options.lease.name,
        .no_retry = true,
        .done = on_lease,
        .user = sign_off,
    };
    sign_off->call = sf_kube_send(sign_off->options.kube, &request);
}

struct sf_sign_off *sf_sign_off_start(const struct sf_sign_off_options *options)
{
    struct sf_sign_off *sign_off = SF_NEW(struct sf_sign_off);
    struct sf_loop *loop = sf_kube_loop(options->kube);
    sign_off->options = *options;
    sf_timer_init(&sign_off->look, loop, read_lease, sign_off);
    sf_timer_init(&sign_off->deadline, loop, options->done, options->user);
    sf_timer_after(&sign_off->look, SUCCESSION_MS);
    sf_timer_after(&sign_off->deadline, TIMEOUT_MS);
    return sign_off;
}

void sf_sign_off_free(struct sf_sign_off *sign_off)
{
    if (!sign_off)
        return;
    sf_kube_cancel(sign_off->call);
    sf_timer_stop(&sign_off->look);
    sf_timer_stop(&sign_off->deadline);
    free(sign_off);
}
