#include "controller/recorder.h"

#include "base/log.h"
#include "base/text.h"
#include "kube/event.h"

enum {
    REPEAT_AFTER_MS = 30 * 60 * 1000, /* half of how long the server keeps an Event by default */
    MAX_REMEMBERED = 16384,
    FIRST_COUNT_MS = 1000, /* from an Event to its first count; each later wait is twice as long */
    RAREST_COUNT_MS = 10 * 60 * 1000,
};

struct memory {
    uint64_t hash;
    int64_t sent_ms;
    const char *namespace_name; /* these three are in the arena */
    const char *name;
    const char *tenant;
    int64_t count;
    int64_t written_count;
    int64_t last_seen_us; /* by the wall clock */
    int64_t count_due_ms; /* the count is not written before this */
    unsigned count_writes;
    struct sf_arena arena;
    UT_hash_handle hh;
};

struct sending {
    struct sf_recorder *recorder;
    struct sf_tenant *tenant;
    struct sf_kube_call *call;
    bool is_count;
    struct sending *prev, *next;
};

struct sf_recorder {
    struct sf_recorder_options options;
    struct memory *memories; /* oldest first */
    struct sending *sendings;
    struct sf_timer count_timer;
    int64_t count_due_ms; /* when that fires, or SF_NEVER */
    bool failing;
    bool may_not_count; /* its role was written before Events were counted */
};

static void free_memory(struct memory *memory)
{
    sf_arena_clear(&memory->arena);
    free(memory);
}

static void write_counts(void *user);

struct sf_recorder *sf_recorder_new(const struct sf_recorder_options *options)
{
    struct sf_recorder *recorder = SF_NEW(struct sf_recorder);
    recorder->options = *options;
    recorder->count_due_ms = SF_NEVER;
    sf_timer_init(&recorder->count_timer, options->context->loop, write_counts, recorder);
    return recorder;
}

static void end_sending(struct sending *sending)
{
    sf_kube_cancel(sending->call);
    sf_tenant_drop_backlog(sending->recorder->options.fairness, sending->tenant);
    DL_DELETE(sending->recorder->sendings, sending);
    free(sending);
}

void sf_recorder_drop(struct sf_recorder *recorder)
{
    sf_timer_stop(&recorder->count_timer);
    recorder->count_due_ms = SF_NEVER;
    struct sending *sending, *after;
    DL_FOREACH_SAFE (recorder->sendings, sending, after)
        end_sending(sending);
}

void sf_recorder_free(struct sf_recorder *recorder)
{
    sf_recorder_drop(recorder);
    SF_HASH_FREE_ALL(recorder->memories, free_memory);
    free(recorder);
}

bool sf_recorder_is_busy(const struct sf_recorder *recorder)
{
    return recorder->sendings != NULL;
}

/* What is known of this having been said lately of this generation of the object. */
static struct memory *remember(struct sf_recorder *recorder, const sf_object *object,
                               const struct sf_note *note)
{
    uint64_t hash = (uint64_t)sf_generation(object);
    const char *parts[] = {sf_uid(object), note->reason, note->message};
    for (size_t i = 0; i < SF_COUNT_OF(parts); i++)
        hash = sf_hash_text(parts[i], hash);

    int64_t now_ms = sf_now_ms();
    struct memory *memory, *after;
    HASH_ITER (hh, recorder->memories, memory, after) {
        if (now_ms - memory->sent_ms < REPEAT_AFTER_MS &&
            HASH_COUNT(recorder->memories) < MAX_REMEMBERED)
            break;
        HASH_DEL(recorder->memories, memory);
        free_memory(memory);
    }
    HASH_FIND(hh, recorder->memories, &hash, sizeof hash, memory);
    if (memory)
        return memory;
    memory = SF_NEW(struct memory);
    *memory = (struct memory){.hash = hash, .sent_ms = now_ms};
    HASH_ADD(hh, recorder->memories, hash, sizeof hash, memory);
    return memory;
}

static bool may_send(void *user)
{
    const struct sending *sending = user;
    return sf_in_term(sending->recorder->options.context);
}

static void on_reply(void *user, const struct sf_kube_reply *reply)
{
    struct sending *sending = user;
    struct sf_recorder *recorder = sending->recorder;
    bool failed = reply->status != SF_OK && reply->status != SF_ECANCELLED;
    if (sending->is_count && reply->status == SF_EFORBIDDEN && !recorder->may_not_count) {
        SF_INFO("repeated Events are not counted", "error", reply->message);
        recorder->may_not_count = true;
    }
    failed &= !sending->is_count;
    if (failed && !recorder->failing)
        SF_WARN("cannot record Events", "controller", recorder->options.controller->options.name,
                "error", reply->message);
    recorder->failing = failed;
    sending->call = NULL;
    end_sending(sending);
    recorder->options.ended(recorder->options.user);
}

/* NULL if the tenant's backlog is full. */
static struct sending *begin_sending(struct sf_recorder *recorder, const char *tenant)
{
    struct sf_fairness *fairness = recorder->options.fairness;
    struct sending *sending = SF_NEW(struct sending);
    sending->recorder = recorder;
    sending->tenant = sf_tenant_add_backlog(fairness, tenant);
    DL_APPEND(recorder->sendings, sending);
    if (sending->tenant->backlog <= fairness->max_backlog)
        return sending;
    end_sending(sending);
    return NULL;
}

static void send_request(struct sending *sending, struct sf_kube_request request)
{
    request.lane = SF_LANE_BACKGROUND;
    request.tenant = sending->tenant->name;
    request.may_send = may_send;
    request.done = on_reply;
    request.user = sending;
    sending->call = sf_kube_send(sending->recorder->options.context->kube, &request);
}

static void count_when_due(struct sf_recorder *recorder, const struct memory *memory)
{
    if (memory->count == memory->written_count || memory->count_due_ms >= recorder->count_due_ms)
        return;
    /* No sooner than this, so that one pass over the memories serves many. */
    int64_t delay_ms = sf_max(FIRST_COUNT_MS, memory->count_due_ms - sf_now_ms());
    if (sf_now_ms() + delay_ms < recorder->count_due_ms) {
        recorder->count_due_ms = sf_now_ms() + delay_ms;
        sf_timer_after(&recorder->count_timer, delay_ms);
    }
}

static void write_count(struct sf_recorder *recorder, struct memory *memory)
{
    memory->written_count = memory->count;
    memory->count_due_ms =
        sf_now_ms() + sf_backoff_ms(FIRST_COUNT_MS, RAREST_COUNT_MS, ++memory->count_writes);
    struct sending *sending = begin_sending(recorder, memory->tenant);
    if (!sending)
        return;
    sf_doc *patch = sf_doc_new();
    sf_set_int(patch, "/count", memory->count);
    sf_set_string(patch, "/lastTimestamp", sf_timestamp(memory->last_seen_us).text);
    sending->is_count = true;
    send_request(sending,
                 (struct sf_kube_request){SF_MERGE_PATCH, &sf_events, memory->namespace_name,
                                          memory->name, .body = sf_doc_value(patch)});
    sf_doc_free(patch);
}

static void write_counts(void *user)
{
    struct sf_recorder *recorder = user;
    int64_t now_ms = sf_now_ms();
    recorder->count_due_ms = SF_NEVER;
    for (struct memory *memory = recorder->memories; memory && !recorder->may_not_count;
         memory = memory->hh.next) {
        if (memory->count != memory->written_count && memory->count_due_ms <= now_ms)
            write_count(recorder, memory);
        count_when_due(recorder, memory);
    }
}

void sf_recorder_add(struct sf_recorder *recorder, const sf_object *object, const char *tenant,
                     const struct sf_note *note)
{
    struct memory *memory = remember(recorder, object, note);
    if (memory->name) {
        memory->count++;
        memory->last_seen_us = sf_wall_us();
        count_when_due(recorder, memory);
        return;
    }
    struct sending *sending = begin_sending(recorder, tenant);
    if (!sending)
        return;
    const sf_controller *controller = recorder->options.controller;
    sf_doc *event =
        sf_event_describe(sf_controller_resource(controller), object,
                          &(struct sf_event_text){note->type == SF_EVENT_WARNING, note->reason,
                                                  note->message, controller->field_manager});
    struct sf_kube_request request = sf_event_request(object, event);
    memory->namespace_name = sf_arena_strdup(&memory->arena, request.namespace_name);
    memory->name = sf_json_string(&memory->arena, sf_at(request.body, "/metadata/name"));
    memory->tenant = sf_arena_strdup(&memory->arena, tenant);
    memory->count = memory->written_count = 1;
    memory->count_due_ms = sf_now_ms() + FIRST_COUNT_MS;
    send_request(sending, request);
    sf_doc_free(event);
}
