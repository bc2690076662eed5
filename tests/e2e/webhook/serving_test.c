/* The listener itself: its certificates, and clients and flags that are wrong. */
#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/x509.h"
#include "support/e2e.h"
#include "support/socket.h"
#include "support/webhook.h"

#include <string.h>

static const struct widget_ring *ring;

static void create_ring(void)
{
    ring = widget_ring_create(NULL);
    widget_ring_hold_lease(ring, "a");
}

E2E_SUITE(serving, .init = create_ring);

static const char *registered_bundle(void)
{
    const char *encoded = api_field(registration_path(ring, "mutatingwebhookconfigurations"),
                                    "/webhooks/0/clientConfig/caBundle");
    struct sf_buf pem = {0};
    REQUIRE(sf_buf_add_unbase64(&pem, encoded, strlen(encoded)));
    return test_keep(sf_buf_take(&pem));
}

static struct reply post_to(const struct webhook_replica *replica, const char *path,
                            const char *trusted, const char *body)
{
    return http_send(&(struct http_call){textf("https://127.0.0.1:%d%s", replica->port, path),
                                         "POST", body, .ca_file = temp_file("ca.crt", trusted)});
}

/* Calls as an API server would on a new connection: behind a Service, any replica may get it. */
static bool places_for_one_who_trusts(const struct webhook_replica *replica, const char *trusted)
{
    const char *review =
        jsonf("{'request':{'uid':'u','operation':'CREATE','namespace':'%s','object':%s,"
              "'resource':{'group':'test.shardfleet.io','resource':'widgets'}}}",
              test_namespace(), marked_widget(ring, "w", ",,"));
    struct reply reply = post_to(replica, textf("/mutate/%s", ring->name), trusted, review);
    return json_is(reply.json, "/response/patchType", "JSONPatch");
}

/* Checks admission over and over, until both replicas have served that many certificates. */
static void admit_until_served(const struct webhook_replica replicas[2], int certificates)
{
    struct test_wait wait = test_wait_begin(90 * 1000);
    for (bool done = false; !done; test_wait_or_fail(&wait, __FILE__, __LINE__, "a rotation")) {
        done = true;
        for (size_t i = 0; i < 2; i++) {
            done &= proc_log_count(replicas[i].proc, "serving a certificate") >= certificates;
            REQUIRE(places_for_one_who_trusts(&replicas[i], registered_bundle()));
        }
        struct reply created = api_post(textf(WIDGETS "?dryRun=All", test_namespace()),
                                        marked_widget(ring, "w", ",,"));
        REQUIRE(sf_same(marks_in(ring, created.json), "a,,a"));
    }
}

static void start_two(struct webhook_replica replicas[2], const char *const *first_flags,
                      const char *const *second_flags)
{
    replicas[0] = webhook_replica_start(ring, first_flags);
    await_placement_on(ring, "a");
    replicas[1] = webhook_replica_start(ring, second_flags);
    EVENTUALLY(places_for_one_who_trusts(&replicas[1], registered_bundle()));
}

Test(serving, its_own_certificates_renew_on_every_replica_with_no_failed_admission)
{
    struct webhook_replica replicas[2];
    start_two(replicas, ARGV("--cert-validity=30s"), ARGV("--cert-validity=30s"));
    const char *first = registered_bundle();
    admit_until_served(replicas, 2);
    cr_assert_not(places_for_one_who_trusts(&replicas[0], first));
    cr_assert_not(proc_logged(replicas[0].proc, "PRIVATE KEY"));
}

Test(serving, a_deleted_or_damaged_secret_is_replaced_with_no_failed_admission)
{
    struct webhook_replica replicas[2];
    start_two(replicas, NULL, NULL);
    const char *secret = textf(SECRETS "/shardfleet-webhook-%s-ca", test_namespace(), ring->name);
    api_ok(api_delete("%s", secret));
    admit_until_served(replicas, 2);
    api_ok(api_merge_patch(secret, jsonf("{'stringData':{'ca.key':'rubbish'}}")));
    admit_until_served(replicas, 3);
}

static void release_pair(void *pair)
{
    sf_keypair_free(pair);
}

static const struct sf_keypair *new_certificate(void)
{
    struct sf_keypair authority = sf_x509_new_authority(sf_wall_us() / 1000000, 3600);
    struct sf_keypair *pair = test_alloc(sizeof *pair);
    *pair = sf_x509_issue(&authority, "127.0.0.1");
    sf_keypair_free(&authority);
    test_defer(release_pair, pair);
    return pair;
}

static const char *fill(const char *directory, const struct sf_keypair *pair)
{
    file_write(textf("%s/tls.crt", directory), pair->chain);
    file_write(textf("%s/tls.key", directory), pair->key);
    file_write(textf("%s/ca.crt", directory), pair->trust);
    return directory;
}

Test(serving, a_cert_dir_reloads_on_every_replica_even_with_a_new_ca)
{
    const struct sf_keypair *old_pair = new_certificate();
    const struct sf_keypair *new_pair = new_certificate();
    const char *of_leader = fill(temp_dir(), old_pair);
    const char *of_standby = fill(temp_dir(), old_pair);
    struct webhook_replica replicas[2];
    start_two(replicas, ARGV("--cert-dir", of_leader), ARGV("--cert-dir", of_standby));

    /* The standby's files change first, and the leader is caught with its own half replaced. */
    fill(of_standby, new_pair);
    file_write(textf("%s/tls.crt", of_leader), new_pair->chain);
    EVENTUALLY(proc_logged(replicas[0].proc, "the key is not the certificate's"));
    CONSISTENTLY(1500, places_for_one_who_trusts(&replicas[1], registered_bundle()));
    fill(of_leader, new_pair);
    admit_until_served(replicas, 2);
    cr_assert(places_for_one_who_trusts(&replicas[0], new_pair->trust));
    cr_assert(places_for_one_who_trusts(&replicas[1], new_pair->trust));
}

Test(serving, bad_requests_and_idle_clients_do_not_stop_admission)
{
    struct webhook_replica replica = webhook_replica_start(ring, NULL);
    await_placement_on(ring, "a");
    const char *trusted = registered_bundle();
    const char *path = textf("/mutate/%s", ring->name);
    char *deep = memset(test_alloc(1000001), '[', 1000000);
    cr_expect_eq(post_to(&replica, path, trusted, "").status, 400);
    cr_expect_eq(post_to(&replica, path, trusted, "\xff{").status, 400);
    cr_expect_eq(post_to(&replica, path, trusted, deep).status, 400);
    cr_expect_eq(post_to(&replica, path, trusted, textf("%*s", 9 << 20, "")).status, 413);
    cr_expect_eq(post_to(&replica, "/", trusted, "{}").status, 404);
    struct reply unknown =
        post_to(&replica, "/mutate/unknown", trusted, jsonf("{'request':{'uid':'u'}}"));
    cr_expect(json_is(unknown.json, "/response/allowed", "true"));
    cr_expect_not(text_contains(local_get(replica.metrics_port, "/metrics").body, "/unknown"));

    int oldest = local_connect(replica.port, "");
    for (int i = 0; i < 700; i++)
        local_connect(replica.port, i % 2 ? "" : "\x16\x03\x01"); /* a handshake's first bytes */
    cr_assert(places_for_one_who_trusts(&replica, trusted));
    cr_assert(marks_are(ring, create_widget(test_namespace(), "w", NULL, NULL), "a,,a"));
    EVENTUALLY(socket_is_closed(oldest));
}

Test(serving, a_mistake_at_start_up_gets_one_line)
{
    const char *nobody_there = textf("https://127.0.0.1:%d", free_port());
    const struct {
        const char *flag;
        int status;
        const char *message;
    } mistakes[] = {
        {"--webhook-bind-address=9443", 2, "--webhook-bind-address: \"9443\" is not an address"},
        {"--webhook-service=hook", 2, "write NAMESPACE/NAME"},
        {"--webhook-service=ns/hook:https", 2, "write NAMESPACE/NAME"},
        {"--max-moves-per-second=-1", 2, "--max-moves-per-second"},
        {"--cert-validity=1s", 2, "--cert-validity is too short"},
        {"--ring=a,b", 2, "one DNS label for each --ring"},
        {"--leader-election-id=No", 2, "cannot name a Lease"},
        {"extra", 2, "unexpected argument"},
        {textf("--cert-dir=%s", temp_dir()), 1, "needs tls.crt and tls.key"},
        {"--leader-election-namespace=missing", 1, "missing"},
        {textf("--kubeconfig=%s", service_account_kubeconfig(test_namespace(), "nobody")), 1,
         "forbidden"},
        {textf("--kubeconfig=%s", kubeconfig_for(nobody_there, NULL, NULL)), 1, "127.0.0.1"},
    };
    for (size_t i = 0; i < SF_COUNT_OF(mistakes); i++) {
        struct run_result result =
            RUN(binary_path("shardfleet"), "webhook", "--log-level=error", "--ring", ring->name,
                "--webhook-bind-address=127.0.0.1:0", mistakes[i].flag);
        cr_expect(result.status == mistakes[i].status && text_count(result.err, "\n") == 1 &&
                      text_contains(result.err, mistakes[i].message),
                  "%s: exit %d, %s", mistakes[i].flag, result.status, result.err);
    }
}
