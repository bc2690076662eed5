#include "shard/wrap/batch.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/json.h"
#include "shard/owner/relabel.h"

struct sf_batch_member {
    UT_hash_handle hh;
    char uid[];
};

struct walk {
    struct sf_batch *batch;
    enum sf_intake intake;
    const struct sf_holding *kind;
    int64_t now_ms;
    struct sf_batch_survey survey;
};

static bool is_member(const struct sf_batch *batch, const char *uid)
{
    struct sf_batch_member *member;
    HASH_FIND_STR(batch->members, uid, member);
    return member != NULL;
}

static bool may_join(const struct walk *walk, const sf_object *object)
{
    char owner[SF_UID_CAPACITY];
    sf_json_copy_string(sf_member(sf_controller_owner(object), "uid"), owner, sizeof owner);
    return walk->intake == SF_INTAKE_ALL ||
           (walk->intake == SF_INTAKE_CHILDREN && is_member(walk->batch, owner));
}

static void count_ready(struct walk *walk, const sf_object *object,
                        const struct sf_departure *departure)
{
    struct sf_batch_survey *survey = &walk->survey;
    struct sf_backlog *backlog = &survey->backlog;
    bool member = is_member(walk->batch, sf_uid(object));
    if (!member && may_join(walk, object)) {
        struct sf_batch_member *added = SF_NEW_NAMED(struct sf_batch_member, uid, sf_uid(object));
        HASH_ADD_STR(walk->batch->members, uid, added);
        member = survey->grew = true;
    }
    if (member) {
        backlog->unfinished++;
        survey->error = survey->error ? survey->error : departure->error;
        return;
    }
    int64_t due_ms = sf_max(departure->handoff->since_ms, departure->handoff->retry_ms);
    backlog->waiting++;
    backlog->first_ms = sf_min(backlog->first_ms, due_ms);
    backlog->last_ms = sf_max(backlog->last_ms, due_ms);
}

static void visit(void *user, const struct sf_departure *departure)
{
    struct walk *walk = user;
    const struct sf_handoff *handoff = departure->handoff;
    const sf_object *object = sf_informer_get(walk->kind->cache, departure->key);
    if (!object)
        return;
    struct sf_marks marks = sf_object_marks(sf_view_ring(walk->batch->view), object);
    bool hidden = sf_marks_hidden(&marks);
    walk->survey.leaving += !hidden;
    walk->survey.arriving += hidden;
    if (hidden)
        walk->survey.first_arrived_ms = sf_min(walk->survey.first_arrived_ms, handoff->since_ms);

    /* One that was given up, and could not lose its drain label, is whole until its next try. */
    bool rests = handoff->state == SF_HANDOFF_QUEUED && handoff->retry_ms > walk->now_ms;
    bool held = hidden && !is_member(walk->batch, sf_uid(object)) &&
                sf_arrivals_hold(walk->batch->arrivals, object);
    if (!rests && !held)
        count_ready(walk, object, departure);
    sf_object_unref(object);
}

struct sf_batch_survey sf_batch_survey(struct sf_batch *batch, enum sf_intake intake)
{
    struct walk walk = {batch, intake, .now_ms = sf_now_ms(),
                        .survey = {.backlog.first_ms = SF_NEVER, .first_arrived_ms = SF_NEVER}};
    for (size_t i = 0; i < batch->holdings->count; i++) {
        walk.kind = &batch->holdings->kinds[i];
        if (walk.kind->name.is_main && walk.kind->cache)
            sf_gate_survey(sf_owner_gate(batch->owner, walk.kind->resource), walk.now_ms, visit,
                           &walk);
    }
    return walk.survey;
}

bool sf_batch_has(const struct sf_batch *batch, const struct sf_resource *main, const char *key)
{
    if (!batch->members)
        return false;
    const struct sf_holding *kind = sf_holdings_find(batch->holdings, main->group, main->plural);
    const sf_object *object = sf_informer_get(kind->cache, key);
    bool has = object && is_member(batch, sf_uid(object));
    sf_object_unref(object);
    return has;
}

void sf_batch_clear(struct sf_batch *batch)
{
    SF_HASH_FREE_ALL(batch->members, free);
}
