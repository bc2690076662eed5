#include "webhook/webhook.h"

#include "base/arena.h"
#include "base/listen.h"
#include "base/text.h"
#include "webhook/certificates.h"
#include "webhook/endpoint.h"
#include "webhook/registrar.h"
#include "webhook/rings.h"
#include "webhook/sign_off.h"

enum {
    START_PATIENCE_MS = 5000 /* with a server that cannot be reached */
};

struct webhook {
    const struct sf_webhook_options *options;
    struct sf_runtime *runtime;
    struct sf_arena arena;
    struct sf_webhook_address address;
    struct sf_error failure;
    struct sf_error registration_error;
    int64_t started_ms;
    bool leading;
    bool stopping;

    struct sf_kube *kube;
    struct sf_rings *rings;
    struct sf_endpoint *endpoint;
    struct sf_certificates *certificates;
    struct sf_registrar *registrar;
    struct sf_elector *elector;
    struct sf_succession succession;
    struct sf_timer review;
    struct sf_timer rest;
    struct sf_sign_off *sign_off;
};

static const char *why_unready(void *user)
{
    const struct webhook *webhook = user;
    if (!sf_certificates_bundle(webhook->certificates))
        return "waiting for a certificate";
    if (!sf_rings_has_synced(webhook->rings))
        return "waiting for the list of ShardRings";
    return NULL;
}

static void on_failed(void *user, const struct sf_error *err)
{
    struct webhook *webhook = user;
    bool may_pass = err->code == SF_EUNREACHABLE
                        ? sf_now_ms() < webhook->started_ms + START_PATIENCE_MS
                        : sf_is_transient(err->code);
    if (may_pass || !why_unready(webhook)) {
        SF_WARN("a request failed and will be tried again", "error", err->message);
    } else if (webhook->failure.code == SF_OK) {
        webhook->failure = *err;
        sf_loop_stop(webhook->runtime->loop);
    }
}

static void on_learnt(void *user)
{
    struct webhook *webhook = user;
    sf_endpoint_retry(webhook->endpoint);
}

static void on_registration_changed(void *user)
{
    struct webhook *webhook = user;
    sf_registrar_refresh(webhook->registrar);
}

static void on_rings_changed(void *user)
{
    on_registration_changed(user);
    on_learnt(user);
}

static bool is_trusted(void *user, const char *authorities)
{
    struct webhook *webhook = user;
    return sf_registrar_trusts(webhook->registrar, authorities);
}

static const char *bundle(void *user, const char *inherited)
{
    struct webhook *webhook = user;
    if (inherited)
        sf_certificates_inherit(webhook->certificates, inherited);
    return sf_certificates_bundle(webhook->certificates);
}

static void set_leading(struct webhook *webhook, bool leading)
{
    webhook->leading = leading;
    sf_rings_set_leading(webhook->rings, leading);
    sf_registrar_set_leading(webhook->registrar, leading);
    sf_timer_at(&webhook->review,
                leading ? sf_now_ms() + webhook->options->lease_timing.retry_period_ms : SF_NEVER);
}

static void contend_again(void *user)
{
    const struct webhook *webhook = user;
    sf_elector_resume(webhook->elector);
}

/* Long enough for a standby that cannot watch the Lease to read it. */
static void rest(void *user)
{
    struct webhook *webhook = user;
    sf_timer_after(&webhook->rest, 2 * webhook->options->lease_timing.retry_period_ms);
}

static void review_sight(void *user)
{
    struct webhook *webhook = user;
    sf_timer_after(&webhook->review, webhook->options->lease_timing.retry_period_ms);
    if (!sf_succession_review(&webhook->succession, sf_rings_sight(webhook->rings), sf_now_ms()))
        return;
    SF_WARN("this replica cannot list a ring's objects; letting another try to lead");
    set_leading(webhook, false);
    sf_elector_release(webhook->elector, rest, webhook);
}

static void on_won(void *user)
{
    struct webhook *webhook = user;
    SF_INFO("leading the webhook's replicas", "lease", webhook->options->lease_name);
    set_leading(webhook, true);
}

/* Every write of the leader has a precondition, so there is no work to wait for. */
static void on_lost(void *user, const char *why)
{
    struct webhook *webhook = user;
    SF_WARN("no longer leading the webhook's replicas", "reason", why);
    set_leading(webhook, false);
    contend_again(webhook);
}

static void stop(void *user)
{
    struct webhook *webhook = user;
    sf_loop_stop(webhook->runtime->loop);
}

static void sign_off(void *user)
{
    struct webhook *webhook = user;
    webhook->sign_off = sf_sign_off_start(&(struct sf_sign_off_options){
        .kube = webhook->kube,
        .rings = webhook->rings,
        .lease = {webhook->runtime->lease_namespace, webhook->options->lease_name},
        .done = stop,
        .user = webhook,
    });
}

static void on_termination(void *user)
{
    struct webhook *webhook = user;
    if (webhook->stopping)
        return;
    SF_INFO("shutting down");
    webhook->stopping = true;
    sf_timer_stop(&webhook->rest);
    sf_callback released = webhook->leading ? sign_off : stop;
    set_leading(webhook, false);
    sf_elector_release(webhook->elector, released, webhook);
}

static const char *host_to_register(struct webhook *webhook)
{
    struct sf_address bound;
    sf_address_parse(webhook->options->bind_address, &bound, NULL);
    if (bound.host[0] && !sf_same(bound.host, "0.0.0.0") && !sf_same(bound.host, "::"))
        return sf_arena_strdup(&webhook->arena, bound.host);
    SF_WARN("registering 127.0.0.1, which only an API server on this machine can call; in a "
            "cluster, give --webhook-service");
    return "127.0.0.1";
}

static struct sf_webhook_address address_to_register(struct webhook *webhook, int bound_port)
{
    const struct sf_webhook_options *options = webhook->options;
    if (!options->service_name)
        return (struct sf_webhook_address){.host = host_to_register(webhook), .port = bound_port};
    return (struct sf_webhook_address){
        .service_namespace = options->service_namespace,
        .service_name = options->service_name,
        .host = sf_arena_format(&webhook->arena, "%s.%s.svc", options->service_name,
                                options->service_namespace),
        .port = options->service_port,
    };
}

static void follow_rings(struct webhook *webhook)
{
    webhook->rings = sf_rings_start(&(struct sf_rings_options){
        .only = webhook->options->rings,
        .rebalancer.kube = webhook->kube,
        .rebalancer.elections = webhook->runtime->elections,
        .rebalancer.timing = webhook->options->lease_timing,
        .rebalancer.moves_per_second = webhook->options->moves_per_second,
        .rebalancer.registration_error = &webhook->registration_error,
        .changed = on_rings_changed,
        .learnt = on_learnt,
        .failed = on_failed,
        .user = webhook,
    });
}

static sf_status serve_admission(struct webhook *webhook, struct sf_error *err)
{
    const struct sf_webhook_options *options = webhook->options;
    if (sf_endpoint_start(webhook->kube, webhook->rings, options->bind_address, &webhook->endpoint,
                          err) != SF_OK)
        return err->code;
    struct sf_http_server *server = sf_endpoint_server(webhook->endpoint);
    webhook->address = address_to_register(webhook, sf_http_server_port(server));
    struct sf_certificates_options certificates = {
        .kube = webhook->kube,
        .server = server,
        .host = webhook->address.host,
        .directory = options->cert_dir,
        .namespace_name = webhook->runtime->lease_namespace,
        .secret = sf_arena_format(&webhook->arena, "%s-ca", options->lease_name),
        .lifetime_ms = options->cert_lifetime_ms,
        .is_trusted = is_trusted,
        .bundle_changed = on_registration_changed,
        .failed = on_failed,
        .user = webhook,
    };
    if (sf_certificates_start(&certificates, &webhook->certificates, err) != SF_OK)
        return err->code;
    SF_INFO("listening for admission", "host", webhook->address.host, "port",
            sf_decimal(sf_http_server_port(server)).text);
    return SF_OK;
}

static void contend(struct webhook *webhook)
{
    webhook->registrar = sf_registrar_start(&(struct sf_registrar_options){
        .kube = webhook->kube,
        .rings = webhook->rings,
        .address = &webhook->address,
        .owner_cluster_role = webhook->options->owner_cluster_role,
        .error = &webhook->registration_error,
        .bundle = bundle,
        .failed = on_failed,
        .user = webhook,
    });
    struct sf_elector_options election = {
        .namespace_name = webhook->runtime->lease_namespace,
        .name = webhook->options->lease_name,
        .timing = webhook->options->lease_timing,
        .won = on_won,
        .lost = on_lost,
        .failed = on_failed,
        .user = webhook,
    };
    webhook->elector = sf_elector_start(webhook->runtime->elections, &election);
}

sf_status sf_webhook_run(struct sf_runtime *runtime, const struct sf_webhook_options *options,
                         struct sf_error *err)
{
    struct webhook webhook = {.options = options, .runtime = runtime, .started_ms = sf_now_ms()};
    webhook.kube = sf_kube_new(runtime->loop, runtime->cluster, "shardfleet-webhook", NULL);
    webhook.succession = sf_succession_new(options->lease_timing.duration_ms);
    sf_timer_init(&webhook.review, runtime->loop, review_sight, &webhook);
    sf_timer_init(&webhook.rest, runtime->loop, contend_again, &webhook);
    follow_rings(&webhook);
    if (serve_admission(&webhook, &webhook.failure) == SF_OK) {
        contend(&webhook);
        runtime->why_unready = why_unready;
        runtime->user = &webhook;
        sf_loop_on_termination(runtime->loop, on_termination, &webhook);
        sf_loop_run(runtime->loop);
        runtime->why_unready = NULL;
        runtime->user = NULL;
    }

    sf_timer_stop(&webhook.review);
    sf_timer_stop(&webhook.rest);
    sf_sign_off_free(webhook.sign_off);
    sf_elector_free(webhook.elector);
    sf_registrar_free(webhook.registrar);
    sf_certificates_free(webhook.certificates);
    sf_endpoint_free(webhook.endpoint);
    sf_rings_free(webhook.rings);
    sf_kube_free(webhook.kube);
    sf_arena_clear(&webhook.arena);
    *err = webhook.failure;
    return err->code;
}
