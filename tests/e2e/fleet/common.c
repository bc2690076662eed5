#include "common.h"

struct settled_fleet settle(const char *spec_json, const char *const *shards,
                            const char *const *shard_flags)
{
    struct settled_fleet made = {fleet_new(spec_json)};
    for (int i = 0; shards[i]; i++)
        made.leaders[i] = fleet_start(made.fleet, shards[i], shard_flags);
    made.webhook = webhook_replica_start(made.fleet->ring, NULL);
    for (int i = 0; shards[i]; i++)
        EVENTUALLY(fleet_state_is(made.fleet, shards[i], "Live"));
    const char *trial = marked_widget(made.fleet->ring, "trial", ",,");
    EVENTUALLY(text_contains(api_post(textf(WIDGETS "?dryRun=All", test_namespace()), trial).body,
                             made.fleet->ring->assigned_key));
    create_widgets(test_namespace(), WIDGET_COUNT, NULL);
    EVENTUALLY(fleet_has_settled(made.fleet, test_namespace(), shards));
    return made;
}

const char *create_pinned(const struct fleet *fleet, const char *name, const char *shard,
                          const char *spec_json)
{
    return create_widget(test_namespace(), name,
                         jsonf("{'%s':'%s'}", fleet->ring->label_key, shard), spec_json);
}

const char *create_owned(const char *collection, const char *kind, const char *name,
                         const char *owner_path)
{
    sf_value owner = api_ok(api_get("%s", owner_path));
    const char *version = json_text(owner, "/apiVersion");
    api_ok(api_post(
        collection,
        jsonf("{'apiVersion':'%s','kind':'%s','metadata':{'name':'%s','ownerReferences':"
              "[{'apiVersion':'%s','kind':'%s','controller':true,'name':'%s','uid':'%s'}]}}",
              sf_same(kind, "ConfigMap") ? "v1" : version, kind, name, version,
              json_text(owner, "/kind"), json_text(owner, "/metadata/name"),
              json_text(owner, "/metadata/uid"))));
    return textf("%s/%s", collection, name);
}

void repin(const struct fleet *fleet, const char *path, const char *shard)
{
    const char *patch = jsonf("{'metadata':{'labels':{'%s':'%s'}}}", fleet->ring->label_key, shard);
    api_ok(api_merge_patch(path, patch));
}

void edit_ring(const struct fleet *fleet, const char *spec_json)
{
    api_ok(api_merge_patch(fleet->ring->path, textf("{\"spec\":%s}", spec_json)));
}

int moves(struct webhook_replica webhook, const char *reason)
{
    double count = metric_value(webhook.metrics_port,
                                reason ? textf("shardfleet_moves_total{reason=\"%s\"}", reason)
                                       : "shardfleet_moves_total");
    return count < 0 ? 0 : (int)count;
}

void require_no_overlap(const struct fleet *fleet)
{
    const char *overlap = journal_overlap(fleet);
    if (overlap)
        test_fail("%s", overlap);
}
