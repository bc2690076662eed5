#include "shard/wrap/proxy/refusal.h"

#include "base/alloc.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/text.h"

#include <string.h>

static const struct {
    const char *label;
    int code;
    const char *reason;
    bool asks_for_retry; /* clients then repeat even a write, so it must not have been sent */
} refusals[] = {
    [SF_REFUSE_MALFORMED] = {"malformed", 400, "BadRequest"},
    [SF_REFUSE_STRANGER] = {"unauthorized", 401, "Unauthorized"},
    [SF_REFUSE_FOREIGN] = {"foreign", 403, "Forbidden"},
    [SF_REFUSE_TOO_LARGE] = {"too_large", 413, "RequestEntityTooLarge"},
    [SF_REFUSE_ENCODING] = {"encoding", 415, "UnsupportedMediaType"},
    [SF_REFUSE_NOT_NOW] = {"not_now", 429, "TooManyRequests", true},
    [SF_REFUSE_UNVERIFIED] = {"unverified", 403, "Forbidden"},
    [SF_REFUSE_UNSENT] = {"unreachable", 503, "ServiceUnavailable", true},
    [SF_REFUSE_UNANSWERED] = {"unanswered", 504, "Timeout"},
};

static const struct sf_metric refusals_total = {
    .name = "shardfleet_proxy_refusals_total",
    .type = SF_COUNTER,
    .help = "Requests of the wrapped command that the proxy answered in the API server's place.",
    .labels = {"reason"},
};

void sf_proxy_refuse(struct sf_http_exchange *exchange, enum sf_refusal refusal, const char *why)
{
    SF_DEBUG("refused a request of the command", "method", exchange->method, "path", exchange->path,
             "reason", why);
    sf_series_add(SF_SERIES(&refusals_total, refusals[refusal].label), 1);

    char *message = sf_format("shardfleet wrap: %s", why);
    struct sf_buf status = {0};
    sf_buf_add_text(&status, "{\"kind\":\"Status\",\"apiVersion\":\"v1\",\"metadata\":{},"
                             "\"status\":\"Failure\",\"message\":");
    sf_buf_add_json_string(&status, message, strlen(message));
    sf_buf_printf(&status, ",\"reason\":\"%s\",%s\"code\":%d}\n", refusals[refusal].reason,
                  refusals[refusal].asks_for_retry ? "\"details\":{\"retryAfterSeconds\":1}," : "",
                  refusals[refusal].code);

    sf_http_reply_header(exchange, "Content-Type", "application/json");
    if (refusals[refusal].asks_for_retry)
        sf_http_reply_header(exchange, "Retry-After", "1");
    sf_http_reply_begin(exchange, refusals[refusal].code);
    sf_http_reply_write(exchange, status.data, status.size);
    sf_http_reply_end(exchange);
    sf_buf_free(&status);
    free(message);
}
