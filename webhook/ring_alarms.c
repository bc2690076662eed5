#include "webhook/ring_alarms.h"

#include "base/hash.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/metrics.h"
#include "base/text.h"
#include "kube/event.h"
#include "shard/ring/ring.h"
#include "webhook/ring_status.h"

enum {
    QUIET_MS = 10 * 1000,       /* between the Events of a condition that comes and goes */
    REMIND_MS = 30 * 60 * 1000, /* half of how long the server keeps an Event by default */
};

static const struct sf_metric ring_condition = {
    .name = "shardfleet_ring_condition",
    .type = SF_GAUGE,
    .help =
        "1 while the ring's condition (Ready, Assigned, Degraded or Scaled) is True, or else 0.",
    .labels = {"ring", "condition", "reason"},
};

/* One type of condition. */
struct alarm {
    char *reason;
    struct sf_series *gauge;
    int64_t raised_ms;
    int64_t due_ms; /* of its next Event, if it is bad */
    struct sf_kube_call *call;
    struct alarm *next;
    char type[];
};

struct sf_ring_alarms {
    struct sf_kube *kube;
    struct alarm *alarms;
};

static struct alarm *alarm_for(struct sf_ring_alarms *alarms, const char *type)
{
    struct alarm *alarm = alarms->alarms;
    while (alarm && !sf_same(alarm->type, type))
        alarm = alarm->next;
    if (!alarm) {
        alarm = SF_NEW_NAMED(struct alarm, type, type);
        alarm->raised_ms = -SF_NEVER;
        LL_APPEND(alarms->alarms, alarm);
    }
    return alarm;
}

static void on_recorded(void *user, const struct sf_kube_reply *reply)
{
    struct alarm *alarm = user;
    alarm->call = NULL;
    if (sf_is_transient(reply->status))
        alarm->due_ms = sf_now_ms() + QUIET_MS;
    else if (reply->status != SF_OK)
        SF_WARN("cannot record an Event of a ring", "error", reply->message);
}

static void raise_alarm(struct sf_kube *kube, struct alarm *alarm, const sf_object *ring,
                        const char *message)
{
    SF_WARN("a ring needs attention", "ring", sf_name(ring), "condition", alarm->type, "reason",
            alarm->reason, "detail", message);
    sf_doc *event = sf_event_describe(&sf_shardrings, ring,
                                      &(struct sf_event_text){.is_warning = true,
                                                              .reason = alarm->reason,
                                                              .message = message,
                                                              .source = "shardfleet-webhook"});
    struct sf_kube_request request = sf_event_request(ring, event);
    request.done = on_recorded;
    request.user = alarm;
    alarm->call = sf_kube_send(kube, &request);
    alarm->raised_ms = sf_now_ms();
    alarm->due_ms = alarm->raised_ms + REMIND_MS;
    sf_doc_free(event);
}

static bool is_among(const struct alarm *alarm, sf_value conditions)
{
    SF_EACH (condition, conditions) {
        if (sf_string_is(sf_member(condition.value, "type"), alarm->type))
            return true;
    }
    return false;
}

/* A ring that loses its pool loses a condition. */
static void drop_absent(struct sf_ring_alarms *alarms, sf_value conditions)
{
    for (struct alarm **link = &alarms->alarms; *link;) {
        struct alarm *alarm = *link;
        if (is_among(alarm, conditions)) {
            link = &alarm->next;
            continue;
        }
        *link = alarm->next;
        sf_kube_cancel(alarm->call);
        sf_series_remove(alarm->gauge);
        free(alarm->reason);
        free(alarm);
    }
}

void sf_ring_alarms_update(struct sf_ring_alarms *alarms, const sf_object *ring,
                           sf_value conditions)
{
    struct sf_arena arena = {0};
    drop_absent(alarms, conditions);
    SF_EACH (condition, conditions) {
        struct alarm *alarm =
            alarm_for(alarms, sf_json_string(&arena, sf_member(condition.value, "type")));
        const char *reason = sf_json_string(&arena, sf_member(condition.value, "reason"));
        if (!sf_same(reason, alarm->reason)) {
            if (alarm->gauge)
                sf_series_remove(alarm->gauge);
            free(alarm->reason);
            alarm->reason = sf_strdup(reason);
            alarm->gauge = SF_SERIES(&ring_condition, sf_name(ring), alarm->type, reason);
            alarm->due_ms = alarm->raised_ms + QUIET_MS;
        }
        bool is_true = sf_string_is(sf_member(condition.value, "status"), "True");
        sf_series_set(alarm->gauge, is_true);

        bool is_bad =
            is_true == sf_same(alarm->type, "Degraded") && !sf_same(reason, SF_RING_STARTING);
        if (is_bad && !alarm->call && sf_now_ms() >= alarm->due_ms)
            raise_alarm(alarms->kube, alarm, ring,
                        sf_json_string(&arena, sf_member(condition.value, "message")));
    }
    sf_arena_clear(&arena);
}

struct sf_ring_alarms *sf_ring_alarms_new(struct sf_kube *kube)
{
    struct sf_ring_alarms *alarms = SF_NEW(struct sf_ring_alarms);
    alarms->kube = kube;
    return alarms;
}

void sf_ring_alarms_free(struct sf_ring_alarms *alarms)
{
    drop_absent(alarms, (sf_value){0});
    free(alarms);
}
