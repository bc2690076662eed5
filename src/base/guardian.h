/* A guardian leads a process group, and kills it when this process dies or a deadline passes. */
#ifndef SF_BASE_GUARDIAN_H
#define SF_BASE_GUARDIAN_H

#include "base/error.h"

#include <sys/types.h>

struct sf_guardian {
    pid_t group; /* cannot be reused by the system before sf_guardian_finish() */
    int lifeline;
};

sf_status sf_guardian_start(struct sf_guardian *guardian, struct sf_error *err);
/* Replaces the deadline, which is on the clock of sf_now_ms(). At first there is none. */
void sf_guardian_set_deadline(const struct sf_guardian *guardian, int64_t deadline_ms);
/* Kills whatever is left of the group, and reaps the guardian. */
void sf_guardian_finish(struct sf_guardian *guardian);

#endif
