#include "kube/rest.h"

#include "base/duration.h"
#include "base/json.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_TRIES = 4,
    MAX_THROTTLED_TRIES = 10,
    FIRST_RETRY_MS = 100,
    LONGEST_RETRY_MS = 2000,
    LONGEST_RETRY_AFTER_MS = 60000,
};

static const struct {
    const char *method;
    const char *permission;
    const char *content_type_header;
} verbs[] = {
    [SF_GET] = {"GET", "get", NULL},
    [SF_CREATE] = {"POST", "create", "Content-Type: application/json"},
    [SF_UPDATE] = {"PUT", "update", "Content-Type: application/json"},
    [SF_MERGE_PATCH] = {"PATCH", "patch", "Content-Type: application/merge-patch+json"},
    [SF_JSON_PATCH] = {"PATCH", "patch", "Content-Type: application/json-patch+json"},
    [SF_STRATEGIC_PATCH] = {"PATCH", "patch",
                            "Content-Type: application/strategic-merge-patch+json"},
    [SF_APPLY] = {"PATCH", "patch", "Content-Type: application/apply-patch+yaml"},
    [SF_DELETE] = {"DELETE", "delete", "Content-Type: application/json"},
};

/* ---- Requests. ---- */

const char *sf_rest_method(sf_verb verb)
{
    return verbs[verb].method;
}

const char *sf_rest_content_type_header(sf_verb verb)
{
    return verbs[verb].content_type_header;
}

static bool is_collection_read(const struct sf_kube_request *request)
{
    return request->verb == SF_GET && !request->name && !request->path;
}

const char *sf_rest_accept_header(const struct sf_kube_request *request)
{
    if (!request->metadata_only)
        return "Accept: application/json";
    if (is_collection_read(request) && !request->watch_seconds)
        return "Accept: application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,"
               "application/json";
    return "Accept: application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
}

static bool is_in_namespace(const struct sf_kube_request *request)
{
    return request->resource->namespaced && !sf_is_empty(request->namespace_name);
}

/* Escaping is not enough: the server unescapes a path before it splits it. */
static bool add_segment(struct sf_buf *url, const char *what, const char *text,
                        struct sf_error *err)
{
    if (sf_is_empty(text) || sf_same(text, ".") || sf_same(text, "..") || strpbrk(text, "/%")) {
        sf_fail(err, SF_EINVAL, "the %s may not be empty, \".\" or \"..\", or hold \"/\" or \"%%\"",
                what);
        return false;
    }
    sf_buf_add_char(url, '/');
    sf_buf_add_url_escaped(url, text);
    return true;
}

static bool add_path(const struct sf_kube_request *request, struct sf_buf *url,
                     struct sf_error *err)
{
    const struct sf_resource *resource = request->resource;
    sf_buf_add_text(url, sf_is_empty(resource->group) ? "/api/" : "/apis/");
    sf_buf_add_text(url, resource->api_version);
    if (resource->namespaced && (is_in_namespace(request) || !is_collection_read(request))) {
        sf_buf_add_text(url, "/namespaces");
        if (!add_segment(url, "namespace", request->namespace_name, err))
            return false;
    }
    if (!add_segment(url, "resource", resource->plural, err))
        return false;
    bool has_subresource = !sf_is_empty(request->subresource);
    if (!has_subresource && (request->verb == SF_CREATE || is_collection_read(request)))
        return true;
    return add_segment(url, "name", request->name, err) &&
           (!has_subresource || add_segment(url, "subresource", request->subresource, err));
}

static void start_parameter(struct sf_buf *url)
{
    sf_buf_add_char(url, strchr(url->data, '?') ? '&' : '?');
}

static void add_parameter(struct sf_buf *url, const char *assignment, const char *value)
{
    if (sf_is_empty(value))
        return;
    start_parameter(url);
    sf_buf_add_text(url, assignment);
    sf_buf_add_url_escaped(url, value);
}

static void add_query(const struct sf_kube_request *request, struct sf_buf *url)
{
    add_parameter(url, "labelSelector=", request->label_selector);
    add_parameter(url, "fieldSelector=", request->field_selector);
    add_parameter(url, "continue=", request->continue_token);
    if (request->verb != SF_GET && request->verb != SF_DELETE)
        add_parameter(url, "fieldManager=", request->field_manager);
    if (request->dry_run)
        add_parameter(url, "dryRun=", "All");
    if (request->verb == SF_APPLY)
        add_parameter(url, "force=", "true");
    if (request->limit > 0) {
        start_parameter(url);
        sf_buf_printf(url, "limit=%d", request->limit);
    }
    if (request->watch_seconds) {
        start_parameter(url);
        sf_buf_printf(url,
                      "watch=true&allowWatchBookmarks=true&resourceVersion=%" PRIu64
                      "&timeoutSeconds=%d",
                      request->watch_from, request->watch_seconds);
    }
}

sf_status sf_rest_target(const struct sf_kube_request *request, struct sf_buf *url,
                         struct sf_error *err)
{
    /* The server ignores the query of a delete that has a body, and would really delete. */
    if (request->dry_run && request->verb == SF_DELETE) {
        sf_fail(err, SF_EINVAL, "to rehearse a delete, set dryRun in its body");
        return sf_rest_wrap(request, err);
    }
    if (request->path)
        sf_buf_add_text(url, request->path);
    else if (!add_path(request, url, err))
        return sf_rest_wrap(request, err);
    add_query(request, url);
    return SF_OK;
}

/* ---- Errors. ---- */

static const char *permission(const struct sf_kube_request *request)
{
    if (is_collection_read(request))
        return request->watch_seconds ? "watch" : "list";
    return verbs[request->verb].permission;
}

/* As RBAC names it: "widgets.example.com/status". */
static void add_resource_name(struct sf_buf *out, const struct sf_kube_request *request)
{
    if (request->path) {
        sf_buf_add_text(out, request->path);
        return;
    }
    sf_buf_add_text(out, request->resource->plural);
    if (!sf_is_empty(request->resource->group))
        sf_buf_printf(out, ".%s", request->resource->group);
    if (!sf_is_empty(request->subresource))
        sf_buf_printf(out, "/%s", request->subresource);
}

sf_status sf_rest_wrap(const struct sf_kube_request *request, struct sf_error *err)
{
    struct sf_buf what = {0};
    add_resource_name(&what, request);
    bool in_namespace = !request->path && is_in_namespace(request);
    if (request->name && in_namespace)
        sf_buf_printf(&what, " %.63s/%.253s", request->namespace_name, request->name);
    else if (request->name)
        sf_buf_printf(&what, " %.253s", request->name);
    else if (in_namespace)
        sf_buf_printf(&what, " in %.63s", request->namespace_name);
    sf_wrap(err, "%s %s", permission(request), what.data);
    sf_buf_free(&what);
    return err->code;
}

static sf_status forbidden(const struct sf_kube_request *request, const char *said,
                           struct sf_error *err)
{
    /* Admission and quotas answer 403 too, and no role mends those. */
    if (!strstr(said, "User \"") || !strstr(said, " cannot ") || strstr(said, "impersonate"))
        return sf_fail(err, SF_EFORBIDDEN, "forbidden: %.600s", said);
    struct sf_buf name = {0};
    add_resource_name(&name, request);
    const char *user = strstr(said, "User \"") + strlen("User ");
    bool in_namespace = !request->path && is_in_namespace(request);
    const char *needed = is_collection_read(request) ? "list and watch" : permission(request);
    /* A server-side apply also needs "create", and only the server knows when. */
    needed = strstr(said, " cannot create ") ? "create" : needed;
    sf_fail(err, SF_EFORBIDDEN, "forbidden; grant %s on %s %s%s to %.*s", needed, name.data,
            in_namespace ? "in namespace " : "cluster-wide",
            in_namespace ? request->namespace_name : "", (int)strcspn(user + 1, "\"") + 2, user);
    sf_buf_free(&name);
    return SF_EFORBIDDEN;
}

static bool has_cause(sf_value status, const char *key, const char *text)
{
    SF_EACH (cause, sf_at(status, "/details/causes")) {
        if (sf_string_is(sf_member(cause.value, key), text))
            return true;
    }
    return false;
}

/* The server gives no reason when a JSON Patch does not apply, and names the fields when the
 * patched object is invalid. */
static bool is_failed_test(const struct sf_kube_request *request, sf_value status)
{
    if (request->verb != SF_JSON_PATCH || sf_is_set(sf_at(status, "/details/kind")) ||
        sf_count(sf_at(status, "/details/causes")))
        return false;
    SF_EACH (operation, request->body) {
        if (sf_string_is(sf_member(operation.value, "op"), "test"))
            return true;
    }
    return false;
}

static sf_status not_found(const struct sf_kube_request *request, sf_value status, const char *said,
                           struct sf_error *err)
{
    if (request->path || sf_is_set(sf_at(status, "/details/name")))
        return sf_fail(err, SF_ENOTFOUND, "%.600s", *said ? said : "not found");
    return sf_fail(err, SF_ENOTINSTALLED, "the server does not serve it in %s; install its CRD",
                   request->resource->api_version);
}

static sf_status classify(const struct sf_kube_request *request, int code, sf_value status,
                          const char *said, struct sf_error *err)
{
    if (code == 410 || has_cause(status, "reason", "ResourceVersionTooLarge") ||
        (code == 504 && strcasestr(said, "too large resource version")))
        return sf_fail(err, SF_EGONE, "the server no longer has that version: %.600s", said);
    if (code == 422 && is_failed_test(request, status))
        return sf_fail(err, SF_ECONFLICT, "the object is no longer as the patch expects");
    if (code == 422 && request->verb != SF_CREATE && has_cause(status, "field", "metadata.uid"))
        return sf_fail(err, SF_ECONFLICT, "the object was deleted and created again");

    switch (code) {
    case 401:
        return sf_fail(err, SF_EUNAUTHORIZED,
                       "unauthorized; renew the credentials in the kubeconfig or service account");
    case 403:
        return forbidden(request, said, err);
    case 404:
        return not_found(request, status, said, err);
    case 409:
        if (sf_string_is(sf_member(status, "reason"), "AlreadyExists"))
            return sf_fail(err, SF_EEXISTS, "%.600s", said);
        return sf_fail(err, SF_ECONFLICT, "%.600s", said);
    case 413:
        return sf_fail(err, SF_ETOOLARGE, "too large for the server; make the object smaller");
    case 429:
        return sf_fail(err, SF_ETHROTTLED, "the server asks us to slow down (429): %.600s", said);
    default:
        if (code / 100 == 4 && code != 408)
            return sf_fail(err, SF_EINVAL, "refused (%d): %.700s", code, said);
        return sf_fail(err, SF_ESERVER, "the server failed (%d): %.700s", code, said);
    }
}

sf_status sf_rest_refusal(const struct sf_kube_request *request, int code, sf_value status,
                          struct sf_error *err)
{
    char *said = sf_to_string(sf_member(status, "message"), NULL);
    for (char *c = said; c && (c = strpbrk(c, "\r\n"));)
        *c = ' ';
    classify(request, code, status, said ? said : "no reason given", err);
    free(said);
    return sf_rest_wrap(request, err);
}

static void explain_no_reply(const char *server, const struct sf_http_result *result,
                             struct sf_error *err)
{
    if (result->tls_failed)
        sf_fail(err, result->status,
                "TLS with %s failed: %s; check the server, certificate-authority, "
                "tls-server-name and client certificate in the kubeconfig",
                server, result->cause);
    else if (result->status == SF_EUNREACHABLE || result->status == SF_ETIMEOUT)
        sf_fail(err, result->status,
                "%s %s: %s; check that the API server is running and that this address is right",
                result->sent ? "lost the connection to" : "cannot reach", server, result->cause);
    else
        sf_fail(err, result->status, "%s", result->cause);
}

sf_status sf_rest_judge(const struct sf_kube_request *request, const char *server,
                        const struct sf_http_result *result, sf_value *body, struct sf_error *err)
{
    *body = (sf_value){0};
    if (result->status != SF_OK) {
        explain_no_reply(server, result, err);
        return sf_rest_wrap(request, err);
    }
    *body = sf_parse(result->body, result->body_size);
    if (result->code / 100 != 2)
        return sf_rest_refusal(request, result->code, *body, err);
    if (request->received || request->path || sf_is_object(*body))
        return SF_OK;
    sf_fail(err, SF_ESERVER, "the reply is not a JSON object; check that %s is an API server",
            server);
    return sf_rest_wrap(request, err);
}

/* ---- Retries. ---- */

bool sf_rest_maybe_applied(sf_verb verb, const struct sf_http_result *result)
{
    return verb != SF_GET && result->sent && result->code / 100 != 4;
}

bool sf_rest_casts_doubt(sf_verb verb, const struct sf_http_result *result)
{
    /* A write also gets 500 from any admission webhook that is down. */
    return result->status == SF_ETIMEOUT || result->code > 500 ||
           (result->code == 500 && verb == SF_GET);
}

int64_t sf_rest_retry_delay_ms(sf_verb verb, sf_status status, const struct sf_http_result *result,
                               unsigned tries)
{
    if (!sf_is_transient(status) || result->tls_failed)
        return -1;
    if (tries >= (status == SF_ETHROTTLED ? MAX_THROTTLED_TRIES : MAX_TRIES))
        return -1;
    if (status == SF_ETIMEOUT && tries > 1)
        return -1;
    /* A write that may have landed is repeated only when the server asks for that. */
    if (sf_rest_maybe_applied(verb, result) && !(result->code >= 500 && result->retry_after_ms))
        return -1;
    return sf_max(sf_backoff_ms(FIRST_RETRY_MS, LONGEST_RETRY_MS, tries - 1),
                  sf_min(result->retry_after_ms, LONGEST_RETRY_AFTER_MS));
}
