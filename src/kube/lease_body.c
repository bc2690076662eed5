#include "kube/lease_body.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/resource.h"

#include <shardfleet/object.h>
#include <stdlib.h>
#include <string.h>

static void set_entries(sf_doc *doc, const char *path, sf_value entries)
{
    SF_EACH (entry, entries) {
        char *key = sf_to_string(entry.key, NULL);
        sf_set_entry_value(doc, path, key, sf_is_set(entry.value) ? entry.value : (sf_value){0});
        free(key);
    }
}

static sf_value stoppers_of(const sf_object *lease, struct sf_arena *arena)
{
    const char *text =
        lease ? sf_json_string(arena, sf_annotation(lease, SF_LEASE_STOPPING_ANNOTATION)) : NULL;
    return text ? sf_parse(text, strlen(text)) : (sf_value){0};
}

/* The others' entries are copied as they are. */
static void set_stoppers(sf_doc *doc, const struct sf_lease_author *author, const sf_object *newest,
                         const struct sf_lease_record *record, const char *now)
{
    struct sf_arena arena = {0};
    sf_value before = stoppers_of(newest, &arena);
    sf_doc *after = sf_json_doc(&arena);
    sf_doc *ours = sf_json_doc(&arena);
    sf_set_string(ours, "/renewTime", now);
    for (size_t i = 0; i < record->stopper_count; i++) {
        const struct sf_lease_stopper *stopper = &record->stoppers[i];
        bool is_us = sf_same(stopper->identity, author->identity);
        if (is_us && stopper->makes_way)
            sf_set_value(ours, "/keeps", author->keeps);
        sf_set_entry_value(after, "", stopper->identity,
                           is_us ? sf_doc_value(ours) : sf_member(before, stopper->identity));
    }
    sf_value value = sf_doc_value(after);
    if (record->stopper_count)
        sf_set_entry(doc, "/metadata/annotations", SF_LEASE_STOPPING_ANNOTATION,
                     sf_arena_format(&arena, "%.*s", (int)value.size, value.json));
    else
        sf_set_entry_value(doc, "/metadata/annotations", SF_LEASE_STOPPING_ANNOTATION,
                           (sf_value){0});
    sf_arena_clear(&arena);
}

sf_doc *sf_lease_write_body(const struct sf_elector_options *options,
                            const struct sf_lease_author *author, const sf_object *newest,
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
    struct sf_timestamp now = sf_micro_timestamp(sf_wall_us());
    set_entries(doc, "/metadata/labels", options->labels);
    set_entries(doc, "/metadata/annotations", options->annotations);
    set_stoppers(doc, author, is_update ? newest : NULL, record, now.text);

    bool same_holder =
        is_update && sf_string_is(sf_get(newest, "/spec/holderIdentity"), record->holder);
    if (record->holder[0] && !same_holder)
        sf_set_string(doc, "/spec/acquireTime", now.text);
    /* A stopper must not make its successor look alive, or speak for it. */
    if (!same_holder || sf_same(record->holder, author->identity)) {
        sf_set_string(doc, "/spec/renewTime", now.text);
        set_entries(doc, "/metadata/annotations", author->report);
    }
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

bool sf_lease_has_our_annotations(const struct sf_elector_options *options, const sf_object *lease)
{
    bool same = true;
    SF_EACH (ours, options->annotations) {
        char *key = sf_to_string(ours.key, NULL);
        sf_value theirs = sf_annotation(lease, key);
        same = same && (sf_is_set(ours.value) ? sf_equal(ours.value, theirs) : !sf_is_set(theirs));
        free(key);
    }
    return same;
}

sf_doc *sf_lease_kept_keys(const sf_object *lease, const char *identity)
{
    struct sf_arena arena = {0};
    sf_doc *keys = sf_doc_from(SF_JSON("[]"));
    SF_EACH (stopper, stoppers_of(lease, &arena)) {
        if (sf_string_is(stopper.key, identity))
            continue;
        SF_EACH (key, sf_member(stopper.value, "keeps"))
            sf_set_value(keys, "/-", key.value);
    }
    sf_arena_clear(&arena);
    return keys;
}
