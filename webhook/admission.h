/* What admission makes of the fleet's marks on an object that is being written. Pure.
 *
 * It never rejects, and never changes the shard of an object that a shard may be working on: a
 * request to do so becomes the start of a handoff. The fleet's own moves do not come here. */
#ifndef SF_WEBHOOK_ADMISSION_H
#define SF_WEBHOOK_ADMISSION_H

#include "shard/ring/placement.h"

enum sf_relation {
    SF_INDEPENDENT, /* a main resource with no controller owner in the ring */
    SF_OWNED,       /* a main resource with one */
    SF_CHILD,       /* any other resource with one */
};

struct sf_admission_request {
    bool create;
    struct sf_marks before; /* empty for a create */
    struct sf_marks asked;
    enum sf_relation relation;
    /* NULL if its tenant is not known. The name is "" under generateName. */
    const struct sf_subject *subject;
    /* If sf_admission_needs_owner(). NULL if the owner could not be read. */
    const struct sf_marks *owner;
};

/* Why the writer is told that it did not get what it asked for. */
enum sf_admission_warning {
    SF_WARN_NONE,
    SF_WARN_HANDOFF,    /* a handoff is under way */
    SF_WARN_DEDICATION, /* the shard does not take this object */
    SF_WARN_OWNED,      /* the object follows its owner */
};

struct sf_admission {
    struct sf_marks marks; /* to store */
    enum sf_admission_warning warning;
};

bool sf_admission_needs_owner(const struct sf_ring *ring, const struct sf_admission_request *write);
struct sf_admission sf_admit(const struct sf_roster *roster,
                             const struct sf_admission_request *write);

#endif
