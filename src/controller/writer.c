#include "controller/writer.h"

#include "base/log.h"
#include "controller/source.h"
#include "controller/term.h"
#include "kube/object.h"

/* Edits that keep failing are given up, since a handoff waits for them. The object is then
 * reconciled again, with a backoff of its own, which makes them anew. */
enum {
    MAX_TRIES = 9,
    FIRST_RETRY_MS = 20,
    FIRST_REQUEUE_MS = 250,
    MAX_BACKOFF_MS = 1000 * 1000,
};

struct sf_pending_write {
    struct sf_item *item;
    struct sf_tenant *tenant;
    struct sf_edits waiting;
    struct sf_edits sent; /* in flight: the status or the annotations, never both */
    sf_value sent_status; /* what `sent` should turn the status into */

    bool for_status; /* what `call` writes */
    struct sf_kube_call *call;
    struct sf_timer retry;
    unsigned tries;
    struct sf_worker_request *waiter;
    bool *dropped; /* to set if that happens while a reply is being offered to the caches */
};

static void send_next(struct sf_pending_write *write);

void sf_writer_drop(struct sf_item *item)
{
    struct sf_pending_write *write = item->write;
    if (!write)
        return;
    if (write->dropped)
        *write->dropped = true;
    sf_kube_cancel(write->call);
    sf_timer_stop(&write->retry);
    sf_edits_free(&write->waiting);
    sf_edits_free(&write->sent);
    sf_json_free(&write->sent_status);
    sf_tenant_drop_backlog(&item->controller->queue.fairness, write->tenant);
    item->controller->write_count--;
    item->write = NULL;
    free(write);
}

static void finish(struct sf_pending_write *write, sf_status status, const char *message)
{
    struct sf_item *item = write->item;
    if (write->waiter)
        sf_worker_request_finish(write->waiter, status, message);
    sf_writer_drop(item);
    sf_item_settle(item);
}

static void take_back(struct sf_pending_write *write)
{
    sf_edits_merge(&write->sent, &write->waiting);
    sf_edits_merge(&write->waiting, &write->sent);
    sf_json_free(&write->sent_status);
}

static bool may_send(void *user)
{
    const struct sf_pending_write *write = user;
    return sf_term_is_valid(write->item->controller->term);
}

static bool before_send(void *user, struct sf_buf *body)
{
    struct sf_pending_write *write = user;
    const sf_controller *controller = write->item->controller;
    const sf_object *object = sf_controller_get(controller, write->item->key);
    bool go = object != NULL;
    take_back(write);
    sf_buf_truncate(body, 0);
    if (go && write->for_status) {
        write->sent = write->waiting;
        write->waiting = (struct sf_edits){.annotations = write->sent.annotations};
        write->sent.annotations = (sf_value){0};
        write->sent_status = sf_edits_apply_to_status(&write->sent, sf_object_status(object));
        go = sf_edits_status_patch(&write->sent, object, body);
    } else if (go) {
        write->sent.annotations = write->waiting.annotations;
        write->waiting.annotations = (sf_value){0};
        sf_edits_annotations_patch(&write->sent, object, body);
    }
    sf_object_unref(object);
    return go;
}

static uint64_t fingerprint_of_repeat(sf_value stored, sf_value wanted)
{
    struct sf_edits repeat = sf_edits_of_status(stored, wanted);
    uint64_t fingerprint = sf_edits_fingerprint(&repeat, stored);
    sf_edits_free(&repeat);
    return fingerprint;
}

/* If the server stored something else than we sent, the next reconcile will ask for the
 * difference. Remember that, as one that replaces the status would ask and as one that edits it. */
static void note_futile_edits(const struct sf_pending_write *write, sf_value stored)
{
    uint64_t *futile = write->item->futile_edits;
    futile[0] = futile[1] = 0;
    if (sf_equal(stored, write->sent_status))
        return;
    sf_value edited = sf_edits_apply_to_status(&write->sent, stored);
    futile[0] = fingerprint_of_repeat(stored, write->sent_status);
    futile[1] = fingerprint_of_repeat(stored, edited);
    sf_json_free(&edited);
}

/* Returns false if the reply showed that the object has left, and so ended the write. */
static bool take_reply(struct sf_pending_write *write, sf_value body)
{
    const sf_controller *controller = write->item->controller;
    const struct sf_resource *resource = sf_controller_resource(controller);
    const sf_object *stored = sf_object_new(body, resource->api_version, resource->kind);
    write->item->write_failures = 0;
    if (!stored)
        return true;
    if (write->for_status)
        note_futile_edits(write, sf_object_status(stored));
    bool dropped = false;
    write->dropped = &dropped;
    sf_sources_offer(controller->manager, resource, stored);
    if (!dropped)
        write->dropped = NULL;
    sf_object_unref(stored);
    return !dropped;
}

static void give_up(struct sf_pending_write *write, const struct sf_kube_reply *reply)
{
    struct sf_item *item = write->item;
    sf_controller *controller = item->controller;
    int64_t delay_ms = sf_backoff_ms(FIRST_REQUEUE_MS, MAX_BACKOFF_MS, item->write_failures++);
    SF_ERROR(write->for_status ? "cannot write the status" : "cannot write annotations",
             "controller", controller->options.name, "object", item->key, "error", reply->message,
             "retry_in", sf_duration_text(delay_ms).text);
    const sf_object *object = sf_controller_get(controller, item->key);
    if (object)
        sf_controller_enqueue(controller, object, SF_CAUSE_REQUEUE, delay_ms);
    sf_object_unref(object);
    finish(write, reply->status, reply->message);
}

static void on_reply(void *user, const struct sf_kube_reply *reply)
{
    struct sf_pending_write *write = user;
    struct sf_item *item = write->item;
    write->call = NULL;
    bool unneeded =
        reply->status == SF_ECANCELLED && !sf_edits_are_empty(&write->sent) && may_send(write);
    if (reply->status == SF_OK || unneeded) {
        if (!unneeded && !take_reply(write, reply->body))
            return;
        sf_edits_free(&write->sent);
        sf_json_free(&write->sent_status);
        write->tries = 0;
        send_next(write);
    } else if (reply->status == SF_ECANCELLED) {
        finish(write, SF_ECANCELLED, "cancelled: this replica no longer holds the object");
    } else if ((sf_is_transient(reply->status) || reply->status == SF_ECONFLICT ||
                reply->status == SF_ENOTFOUND) &&
               ++write->tries < MAX_TRIES) {
        /* After a conflict or a 404 the cache is behind. It either catches up, or drops us. */
        SF_DEBUG("write failed; trying again", "object", item->key, "error", reply->message);
        take_back(write);
        sf_timer_after(&write->retry, sf_backoff_ms(FIRST_RETRY_MS, MAX_BACKOFF_MS, write->tries));
    } else {
        give_up(write, reply);
    }
}

static void send_next(struct sf_pending_write *write)
{
    if (sf_edits_are_empty(&write->waiting)) {
        finish(write, SF_OK, NULL);
        return;
    }
    const sf_controller *controller = write->item->controller;
    const struct sf_resource *resource = sf_controller_resource(controller);
    char namespace_name[SF_KEY_CAPACITY];
    const char *slash = resource->namespaced ? strchr(write->item->key, '/') : NULL;
    size_t length = slash ? (size_t)(slash - write->item->key) : 0;
    memcpy(namespace_name, write->item->key, length);
    namespace_name[length] = '\0';

    write->for_status = sf_edits_touch_status(&write->waiting);
    struct sf_kube_request request = {
        .verb = write->for_status ? SF_JSON_PATCH : SF_MERGE_PATCH,
        .resource = resource,
        .namespace_name = namespace_name,
        .name = slash ? slash + 1 : write->item->key,
        .subresource = write->for_status && resource->has_status ? "status" : NULL,
        .field_manager = controller->field_manager,
        .lane = write->waiter ? SF_LANE_URGENT : SF_LANE_BACKGROUND,
        .tenant = write->tenant->name,
        .before_send = before_send,
        .may_send = may_send,
        .done = on_reply,
        .user = write,
    };
    write->call = sf_kube_send(controller->manager->setup.kube, &request);
}

static void on_retry(void *write)
{
    send_next(write);
}

static void drop_futile_edits(const struct sf_item *item, struct sf_edits *edits)
{
    if (!item->futile_edits[0] || !sf_edits_touch_status(edits))
        return;
    const sf_object *object = sf_controller_get(item->controller, item->key);
    uint64_t fingerprint = object ? sf_edits_fingerprint(edits, sf_object_status(object)) : 0;
    if (fingerprint == item->futile_edits[0] || fingerprint == item->futile_edits[1]) {
        sf_json_free(&edits->status);
        sf_json_free(&edits->conditions);
    }
    sf_object_unref(object);
}

void sf_writer_add(struct sf_item *item, struct sf_edits *edits, const char *tenant)
{
    if (item->write) {
        sf_edits_merge(&item->write->waiting, edits);
        return;
    }
    drop_futile_edits(item, edits);
    if (sf_edits_are_empty(edits))
        return;
    sf_controller *controller = item->controller;
    struct sf_pending_write *write = SF_NEW(struct sf_pending_write);
    write->item = item;
    write->tenant = sf_tenant_add_backlog(&controller->queue.fairness, tenant);
    sf_edits_merge(&write->waiting, edits);
    sf_timer_init(&write->retry, controller->manager->loop, on_retry, write);
    item->write = write;
    controller->write_count++;
    send_next(write);
}

void sf_writer_hurry(struct sf_item *item, struct sf_worker_request *waiter)
{
    struct sf_pending_write *write = item->write;
    if (!write) {
        sf_worker_request_finish(waiter, SF_OK, NULL);
        return;
    }
    write->waiter = waiter;
    /* Once before_send has run, the request has its token and may be on the wire. */
    if (write->call && sf_edits_are_empty(&write->sent) && !sf_kube_call_in_flight(write->call)) {
        sf_kube_cancel(write->call);
        send_next(write);
    }
}

void sf_writer_forget_waiter(struct sf_item *item)
{
    if (item->write)
        item->write->waiter = NULL;
}

const sf_object *sf_writer_preview_in_flight(const struct sf_item *item, const sf_object *object)
{
    bool in_flight = item->write && !sf_edits_are_empty(&item->write->sent);
    return in_flight ? sf_edits_preview(&item->write->sent, object) : NULL;
}

const sf_object *sf_writer_preview(const struct sf_item *item, const sf_object *object)
{
    if (!item->write)
        return sf_object_ref(object);
    const sf_object *landed = sf_edits_preview(&item->write->sent, object);
    const sf_object *preview = sf_edits_preview(&item->write->waiting, landed);
    sf_object_unref(landed);
    return preview;
}
