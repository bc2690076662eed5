#include "webhook/admission_probe.h"

#include "base/alloc.h"
#include "base/duration.h"
#include "base/json.h"
#include "base/loop.h"
#include "shard/ring/ring.h"
#include "webhook/registration.h"

#include <string.h>

enum {
    PERIOD_MS = 5000,
    FIRST_RETRY_MS = 100,
    LAST_RETRY_MS = 2000,
    GRACE_MS = 3000, /* for a new registration to take effect, or a replica to be replaced */
    /* The error holds a port that differs each time, and each new text costs a write. */
    ERROR_LIFE_MS = 30000,
};

struct sf_admission_probe {
    struct sf_kube *kube;
    char *ring;
    void (*changed)(void *user);
    void *user;
    struct sf_timer timer;
    struct sf_kube_call *call;

    enum sf_admission_state state;
    unsigned failures;
    int64_t failing_since_ms;
    char *error;
    int64_t error_ms;
};

struct sf_kube_request sf_admission_probe_request(const char *ring)
{
    return (struct sf_kube_request){
        .verb = SF_MERGE_PATCH,
        .resource = &sf_shardrings,
        .name = ring,
        .subresource = "status",
        .body = SF_JSON("{}"),
        .field_manager = SF_PROBE_MANAGER,
        .dry_run = true,
        .no_retry = true,
    };
}

const char *sf_admission_probe_cause(const char *message)
{
    return strstr(message, "failed calling webhook \"" SF_PROBE_WEBHOOK ".");
}

static void enter(struct sf_admission_probe *probe, enum sf_admission_state state)
{
    if (probe->state == state)
        return;
    probe->state = state;
    probe->changed(probe->user);
}

static void on_failure(struct sf_admission_probe *probe, const struct sf_kube_reply *reply)
{
    int64_t now_ms = sf_now_ms();
    if (probe->failures == 0)
        probe->failing_since_ms = now_ms;
    sf_timer_after(&probe->timer, sf_backoff_ms(FIRST_RETRY_MS, LAST_RETRY_MS, probe->failures++));
    if (now_ms < probe->failing_since_ms + GRACE_MS)
        return;
    if (reply->status == SF_OK) {
        enter(probe, SF_ADMISSION_UNREGISTERED);
        return;
    }
    if (probe->state != SF_ADMISSION_UNREACHABLE || now_ms >= probe->error_ms + ERROR_LIFE_MS) {
        char *cause = sf_to_string(sf_member(reply->body, "message"), NULL);
        free(probe->error);
        probe->error = cause ? cause : sf_strdup(reply->message);
        probe->error_ms = now_ms;
    }
    enter(probe, SF_ADMISSION_UNREACHABLE);
}

static void on_reply(void *user, const struct sf_kube_reply *reply)
{
    struct sf_admission_probe *probe = user;
    probe->call = NULL;
    sf_timer_after(&probe->timer, PERIOD_MS);
    if (reply->status == SF_OK &&
        sf_equal(sf_member(reply->body, "status"), SF_JSON(SF_PROBE_ANSWER))) {
        probe->failures = 0;
        enter(probe, SF_ADMISSION_ANSWERS);
    } else if (reply->http_status != 0 && reply->status != SF_ETHROTTLED) {
        on_failure(probe, reply); /* whereas those two say nothing of admission */
    }
}

static void send_probe(void *user)
{
    struct sf_admission_probe *probe = user;
    struct sf_kube_request request = sf_admission_probe_request(probe->ring);
    request.done = on_reply;
    request.user = probe;
    probe->call = sf_kube_send(probe->kube, &request);
}

struct sf_admission_probe *sf_admission_probe_start(struct sf_kube *kube, const char *ring,
                                                    void (*changed)(void *user), void *user)
{
    struct sf_admission_probe *probe = SF_NEW(struct sf_admission_probe);
    *probe = (struct sf_admission_probe){kube, sf_strdup(ring), changed, user};
    sf_timer_init(&probe->timer, sf_kube_loop(kube), send_probe, probe);
    send_probe(probe);
    return probe;
}

void sf_admission_probe_free(struct sf_admission_probe *probe)
{
    sf_kube_cancel(probe->call);
    sf_timer_stop(&probe->timer);
    free(probe->ring);
    free(probe->error);
    free(probe);
}

enum sf_admission_state sf_admission_probe_state(const struct sf_admission_probe *probe)
{
    return probe->state;
}

const char *sf_admission_probe_error(const struct sf_admission_probe *probe)
{
    return probe->error;
}
