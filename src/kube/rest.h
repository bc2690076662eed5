/* The API server's conventions: what a request looks like, what a reply means, and whether to try
 * again. Pure. */
#ifndef SF_KUBE_REST_H
#define SF_KUBE_REST_H

#include "base/http_client.h"
#include "kube/client.h"

const char *sf_rest_method(sf_verb verb);
const char *sf_rest_accept_header(const struct sf_kube_request *request);
/* NULL for a request with no body. */
const char *sf_rest_content_type_header(sf_verb verb);

/* Appends the path and the query. Refuses any name that would change what the URL means. */
sf_status sf_rest_target(const struct sf_kube_request *request, struct sf_buf *url,
                         struct sf_error *err);

/* Puts the request before the message, as in "patch widgets.example.com/status shop/a: ". */
sf_status sf_rest_wrap(const struct sf_kube_request *request, struct sf_error *err);

/* The meaning of a Status, from a reply with that HTTP code or from a watch's ERROR event. */
sf_status sf_rest_refusal(const struct sf_kube_request *request, int code, sf_value status,
                          struct sf_error *err);

/* The meaning of one try. `body` gets the reply's JSON, if it has any. */
sf_status sf_rest_judge(const struct sf_kube_request *request, const char *server,
                        const struct sf_http_result *result, sf_value *body, struct sf_error *err);

/* True if a try that failed may all the same have changed something. */
bool sf_rest_maybe_applied(sf_verb verb, const struct sf_http_result *result);

/* True if a try's end suggests that another server behind the same address would do better. */
bool sf_rest_casts_doubt(sf_verb verb, const struct sf_http_result *result);

/* How long to wait after the `tries`th try failed with `status`, or -1 to give up. */
int64_t sf_rest_retry_delay_ms(sf_verb verb, sf_status status, const struct sf_http_result *result,
                               unsigned tries);

#endif
