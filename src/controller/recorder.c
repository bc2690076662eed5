#include "controller/recorder.h"

#include "base/log.h"

#include <inttypes.h>

enum {
    REPEAT_AFTER_MS = 30 * 60 * 1000, /* half of how long the server keeps an Event by default */
    MAX_REMEMBERED = 16384,
    MAX_MESSAGE = 1024,
};

struct memory {
    uint64_t hash;
    int64_t sent_ms;
    UT_hash_handle hh;
};

struct sending {
    struct sf_recorder *recorder;
    struct sf_tenant *tenant;
    struct sf_kube_call *call;
    struct sending *prev, *next;
};

struct sf_recorder {
    struct sf_recorder_options options;
    struct memory *memories; /* oldest first */
    struct sending *sendings;
    bool failing;
};

struct sf_recorder *sf_recorder_new(const struct sf_recorder_options *options)
{
    struct sf_recorder *recorder = SF_NEW(struct sf_recorder);
    recorder->options = *options;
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
    struct sending *sending, *after;
    DL_FOREACH_SAFE (recorder->sendings, sending, after)
        end_sending(sending);
}

void sf_recorder_free(struct sf_recorder *recorder)
{
    sf_recorder_drop(recorder);
    SF_HASH_FREE_ALL(recorder->memories, free);
    free(recorder);
}

bool sf_recorder_is_busy(const struct sf_recorder *recorder)
{
    return recorder->sendings != NULL;
}

/* Returns false if the same was said lately of this generation of the object. */
static bool remember(struct sf_recorder *recorder, const sf_object *object,
                     const struct sf_note *note)
{
    uint64_t hash = (uint64_t)sf_generation(object);
    const char *parts[] = {sf_uid(object), note->reason, note->message};
    for (size_t i = 0; i < SF_COUNT_OF(parts); i++)
        hash = XXH3_64bits_withSeed(parts[i], strlen(parts[i]), hash);

    int64_t now_ms = sf_now_ms();
    struct memory *memory, *after;
    HASH_ITER (hh, recorder->memories, memory, after) {
        if (now_ms - memory->sent_ms < REPEAT_AFTER_MS &&
            HASH_COUNT(recorder->memories) < MAX_REMEMBERED)
            break;
        HASH_DEL(recorder->memories, memory);
        free(memory);
    }
    HASH_FIND(hh, recorder->memories, &hash, sizeof hash, memory);
    if (memory)
        return false;
    memory = SF_NEW(struct memory);
    *memory = (struct memory){.hash = hash, .sent_ms = now_ms};
    HASH_ADD(hh, recorder->memories, hash, sizeof hash, memory);
    return true;
}

static sf_doc *describe(const sf_controller *controller, const sf_object *object,
                        const struct sf_note *note)
{
    const struct sf_resource *resource = sf_controller_resource(controller);
    char *name = sf_format("%.200s.%016" PRIx64, sf_name(object), sf_random());
    char *message = sf_format("%.*s", MAX_MESSAGE, note->message);
    struct sf_timestamp now = sf_timestamp(sf_wall_us());

    sf_doc *event = sf_doc_from(SF_JSON("{\"apiVersion\":\"v1\",\"kind\":\"Event\",\"count\":1}"));
    sf_set_string(event, "/metadata/name", name);
    sf_set_string(event, "/involvedObject/apiVersion", resource->api_version);
    sf_set_string(event, "/involvedObject/kind", resource->kind);
    sf_set_string(event, "/involvedObject/namespace", sf_namespace(object));
    sf_set_string(event, "/involvedObject/name", sf_name(object));
    sf_set_string(event, "/involvedObject/uid", sf_uid(object));
    sf_set_string(event, "/type", note->type == SF_EVENT_WARNING ? "Warning" : "Normal");
    sf_set_string(event, "/reason", note->reason);
    sf_set_string(event, "/message", message);
    sf_set_string(event, "/source/component", controller->field_manager);
    sf_set_string(event, "/firstTimestamp", now.text);
    sf_set_string(event, "/lastTimestamp", now.text);
    free(name);
    free(message);
    return event;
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
    if (failed && !recorder->failing)
        SF_WARN("cannot record Events", "controller", recorder->options.controller->options.name,
                "error", reply->message);
    recorder->failing = failed;
    sending->call = NULL;
    end_sending(sending);
    recorder->options.ended(recorder->options.user);
}

void sf_recorder_add(struct sf_recorder *recorder, const sf_object *object, const char *tenant,
                     const struct sf_note *note)
{
    struct sf_fairness *fairness = recorder->options.fairness;
    struct sending *sending = SF_NEW(struct sending);
    sending->recorder = recorder;
    sending->tenant = sf_tenant_add_backlog(fairness, tenant);
    DL_APPEND(recorder->sendings, sending);
    if (sending->tenant->backlog > fairness->max_backlog || !remember(recorder, object, note)) {
        end_sending(sending);
        return;
    }
    sf_doc *event = describe(recorder->options.controller, object, note);
    struct sf_kube_request request = {
        .verb = SF_CREATE,
        .resource = &sf_events,
        .namespace_name = *sf_namespace(object) ? sf_namespace(object) : "default",
        .body = sf_doc_value(event),
        .lane = SF_LANE_BACKGROUND,
        .tenant = tenant,
        .may_send = may_send,
        .done = on_reply,
        .user = sending,
    };
    sending->call = sf_kube_send(recorder->options.context->kube, &request);
    sf_doc_free(event);
}
