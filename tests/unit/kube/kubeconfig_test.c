#include "base/alloc.h"
#include "kube/cluster.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <string.h>

TestSuite(kubeconfig, .timeout = 60, .fini = test_finish);

#define CONTEXT "current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u}}]\n"
#define CLUSTER(fields) "clusters: [{name: k, cluster: {" fields "}}]\n"
#define SERVER "server: 'https://127.0.0.1:1'"
#define USER(fields) "users: [{name: u, user: {" fields "}}]\n"

static void release(void *cluster)
{
    sf_cluster_free(cluster);
}

static const struct sf_cluster *load(const char *path, const char *context)
{
    struct sf_cluster *cluster = NULL;
    struct sf_error err;
    cr_assert_eq(sf_cluster_load(path, context, &cluster, &err), SF_OK, "%s", err.message);
    test_defer(release, cluster);
    return cluster;
}

static void expect_refusal(const char *path, const char *context, const char *cause)
{
    struct sf_cluster *cluster = NULL;
    struct sf_error err;
    cr_assert_neq(sf_cluster_load(path, context, &cluster, &err), SF_OK, "%s", cause);
    cr_expect(!cluster && strstr(err.message, cause), "wanted %s, got %s", cause, err.message);
    cr_expect(!strstr(err.message, "s3cret") && !strchr(err.message, '\n'), "%s", err.message);
}

Test(kubeconfig, merges_a_list_in_which_the_first_file_wins)
{
    const char *first = temp_file("first", CONTEXT CLUSTER(SERVER) "users: null\n");
    const char *directory = temp_dir();
    file_write(textf("%s/token", directory), "t");
    file_write(textf("%s/second", directory),
               "current-context: other\n"
               "contexts: [{name: other, context: {cluster: k, namespace: elsewhere}}]\n" CLUSTER(
                   "server: 'https://127.0.0.1:2'") USER("tokenFile: token"));
    setenv("KUBECONFIG", textf("%s/missing::%s:%s/second", directory, first, directory), 1);

    const struct sf_cluster *cluster = load(NULL, NULL);
    cr_expect_str_eq(cluster->base_url, "https://127.0.0.1:1");
    cr_expect_str_eq(cluster->token_path, textf("%s/token", directory));
    cr_expect_str_eq(sf_cluster_namespace(cluster), "default");
    cr_expect_str_eq(sf_cluster_namespace(load(NULL, "other")), "elsewhere");
    expect_refusal(NULL, "typo", "there is no context \"typo\"; choose one of c, other");
}

Test(kubeconfig, reads_a_file_as_people_save_it)
{
    const char *texts[] = {
        CONTEXT CLUSTER(SERVER) USER("token: '0123'"),
        CONTEXT CLUSTER("server: '127.0.0.1:1/', insecure-skip-tls-verify: 'false'")
            USER("token: \"0123\", exec: null, auth-provider: null, password: ''"),
        "\xef\xbb\xbf# ours\r\n" CONTEXT "---\r\n" CLUSTER(
            SERVER) "---\r\n"
                    "users:\r\n- name: u\r\n  user:\r\n    token: |\r\n      0123\r\n",
        "shared: &s {" SERVER "}\n" CONTEXT CLUSTER("<<: *s") USER("token: ' 0123 '"),
        jsonf("{'current-context': 'c', 'contexts': [{'name': 'c', 'context': {'cluster': '1', "
              "'user': 'u'}}],"
              "\t'clusters': [{'name': '1', 'cluster': {'server': 'https:\\/\\/127.0.0.1:1'}}],"
              " 'users': [null, {'name': 'u', 'user': {'token': '0123'}}]}"),
    };
    for (size_t i = 0; i < SF_COUNT_OF(texts); i++) {
        const struct sf_cluster *cluster = load(temp_file("config", texts[i]), NULL);
        cr_expect_str_eq(cluster->base_url, "https://127.0.0.1:1", "%zu", i);
        cr_expect_str_eq(cluster->token, "0123", "%zu gave %s", i, cluster->token);
        cr_expect_not(cluster->insecure);
    }
}

Test(kubeconfig, names_the_line_and_the_cause_but_no_secret)
{
    const char *cases[][2] = {
        {"", "config: there is no current-context"},
        {"s3cret", "config:1: a kubeconfig is a map"},
        {"a: [\nb", "config:"},
        {CONTEXT "clusters: {}\n", "config:3: clusters must be a list"},
        {CONTEXT, "config:2: there is no cluster \"k\"; add it under clusters"},
        {CONTEXT CLUSTER(SERVER), "config:2: there is no user \"u\""},
        {CONTEXT "clusters:\n- {name: k, cluster: {" SERVER "}}\n- {name: k}\n",
         "config:5: the cluster \"k\" is defined twice"},
        {CONTEXT CLUSTER(SERVER) "users: [{name: u, user: {token: s3cret}}, {name: u}]\n",
         "config:4: the user \"u\" is defined twice"},
        {"current-context: c\ncontexts: [{name: c}, {name: d}, {name: c}]\n",
         "config:2: the context \"c\" is defined twice"},
        {CONTEXT CLUSTER(""), "config:3: the cluster has no server"},
        {CONTEXT CLUSTER("server: 'ftp://h'"), "config:3: the server is not a plain URL"},
        {CONTEXT CLUSTER("server: 'https://a:s3cret@h'"),
         "config:3: the server is not a plain URL"},
        {CONTEXT CLUSTER(SERVER ", proxy-url: 'a:s3cret@h'"), "config:3: proxy-url must start"},
        {CONTEXT CLUSTER(SERVER ", tls-server-name: 'a b'"), "config:3: tls-server-name"},
        {CONTEXT CLUSTER(SERVER ", certificate-authority: absent.crt"), "/absent.crt"},
        {CONTEXT CLUSTER(SERVER ", certificate-authority: config"), "must hold PEM"},
        {CONTEXT CLUSTER(SERVER ", insecure-skip-tls-verify: maybe"), "must be true or false"},
        {CONTEXT CLUSTER(
             SERVER
             ", insecure-skip-tls-verify: true, certificate-authority-data: LS0tLS1CRUdJTiA="),
         "contradicts"},
        {CONTEXT CLUSTER(SERVER) USER("token: [s3cret]"), "config:4: token must be a string"},
        {CONTEXT CLUSTER(SERVER) USER("token: 0123"), "put it in quotes"},
        {CONTEXT CLUSTER(SERVER) USER("token: \"s3cret\\r\\nX: y\""),
         "config:4: the token must be"},
        {CONTEXT CLUSTER(SERVER) USER("tokenFile: absent"), "config:4: tokenFile: "},
        {CONTEXT CLUSTER(SERVER) USER("client-key-data: s3cret!"), "must be the base64 of PEM"},
        {CONTEXT CLUSTER(SERVER) USER("client-key-data: LS0tLS1CRUdJTiA="), "go together"},
        {CONTEXT CLUSTER(SERVER) USER("password: s3cret"), "password is not supported"},
        {CONTEXT CLUSTER(SERVER) USER("auth-provider: {name: gcp}"), "or an exec plugin"},
        {CONTEXT CLUSTER(SERVER) USER("exec: {args: [a]}"), "exec has no command"},
        {CONTEXT CLUSTER(SERVER) USER("exec: {command: a}"), "exec.apiVersion must be"},
    };
    for (size_t i = 0; i < SF_COUNT_OF(cases); i++)
        expect_refusal(temp_file("config", cases[i][0]), NULL, cases[i][1]);
}

Test(kubeconfig, passes_over_a_repeated_name_that_is_not_in_use)
{
    const char *text = CONTEXT CLUSTER(SERVER) "users: [{name: x}, {name: x}, {name: u}]\n";
    cr_expect_str_eq(load(temp_file("config", text), NULL)->base_url, "https://127.0.0.1:1");
}

Test(kubeconfig, says_where_it_looked)
{
    const char *home = temp_dir();
    setenv("HOME", home, 1);
    unsetenv("KUBERNETES_SERVICE_HOST");
    unsetenv("KUBECONFIG");
    expect_refusal(NULL, NULL, textf("%s/.kube/config does not exist; pass --kubeconfig", home));
    expect_refusal(textf("%s/absent", home), NULL, "/absent");
    setenv("KUBECONFIG", textf("%s/absent", home), 1);
    expect_refusal(NULL, NULL, "no file in KUBECONFIG=");
}

Test(kubeconfig, dials_the_server_but_verifies_the_tls_name)
{
    const struct sf_cluster *cluster =
        load(temp_file("config",
                       CONTEXT CLUSTER("server: 'https://[::1]/k8s/', tls-server-name: api.test")
                           USER("")),
             NULL);
    cr_expect_str_eq(cluster->base_url, "https://api.test/k8s");
    cr_expect_str_eq(cluster->connect_to, "[::1]:443");
    cr_expect_str_eq(cluster->headers[0], "Host: [::1]");
}

Test(kubeconfig, reads_a_pod_whose_server_has_an_ipv6_address)
{
    const char *directory = temp_dir();
    setenv("KUBERNETES_SERVICE_HOST", "::1", 1);
    setenv("KUBERNETES_SERVICE_PORT", "6443", 1);
    struct sf_cluster *cluster = SF_NEW(struct sf_cluster);
    test_defer(release, cluster);
    struct sf_error err;
    cr_expect_eq(sf_cluster_read_pod(cluster, directory, &err), SF_EINVAL);
    cr_expect(strstr(err.message, "automountServiceAccountToken"));

    file_write(textf("%s/token", directory), "t");
    file_write(textf("%s/ca.crt", directory), "pem");
    cr_assert_eq(sf_cluster_read_pod(cluster, directory, &err), SF_OK);
    cr_expect_str_eq(cluster->base_url, "https://[::1]:6443");
}
