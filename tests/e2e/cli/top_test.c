/* These Leases have no shard behind them, so their summaries are known. */
#include "command.h"

#include "base/clock.h"
#include "base/json.h"
#include "shard/ring/load.h"

#include <string.h>

E2E_SUITE(top);

static void publish_text(const struct widget_ring *ring, const char *shard, const char *summary)
{
    sf_doc *patch = sf_doc_new();
    sf_set_entry(patch, "/metadata/annotations", SF_LEASE_LOAD_ANNOTATION, summary);
    sf_set_string(patch, "/spec/holderIdentity", "pod");
    sf_set_string(patch, "/spec/renewTime", sf_micro_timestamp(sf_wall_us()).text);
    sf_set_int(patch, "/spec/leaseDurationSeconds", 3600);
    sf_value json = sf_doc_value(patch);
    api_ok(api_merge_patch(textf("/apis/coordination.k8s.io/v1/namespaces/%s/leases/%s.%s",
                                 test_namespace(), ring->name, shard),
                           textf("%.*s", (int)json.size, json.json)));
    sf_doc_free(patch);
}

static void publish(const struct widget_ring *ring, const char *shard, const char *figures,
                    const char *rows)
{
    char *summary =
        textf("{'by':'pod','at':'%s','spanMs':60000,'controllers':[{'name':'w','resource':"
              "'widgets.test.shardfleet.io','workers':4,%s}],%s}",
              sf_micro_timestamp(sf_wall_us()).text, figures, rows);
    for (char *quote = summary; (quote = strchr(quote, '\''));)
        *quote = '"';
    publish_text(ring, shard, summary);
}

static const struct widget_ring *loaded_ring(void)
{
    const struct widget_ring *ring = widget_ring_create(NULL);
    for (const char *const *shard = ARGV("a", "b", "old", "wild"); *shard; shard++)
        widget_ring_hold_lease(ring, *shard);
    publish(ring, "a",
            "'busy':2,'load':1.5,'queued':7,'backlogMs':900,'cappedMs':800,'oldestMs':2340",
            "'tenants':[['blue',1.25,1,7,900,true],['red',0.75,0.5,0,0]],'objects':["
            "[0,'blue/db','blue',0.5,250,30000,'queued',0],[0,'red/new','red',0,9,0,'running',0]]");
    publish(ring, "b", "'busy':1,'load':1",
            "'tenants':[['red',1,1,0,0]],'objects':[[0,'big','red',0.9,1500,30000,'idle',0]]");
    publish(ring, "wild", "'busy':1e9", "'tenants':[],'objects':[]");
    return ring;
}

static const char *in_ascii(const char *command, const struct widget_ring *ring)
{
    return expect_exit(
        0, proc_run(&(struct proc_options){ARGV(binary_path("shardfleet"), command, ring->name),
                                           ARGV("LC_ALL=C")}));
}

Test(top, ranks_the_tenants_and_objects_of_all_shards)
{
    const struct widget_ring *ring = loaded_ring();
    const char *text = in_ascii("top", ring);
    expect_text(text, "4 of 4 shards live, 3.0 of 8 workers busy, 7 queued\n");
    expect_text(text, " red 1.750 1.500 0 a, b\n blue 1.250 1.000 7 a at its cap\n");
    expect_text(text, " - widgets/big b 0.900 1.5s idle\n blue widgets/db a 0.500 250ms queued\n"
                      " red widgets/new a - - running\n");

    sf_value json = sf_at(JSON_OF(0, "top", ring->name), "/rings/0");
    expect_json(json, "/shards/0/load/waitsFor", "tenant-cap");
    expect_json(json, "/tenants/0/load", "1.5");
    expect_json(json, "/tenants/0/shards/1", "b");
    expect_json(json, "/objects/1/namespace", "blue");
    expect_json(json, "/objects/1/reconcileSeconds", "0.25");
    REFUSES(1, ring->name, "top", "mistyped");
}

Test(top, status_too_shows_each_shards_load_or_why_it_has_none)
{
    const struct widget_ring *ring = loaded_ring();
    const char *text = in_ascii("status", ring);
    expect_text(text, " a 4 2.000 #####..... 1.500 7 2.3s tenant's cap\n");
    expect_text(text, " b 4 1.000 ##........ 1.000 0 0s -\n");
    expect_text(text, "No load is reported by old: the leader is starting");
    expect_text(text, "No load is reported by wild: the Lease's annotation");

    sf_value json = sf_at(JSON_OF(0, "status", ring->name), "/rings/0/shards");
    expect_json(json, "/0/load/waitSeconds", "2.34");
    expect_json(json, "/0/load/controllers/0/name", "w");
    REQUIRE(sf_type_of(sf_at(json, "/2/load")) == SF_NULL &&
            sf_is_string(sf_at(json, "/2/noLoad")));
}

/* script(1) gives it a terminal. */
static struct proc *on_terminal(const struct widget_ring *ring, const char *flag)
{
    const char *command = textf("exec '%s' top %s %s", binary_path("shardfleet"), ring->name, flag);
    return proc_start(&(struct proc_options){ARGV("script", "-qefc", command, "/dev/null"),
                                             ARGV("TERM=xterm", "SHELL=/bin/sh")});
}

Test(top, redraws_on_a_terminal_unless_asked_to_print_once)
{
    const struct widget_ring *ring = loaded_ring();
    struct proc *once = on_terminal(ring, "--once");
    REQUIRE(proc_wait(once) == 0);
    REQUIRE(proc_logged(once, "widgets/db") && !proc_logged(once, "\033[H"));

    struct proc *live = on_terminal(ring, "");
    EVENTUALLY(proc_logged(live, "\033[H") && proc_logged(live, "widgets/db"));
    publish(ring, "b", "'busy':1", "'tenants':[['green',1,0,0,0]],'objects':[]");
    EVENTUALLY(proc_logged(live, "green"));
    api_ok(api_delete("%s", ring->path));
    REQUIRE(proc_wait(live) == 1);
}
