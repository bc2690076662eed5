#include "controller/writer.h"

#include "base/log.h"
#include "base/text.h"
#include "controller/source.h"
#include "kube/object.h"

/* Edits that keep failing are given up, since a handoff waits for them. The object is then
 * reconciled again, with a backoff of its own, which makes them anew. */
enum {
    MAX_TRIES = 9,
    PATIENCE_MS = 15 * 1000, /* tries that each wait for a timeout must not hold up a handoff */
    FIRST_RETRY_MS = 20,
    FIRST_REQUEUE_MS = 250,
    MAX_BACKOFF_MS = 1000 * 1000,
};

/* An object that has edits to write, or whose last ones left something to remember. */
struct target {
    struct sf_writer *writer;
    struct write *write; /* NULL if it has none */
    unsigned failures;   /* in a row */
    uint64_t futile[2];
    UT_hash_handle hh;
    char key[];
};

struct write {
    struct target *target;
    struct sf_tenant *tenant;
    int64_t sent_ms;
    int64_t failing_since_ms;
    struct sf_edits waiting;
    struct sf_edits sent; /* in flight: the status or the annotations, never both */
    sf_value sent_status; /* what `sent` should turn the status into */
    uint64_t status_hash; /* of what it was before */

    struct sf_kube_call *call;
    bool for_status;     /* what `call` writes */
    bool by_subresource; /* and where */
    bool has_asked_where;
    struct sf_timer retry;
    unsigned tries;
    void (*flushed)(void *user, sf_status status, const char *message);
    void *flushed_user;
    struct sf_stopwatch *budget_wait; /* of the reconcile that waits for it */
    bool *dropped; /* to set if that happens while a reply is being offered to the caches */
};

struct sf_writer {
    struct sf_writer_options options;
    const struct sf_resource *resource;
    bool has_status; /* as the resource does now, since a CRD can gain or lose the subresource */
    struct target *targets;
    size_t count; /* of writes */
};

static void send_next(struct write *write);

static struct target *find_target(const struct sf_writer *writer, const char *key)
{
    struct target *target;
    HASH_FIND_STR(writer->targets, key, target);
    return target;
}

static struct write *find_write(const struct sf_writer *writer, const char *key)
{
    const struct target *target = find_target(writer, key);
    return target ? target->write : NULL;
}

static const sf_object *cached(const struct target *target)
{
    return sf_controller_get(target->writer->options.controller, target->key);
}

static void note_doubt(const struct target *target)
{
    const struct sf_overseer *overseer = &target->writer->options.context->overseer;
    overseer->in_doubt(overseer->user, target->writer->resource, target->key);
}

/* Endings */

static void free_write(struct write *write)
{
    struct target *target = write->target;
    if (write->dropped)
        *write->dropped = true;
    sf_kube_cancel(write->call);
    sf_timer_stop(&write->retry);
    sf_edits_free(&write->waiting);
    sf_edits_free(&write->sent);
    sf_json_free(&write->sent_status);
    sf_tenant_drop_backlog(target->writer->options.fairness, write->tenant);
    target->writer->count--;
    target->write = NULL;
    free(write);
}

static void free_target(struct target *target)
{
    if (target->write)
        free_write(target->write);
    HASH_DEL(target->writer->targets, target);
    free(target);
}

static void drop_target(struct target *target)
{
    if (target->write && sf_kube_call_maybe_applied(target->write->call))
        note_doubt(target);
    free_target(target);
}

static void finish(struct write *write, sf_status status, const char *message)
{
    struct target *target = write->target;
    const struct sf_writer_options *options = &target->writer->options;
    if (write->flushed)
        write->flushed(write->flushed_user, status, message);
    free_write(write);
    if (!target->failures && !target->futile[0])
        free_target(target);
    options->ended(options->user);
}

static void report_failure(const struct write *write, const char *message, int64_t retry_ms)
{
    const struct sf_writer_options *options = &write->target->writer->options;
    struct sf_write_failure failure = {
        .key = write->target->key,
        .reason = write->for_status ? "StatusNotWritten" : "AnnotationsNotWritten",
        .message = message,
        .failures = write->target->failures,
        .retry_ms = retry_ms,
    };
    options->failed(options->user, &failure);
}

static void give_up(struct write *write, const struct sf_kube_reply *reply)
{
    struct target *target = write->target;
    int64_t delay_ms = sf_backoff_ms(FIRST_REQUEUE_MS, MAX_BACKOFF_MS, target->failures++);
    SF_ERROR(write->for_status ? "cannot write the status" : "cannot write annotations",
             "controller", target->writer->options.controller->options.name, "object", target->key,
             "error", reply->message, "retry_in", sf_duration_text(delay_ms).text);
    report_failure(write, reply->message, delay_ms);
    finish(write, reply->status, reply->message);
}

/* Requests */

static void take_back(struct write *write)
{
    sf_edits_merge(&write->sent, &write->waiting);
    sf_edits_merge(&write->waiting, &write->sent);
    sf_json_free(&write->sent_status);
}

static void count_as_landed(struct write *write)
{
    sf_edits_free(&write->sent);
    sf_json_free(&write->sent_status);
    write->tries = 0;
    send_next(write);
}

static void on_throttled(void *user, bool waiting)
{
    const struct write *write = user;
    if (write->flushed)
        sf_stopwatch_run(write->budget_wait, waiting, sf_now_us());
}

static bool may_send(void *user)
{
    const struct write *write = user;
    return sf_in_term(write->target->writer->options.context);
}

/* Makes a JSON Patch hold only while the object has the labels that put it on this shard, so that
 * one which lands late cannot undo what its next shard has written. */
static void tie_to_shard(const struct sf_writer *writer, const sf_object *object,
                         struct sf_buf *patch)
{
    const char *key;
    for (size_t i = 0; (key = sf_selector_key(writer->options.context->selector, i)); i++) {
        if (!sf_is_string(sf_label(object, key)) || writer->options.controller->options.singleton)
            continue;
        sf_buf_truncate(patch, patch->size - 1);
        sf_buf_add_text(patch, ",{\"op\":\"test\",\"path\":\"/metadata/labels/");
        sf_buf_add_pointer_segment(patch, key);
        sf_buf_add_text(patch, "\",\"value\":");
        sf_buf_add_value(patch, sf_label(object, key));
        sf_buf_add_text(patch, "}]");
    }
}

static bool before_send(void *user, struct sf_buf *body)
{
    struct write *write = user;
    const sf_object *object = cached(write->target);
    bool go = object != NULL;
    write->sent_ms = sf_now_ms();
    take_back(write);
    sf_buf_truncate(body, 0);
    if (go && write->for_status) {
        write->sent = write->waiting;
        write->waiting = (struct sf_edits){.annotations = write->sent.annotations};
        write->sent.annotations = (sf_value){0};
        write->sent_status = sf_edits_apply_to_status(&write->sent, sf_object_status(object));
        write->status_hash = write->by_subresource ? 0 : sf_json_hash(sf_object_status(object));
        go = sf_edits_status_patch(&write->sent, object, body);
        if (go)
            tie_to_shard(write->target->writer, object, body);
    } else if (go) {
        write->sent.annotations = write->waiting.annotations;
        write->waiting.annotations = (sf_value){0};
        sf_edits_annotations_patch(&write->sent, object, body);
    }
    sf_object_unref(object);
    return go;
}

static bool lists_status(sf_value discovery, const struct sf_resource *resource)
{
    char *name = sf_format("%s/status", resource->plural);
    bool listed = false;
    SF_EACH (entry, sf_member(discovery, "resources"))
        listed = listed || sf_string_is(sf_member(entry.value, "name"), name);
    free(name);
    return listed;
}

static void on_told_where(void *user, const struct sf_kube_reply *reply)
{
    struct write *write = user;
    struct target *target = write->target;
    write->call = NULL;
    if (reply->status == SF_OK)
        target->writer->has_status = lists_status(reply->body, target->writer->resource);
    if (!write->by_subresource && reply->status != SF_OK) {
        target->futile[0] = 0;
        give_up(write, reply);
    } else if (write->by_subresource || target->writer->has_status) {
        target->futile[0] = 0;
        take_back(write);
        send_next(write);
    } else {
        const sf_object *object = cached(target);
        if (object && !sf_is_set(sf_object_status(object)))
            report_failure(write, "the server dropped the status; add it to the resource's schema",
                           SF_NEVER);
        sf_object_unref(object);
        count_as_landed(write);
    }
}

/* Asks whether the resource has a status subresource now. */
static void ask_where(struct write *write)
{
    const struct sf_writer *writer = write->target->writer;
    char *path = sf_format("/%s/%s", writer->resource->group[0] ? "apis" : "api",
                           writer->resource->api_version);
    write->has_asked_where = true;
    write->call = sf_kube_send(
        writer->options.context->kube,
        &(struct sf_kube_request){
            .path = path, .tenant = write->tenant->name, .done = on_told_where, .user = write});
    free(path);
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
static void note_futile_edits(const struct write *write, sf_value stored)
{
    uint64_t *futile = write->target->futile;
    futile[0] = futile[1] = 0;
    if (sf_equal(stored, write->sent_status))
        return;
    sf_value edited = sf_edits_apply_to_status(&write->sent, stored);
    futile[0] = fingerprint_of_repeat(stored, write->sent_status);
    futile[1] = fingerprint_of_repeat(stored, edited);
    sf_json_free(&edited);
}

static void on_failure(struct write *write, const struct sf_kube_reply *reply)
{
    /* After a conflict or a 404 the cache is behind. It either catches up, or drops us. */
    bool missing = reply->status == SF_ENOTFOUND || reply->status == SF_ENOTINSTALLED;
    bool may_pass = sf_is_transient(reply->status) || reply->status == SF_ECONFLICT || missing;
    if (write->tries == 0)
        write->failing_since_ms = write->sent_ms;
    if (!may_pass || ++write->tries >= MAX_TRIES ||
        sf_now_ms() - write->failing_since_ms >= PATIENCE_MS) {
        give_up(write, reply);
    } else if (missing && write->by_subresource && write->tries > 1 && !write->has_asked_where) {
        ask_where(write);
    } else {
        SF_DEBUG("write failed; trying again", "object", write->target->key, "error",
                 reply->message);
        take_back(write);
        sf_timer_after(&write->retry, sf_backoff_ms(FIRST_RETRY_MS, MAX_BACKOFF_MS, write->tries));
    }
}

static void on_written(struct write *write, sf_value body)
{
    const struct sf_writer *writer = write->target->writer;
    const struct sf_resource *resource = writer->resource;
    const sf_object *stored = sf_object_new(body, resource->api_version, resource->kind);
    if (!stored || !sf_object_version(stored)) {
        sf_object_unref(stored);
        on_failure(write, &(struct sf_kube_reply){
                              .status = SF_ESERVER,
                              .message = "the reply is not the object; check any proxy in front of "
                                         "the API server"});
        return;
    }
    write->target->failures = 0;
    if (write->for_status)
        note_futile_edits(write, sf_object_status(stored));
    /* With a subresource, the server passes over a status that is written to the object. */
    bool ignored = write->for_status && !write->by_subresource && !write->has_asked_where &&
                   sf_json_hash(sf_object_status(stored)) == write->status_hash;

    bool dropped = false; /* the reply can show that the object has left */
    write->dropped = &dropped;
    sf_sources_offer(writer->options.context->sources, resource, stored);
    sf_object_unref(stored);
    if (dropped)
        return;
    write->dropped = NULL;
    if (ignored)
        ask_where(write);
    else
        count_as_landed(write);
}

static void on_reply(void *user, const struct sf_kube_reply *reply)
{
    struct write *write = user;
    write->call = NULL;
    if (sf_may_land_later(reply))
        note_doubt(write->target);
    if (reply->status == SF_OK)
        on_written(write, reply->body);
    else if (reply->status != SF_ECANCELLED)
        on_failure(write, reply);
    else if (!sf_edits_are_empty(&write->sent) && may_send(write))
        count_as_landed(write); /* it would have changed nothing */
    else
        finish(write, SF_ECANCELLED, "cancelled: this replica no longer holds the object");
}

static void send_next(struct write *write)
{
    if (sf_edits_are_empty(&write->waiting)) {
        finish(write, SF_OK, NULL);
        return;
    }
    const struct sf_writer *writer = write->target->writer;
    const char *key = write->target->key;
    char namespace_name[SF_KEY_CAPACITY];
    const char *slash = writer->resource->namespaced ? strchr(key, '/') : NULL;
    size_t length = slash ? (size_t)(slash - key) : 0;
    memcpy(namespace_name, key, length);
    namespace_name[length] = '\0';

    write->for_status = sf_edits_touch_status(&write->waiting);
    write->by_subresource = write->for_status && writer->has_status;
    struct sf_kube_request request = {
        .verb = write->for_status ? SF_JSON_PATCH : SF_MERGE_PATCH,
        .resource = writer->resource,
        .namespace_name = namespace_name,
        .name = slash ? slash + 1 : key,
        .subresource = write->by_subresource ? "status" : NULL,
        .field_manager = writer->options.controller->field_manager,
        .lane = write->flushed ? SF_LANE_URGENT : SF_LANE_BACKGROUND,
        .tenant = write->tenant->name,
        .before_send = before_send,
        .may_send = may_send,
        .throttled = on_throttled,
        .done = on_reply,
        .user = write,
    };
    write->call = sf_kube_send(writer->options.context->kube, &request);
}

static void on_retry(void *write)
{
    send_next(write);
}

/* The owner's calls */

static void drop_futile_edits(const struct target *target, struct sf_edits *edits)
{
    if (!target->futile[0] || !sf_edits_touch_status(edits))
        return;
    const sf_object *object = cached(target);
    uint64_t fingerprint = object ? sf_edits_fingerprint(edits, sf_object_status(object)) : 0;
    if (fingerprint == target->futile[0] || fingerprint == target->futile[1]) {
        sf_json_free(&edits->status);
        sf_json_free(&edits->conditions);
    }
    sf_object_unref(object);
}

void sf_writer_add(struct sf_writer *writer, const char *key, struct sf_edits *edits,
                   const char *tenant)
{
    struct target *target = find_target(writer, key);
    if (target && target->write) {
        sf_edits_merge(&target->write->waiting, edits);
        return;
    }
    if (target)
        drop_futile_edits(target, edits);
    if (sf_edits_are_empty(edits))
        return;
    if (!target) {
        target = SF_NEW_NAMED(struct target, key, key);
        target->writer = writer;
        HASH_ADD_STR(writer->targets, key, target);
    }
    struct write *write = target->write = SF_NEW(struct write);
    write->target = target;
    write->tenant = sf_tenant_add_backlog(writer->options.fairness, tenant);
    sf_edits_merge(&write->waiting, edits);
    sf_timer_init(&write->retry, writer->options.context->loop, on_retry, write);
    writer->count++;
    send_next(write);
}

void sf_writer_hurry(struct sf_writer *writer, const char *key, struct sf_stopwatch *budget_wait,
                     void (*flushed)(void *user, sf_status status, const char *message), void *user)
{
    struct write *write = find_write(writer, key);
    if (!write) {
        if (flushed)
            flushed(user, SF_OK, NULL);
        return;
    }
    write->flushed = flushed;
    write->flushed_user = user;
    write->budget_wait = budget_wait;
    /* Once before_send has run, the request has its token and may be on the wire. */
    if (flushed && write->call && sf_edits_are_empty(&write->sent) &&
        !sf_kube_call_in_flight(write->call)) {
        sf_kube_cancel(write->call);
        send_next(write);
    }
}

void sf_writer_drop(struct sf_writer *writer, const char *key)
{
    struct target *target = key ? find_target(writer, key) : writer->targets;
    for (struct target *next; target; target = next) {
        next = key ? NULL : target->hh.next;
        drop_target(target);
    }
}

bool sf_writer_is_writing(const struct sf_writer *writer, const char *key)
{
    return find_write(writer, key) != NULL;
}

size_t sf_writer_count(const struct sf_writer *writer)
{
    return writer->count;
}

void sf_writer_each(const struct sf_writer *writer, void (*visit)(void *user, const char *key),
                    void *user)
{
    for (const struct target *target = writer->targets; target; target = target->hh.next) {
        if (target->write)
            visit(user, target->key);
    }
}

const sf_object *sf_writer_preview_in_flight(const struct sf_writer *writer,
                                             const sf_object *object)
{
    const struct write *write = find_write(writer, sf_object_key(object));
    bool in_flight = write && !sf_edits_are_empty(&write->sent);
    return in_flight ? sf_edits_preview(&write->sent, object) : NULL;
}

const sf_object *sf_writer_preview(const struct sf_writer *writer, const sf_object *object)
{
    const struct write *write = find_write(writer, sf_object_key(object));
    if (!write)
        return sf_object_ref(object);
    const sf_object *landed = sf_edits_preview(&write->sent, object);
    const sf_object *preview = sf_edits_preview(&write->waiting, landed);
    sf_object_unref(landed);
    return preview;
}

struct sf_writer *sf_writer_new(const struct sf_writer_options *options)
{
    struct sf_writer *writer = SF_NEW(struct sf_writer);
    writer->options = *options;
    writer->resource = sf_controller_resource(options->controller);
    writer->has_status = writer->resource->has_status;
    return writer;
}

void sf_writer_free(struct sf_writer *writer)
{
    struct target *target, *next;
    HASH_ITER (hh, writer->targets, target, next)
        free_target(target);
    free(writer);
}
