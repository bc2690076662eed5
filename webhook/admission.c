#include "webhook/admission.h"

#include "base/text.h"

#include <string.h>

static struct sf_admission store(const char *shard, const char *drain, const char *assigned)
{
    return (struct sf_admission){.marks = sf_marks_make(shard, drain, assigned)};
}

static struct sf_admission keep(const struct sf_marks *marks, enum sf_admission_warning warning)
{
    return (struct sf_admission){*marks, warning};
}

/* The marks agree with each other as the fleet leaves them, so they were copied, not chosen. */
static bool is_copy(const struct sf_marks *marks)
{
    return sf_same(marks->assigned, marks->shard) ||
           sf_same(marks->assigned, sf_marks_destination(marks));
}

/* With the tenant unknown a pin stands for now: the shard itself refuses what is not its own. */
static bool may_pin(const struct sf_roster *roster, const struct sf_admission_request *write,
                    const char *name)
{
    struct sf_shard shard = sf_roster_find(roster, name);
    return !write->subject || sf_shard_accepts(roster->ring, &shard, write->subject);
}

/* What cannot be placed now is left unlabelled, for the rebalancer. So is an object that already
 * exists, since its children have to be labelled first. */
static struct sf_admission place(const struct sf_roster *roster,
                                 const struct sf_admission_request *write)
{
    bool placeable = write->create && write->subject && write->subject->name[0];
    const struct sf_shard *shard = placeable ? sf_place(roster, write->subject) : NULL;
    return shard ? store(shard->name, NULL, shard->name) : store(NULL, NULL, NULL);
}

static struct sf_admission admit_unplaced(const struct sf_roster *roster,
                                          const struct sf_admission_request *write)
{
    const struct sf_marks *asked = &write->asked;
    if (!asked->shard[0] || is_copy(asked))
        return place(roster, write);
    if (may_pin(roster, write, asked->shard))
        return store(asked->shard, NULL, SF_ASSIGNED_BY_HAND);
    struct sf_admission replaced = place(roster, write);
    replaced.warning = SF_WARN_DEDICATION;
    return replaced;
}

static struct sf_admission admit_during_handoff(const struct sf_ring *ring,
                                                const struct sf_admission_request *write)
{
    const struct sf_marks *before = &write->before;
    const struct sf_marks *asked = &write->asked;
    /* The annotation tells a shard's acknowledgement from a manifest that lacks all three keys. */
    if (ring->protocol->acknowledges && !asked->shard[0] && !asked->drain[0] &&
        sf_same(asked->assigned, before->assigned))
        return store(before->drain, NULL, before->assigned);
    return keep(before, sf_marks_equal(asked, before) ? SF_WARN_NONE : SF_WARN_HANDOFF);
}

static struct sf_admission admit_relabel(const struct sf_roster *roster,
                                         const struct sf_admission_request *write)
{
    const struct sf_marks *before = &write->before;
    const struct sf_marks *asked = &write->asked;
    const char *wanted = sf_marks_destination(asked);
    bool stale_copy = is_copy(asked) && !sf_same(asked->assigned, before->assigned);
    if (stale_copy || sf_same(wanted, before->shard))
        return keep(before, SF_WARN_NONE);
    if (write->relation == SF_OWNED)
        return keep(before, SF_WARN_OWNED);
    if (!may_pin(roster, write, wanted))
        return keep(before, SF_WARN_DEDICATION);
    if (!roster->ring->protocol->hands_over)
        return store(wanted, NULL, SF_ASSIGNED_BY_HAND); /* its shards cannot hand over */
    return store(before->shard, wanted, SF_ASSIGNED_BY_HAND);
}

/* The load mark is the fleet's alone to write. It goes when a person pins the object. */
static struct sf_admission admit_in_place(const struct sf_admission_request *write)
{
    struct sf_admission admission = store(write->asked.shard, NULL, write->asked.assigned);
    if (!sf_marks_pinned(&admission.marks))
        memcpy(admission.marks.load, write->before.load, sizeof write->before.load);
    return admission;
}

static struct sf_admission admit_placed(const struct sf_roster *roster,
                                        const struct sf_admission_request *write)
{
    const struct sf_marks *before = &write->before;
    const struct sf_marks *asked = &write->asked;
    if (before->drain[0])
        return admit_during_handoff(roster->ring, write);
    if (!asked->shard[0]) {
        bool dropped_both = before->assigned[0] && !asked->assigned[0];
        return dropped_both ? keep(before, SF_WARN_NONE)
                            : store(before->shard, NULL, before->shard);
    }
    if (asked->drain[0] || !sf_same(asked->shard, before->shard))
        return admit_relabel(roster, write);
    return admit_in_place(write);
}

/* A native shard labels what it creates with its own name, which is the owner's shard. */
static bool is_stamped(const struct sf_ring *ring, const struct sf_marks *asked)
{
    return ring->protocol->labels_children && asked->shard[0] && !asked->assigned[0];
}

/* Its shard would no longer see it, and would make another. It stays where it was, even while its
 * owner is being handed over: when it moves is up to that shard. */
static bool loses_stamp(const struct sf_ring *ring, const struct sf_admission_request *write)
{
    return ring->protocol->labels_children && write->before.shard[0] && !write->asked.shard[0];
}

bool sf_admission_needs_owner(const struct sf_ring *ring, const struct sf_admission_request *write)
{
    if (write->relation == SF_CHILD)
        return write->create || (!write->asked.shard[0] && !loses_stamp(ring, write));
    return write->relation == SF_OWNED && write->create && !is_stamped(ring, &write->asked);
}

static struct sf_admission admit_child(const struct sf_ring *ring,
                                       const struct sf_admission_request *write)
{
    if (loses_stamp(ring, write))
        return keep(&write->before, SF_WARN_NONE);
    if (!sf_admission_needs_owner(ring, write))
        return keep(&write->asked, SF_WARN_NONE);
    if (write->owner && write->owner->shard[0])
        return store(sf_marks_destination(write->owner), NULL, NULL);
    return keep(write->create ? &write->asked : &write->before, SF_WARN_NONE);
}

static struct sf_admission admit_owned(const struct sf_roster *roster,
                                       const struct sf_admission_request *write)
{
    const struct sf_marks *owner = write->create ? write->owner : NULL;
    if (is_stamped(roster->ring, &write->asked))
        return store(write->asked.shard, NULL, write->asked.shard);
    /* A wrapped command works on until its owner's handoff begins, and may copy the annotation. So
     * the child starts beside its owner, hidden if that is, and moves with it. */
    if (owner && owner->shard[0] && sf_roster_is_wrapped(roster))
        return store(owner->shard, sf_marks_hidden(owner) ? owner->shard : NULL, owner->shard);
    const char *shard = owner ? sf_marks_destination(owner) : NULL;
    return store(shard, NULL, shard);
}

struct sf_admission sf_admit(const struct sf_roster *roster,
                             const struct sf_admission_request *write)
{
    if (write->relation == SF_CHILD)
        return admit_child(roster->ring, write);
    if (write->before.shard[0])
        return admit_placed(roster, write);
    if (write->relation == SF_OWNED)
        return admit_owned(roster, write);
    return admit_unplaced(roster, write);
}
