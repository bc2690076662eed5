/* Each form of credential really connects, and the server says who it took us for. */
#include "session.h"

#include "base/alloc.h"
#include "base/text.h"
#include "kube/cluster.h"

#include <string.h>

E2E_SUITE(credentials);

/* `cluster` and `user` are the insides of YAML flow maps. */
static struct session *connect_as(const char *cluster, const char *user)
{
    return session_open(
        temp_file("kubeconfig", textf("current-context: c\n"
                                      "contexts: [{name: c, context: {cluster: c, user: u}}]\n"
                                      "clusters: [{name: c, cluster: {%s}}]\n"
                                      "users: [{name: u, user: {%s}}]\n",
                                      cluster, user)));
}

static const char *trusting(const char *url)
{
    return textf("server: '%s', certificate-authority: '%s'", url, cluster_file("ca.crt"));
}

static const char *admin(void)
{
    return textf("token: '%s'", cluster_admin_token());
}

/* The user's name, or else the error. */
static const char *who(struct session *session)
{
    struct answer answer = session_call(
        session,
        (struct sf_kube_request){SF_CREATE, .body = JSON("{}"),
                                 .path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"});
    return answer.status ? answer.message : json_text(answer.body, "/status/userInfo/username");
}

static void require_user(struct session *session, const char *expected)
{
    const char *actual = who(session);
    if (!sf_same(actual, expected))
        test_fail("expected to be %s, but got: %s", expected, actual);
}

static const char *account(const char *name)
{
    return textf("system:serviceaccount:%s:%s", test_namespace(), name);
}

static const char *base64_of_file(const char *path)
{
    return RUN_OK("base64", "-w0", path);
}

/* Makes PATH.crt and PATH.key, self-signed, and returns PATH. */
static const char *new_certificate(const char *user)
{
    const char *path = textf("%s/client", temp_dir());
    RUN_OK("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1",
           "-nodes", "-subj", textf("/CN=%s", user), "-keyout", textf("%s.key", path), "-out",
           textf("%s.crt", path));
    return path;
}

Test(credentials, trust_the_given_authority_or_anyone_if_told_to)
{
    const char *server = textf("server: '%s'", cluster_url());
    require_user(connect_as(textf("%s, certificate-authority-data: %s", server,
                                  base64_of_file(cluster_file("ca.crt"))),
                            admin()),
                 "admin");
    require_user(connect_as(textf("%s, insecure-skip-tls-verify: true", server), admin()), "admin");

    REQUIRE_TEXT(who(connect_as(server, admin())), "certificate-authority");
    const char *stranger = textf("%s, certificate-authority: %s.crt", server, new_certificate("x"));
    REQUIRE_TEXT(who(connect_as(stranger, admin())), textf("TLS with %s failed", cluster_url()));
}

Test(credentials, verify_the_tls_server_name)
{
    const char *cluster = trusting(cluster_url());
    require_user(connect_as(textf("%s, tls-server-name: localhost", cluster), admin()), "admin");
    REQUIRE_TEXT(who(connect_as(textf("%s, tls-server-name: other.invalid", cluster), admin())),
                 "matches target host name 'other.invalid'");
}

Test(credentials, go_through_a_proxy_url_and_a_path_prefix)
{
    struct fault_proxy *proxy = fault_proxy_start();
    const char *cluster =
        textf("%s, proxy-url: 'http://127.0.0.1:%d', tls-server-name: localhost",
              trusting(textf("%s" FAULT_PROXY_PREFIX "/", cluster_url())), fault_proxy_port(proxy));
    require_user(connect_as(cluster, admin()), "admin");
    REQUIRE(fault_proxy_requests(proxy, textf("CONNECT %s", cluster_url() + strlen("https://"))) ==
            1);
    REQUIRE(fault_proxy_requests(proxy, "POST " FAULT_PROXY_PREFIX "/apis/") == 1);
}

Test(credentials, reach_loopback_past_the_environments_proxy)
{
    struct fault_proxy *proxy = fault_proxy_start();
    setenv("https_proxy", textf("http://127.0.0.1:%d", fault_proxy_port(proxy)), 1);
    setenv("no_proxy", "nothing.invalid", 1);
    require_user(session_open(NULL), "admin");
    REQUIRE(fault_proxy_connections(proxy) == 0);
}

/* libcurl resolves api.localhost to loopback by itself, but it is not exempt as localhost is. */
Test(credentials, use_the_environments_proxy_where_kubectl_does)
{
    const char *port = strrchr(cluster_url(), ':') + 1;
    const char *server = textf("https://api.localhost:%s", port);
    const char *kubeconfig = temp_file(
        "kubeconfig", text_replace(file_read(kubeconfig_for(server, NULL, NULL)),
                                   "    server:", "    tls-server-name: localhost\n    server:"));
    const struct {
        const char *variable, *no_proxy;
        bool proxied;
    } cases[] = {
        {"HTTPS_PROXY", "", true},
        {"ALL_PROXY", "", false},
        {"HTTP_PROXY", "", false},
        {"HTTPS_PROXY", textf("a.invalid, api.localhost:%s", port), false},
        {"HTTPS_PROXY", "api.localhost:1", true},
        {"HTTPS_PROXY", "api.localhost", false},
        {"https_proxy", "*.localhost", false},
    };
    for (const char *const *name = ARGV("HTTPS_PROXY", "https_proxy", "no_proxy"); *name; name++)
        unsetenv(*name);
    for (size_t i = 0; i < SF_COUNT_OF(cases); i++) {
        struct fault_proxy *proxy = fault_proxy_start();
        setenv(cases[i].variable, textf("http://127.0.0.1:%d", fault_proxy_port(proxy)), 1);
        setenv("NO_PROXY", cases[i].no_proxy, 1);
        require_user(session_open(kubeconfig), "admin");
        if ((fault_proxy_connections(proxy) > 0) != cases[i].proxied)
            test_fail("wrong way with %s and NO_PROXY=%s", cases[i].variable, cases[i].no_proxy);
        unsetenv(cases[i].variable);
    }
}

Test(credentials, read_a_token_file_again_when_the_token_is_refused)
{
    const char *file = temp_file("token", "expired\n");
    struct session *session = connect_as(trusting(cluster_url()), textf("tokenFile: '%s'", file));
    REQUIRE_TEXT(who(session), "unauthorized");
    file_write(file, textf("%s\r\n", service_account_token(test_namespace(), "rotated")));
    require_user(session, account("rotated"));
}

Test(credentials, impersonate)
{
    require_user(
        connect_as(trusting(cluster_url()), textf("%s, as: jo, as-groups: [ops]", admin())), "jo");
}

static struct session *connect_as_pod(const char *directory)
{
    setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1", 1);
    setenv("KUBERNETES_SERVICE_PORT", strrchr(cluster_url(), ':') + 1, 1);
    struct sf_cluster *cluster = SF_NEW(struct sf_cluster);
    REQUIRE(sf_cluster_read_pod(cluster, directory, NULL) == SF_OK);
    return session_on(cluster);
}

Test(credentials, come_from_a_pods_service_account)
{
    const char *directory = temp_dir();
    file_write(textf("%s/token", directory), service_account_token(test_namespace(), "pod"));
    file_write(textf("%s/ca.crt", directory), file_read(cluster_file("ca.crt")));
    file_write(textf("%s/namespace", directory), "home");
    struct session *session = connect_as_pod(directory);
    REQUIRE(sf_same(sf_cluster_namespace(session->cluster), "home"));
    require_user(session, account("pod"));
}

/* ---- Rotation. ---- */

static const char *inline_kubeconfig(const char *server, const char *ca_file, const char *token)
{
    return textf("current-context: c\n"
                 "contexts: [{name: c, context: {cluster: c, user: u}}]\n"
                 "clusters: [{name: c, cluster: {server: '%s', certificate-authority-data: %s}}]\n"
                 "users: [{name: u, user: {token: '%s'}}]\n",
                 server, base64_of_file(ca_file), token);
}

Test(credentials, follow_a_kubeconfig_that_is_replaced_unless_it_names_another_server)
{
    const char *ca = cluster_file("ca.crt");
    const char *path = temp_file("kubeconfig", inline_kubeconfig(cluster_url(), ca, "expired"));
    struct session *session = session_open(path);
    const char *token = service_account_token(test_namespace(), "rotated");
    file_write(path, inline_kubeconfig("https://127.0.0.1:1", ca, token));
    REQUIRE_TEXT(who(session), "unauthorized");
    file_write(path, "half: [written");
    REQUIRE_TEXT(who(session), "unauthorized");
    file_write(path, inline_kubeconfig(cluster_url(), ca, token));
    require_user(session, account("rotated"));
}

Test(credentials, follow_the_cluster_to_a_new_authority)
{
    private_cluster_start(ARGV("--no-crds"));
    const char *ca = cluster_file("ca.crt");
    const char *whole =
        temp_file("kubeconfig", inline_kubeconfig(cluster_url(), ca, cluster_admin_token()));
    const char *pod = temp_dir();
    file_write(textf("%s/token", pod), cluster_admin_token());
    file_write(textf("%s/ca.crt", pod), file_read(ca));
    const char *old = temp_file("old.crt", file_read(ca));
    struct session *sessions[] = {session_open(NULL), session_open(whole), connect_as_pod(pod)};
    struct session *left_behind =
        connect_as(textf("server: '%s', certificate-authority: '%s'", cluster_url(), old), admin());
    for (size_t i = 0; i < SF_COUNT_OF(sessions); i++)
        require_user(sessions[i], "admin");

    RUN_OK("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1",
           "-nodes", "-subj", "/CN=control-plane", "-addext", "subjectAltName=IP:127.0.0.1",
           "-keyout", cluster_file("server.key"), "-out", ca);
    apiserver_restart();
    file_write(whole, inline_kubeconfig(cluster_url(), ca, cluster_admin_token()));
    file_write(textf("%s/ca.crt", pod), file_read(ca));
    for (size_t i = 0; i < SF_COUNT_OF(sessions); i++)
        require_user(sessions[i], "admin");
    REQUIRE_TEXT(who(left_behind), "TLS with");
}

/* ---- Exec plugins. ---- */

/* It logs each run to DIRECTORY/runs, waits for DIRECTORY/status, and prints that. */
static struct session *connect_by_plugin(const char *directory)
{
    const char *plugin = temp_file(
        "plugin", "#!/bin/sh\n"
                  "echo \"$GREETING $KUBERNETES_EXEC_INFO\" >>\"$1/runs\"\n"
                  "until [ -e \"$1/status\" ]; do sleep 0.05; done\n"
                  "printf '{\"apiVersion\": \"client.authentication.k8s.io/v1\", \"status\": %s}'"
                  " \"$(cat \"$1/status\")\"\n");
    return connect_as(trusting(cluster_url()),
                      textf("exec: {apiVersion: client.authentication.k8s.io/v1, command: '%s',"
                            " args: ['%s'], env: [{name: GREETING, value: hello}],"
                            " provideClusterInfo: true}",
                            plugin, directory));
}

static void offer_token(const char *directory, const char *name, const char *expiry)
{
    file_write(textf("%s/status", directory),
               jsonf("{'token': '%s', 'expirationTimestamp': '%s'}",
                     service_account_token(test_namespace(), name), expiry));
}

static int runs(const char *directory)
{
    return text_count(file_read(textf("%s/runs", directory)), "hello");
}

Test(credentials, keep_a_plugins_token_until_it_is_refused)
{
    const char *directory = temp_dir();
    struct session *session = connect_by_plugin(directory);
    offer_token(directory, "first", "2999-01-01T00:00:00Z");
    require_user(session, account("first"));
    offer_token(directory, "second", "2999-01-01T00:00:00Z");
    require_user(session, account("first"));
    REQUIRE(runs(directory) == 1);
    REQUIRE_TEXT(file_read(textf("%s/runs", directory)), jsonf("'server':'%s'", cluster_url()));

    api_ok(api_delete(NAMESPACES "/%s/serviceaccounts/first", test_namespace()));
    EVENTUALLY(!sf_same(who(session), account("first")));
    require_user(session, account("second"));
    REQUIRE(runs(directory) == 2);
}

Test(credentials, run_the_plugin_again_when_its_token_expires)
{
    const char *directory = temp_dir();
    struct session *session = connect_by_plugin(directory);
    offer_token(directory, "first", sf_timestamp(sf_wall_us() + 2000000).text);
    require_user(session, account("first"));
    offer_token(directory, "second", "2999-01-01T00:00:00Z");
    EVENTUALLY(sf_same(who(session), account("second")));
}

Test(credentials, keep_the_loop_running_while_a_plugin_thinks)
{
    const char *directory = temp_dir();
    struct session *session = connect_by_plugin(directory);
    struct answer answers[2] = {0};
    for (size_t i = 0; i < 2; i++)
        sf_kube_send(session->kube, &(struct sf_kube_request){.path = "/version",
                                                              .done = keep_answer,
                                                              .user = &answers[i]});
    RUN_UNTIL(session, runs(directory) == 1);
    CONSISTENTLY(200, session_turn(session) && !answers[0].done);
    offer_token(directory, "late", "2999-01-01T00:00:00Z");
    RUN_UNTIL(session, answers[0].done && answers[1].done);
    REQUIRE(answers[0].status == SF_OK && answers[1].status == SF_OK && runs(directory) == 1);
}

Test(credentials, explain_a_plugins_failure_without_quoting_its_output)
{
    const struct {
        const char *command;
        const char *message;
    } cases[] = {
        {"no-such-plugin", "install it from the portal"},
        {temp_file("fails", "#!/bin/sh\necho s3cret\necho session expired >&2\nexit 3\n"),
         "session expired"},
        {temp_file("babbles", "#!/bin/sh\necho s3cret\n"), "must print an ExecCredential"},
    };
    for (size_t i = 0; i < SF_COUNT_OF(cases); i++) {
        const char *message = who(connect_as(
            trusting(cluster_url()),
            textf("exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: '%s',"
                  " installHint: install it from the portal}",
                  cases[i].command)));
        REQUIRE_TEXT(message, cases[i].message);
        REQUIRE(!text_contains(message, "s3cret"));
    }
}

Test(credentials, present_a_client_certificate_from_a_file_inline_or_from_a_plugin)
{
    const char *path = new_certificate("carol");
    const char *crt = textf("%s.crt", path);
    const char *key = textf("%s.key", path);
    private_cluster_start(ARGV("--no-crds", "--apiserver-flag", textf("--client-ca-file=%s", crt)));
    const char *cluster = trusting(cluster_url());

    require_user(connect_as(cluster, textf("client-certificate: %s, client-key: %s", crt, key)),
                 "carol");
    require_user(connect_as(cluster, textf("client-certificate-data: %s, client-key-data: %s",
                                           base64_of_file(crt), base64_of_file(key))),
                 "carol");

    const char *directory = temp_dir();
    sf_doc *status = sf_doc_new();
    sf_set_string(status, "/clientCertificateData", file_read(crt));
    sf_set_string(status, "/clientKeyData", file_read(key));
    file_write(textf("%s/status", directory), json_text(sf_doc_value(status), ""));
    sf_doc_free(status);
    require_user(connect_by_plugin(directory), "carol");

    /* One that the server refuses is replaced on disk, as by a certificate manager. */
    const char *old = new_certificate("dave");
    struct session *session =
        connect_as(cluster, textf("client-certificate: %s.crt, client-key: %s.key", old, old));
    REQUIRE_TEXT(who(session), "unauthorized");
    file_write(textf("%s.crt", old), file_read(crt));
    file_write(textf("%s.key", old), file_read(key));
    require_user(session, "carol");
}
