#include "kube/lease_observer.h"

#include "base/json.h"
#include "base/text.h"
#include "kube/object.h"

#include <stdio.h>

struct sf_lease_record sf_lease_record_of(const sf_object *lease)
{
    sf_value spec = sf_get(lease, "/spec");
    int64_t seconds = sf_to_int(sf_member(spec, "leaseDurationSeconds"), 0);
    struct sf_lease_record record = {
        .version = sf_object_version(lease),
        .duration_ms = sf_min(sf_max(seconds, 0), INT32_MAX) * 1000,
        .transitions = sf_to_int(sf_member(spec, "leaseTransitions"), 0),
    };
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

bool sf_lease_observe(struct sf_lease_observer *observer, const struct sf_lease_record *record,
                      int64_t now_ms)
{
    bool same_object = sf_same(record->uid, observer->record.uid);
    if (record->version <= observer->record.version || (same_object && !observer->exists))
        return false;
    if (observer->exists && !same_object)
        bury(observer, now_ms); /* we missed a deletion */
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
