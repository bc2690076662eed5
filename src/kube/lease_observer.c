#include "kube/lease_observer.h"

#include "base/json.h"
#include "base/text.h"
#include "kube/object.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void read_stoppers(const sf_object *lease, struct sf_lease_record *record)
{
    char *text = sf_to_string(sf_annotation(lease, SF_LEASE_STOPPING_ANNOTATION), NULL);
    SF_EACH (entry, text ? sf_parse(text, strlen(text)) : (sf_value){0}) {
        struct sf_lease_stopper stopper = {
            .renewal = sf_json_hash(sf_member(entry.value, "renewTime")),
            .makes_way = sf_is_array(sf_member(entry.value, "keeps")),
        };
        if (record->stopper_count < SF_MAX_STOPPERS &&
            sf_json_copy_string(entry.key, stopper.identity, sizeof stopper.identity) &&
            stopper.identity[0])
            record->stoppers[record->stopper_count++] = stopper;
    }
    free(text);
}

const struct sf_lease_stopper *sf_lease_stopper(const struct sf_lease_record *record,
                                                const char *identity)
{
    for (size_t i = 0; i < record->stopper_count; i++) {
        if (sf_same(record->stoppers[i].identity, identity))
            return &record->stoppers[i];
    }
    return NULL;
}

struct sf_lease_record sf_lease_record_of(const sf_object *lease)
{
    sf_value spec = sf_get(lease, "/spec");
    int64_t seconds = sf_to_int(sf_member(spec, "leaseDurationSeconds"), 0);
    struct sf_lease_record record = {
        .version = sf_object_version(lease),
        .duration_ms = sf_min(sf_max(seconds, 0), INT32_MAX) * 1000,
        .transitions = sf_to_int(sf_member(spec, "leaseTransitions"), 0),
        .renewal = sf_json_hash(sf_member(spec, "renewTime")),
    };
    read_stoppers(lease, &record);
    snprintf(record.uid, sizeof record.uid, "%s", sf_uid(lease));
    sf_value holder = sf_member(spec, "holderIdentity");
    if (sf_is_set(holder) && !sf_json_copy_string(holder, record.holder, sizeof record.holder))
        snprintf(record.holder, sizeof record.holder, "?");
    return record;
}

static void bury(struct sf_lease_observer *observer, int64_t now_ms)
{
    observer->exists = false;
    observer->changed_ms = now_ms;
    if (observer->record.holder[0])
        observer->afterlife_ms =
            sf_max(observer->afterlife_ms, now_ms + observer->record.duration_ms);
}

static void note_renewals(struct sf_lease_observer *observer, const struct sf_lease_record *record,
                          int64_t now_ms)
{
    const struct sf_lease_record *old = &observer->record;
    if (!sf_same(old->holder, record->holder) || old->renewal != record->renewal)
        observer->holder_heard_ms = now_ms;
    int64_t heard_ms[SF_MAX_STOPPERS] = {0};
    for (size_t i = 0; i < record->stopper_count; i++) {
        const struct sf_lease_stopper *was = sf_lease_stopper(old, record->stoppers[i].identity);
        bool silent = was && was->renewal == record->stoppers[i].renewal;
        heard_ms[i] = silent ? observer->stopper_heard_ms[was - old->stoppers] : now_ms;
    }
    memcpy(observer->stopper_heard_ms, heard_ms, sizeof heard_ms);
}

bool sf_lease_observe(struct sf_lease_observer *observer, const struct sf_lease_record *record,
                      int64_t now_ms)
{
    bool same_object = sf_same(record->uid, observer->record.uid);
    if (record->version <= observer->record.version || (same_object && !observer->exists))
        return false;
    if (observer->exists && !same_object)
        bury(observer, now_ms); /* we missed a deletion */
    note_renewals(observer, record, now_ms);
    observer->exists = true;
    observer->record = *record;
    observer->changed_ms = now_ms;
    return true;
}

bool sf_lease_observe_deletion(struct sf_lease_observer *observer,
                               const struct sf_lease_record *last, int64_t now_ms)
{
    sf_lease_observe(observer, last, now_ms);
    if (!observer->exists || !sf_same(last->uid, observer->record.uid))
        return false;
    bury(observer, now_ms);
    return true;
}

int64_t sf_lease_free_at_ms(const struct sf_lease_observer *observer)
{
    bool has_holder = observer->exists && observer->record.holder[0];
    return sf_max(observer->afterlife_ms,
                  observer->changed_ms + (has_holder ? observer->record.duration_ms : 0));
}

int64_t sf_lease_takeable_at_ms(const struct sf_lease_observer *observer)
{
    const struct sf_lease_record *record = &observer->record;
    const struct sf_lease_stopper *holder = sf_lease_stopper(record, record->holder);
    if (observer->exists && holder && holder->makes_way && record->stopper_count < SF_MAX_STOPPERS)
        return observer->afterlife_ms;
    return sf_lease_free_at_ms(observer);
}
