/* A read has its URL rewritten, and is relayed. A write to a sharded kind first goes through these
 * steps, of which the first and the third may wait for the API server:
 *
 *     whose is the object? -> read the body -> whose is its owner? -> stamp -> relay
 *
 * A patch is read first, and stops after the first step unless it could unlabel or adopt the
 * object.
 */
#include "shard/wrap/proxy/request.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/text.h"
#include "kube/client.h"
#include "shard/wrap/proxy/patch.h"
#include "shard/wrap/proxy/relay.h"
#include "shard/wrap/proxy/rules.h"

#include <strings.h>

struct sf_proxy_request {
    struct sf_requests *requests;
    const struct sf_proxy_session *session;
    struct sf_http_exchange *exchange; /* NULL once the relay has it */
    struct sf_arena arena;
    struct sf_target target;
    struct sf_target_edit edit;

    bool is_write;
    bool is_election;  /* a write to a Lease that has an alias */
    bool is_in_flight; /* it is counted in requests->writes */
    struct sf_proxied_write write;
    enum sf_media media;
    struct sf_body body;
    struct sf_patch patch;  /* if is_patch() */
    struct sf_buf new_body; /* empty unless the body has changed */
    struct sf_stamp_facts facts;
    struct sf_proxied_write owner;

    struct sf_kube_call *question;
    struct sf_relay *relay;
    struct sf_proxy_request *prev, *next;
};

static bool is_method(const struct sf_proxy_request *request, const char *method)
{
    return sf_same(request->exchange->method, method);
}

/* One that gives only a part of the object itself. */
static bool is_patch(const struct sf_proxy_request *request)
{
    return !*request->target.subresource &&
           (request->media == SF_MEDIA_MERGE_PATCH || request->media == SF_MEDIA_JSON_PATCH) &&
           is_method(request, "PATCH");
}

/* ---- Its end. ---- */

static void on_answered(void *user, bool may_yet_land)
{
    struct sf_proxy_request *request = user;
    struct sf_proxy_writes *writes = &request->requests->writes;
    if (!request->is_in_flight)
        return;
    request->is_in_flight = false;
    writes->last_ended_ms = sf_now_ms();
    if (may_yet_land)
        writes->last_doubt_ms = writes->last_ended_ms;
    if (--writes->in_flight == 0 && request->requests->options.settled)
        sf_timer_after(&request->requests->settled, 0);
}

static void end(void *user)
{
    struct sf_proxy_request *request = user;
    on_answered(request, false);
    sf_kube_cancel(request->question);
    DL_DELETE(request->requests->open, request);
    sf_buf_free(&request->new_body);
    sf_arena_clear(&request->arena);
    free(request);
}

static SF_PRINTF(3) void refuse(struct sf_proxy_request *request, enum sf_refusal refusal,
                                const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *why = sf_vformat(format, arguments);
    va_end(arguments);
    sf_proxy_refuse(request->exchange, refusal, why);
    free(why);
    end(request);
}

/* ---- Passing it on. ---- */

static bool may_write(void *user)
{
    struct sf_proxy_request *request = user;
    const struct sf_api_proxy_options *options = &request->requests->options;
    return options->may_write(options->user, &request->write);
}

static void pass_on(struct sf_proxy_request *request)
{
    const struct sf_target *target = &request->target;
    struct sf_buf url = {0};
    sf_target_write(target, &request->edit, &url);
    bool is_watch = !request->is_write && sf_target_is_watch(target);
    bool is_budgeted = *target->plural && !is_watch && !sf_target_is_of_leases(target);
    const char *seconds = is_watch ? sf_target_query(target, "timeoutSeconds") : NULL;
    struct sf_relay_order order = {
        .exchange = request->exchange,
        .target = sf_arena_keep(&request->arena, url.data, free),
        .body = request->new_body.size ? request->new_body.data : request->exchange->body,
        .body_size = request->new_body.size ? request->new_body.size : request->exchange->body_size,
        .budget_kind = is_budgeted ? target->plural : NULL,
        .tenant = target->namespace_name,
        .is_watch = is_watch,
        .watch_seconds = seconds ? strtoll(seconds, NULL, 10) : 0,
        .may_write = request->is_write ? may_write : NULL,
        .answered = on_answered,
        .ended = end,
        .user = request,
    };
    request->exchange = NULL;
    request->relay = sf_relay_start(request->requests->upstream, &order);
}

static void stamp(struct sf_proxy_request *request)
{
    sf_value labels = sf_session_stamp(&request->arena, request->session, &request->facts);
    if (labels.json && is_patch(request))
        sf_patch_write(&request->arena, &request->patch, request->facts.stored_labels, labels,
                       &request->new_body);
    else if (labels.json)
        sf_body_write(&request->body, NULL, labels, &request->new_body);
    pass_on(request);
}

/* ---- Whose is it? ---- */

/* A cache cannot give the labels that a selector of several values needs for stamping. */
static bool is_cached_as_ours(const struct sf_proxy_request *request,
                              const struct sf_proxied_write *object)
{
    const struct sf_api_proxy_options *options = &request->requests->options;
    return options->is_ours && sf_selector_only_value(request->session->selector) &&
           options->is_ours(options->user, object);
}

static void ask(struct sf_proxy_request *request, struct sf_kube_request question)
{
    question.verb = SF_GET;
    question.metadata_only = true;
    question.no_retry = true;
    question.tenant = request->target.namespace_name;
    question.user = request;
    request->question = sf_kube_send(request->requests->kube, &question);
}

static void refuse_unverified(struct sf_proxy_request *request, sf_status status, const char *cause)
{
    refuse(request, status == SF_EFORBIDDEN ? SF_REFUSE_UNVERIFIED : SF_REFUSE_UNSENT,
           "cannot tell which shard this write belongs to: %s", cause);
}

/* Returns false if it has refused the request. */
static bool read_answer(struct sf_proxy_request *request, const struct sf_kube_reply *reply,
                        enum sf_standing *standing, sf_value *labels)
{
    request->question = NULL;
    if (reply->status != SF_OK && reply->http_status != 404) {
        refuse_unverified(request, reply->status, reply->message);
        return false;
    }
    *standing = SF_STANDING_ABSENT;
    if (reply->status == SF_OK) {
        *labels = sf_json_clone(sf_at(reply->body, "/metadata/labels"));
        sf_arena_keep(&request->arena, (void *)labels->json, free);
        *standing = sf_session_standing(request->session, *labels);
    }
    return true;
}

static void refuse_foreign(struct sf_proxy_request *request, const char *role,
                           const struct sf_proxied_write *object)
{
    refuse(request, SF_REFUSE_FOREIGN, "%s%s \"%s\" is not this shard's, whose selector is %s",
           role, object->kind->plural, object->name, sf_selector_text(request->session->selector));
}

static void on_owner(void *user, const struct sf_kube_reply *reply)
{
    struct sf_proxy_request *request = user;
    enum sf_standing standing;
    if (!read_answer(request, reply, &standing, &request->facts.owner_labels))
        return;
    if (standing == SF_STANDING_FOREIGN)
        refuse_foreign(request, "its owner ", &request->owner);
    else
        stamp(request);
}

static void on_owner_resource(void *user, const struct sf_resource *resource,
                              const struct sf_error *err)
{
    struct sf_proxy_request *request = user;
    struct sf_proxied_write *owner = &request->owner;
    request->question = NULL;
    if (!resource && err->code != SF_ENOTINSTALLED) {
        refuse_unverified(request, err->code, err->message);
        return;
    }
    owner->namespace_name = resource && resource->namespaced ? request->write.namespace_name : "";
    bool can_exist = resource && (!resource->namespaced || *owner->namespace_name);
    if (!can_exist || is_cached_as_ours(request, owner))
        stamp(request);
    else
        ask(request, (struct sf_kube_request){.resource = resource,
                                              .namespace_name = owner->namespace_name,
                                              .name = owner->name,
                                              .done = on_owner});
}

/* A child made for another shard's object would be made twice. */
static void check_owner(struct sf_proxy_request *request)
{
    sf_value reference = {0};
    struct sf_proxied_write *owner = &request->owner;
    owner->kind = sf_session_owner(request->session, request->body.metadata, &reference);
    owner->name = sf_json_string(&request->arena, sf_member(reference, "name"));
    request->facts.is_owned = owner->kind && !sf_is_empty(owner->name);
    request->facts.labels = sf_member(request->body.metadata, "labels");
    if (!request->facts.is_owned || (request->facts.standing == SF_STANDING_OURS &&
                                     sf_selector_only_value(request->session->selector))) {
        stamp(request);
        return;
    }
    struct sf_discovery discovery = {.group = owner->kind->group,
                                     .plural = owner->kind->plural,
                                     .done = on_owner_resource,
                                     .user = request};
    request->question = sf_kube_discover(request->requests->kube, &discovery);
}

/* ---- Writes. ---- */

/* Returns false if it has refused the request. */
static bool read_body(struct sf_proxy_request *request)
{
    struct sf_http_exchange *exchange = request->exchange;
    const char *encoding = sf_http_header(exchange, "Content-Encoding");
    bool is_encoded = encoding && strcasecmp(encoding, "identity") != 0;
    struct sf_error err;
    if (is_encoded || !sf_media_is_readable(request->media))
        refuse(request, SF_REFUSE_ENCODING,
               "cannot edit an object that is sent as %s; send plain JSON, YAML or protobuf",
               is_encoded ? encoding : sf_http_header(exchange, "Content-Type"));
    else if (sf_body_read(&request->arena, request->media, exchange->body, exchange->body_size,
                          &request->body, &err) != SF_OK)
        refuse(request, SF_REFUSE_MALFORMED, "cannot read the object: %s", err.message);
    else
        return true;
    return false;
}

/* Returns false if it has refused the request. */
static bool read_patch(struct sf_proxy_request *request)
{
    struct sf_body sent = {request->media, request->exchange->body, request->exchange->body_size};
    struct sf_error err;
    if (sf_patch_read(&request->arena, request->session->selector, sent, &request->patch, &err)) {
        refuse(request, SF_REFUSE_MALFORMED, "cannot read the patch: %s", err.message);
        return false;
    }
    request->body = request->patch.body;
    return true;
}

static bool may_need_stamp(const struct sf_proxy_request *request)
{
    sf_value reference;
    if (!is_patch(request))
        return !*request->target.subresource &&
               (is_method(request, "PATCH") || is_method(request, "POST") ||
                is_method(request, "PUT"));
    if (request->facts.standing == SF_STANDING_UNLABELLED)
        return sf_session_owner(request->session, request->body.metadata, &reference) != NULL;
    return request->facts.standing == SF_STANDING_OURS && request->patch.change != SF_LABELS_KEPT;
}

static void admit(struct sf_proxy_request *request)
{
    bool is_allowed = sf_standing_allows_write(request->facts.standing, request->write.kind);
    bool is_as_user = request->session->allows_cross_shard_writes && request->write.kind->is_main &&
                      !*request->target.subresource;
    if (!is_allowed && !is_as_user)
        refuse_foreign(request, "", &request->write);
    else if (!is_allowed || !may_need_stamp(request))
        pass_on(request);
    else if (is_patch(request) || read_body(request))
        check_owner(request);
}

static void on_object(void *user, const struct sf_kube_reply *reply)
{
    struct sf_proxy_request *request = user;
    if (read_answer(request, reply, &request->facts.standing, &request->facts.stored_labels))
        admit(request);
}

static void check_object(struct sf_proxy_request *request)
{
    if (is_patch(request) && !read_patch(request))
        return;
    bool is_named = *request->write.name;
    bool needs_labels = request->patch.change == SF_LABELS_REMOVED; /* which no cache gives */
    request->facts.kind = request->write.kind;
    request->facts.standing = is_named ? SF_STANDING_OURS : SF_STANDING_ABSENT;
    if (!is_named || (!needs_labels && is_cached_as_ours(request, &request->write))) {
        admit(request);
        return;
    }
    struct sf_buf path = {0};
    sf_target_write_object(&request->target, &path);
    ask(request, (struct sf_kube_request){.path = path.data, .done = on_object});
    sf_buf_free(&path);
}

/* A create takes its name from the body alone. Returns false if it has refused the request. */
static bool rename_lease(struct sf_proxy_request *request)
{
    const struct sf_target *target = &request->target;
    request->is_election = request->edit.name != NULL;
    bool may_name_one = *target->name ? request->is_election
                                      : sf_session_alias(request->session, target, NULL) != NULL;
    if (!may_name_one || is_method(request, "DELETE") || request->media == SF_MEDIA_JSON_PATCH)
        return true;
    if (!read_body(request))
        return false;
    const char *name = sf_json_string(&request->arena, sf_member(request->body.metadata, "name"));
    const struct sf_lease_alias *alias =
        name ? sf_session_alias(request->session, target, name) : NULL;
    if (alias) {
        request->is_election = true;
        sf_body_write(&request->body, alias->shard_name, (sf_value){0}, &request->new_body);
    }
    return true;
}

static void serve_write(struct sf_proxy_request *request)
{
    const struct sf_target *target = &request->target;
    request->media = sf_media_of(sf_http_header(request->exchange, "Content-Type"));
    request->write =
        (struct sf_proxied_write){sf_session_kind(&request->arena, request->session, target),
                                  target->namespace_name, target->name};
    if (!rename_lease(request))
        return;
    if (!may_write(request)) {
        refuse(request, SF_REFUSE_NOT_NOW, "this shard may not write now");
        return;
    }
    sf_election_note_write(&request->requests->election, target, request->write.kind != NULL);
    /* The server ignores the query of a delete that has a body. */
    bool is_dry_run =
        sf_same(sf_target_query(target, "dryRun"), "All") && !is_method(request, "DELETE");
    request->is_in_flight = !is_dry_run && !request->is_election;
    request->requests->writes.in_flight += request->is_in_flight;
    if (request->write.kind && !request->is_election)
        check_object(request);
    else
        pass_on(request);
}

/* ---- All requests. ---- */

static bool is_known_method(const struct sf_proxy_request *request)
{
    static const char *const methods[] = {"GET",   "HEAD",   "POST",   "PUT",
                                          "PATCH", "DELETE", "OPTIONS"};
    for (size_t i = 0; i < SF_COUNT_OF(methods); i++) {
        if (is_method(request, methods[i]))
            return true;
    }
    return false;
}

/* Over WebSocket, running a command in a pod is a GET. */
static bool opens_tunnel(const struct sf_proxy_request *request)
{
    return *request->target.subresource && !sf_same(request->target.subresource, "log") &&
           sf_http_header(request->exchange, "Upgrade");
}

void sf_requests_serve(struct sf_requests *requests, const struct sf_proxy_session *session,
                       struct sf_http_exchange *exchange)
{
    struct sf_proxy_request *request = SF_NEW(struct sf_proxy_request);
    *request =
        (struct sf_proxy_request){.requests = requests, .session = session, .exchange = exchange};
    DL_APPEND(requests->open, request);
    sf_http_follow(exchange, &(struct sf_http_follower){.gone = end, .user = request});

    struct sf_error err;
    bool is_read = is_method(request, "GET") || is_method(request, "HEAD");
    if (!is_known_method(request)) {
        refuse(request, SF_REFUSE_MALFORMED, "the method %s is not known", exchange->method);
    } else if (sf_target_parse(&request->arena, exchange->target, &request->target, &err) ||
               sf_session_edit_target(&request->arena, session, &request->target, is_read,
                                      is_method(request, "DELETE"), &request->edit, &err)) {
        refuse(request, SF_REFUSE_MALFORMED, "%s", err.message);
    } else if ((is_read && !opens_tunnel(request)) || sf_target_is_review(&request->target)) {
        sf_election_note_read(&requests->election, session, &request->target, sf_now_ms());
        pass_on(request);
    } else {
        request->is_write = true;
        serve_write(request);
    }
}

void sf_requests_disconnect(struct sf_requests *requests)
{
    struct sf_proxy_request *request, *next;
    DL_FOREACH_SAFE (requests->open, request, next) {
        if (request->relay)
            sf_relay_disconnect(request->relay);
        else
            refuse(request, SF_REFUSE_NOT_NOW, "this shard may not write now");
    }
}

void sf_requests_clear(struct sf_requests *requests)
{
    sf_requests_disconnect(requests);
    struct sf_proxy_request *request, *next;
    DL_FOREACH_SAFE (requests->open, request, next) {
        sf_relay_free(request->relay);
        end(request);
    }
    sf_timer_stop(&requests->settled);
}
