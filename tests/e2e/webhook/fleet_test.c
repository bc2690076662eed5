/* The whole of the main job: a webhook and three real shards. */
#include "base/text.h"
#include "support/e2e.h"
#include "support/webhook.h"

E2E_SUITE(fleet);

enum {
    SHARD_COUNT = 3,
    WIDGET_COUNT = 300,
};

struct shard {
    const char *name;
    int metrics_port;
    int widgets;
};

static struct shard start_shard(const struct widget_ring *ring, const char *name,
                                const char *journal)
{
    struct shard shard = {name, free_port()};
    proc_start(&(struct proc_options){
        .name = name,
        .argv =
            ARGV(binary_path("tests/probe"), "--ring", ring->name, "--namespace", test_namespace(),
                 "--kube-api-qps=0", textf("--shard-label-selector=%s=%s", ring->label_key, name),
                 textf("--metrics-bind-address=127.0.0.1:%d", shard.metrics_port)),
        .env = ARGV(textf("PROBE_ID=%s", name), textf("PROBE_JOURNAL=%s", journal)),
    });
    return shard;
}

/* `shard` may be "", for any. */
static int starts_in(const char *journal, const char *shard, int widget)
{
    return text_count(journal, textf("%s start widget %s/w%d ", shard, test_namespace(), widget));
}

Test(fleet, each_new_object_is_labelled_at_once_and_reconciled_by_that_shard_alone)
{
    const struct widget_ring *ring = widget_ring_create(
        jsonf("{'resources':[{'group':'test.shardfleet.io','resource':'widgets'}]}"));
    const char *journal = temp_file("journal", "");
    webhook_replica_start(ring, NULL);
    struct shard shards[SHARD_COUNT];
    for (int i = 0; i < SHARD_COUNT; i++)
        shards[i] = start_shard(ring, textf("shard-%d", i), journal);
    for (int i = 0; i < SHARD_COUNT; i++)
        await_placement_on(ring, shards[i].name);

    const char *homes[WIDGET_COUNT];
    for (int i = 0; i < WIDGET_COUNT; i++) {
        sf_value created = api_ok(
            api_post(textf(WIDGETS, test_namespace()), marked_widget(ring, textf("w%d", i), ",,")));
        homes[i] = json_text(sf_member(sf_at(created, "/metadata/labels"), ring->label_key), "");
        REQUIRE(homes[i][0]);
        for (int j = 0; j < SHARD_COUNT; j++)
            shards[j].widgets += sf_same(homes[i], shards[j].name);
    }

    for (int i = 0; i < WIDGET_COUNT; i++)
        EVENTUALLY(api_field_is(textf(WIDGETS "/w%d", test_namespace(), i),
                                "/status/observedGeneration", "1"));
    const char *lines = file_read(journal);
    for (int i = 0; i < WIDGET_COUNT; i++) {
        int at_home = starts_in(lines, homes[i], i);
        cr_expect(at_home > 0 && at_home == starts_in(lines, "", i), "w%d", i);
    }
    for (int i = 0; i < SHARD_COUNT; i++) {
        cr_expect_gt(shards[i].widgets, WIDGET_COUNT / SHARD_COUNT / 2);
        cr_expect_eq(
            metric_value(shards[i].metrics_port, "shardfleet_cache_objects{resource=\"widgets\"}"),
            shards[i].widgets);
    }
}
