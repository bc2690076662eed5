#include "command.h"

const char *put_widget(const struct widget_ring *ring, const char *name, const char *marks,
                       const char *owner)
{
    const char *widgets = textf(WIDGETS, test_namespace());
    const char *path = textf("%s/%s", widgets, name);
    api_ok(api_post(widgets, marked_widget(ring, name, marks)));
    if (owner)
        api_ok(api_merge_patch(
            path, jsonf("{'metadata': {'ownerReferences': [{'apiVersion': 'test.shardfleet.io/v1',"
                        " 'kind': 'Widget', 'name': '%s', 'uid': '%s', 'controller': true}]}}",
                        api_field(owner, "/metadata/name"), api_field(owner, "/metadata/uid"))));
    return path;
}

const char *put_old_lease(const char *name, const char *holder, const char *labels_json)
{
    const char *leases = textf(LEASES, test_namespace());
    api_ok(api_post(leases, jsonf("{'metadata': {'name': '%s', 'labels': %s}, 'spec': {"
                                  "'holderIdentity': '%s', 'leaseDurationSeconds': 15,"
                                  " 'renewTime': '2001-01-01T00:00:00.000000Z'}}",
                                  name, labels_json ? labels_json : "{}", holder)));
    return textf("%s/%s", leases, name);
}

const char *put_dead_shard(const struct widget_ring *ring, const char *shard)
{
    return put_old_lease(textf("%s.%s", ring->name, shard), "",
                         jsonf("{'shardfleet.io/ring': '%s'}", ring->name));
}
