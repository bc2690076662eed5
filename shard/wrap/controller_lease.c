#include "shard/wrap/controller_lease.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/object.h"

enum {
    RIVAL_POLL_MS = 500 /* the controller has no worker from its release until we notice */
};

struct repeated_request {
    struct sf_timer timer;
    struct sf_kube_call *call;
};

struct sf_controller_lease {
    struct sf_controller_lease_options options;
    bool wanted;
    struct sf_error obstacle; /* SF_EEXISTS: a rival holds it */

    struct repeated_request holding;
    struct sf_lease_observer observer;
    bool is_fresh; /* the observer's record comes from the last reply */
    int64_t sent_ms;
    int64_t term_end_ms;
    int64_t expiry_ms;

    struct repeated_request vacating;
    bool vacant;

    struct repeated_request checking;
    struct sf_lease_observer renewals; /* the command's, since the Lease was vacated */
    int64_t checked_ms;
    bool has_lapsed;
};

static void send_request(struct sf_controller_lease *lease, struct repeated_request *repeated,
                         struct sf_kube_request request)
{
    request.resource = &sf_leases;
    request.namespace_name = lease->options.name.namespace_name;
    request.lane = SF_LANE_EXEMPT;
    request.timeout_ms = lease->options.timing.renew_deadline_ms / 2;
    request.no_retry = true;
    request.user = lease;
    repeated->call = sf_kube_send(lease->options.kube, &request);
}

static void call_off(struct repeated_request *repeated)
{
    sf_timer_stop(&repeated->timer);
    sf_kube_cancel(repeated->call);
    repeated->call = NULL;
}

static void note_failure(struct sf_controller_lease *lease, const struct sf_kube_reply *reply)
{
    sf_fail(&lease->obstacle, reply->status, "--controller-lease: %s", reply->message);
    bool is_mistake = reply->status == SF_EFORBIDDEN || reply->status == SF_EINVAL ||
                      reply->status == SF_ENOTFOUND;
    if (is_mistake && !lease->expiry_ms)
        lease->options.failed(lease->options.user, &lease->obstacle);
    else
        SF_WARN("lease request failed; trying again", "error", lease->obstacle.message);
}

/* The original */

static int64_t duration_seconds(const struct sf_controller_lease *lease)
{
    return (lease->options.timing.duration_ms + 999) / 1000;
}

static bool is_ours(const struct sf_controller_lease *lease)
{
    return lease->observer.exists &&
           sf_same(lease->observer.record.holder, lease->options.identity);
}

static void observe(struct sf_lease_observer *observer, const struct sf_kube_reply *reply)
{
    const sf_object *object = sf_object_new(reply->body, NULL, NULL);
    struct sf_lease_record record = object ? sf_lease_record_of(object) : observer->record;
    sf_object_unref(object);
    sf_lease_observe(observer, &record, sf_now_ms());
}

static void note_rival(struct sf_controller_lease *lease)
{
    const struct sf_lease_alias *name = &lease->options.name;
    if (lease->obstacle.code != SF_EEXISTS)
        SF_INFO("waiting for the unsharded installation to stop", "lease", name->name, "holder",
                lease->observer.record.holder);
    sf_fail(&lease->obstacle, SF_EEXISTS,
            "%s holds the controller's Lease %s/%s; stop that installation to cut over",
            lease->observer.record.holder, name->namespace_name, name->name);
}

static void on_read(void *user, const struct sf_kube_reply *reply)
{
    struct sf_controller_lease *lease = user;
    struct sf_lease_observer *observer = &lease->observer;
    lease->holding.call = NULL;
    if (reply->status != SF_OK && reply->status != SF_ENOTFOUND) {
        sf_timer_after(&lease->holding.timer, lease->options.timing.retry_period_ms);
        note_failure(lease, reply);
        return;
    }
    struct sf_lease_record last = observer->record;
    if (reply->status == SF_OK)
        observe(&lease->observer, reply);
    else if (observer->exists)
        sf_lease_observe_deletion(observer, &last, sf_now_ms());
    lease->is_fresh = sf_same(observer->record.holder, lease->options.identity) ||
                      sf_now_ms() >= sf_lease_free_at_ms(observer);
    sf_timer_after(&lease->holding.timer, lease->is_fresh ? 0 : RIVAL_POLL_MS);
    if (!lease->is_fresh)
        note_rival(lease);
}

static void on_written(void *user, const struct sf_kube_reply *reply)
{
    struct sf_controller_lease *lease = user;
    const struct sf_lease_timing *timing = &lease->options.timing;
    lease->holding.call = NULL;
    bool was_creation = !lease->observer.exists;
    bool outrun = reply->status == SF_ECONFLICT || reply->status == SF_EEXISTS ||
                  (reply->status == SF_ENOTFOUND && !was_creation);
    sf_timer_after(&lease->holding.timer, outrun ? 0 : timing->retry_period_ms);
    if (reply->status == SF_OK)
        observe(&lease->observer, reply);
    lease->is_fresh = is_ours(lease) && !outrun;
    if (outrun) {
        lease->term_end_ms = 0;
    } else if (reply->status != SF_OK) {
        note_failure(lease, reply);
    } else if (lease->observer.record.duration_ms >= timing->duration_ms) {
        lease->term_end_ms = lease->sent_ms + timing->renew_deadline_ms;
        lease->expiry_ms = lease->sent_ms + timing->duration_ms;
        lease->obstacle.code = SF_OK;
    }
    lease->options.changed(lease->options.user);
}

static void add_operation(sf_doc *patch, const char *operation, const char *path, sf_value value)
{
    sf_doc *entry = sf_doc_new();
    sf_set_string(entry, "/op", operation);
    sf_set_string(entry, "/path", path);
    sf_set_value(entry, "/value", value);
    sf_set_value(patch, "/-", sf_doc_value(entry));
    sf_doc_free(entry);
}

/* Its precondition is the holder and not the version, so the shards do not get in each other's
 * way. It never shortens the duration, on which another shard may be counting. */
static sf_doc *renewal(const struct sf_controller_lease *lease, sf_value wanted)
{
    sf_doc *patch = sf_doc_from(SF_JSON("[]"));
    const char *holder = "/spec/holderIdentity";
    const char *time = "/spec/renewTime";
    const char *duration = "/spec/leaseDurationSeconds";
    add_operation(patch, "test", holder, sf_at(wanted, holder));
    add_operation(patch, "add", time, sf_at(wanted, time));
    if (lease->observer.record.duration_ms < lease->options.timing.duration_ms)
        add_operation(patch, "add", duration, sf_at(wanted, duration));
    return patch;
}

static sf_doc *describe_as_ours(const struct sf_controller_lease *lease)
{
    const struct sf_lease_record *record = &lease->observer.record;
    struct sf_timestamp now = sf_micro_timestamp(sf_wall_us());
    sf_doc *doc =
        sf_doc_from(SF_JSON("{\"apiVersion\":\"coordination.k8s.io/v1\",\"kind\":\"Lease\"}"));
    sf_set_string(doc, "/metadata/name", lease->options.name.name);
    if (lease->observer.exists)
        sf_set_string(doc, "/metadata/resourceVersion", sf_decimal((int64_t)record->version).text);
    sf_set_string(doc, "/spec/holderIdentity", lease->options.identity);
    sf_set_int(doc, "/spec/leaseDurationSeconds", duration_seconds(lease));
    sf_set_int(doc, "/spec/leaseTransitions", record->transitions + lease->observer.exists);
    sf_set_string(doc, "/spec/acquireTime", now.text);
    sf_set_string(doc, "/spec/renewTime", now.text);
    return doc;
}

static void hold(void *user)
{
    struct sf_controller_lease *lease = user;
    struct sf_kube_request request = {.name = lease->options.name.name, .done = on_read};
    if (!lease->is_fresh) {
        send_request(lease, &lease->holding, request);
        return;
    }
    sf_doc *wanted = describe_as_ours(lease);
    sf_doc *patch = is_ours(lease) ? renewal(lease, sf_doc_value(wanted)) : NULL;
    request.verb = patch ? SF_JSON_PATCH : SF_MERGE_PATCH;
    if (!lease->observer.exists)
        request = (struct sf_kube_request){SF_CREATE};
    request.body = sf_doc_value(patch ? patch : wanted);
    request.done = on_written;
    lease->sent_ms = sf_now_ms();
    send_request(lease, &lease->holding, request);
    sf_doc_free(patch);
    sf_doc_free(wanted);
}

/* The shard's own */

static void check_later(struct sf_controller_lease *lease)
{
    sf_timer_after(&lease->checking.timer, lease->options.timing.duration_ms / 3);
}

static void on_checked(void *user, const struct sf_kube_reply *reply)
{
    struct sf_controller_lease *lease = user;
    lease->checking.call = NULL;
    check_later(lease);
    if (reply->status != SF_OK)
        return;
    observe(&lease->renewals, reply);
    bool had_lapsed = lease->has_lapsed;
    lease->has_lapsed = lease->renewals.record.holder[0] &&
                        lease->checked_ms >= sf_lease_free_at_ms(&lease->renewals);
    if (lease->has_lapsed && !had_lapsed)
        SF_WARN("the command has let its own Lease expire, so it is frozen or stuck", "lease",
                lease->options.name.shard_name);
}

static void check(void *user)
{
    struct sf_controller_lease *lease = user;
    lease->checked_ms = sf_now_ms();
    send_request(
        lease, &lease->checking,
        (struct sf_kube_request){.name = lease->options.name.shard_name, .done = on_checked});
}

static void on_vacated(void *user, const struct sf_kube_reply *reply)
{
    struct sf_controller_lease *lease = user;
    lease->vacating.call = NULL;
    lease->vacant = reply->status == SF_OK || reply->status == SF_ENOTFOUND;
    if (lease->vacant) {
        check_later(lease);
        lease->options.changed(lease->options.user);
        return;
    }
    sf_timer_after(&lease->vacating.timer, lease->options.timing.retry_period_ms);
    note_failure(lease, reply);
}

/* Only the shard's leader runs the command, so whoever holds this is dead. */
static void vacate(void *user)
{
    struct sf_controller_lease *lease = user;
    send_request(lease, &lease->vacating,
                 (struct sf_kube_request){.verb = SF_MERGE_PATCH,
                                          .name = lease->options.name.shard_name,
                                          .body = SF_JSON("{\"spec\":{\"holderIdentity\":\"\"}}"),
                                          .done = on_vacated});
}

void sf_controller_lease_vacate(struct sf_controller_lease *lease)
{
    call_off(&lease->vacating);
    call_off(&lease->checking);
    lease->vacant = lease->has_lapsed = false;
    lease->renewals = (struct sf_lease_observer){0};
    if (lease->wanted)
        sf_timer_after(&lease->vacating.timer, 0);
}

/* Life */

void sf_controller_lease_want(struct sf_controller_lease *lease, bool wanted)
{
    if (wanted == lease->wanted)
        return;
    lease->wanted = wanted;
    lease->is_fresh = false;
    lease->term_end_ms = 0;
    call_off(&lease->holding);
    if (wanted)
        sf_timer_after(&lease->holding.timer, 0);
    sf_controller_lease_vacate(lease);
}

bool sf_controller_lease_in_term(const struct sf_controller_lease *lease)
{
    return sf_now_ms() < lease->term_end_ms;
}

bool sf_controller_lease_has_lapsed(const struct sf_controller_lease *lease)
{
    return lease->has_lapsed;
}

int64_t sf_controller_lease_expiry_ms(const struct sf_controller_lease *lease)
{
    return lease->expiry_ms;
}

const char *sf_controller_lease_why_unready(const struct sf_controller_lease *lease,
                                            bool *has_rival)
{
    *has_rival = lease->obstacle.code == SF_EEXISTS;
    if (sf_controller_lease_in_term(lease) && lease->vacant)
        return NULL;
    return lease->obstacle.code ? lease->obstacle.message : "it is taking the controller's Lease";
}

struct sf_controller_lease *
sf_controller_lease_new(const struct sf_controller_lease_options *options)
{
    struct sf_controller_lease *lease = SF_NEW(struct sf_controller_lease);
    lease->options = *options;
    sf_timer_init(&lease->holding.timer, sf_kube_loop(options->kube), hold, lease);
    sf_timer_init(&lease->vacating.timer, sf_kube_loop(options->kube), vacate, lease);
    sf_timer_init(&lease->checking.timer, sf_kube_loop(options->kube), check, lease);
    return lease;
}

void sf_controller_lease_free(struct sf_controller_lease *lease)
{
    call_off(&lease->holding);
    call_off(&lease->vacating);
    call_off(&lease->checking);
    free(lease);
}
