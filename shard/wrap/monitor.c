#include "shard/wrap/monitor.h"

#include "base/alloc.h"
#include "base/http_client.h"
#include "base/log.h"
#include "base/text.h"

#include <string.h>

enum {
    PROBE_PERIOD_MS = 1000,
    METRICS_PERIOD_MS = 200,
    TIMEOUT_MS = 5000,
    MAX_REPLY_SIZE = 16 << 20,
};

#define ACTIVE_WORKERS "controller_runtime_active_workers"

struct poller {
    struct sf_http_client *client;
    const char *url;
    bool is_for_metrics;
    bool asking;
    int64_t lenient_until_ms;
    struct sf_error fault; /* of the last answer */
    struct sf_timer timer;
    struct sf_http_transfer *transfer;
};

struct sf_monitor {
    struct sf_http_client *client;
    int64_t startup_ms; /* a pod's startupProbe has passed long before the command starts */
    struct poller pollers[SF_QUESTIONS];
};

static const char *skip_labels(const char *text)
{
    bool quoted = false;
    for (; *text && *text != '\n' && (quoted || *text != '}'); text++) {
        if (*text == '\\' && text[1])
            text++;
        else if (*text == '"')
            quoted = !quoted;
    }
    return text + (*text == '}');
}

double sf_count_active_workers(const char *exposition)
{
    double sum = 0;
    for (const char *at = exposition; (at = strstr(at, ACTIVE_WORKERS));) {
        bool starts_line = at == exposition || at[-1] == '\n';
        at += strlen(ACTIVE_WORKERS);
        if (starts_line && (*at == '{' || *at == ' '))
            sum += strtod(*at == '{' ? skip_labels(at) : at, NULL);
    }
    return sum;
}

static void on_answer(void *user, const struct sf_http_result *result)
{
    struct poller *poller = user;
    poller->transfer = NULL;
    sf_timer_after(&poller->timer, poller->is_for_metrics ? METRICS_PERIOD_MS : PROBE_PERIOD_MS);
    sf_status before = poller->fault.code;
    double workers = 0;
    if (result->status != SF_OK)
        sf_fail(&poller->fault, SF_EUNREACHABLE, "%s: %s", poller->url, result->cause);
    else if (result->code >= (poller->is_for_metrics ? 300 : 400))
        sf_fail(&poller->fault, SF_EUNREACHABLE, "%s answers %d: %.200s", poller->url, result->code,
                result->body);
    else if (poller->is_for_metrics && (workers = sf_count_active_workers(result->body)) > 0)
        sf_fail(&poller->fault, SF_ECONFLICT, "reconciles running: %.0f", workers);
    else
        poller->fault.code = SF_OK;

    if (poller->fault.code == SF_OK)
        poller->lenient_until_ms = 0;
    if (poller->is_for_metrics && poller->fault.code == SF_EUNREACHABLE &&
        before != SF_EUNREACHABLE)
        SF_WARN("cannot tell whether the command is idle; check --controller-metrics-url", "error",
                poller->fault.message);
}

static void ask(void *user)
{
    struct poller *poller = user;
    struct sf_http_fetch fetch = {
        .method = "GET",
        .url = poller->url,
        .timeout_ms = TIMEOUT_MS,
        .max_reply_size = MAX_REPLY_SIZE,
        .done = on_answer,
        .user = poller,
    };
    poller->transfer = sf_http_start(poller->client, &fetch);
}

void sf_monitor_ask(struct sf_monitor *monitor, enum sf_question question, bool asking)
{
    struct poller *poller = &monitor->pollers[question];
    if (!poller->url || asking == poller->asking)
        return;
    poller->asking = asking;
    poller->lenient_until_ms = sf_now_ms() + monitor->startup_ms;
    sf_fail(&poller->fault, SF_ETIMEOUT, "%s has yet to answer", poller->url);
    sf_http_cancel(poller->transfer);
    poller->transfer = NULL;
    sf_timer_at(&poller->timer, asking ? 0 : SF_NEVER);
}

const char *sf_monitor_why_failing(const struct sf_monitor *monitor, enum sf_question question)
{
    const struct poller *poller = &monitor->pollers[question];
    bool fails = poller->asking && poller->fault.code && sf_now_ms() >= poller->lenient_until_ms;
    return fails ? poller->fault.message : NULL;
}

const char *sf_monitor_why_busy(const struct sf_monitor *monitor)
{
    const struct poller *poller = &monitor->pollers[SF_ASK_METRICS];
    return poller->url && poller->fault.code ? poller->fault.message : NULL;
}

struct sf_monitor *sf_monitor_new(struct sf_loop *loop, const char *const *urls, int64_t startup_ms)
{
    struct sf_monitor *monitor = SF_NEW(struct sf_monitor);
    monitor->startup_ms = startup_ms;
    /* Like the kubelet, it sends no credential and checks no certificate. */
    monitor->client = sf_http_client_new(
        loop, &(struct sf_http_client_options){.user_agent = "shardfleet", .insecure = true});
    for (size_t i = 0; i < SF_QUESTIONS; i++) {
        struct poller *poller = &monitor->pollers[i];
        *poller = (struct poller){monitor->client, urls[i], i == SF_ASK_METRICS};
        sf_fail(&poller->fault, SF_ETIMEOUT, "it has not been asked yet");
        sf_timer_init(&poller->timer, loop, ask, poller);
    }
    return monitor;
}

void sf_monitor_free(struct sf_monitor *monitor)
{
    if (!monitor)
        return;
    for (size_t i = 0; i < SF_QUESTIONS; i++)
        sf_timer_stop(&monitor->pollers[i].timer);
    sf_http_client_free(monitor->client);
    free(monitor);
}
