#include "webhook/webhook.h"

#include "base/alloc.h"
#include "base/arena.h"
#include "base/listen.h"
#include "base/text.h"
#include "cli/command.h"

#include <string.h>

enum {
    /* It is renewed half-way, and the replicas need some seconds to change over. */
    MIN_CERT_LIFETIME_MS = 20 * 1000,
};

struct settings {
    struct sf_webhook_options options;
    const char *service;
    struct sf_cluster_settings cluster;
    struct sf_runtime_settings runtime;
    struct sf_arena arena;
};

#define OPTION(field) offsetof(struct settings, options.field)

static const struct sf_flag flags[] = {
    {"webhook-bind-address", SF_FLAG_STRING, OPTION(bind_address), "ADDRESS", "127.0.0.1:9443",
     "where to serve admission; registered as a URL unless there is a Service"},
    {"webhook-service", SF_FLAG_STRING, offsetof(struct settings, service), "NAMESPACE/NAME[:PORT]",
     NULL, "the Service through which the API server calls; its port is 443 unless given"},
    {"cert-dir", SF_FLAG_STRING, OPTION(cert_dir), "DIR", NULL,
     "serve the tls.crt, tls.key and ca.crt found here, and follow their changes; without it the "
     "webhook makes its own"},
    {"cert-validity", SF_FLAG_DURATION, OPTION(cert_lifetime_ms), "D", "8760h",
     "how long its own certificates last; they are renewed half-way"},
    {"max-moves-per-second", SF_FLAG_NUMBER, OPTION(moves_per_second), "N", "1000",
     "a ceiling on each ring's moves, which are otherwise paced by what the shards finish; 0 is "
     "none",
     .max = 1000000},
    {"ring", SF_FLAG_STRINGS, OPTION(rings), "NAME", NULL,
     "serve only this ring, leaving the others to another webhook"},
    {"leader-election-id", SF_FLAG_STRING, OPTION(lease_name), "NAME", NULL,
     "the replicas' Lease; by default shardfleet-webhook, followed by the first --ring if any"},
    {"owner-cluster-role", SF_FLAG_STRING, OPTION(owner_cluster_role), "NAME", NULL,
     "make this ClusterRole the owner of the registrations, so that uninstalling removes them; by "
     "default each ring owns its own"},
    {0},
};

static sf_status parse_service(struct settings *settings, struct sf_error *err)
{
    char *text = sf_arena_format(&settings->arena, "%s%s", settings->service,
                                 strchr(settings->service, ':') ? "" : ":443");
    char *slash = strchr(text, '/');
    struct sf_address service = {0};
    if (slash)
        *slash = '\0';
    if (!slash || !sf_is_dns_label(text) || sf_address_parse(slash + 1, &service, NULL) != SF_OK ||
        !sf_is_dns_label(service.host) || service.port == 0)
        return sf_fail(err, SF_EINVAL,
                       "--webhook-service: \"%s\" is not a Service; write NAMESPACE/NAME or "
                       "NAMESPACE/NAME:PORT",
                       settings->service);
    settings->options.service_namespace = text;
    settings->options.service_name = sf_arena_strdup(&settings->arena, service.host);
    settings->options.service_port = service.port;
    return SF_OK;
}

static sf_status settle_names(struct settings *settings, struct sf_error *err)
{
    struct sf_webhook_options *options = &settings->options;
    for (size_t i = 0; i < options->rings.count; i++) {
        if (!sf_is_dns_label(options->rings.items[i]))
            return sf_fail(
                err, SF_EINVAL,
                "--ring: \"%s\" is not a ring's name; give one DNS label for each --ring",
                options->rings.items[i]);
    }
    if (!options->lease_name && options->rings.count > 0)
        options->lease_name =
            sf_arena_format(&settings->arena, "shardfleet-webhook-%s", options->rings.items[0]);
    if (!options->lease_name)
        options->lease_name = "shardfleet-webhook";
    if (!sf_is_dns_subdomain(options->lease_name))
        return sf_fail(err, SF_EINVAL,
                       "--leader-election-id: \"%s\" cannot name a Lease; use lower-case letters, "
                       "digits, '-' and '.'",
                       options->lease_name);
    return settings->service ? parse_service(settings, err) : SF_OK;
}

static sf_status settle(struct settings *settings, struct sf_error *err)
{
    struct sf_address address;
    if (sf_address_parse(settings->options.bind_address, &address, err) != SF_OK)
        return sf_wrap(err, "--webhook-bind-address");
    if (settings->options.cert_lifetime_ms < MIN_CERT_LIFETIME_MS)
        return sf_fail(err, SF_EINVAL, "--cert-validity is too short to renew in; give at least %s",
                       sf_duration_text(MIN_CERT_LIFETIME_MS).text);
    if (sf_runtime_check(&settings->runtime, err) != SF_OK)
        return err->code;
    settings->options.lease_timing = settings->runtime.lease_timing;
    return settle_names(settings, err);
}

static int serve(struct settings *settings)
{
    struct sf_error err;
    if (settle(settings, &err) != SF_OK) {
        sf_print_error("shardfleet webhook", &err);
        return SF_EXIT_USAGE;
    }
    struct sf_runtime runtime = {0};
    sf_status status = sf_runtime_open(&runtime, "shardfleet-webhook", &settings->cluster,
                                       &settings->runtime, &err);
    if (status == SF_OK)
        status = sf_webhook_run(&runtime, &settings->options, &err);
    sf_runtime_close(&runtime);
    if (status == SF_OK)
        return 0;
    sf_print_error("shardfleet webhook", &err);
    return SF_EXIT_FAILURE;
}

static int run(int argc, char **argv)
{
    struct settings settings = {0};
    const struct sf_flag_group groups[] = {
        {flags, &settings},
        {sf_cluster_flags, &settings.cluster},
        {sf_runtime_flags, &settings.runtime},
        {0},
    };
    const struct sf_usage usage = {"shardfleet webhook", sf_webhook_command.summary};
    int status;
    sf_flags_reset(groups);
    if (sf_usage_parse(&usage, groups, argc, argv, NULL, &status))
        status = serve(&settings);
    sf_flags_free(groups);
    sf_arena_clear(&settings.arena);
    return status;
}

const struct sf_command sf_webhook_command = {
    .name = "webhook",
    .arguments = "",
    .summary = "Give new objects a shard, and rebalance as shards come and go",
    .flags = (const struct sf_flag *const[]){flags, sf_cluster_flags, sf_runtime_flags, NULL},
    .run = run,
};
