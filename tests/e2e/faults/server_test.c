/* What can happen to the API server itself. Each test has a control plane of its own. */
#include "subject.h"

#include <stdlib.h>
#include <string.h>

E2E_SUITE(server);

#define WIDGET_CRD                                                                                 \
    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.test.shardfleet.io"

static const char *etcd_url(void)
{
    char *url = file_read(cluster_file("etcd-url"));
    url[strcspn(url, "\n")] = '\0';
    return url;
}

static void compact_etcd(void)
{
    const char *version = api_field(NAMESPACES, "/metadata/resourceVersion");
    api_ok(http_send(&(struct http_call){.url = textf("%s/v3/kv/compaction", etcd_url()),
                                         .method = "POST",
                                         .body = jsonf("{'revision': %s}", version)}));
}

Test(server, compaction_leads_to_one_new_list)
{
    /* The watch cache would go on serving what etcd has dropped. */
    private_cluster_start(ARGV("--apiserver-flag", "--watch-cache=false"));
    struct subject subject = subject_start(NULL);
    fault_proxy_inject(subject.proxy, (struct fault){FAULT_RESET, WIDGET_WATCHES});
    EVENTUALLY(fault_proxy_strikes(subject.proxy) >= 1);
    change(subject.widget);
    const char *second = create_widget(test_namespace(), "second", NULL, NULL);
    compact_etcd();

    fault_proxy_heal(subject.proxy);
    EVENTUALLY(is_reconciled(subject.widget) && is_reconciled(second));
    REQUIRE(proc_logged(subject.proc, "no longer has that version"));
    REQUIRE(fault_proxy_requests(subject.proxy, WIDGET_LISTS) == 2);
    subject_must_be_well(&subject);
}

Test(server, a_crd_may_be_removed_and_installed_again)
{
    private_cluster_start(NULL);
    struct subject subject = subject_start(NULL);
    api_ok(api_delete(WIDGET_CRD));
    EVENTUALLY(proc_logged(subject.proc, "install its CRD") && api_get(WIDGET_CRD).status == 404);

    api_ok(api_apply(WIDGET_CRD, file_read(source_path("tests/support/crds/widgets.yaml"))));
    EVENTUALLY(api_count(WIDGETS, test_namespace()) == 0);
    create_widget(test_namespace(), "first", NULL, NULL);
    EVENTUALLY(is_reconciled(subject.widget));
    REQUIRE(fault_proxy_requests(subject.proxy, ANY_WIDGETS) < 30);
    subject_must_be_well(&subject);
}

Test(server, a_restart_loses_no_change)
{
    private_cluster_start(NULL);
    struct subject subject = subject_start(NULL);
    fault_proxy_inject(subject.proxy, (struct fault){FAULT_RESET, WIDGET_WATCHES});
    EVENTUALLY(fault_proxy_strikes(subject.proxy) >= 1);
    change(subject.widget);
    apiserver_stop();
    fault_proxy_heal(subject.proxy);
    apiserver_start();
    EVENTUALLY(is_reconciled(subject.widget));
    REQUIRE(fault_proxy_requests(subject.proxy, ANY_WIDGETS) < 60);
    subject_must_be_well(&subject);
}

/* Starts another etcd on that data, and has the stopped API server use it. */
static void restore_etcd(const char *backup)
{
    const char *url = textf("http://127.0.0.1:%d", free_port());
    proc_start(&(struct proc_options){
        .argv = ARGV("etcd", "--data-dir", backup, "--listen-client-urls", url,
                     "--advertise-client-urls", url, "--listen-peer-urls",
                     textf("http://127.0.0.1:%d", free_port())),
        .env = ARGV("ETCD_UNSUPPORTED_ARCH=arm64"),
        .any_exit = true});
    RUN_OK("sed", "-i", textf("s|%s|%s|", etcd_url(), url), cluster_file("kube-apiserver.flags"));
}

Test(server, a_restore_from_backup_is_noticed)
{
    private_cluster_start(NULL);
    struct subject subject = subject_start(NULL);
    const char *backup = textf("%s/etcd", temp_dir());
    /* Frozen, so that the copy is what a power cut would have left. */
    pid_t etcd = (pid_t)strtol(file_read(cluster_file("etcd.pid")), NULL, 10);
    REQUIRE(etcd > 1 && kill(etcd, SIGSTOP) == 0);
    RUN_OK("cp", "-r", cluster_file("etcd"), backup);
    REQUIRE(kill(etcd, SIGCONT) == 0);
    for (int i = 0; i < 300; i++)
        api_ok(api_post(textf(CONFIGMAPS, test_namespace()),
                        jsonf("{'metadata': {'name': 'c%d'}}", i)));
    change(subject.widget);
    EVENTUALLY(is_reconciled(subject.widget));

    apiserver_stop();
    restore_etcd(backup);
    apiserver_start();
    REQUIRE(api_field_is(subject.widget, "/metadata/generation", "2"));
    change(subject.widget);
    EVENTUALLY(is_reconciled(subject.widget));
    REQUIRE(fault_proxy_requests(subject.proxy, WIDGET_LISTS) >= 2);
    subject_must_be_well(&subject);
}
