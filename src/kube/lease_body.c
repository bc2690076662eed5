#include "kube/lease_body.h"

#include "base/clock.h"
#include "base/log.h"
#include "kube/resource.h"

#include <shardfleet/object.h>
#include <stdlib.h>

static void set_entries(sf_doc *doc, const char *path, sf_value entries)
{
    SF_EACH (entry, entries) {
        char *key = sf_to_string(entry.key, NULL);
        sf_set_entry_value(doc, path, key, sf_is_set(entry.value) ? entry.value : (sf_value){0});
        free(key);
    }
}

sf_doc *sf_lease_write_body(const struct sf_elector_options *options, const sf_object *newest,
                            const struct sf_lease_action *action)
{
    const struct sf_lease_record *record = &action->record;
    bool is_update = action->request == SF_LEASE_PUT && newest;
    sf_doc *doc = is_update ? sf_doc_from(sf_get(newest, "")) : sf_doc_new();
    sf_set_string(doc, "/apiVersion", sf_leases.api_version);
    sf_set_string(doc, "/kind", sf_leases.kind);
    sf_set_string(doc, "/metadata/name", options->name);
    if (action->request == SF_LEASE_PUT) {
        /* Without the uid, an update of a deleted Lease would bring it back. */
        sf_set_string(doc, "/metadata/uid", record->uid);
        sf_set_string(doc, "/metadata/resourceVersion", sf_decimal((int64_t)record->version).text);
    }
    set_entries(doc, "/metadata/labels", options->labels);
    set_entries(doc, "/metadata/annotations", options->annotations);

    struct sf_timestamp now = sf_micro_timestamp(sf_wall_us());
    bool same_holder =
        is_update && sf_string_is(sf_get(newest, "/spec/holderIdentity"), record->holder);
    if (record->holder[0] && !same_holder)
        sf_set_string(doc, "/spec/acquireTime", now.text);
    sf_set_string(doc, "/spec/renewTime", now.text);
    sf_set_string(doc, "/spec/holderIdentity", record->holder);
    sf_set_int(doc, "/spec/leaseDurationSeconds", sf_max(1, record->duration_ms / 1000));
    sf_set_int(doc, "/spec/leaseTransitions", record->transitions);
    return doc;
}

sf_doc *sf_lease_delete_body(const struct sf_lease_record *record)
{
    sf_doc *doc = sf_doc_new();
    sf_set_string(doc, "/preconditions/uid", record->uid);
    sf_set_string(doc, "/preconditions/resourceVersion", sf_decimal((int64_t)record->version).text);
    return doc;
}
