#include "kube/client_metrics.h"

#include "base/log.h"
#include "base/metrics.h"
#include "kube/rest.h"

static const struct sf_metric requests_total = {
    .name = "rest_client_requests_total",
    .type = SF_COUNTER,
    .help = "Requests to the API server, retries included.",
    .labels = {"code", "method", "host"},
};
static const struct sf_metric rate_limiter_duration = {
    .name = "rest_client_rate_limiter_duration_seconds",
    .type = SF_HISTOGRAM,
    .help = "How long requests waited for the API budget.",
    .labels = {"verb", "host"},
};

void sf_client_metrics_count(struct sf_client_metrics *metrics, sf_verb verb, int code)
{
    struct sf_verb_series *series = &metrics->verbs[verb];
    if (!series->tries || series->code != code) {
        series->tries = SF_SERIES(&requests_total, code ? sf_decimal(code).text : "<error>",
                                  sf_rest_method(verb), metrics->host);
        series->code = code;
    }
    sf_series_add(series->tries, 1);
}

void sf_client_metrics_waited(struct sf_client_metrics *metrics, sf_verb verb, int64_t waited_ms)
{
    struct sf_verb_series *series = &metrics->verbs[verb];
    if (!series->waits)
        series->waits = SF_SERIES(&rate_limiter_duration, sf_rest_method(verb), metrics->host);
    sf_series_observe(series->waits, (double)waited_ms / 1000);
}
