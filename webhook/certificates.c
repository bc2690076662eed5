#include "webhook/certificates.h"

#include "base/alloc.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/metrics.h"
#include "base/text.h"
#include "webhook/authority.h"
#include "webhook/cert_dir.h"
#include "webhook/rotation.h"

enum {
    /* A directory is polled, which works however its files are replaced. */
    TICK_MS = 1000,
};

static const struct sf_metric expiry_metric = {
    .name = "shardfleet_webhook_certificate_expiry_timestamp_seconds",
    .type = SF_GAUGE,
    .help = "When the certificate that this replica serves expires.",
};

struct sf_certificates {
    struct sf_certificates_options options;
    struct sf_authority *authority;
    struct sf_rotation rotation;
    struct sf_timer tick;
    char *bundle;
    size_t retired_count; /* when the bundle was made */

    struct sf_keypair files;   /* the last usable content of the directory */
    struct sf_error complaint; /* the last one logged about it */
};

static int64_t now_s(void)
{
    return sf_wall_us() / 1000000;
}

/* Returns true if it changed. */
static bool refresh_bundle(struct sf_certificates *certificates)
{
    struct sf_buf bundle = {0};
    sf_rotation_bundle(&certificates->rotation, &bundle);
    bool changed = !sf_same(bundle.data, certificates->bundle);
    free(certificates->bundle);
    certificates->bundle = bundle.data;
    certificates->retired_count = certificates->rotation.retired_count;
    return changed;
}

static sf_status serve(struct sf_certificates *certificates, struct sf_error *err)
{
    const struct sf_keypair *pair = &certificates->rotation.serving;
    const struct sf_certificates_options *options = &certificates->options;
    if (sf_http_server_set_certificate(options->server, pair->chain, pair->key, err) != SF_OK)
        return err->code;
    int64_t until_s = sf_x509_validity(pair->chain).until_s;
    sf_series_set(SF_SERIES(&expiry_metric, NULL), (double)until_s);
    SF_INFO("serving a certificate", "expires", sf_timestamp(until_s * 1000000).text);
    if (until_s <= now_s())
        SF_WARN("the certificate has expired, so the API server will refuse it; renew it");
    if (!sf_x509_is_for(pair->chain, options->host))
        SF_WARN("the certificate lacks the name that the API server will ask for; add it", "name",
                options->host);
    return SF_OK;
}

static void step(struct sf_certificates *certificates)
{
    const struct sf_certificates_options *options = &certificates->options;
    struct sf_rotation *rotation = &certificates->rotation;
    bool changing = rotation->next.chain != NULL;
    bool trusted = changing && options->is_trusted(options->user, rotation->next.trust);
    struct sf_error err;
    if (sf_rotation_step(rotation, trusted, now_s()) && serve(certificates, &err) != SF_OK)
        SF_ERROR("cannot serve the new certificate; replace it", "error", err.message);
    if ((changing || rotation->retired_count != certificates->retired_count) &&
        refresh_bundle(certificates))
        options->bundle_changed(options->user);
}

static sf_status read_directory(struct sf_certificates *certificates, struct sf_error *err)
{
    struct sf_keypair pair;
    if (sf_cert_dir_read(certificates->options.directory, &pair, err) != SF_OK)
        return sf_wrap(err, "--cert-dir needs tls.crt and tls.key");
    bool changed = !sf_keypair_equal(&pair, &certificates->files);
    if (changed && sf_x509_check(&pair, err) != SF_OK) {
        sf_keypair_free(&pair);
        return sf_fail(err, SF_EINVAL, "--cert-dir %s: %s; check tls.crt, tls.key and ca.crt",
                       certificates->options.directory, err->message);
    }
    if (changed)
        sf_rotation_offer(&certificates->rotation, &pair);
    sf_keypair_free(&certificates->files);
    certificates->files = pair;
    return SF_OK;
}

static void poll_directory(struct sf_certificates *certificates)
{
    struct sf_error err;
    if (read_directory(certificates, &err) == SF_OK)
        err = (struct sf_error){0};
    else if (!sf_same(err.message, certificates->complaint.message))
        SF_WARN("keeping the last good certificate", "error", err.message);
    certificates->complaint = err;
}

static void on_tick(void *user)
{
    struct sf_certificates *certificates = user;
    sf_timer_after(&certificates->tick, TICK_MS);
    if (certificates->options.directory)
        poll_directory(certificates);
    step(certificates);
}

static void on_authority(void *user, const struct sf_keypair *authority)
{
    struct sf_certificates *certificates = user;
    struct sf_keypair pair = sf_x509_issue(authority, certificates->options.host);
    sf_rotation_offer(&certificates->rotation, &pair);
    sf_keypair_free(&pair);
    step(certificates);
}

static void on_failed(void *user, const struct sf_error *err)
{
    struct sf_certificates *certificates = user;
    certificates->options.failed(certificates->options.user, err);
}

static sf_status start_from_directory(struct sf_certificates *certificates, struct sf_error *err)
{
    if (read_directory(certificates, err) != SF_OK)
        return err->code;
    sf_rotation_step(&certificates->rotation, false, now_s());
    refresh_bundle(certificates);
    return serve(certificates, err);
}

sf_status sf_certificates_start(const struct sf_certificates_options *options,
                                struct sf_certificates **certificates, struct sf_error *err)
{
    struct sf_certificates *made = SF_NEW(struct sf_certificates);
    made->options = *options;
    sf_timer_init(&made->tick, sf_kube_loop(options->kube), on_tick, made);
    sf_timer_after(&made->tick, TICK_MS);
    if (!options->directory) {
        made->authority = sf_authority_start(&(struct sf_authority_options){
            .kube = options->kube,
            .namespace_name = options->namespace_name,
            .secret = options->secret,
            .lifetime_ms = options->lifetime_ms,
            .changed = on_authority,
            .failed = on_failed,
            .user = made,
        });
    } else if (start_from_directory(made, err) != SF_OK) {
        sf_certificates_free(made);
        return err->code;
    }
    *certificates = made;
    return SF_OK;
}

void sf_certificates_free(struct sf_certificates *certificates)
{
    if (!certificates)
        return;
    sf_timer_stop(&certificates->tick);
    sf_authority_free(certificates->authority);
    sf_rotation_free(&certificates->rotation);
    sf_keypair_free(&certificates->files);
    free(certificates->bundle);
    free(certificates);
}

const char *sf_certificates_bundle(const struct sf_certificates *certificates)
{
    return certificates->rotation.serving.chain ? certificates->bundle : NULL;
}

void sf_certificates_inherit(struct sf_certificates *certificates, const char *bundle)
{
    sf_rotation_retire(&certificates->rotation, bundle, now_s());
    refresh_bundle(certificates);
}
