/* Two API servers on one etcd, behind a balancer. */
#include "relay.h"
#include "subject.h"

#include <stdlib.h>
#include <string.h>

E2E_SUITE(balancer);

static int port_in(const char *url)
{
    return (int)strtol(strrchr(url, ':') + 1, NULL, 10);
}

static void kill_server(void *proc)
{
    proc_kill(proc); /* it would wait for etcd */
}

/* Starts a twin of the control plane's API server, and returns its port. */
static int start_second_server(int etcd_port)
{
    int port = free_port();
    const char *const *argv = ARGV("kube-apiserver");
    char *flags = file_read(cluster_file("kube-apiserver.flags"));
    for (const char *flag; (flag = strsep(&flags, "\n")) && *flag;) {
        if (text_contains(flag, "--etcd-servers="))
            flag = textf("--etcd-servers=http://127.0.0.1:%d", etcd_port);
        else if (text_contains(flag, "--secure-port="))
            flag = textf("--secure-port=%d", port);
        if (!text_contains(flag, "--audit-"))
            argv = argv_join(argv, ARGV(flag));
    }
    test_defer(kill_server, proc_start(&(struct proc_options){.argv = argv, .any_exit = true}));
    struct http_call ready = {.url = textf("https://127.0.0.1:%d/readyz", port),
                              .token = cluster_admin_token(),
                              .ca_file = cluster_file("ca.crt")};
    EVENTUALLY_WITHIN(180, http_send(&ready).status == 200);
    return port;
}

/* Returns its namespace, once it is watching there. */
static const char *start_controller(const struct relay *balancer, const char *flag)
{
    const char *home = new_namespace("balanced", NULL);
    const char *url = textf("https://127.0.0.1:%d", relay_port(balancer));
    START(binary_path("tests/probe"), "--kubeconfig", kubeconfig_for(url, NULL, home),
          "--namespace", home, flag);
    const char *widget = create_widget(home, "before", NULL, NULL);
    EVENTUALLY(is_reconciled(widget));
    change(widget);
    EVENTUALLY(is_reconciled(widget));
    return home;
}

Test(balancer, a_watch_leaves_a_server_that_has_lost_etcd)
{
    struct relay *to_etcd = relay_start(port_in(file_read(cluster_file("etcd-url"))));
    struct relay *balancer = relay_start(start_second_server(relay_port(to_etcd)));
    const char *warned = start_controller(balancer, "--leader-elect=true");
    /* With no Lease to renew, this one sends nothing that could fail. */
    const char *unwarned = start_controller(balancer, "--leader-elect=false");

    relay_cut(to_etcd);
    relay_steer(balancer, port_in(cluster_url()));
    const char *first = create_widget(warned, "after", NULL, NULL);
    const char *second = create_widget(unwarned, "after", NULL, NULL);
    EVENTUALLY(is_reconciled(first) && is_reconciled(second));
}
