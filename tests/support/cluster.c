#include "support/cluster.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/api.h"
#include "support/proc.h"
#include "support/scratch.h"

static const char *private_directory;

/* Found before the test runs, because a test may go on to change KUBECONFIG. */
static char shared_directory[4096];

__attribute__((constructor)) static void find_shared_directory(void)
{
    const char *directory = getenv("CONTROL_PLANE_DIR");
    const char *kubeconfig = getenv("KUBECONFIG");
    const char *slash = kubeconfig ? strrchr(kubeconfig, '/') : NULL;
    if (directory)
        strncpy(shared_directory, directory, sizeof shared_directory - 1);
    else if (slash && (size_t)(slash - kubeconfig) < sizeof shared_directory)
        memcpy(shared_directory, kubeconfig, slash - kubeconfig);
}

static void control(const char *action, const char *const *options)
{
    if (!private_directory)
        test_fail("other tests use this API server; call private_cluster_start() first");
    const char *const *command =
        ARGV(source_path("scripts/control-plane"), action, private_directory);
    proc_output(&(struct proc_options){.argv = argv_join(command, options)});
}

static void stop_private_cluster(void *unused)
{
    (void)unused;
    control("stop", NULL);
}

void private_cluster_start(const char *const *options)
{
    private_directory = temp_dir();
    control("start", argv_join(ARGV("--owner", textf("%d", getpid())), options));
    test_defer(stop_private_cluster, NULL);
    setenv("CONTROL_PLANE_DIR", private_directory, 1);
    setenv("KUBECONFIG", cluster_file("kubeconfig"), 1);
    setenv("KUBECACHEDIR", cluster_file("cache"), 1);
}

void apiserver_restart(void)
{
    control("restart", NULL);
}

void apiserver_stop(void)
{
    control("stop-apiserver", NULL);
}

void apiserver_start(void)
{
    control("start-apiserver", NULL);
}

const char *cluster_file(const char *name)
{
    const char *directory = private_directory ? private_directory : shared_directory;
    if (!file_exists(textf("%s/server", directory)))
        test_fail("this test needs a control plane; run it under scripts/control-plane exec");
    return textf("%s/%s", directory, name);
}

static const char *first_line(const char *name)
{
    char *text = file_read(cluster_file(name));
    text[strcspn(text, "\n")] = '\0';
    return text;
}

const char *cluster_url(void)
{
    return first_line("server");
}

const char *cluster_admin_token(void)
{
    return first_line("token");
}

const char *service_account_token(const char *namespace, const char *name)
{
    const char *accounts = textf(NAMESPACES "/%s/serviceaccounts", namespace);
    struct reply created = api_post(accounts, jsonf("{'metadata': {'name': '%s'}}", name));
    if (created.status != 409)
        api_ok(created);
    sf_value request = api_ok(api_post(textf("%s/%s/token", accounts, name), "{}"));
    return json_text(request, "/status/token");
}

const char *kubeconfig_for(const char *url, const char *token, const char *namespace)
{
    return temp_file("kubeconfig",
                     textf("apiVersion: v1\n"
                           "kind: Config\n"
                           "current-context: test\n"
                           "clusters:\n"
                           "- name: test\n"
                           "  cluster:\n"
                           "    server: %s\n"
                           "    certificate-authority: %s\n"
                           "users:\n"
                           "- name: test\n"
                           "  user: {token: \"%s\"}\n"
                           "contexts:\n"
                           "- name: test\n"
                           "  context: {cluster: test, user: test, namespace: \"%s\"}\n",
                           url ? url : cluster_url(), cluster_file("ca.crt"),
                           token ? token : cluster_admin_token(), namespace ? namespace : ""));
}

const char *service_account_kubeconfig(const char *namespace, const char *name)
{
    return kubeconfig_for(NULL, service_account_token(namespace, name), namespace);
}
