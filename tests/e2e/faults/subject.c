#include "subject.h"

#include <stdlib.h>
#include <time.h>

enum {
    MAX_CPU_S = 3
};

struct subject subject_start(const char *token)
{
    struct subject subject = {
        .proxy = fault_proxy_start(),
        .token_file = temp_file("token", token ? token : cluster_admin_token()),
        .journal = temp_file("journal", ""),
        .widget = create_widget(test_namespace(), "first", NULL, jsonf("{'n': 0}")),
    };
    const char *kubeconfig = temp_file(
        "kubeconfig",
        textf("current-context: c\n"
              "contexts: [{name: c, context: {cluster: c, user: u, namespace: %s}}]\n"
              "clusters: [{name: c, cluster: {server: '%s', certificate-authority: '%s'}}]\n"
              "users: [{name: u, user: {tokenFile: '%s'}}]\n",
              test_namespace(), fault_proxy_url(subject.proxy), cluster_file("ca.crt"),
              subject.token_file));
    subject.proc = proc_start(&(struct proc_options){
        .argv = ARGV(binary_path("tests/probe"), "--kubeconfig", kubeconfig, "--namespace",
                     test_namespace(), "--log-level=debug", "--kube-api-qps=0"),
        .env = ARGV(textf("PROBE_JOURNAL=%s", subject.journal)),
    });
    EVENTUALLY(is_reconciled(subject.widget));
    /* Only an open watch can tell it of this. */
    change(subject.widget);
    EVENTUALLY(is_reconciled(subject.widget));
    return subject;
}

void change(const char *widget)
{
    api_ok(api_merge_patch(widget, jsonf("{'spec': {'n': '%s'}}", unique_name("n"))));
}

bool is_reconciled(const char *widget)
{
    struct reply reply = api_get("%s", widget);
    return reply.status == 200 && json_is(reply.json, "/status/observedGeneration",
                                          json_text(reply.json, "/metadata/generation"));
}

static time_t cpu_seconds(const struct proc *proc)
{
    clockid_t clock;
    struct timespec used = {0};
    REQUIRE(clock_getcpuclockid(proc_pid(proc), &clock) == 0 && clock_gettime(clock, &used) == 0);
    return used.tv_sec;
}

void subject_must_be_well(const struct subject *subject)
{
    const char *widget = create_widget(test_namespace(), "last", NULL, NULL);
    EVENTUALLY(is_reconciled(widget));
    change(widget);
    EVENTUALLY(is_reconciled(widget));
    REQUIRE(proc_running(subject->proc));
    REQUIRE(cpu_seconds(subject->proc) < MAX_CPU_S);
    proc_stop(subject->proc);
    REQUIRE(!proc_logged(subject->proc, file_read(subject->token_file)));
}
