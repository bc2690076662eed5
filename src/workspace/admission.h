/* Which runs may be under way at once. Safe on any thread, and never blocks: a run that is refused
 * asks again.
 *
 * Runs start only while the memory that they are expected to take is free, though one always may.
 * And a run whose last attempt died with its shard never goes beside another such run, so that the
 * one that kills shards is the only one to be blamed three times. */
#ifndef SF_WORKSPACE_ADMISSION_H
#define SF_WORKSPACE_ADMISSION_H

#include <stdbool.h>
#include <stdint.h>

struct sf_ticket {
    const char *tenant;
    int64_t bytes;       /* its peak in earlier runs; 0 if that is not known */
    bool may_have_grown; /* since those runs */
    bool is_suspect;

    /* Private. */
    bool is_running;
    struct sf_ticket *prev, *next;
};

struct sf_run_admission;

struct sf_run_admission *sf_run_admission_new(int64_t limit_bytes);
void sf_run_admission_free(struct sf_run_admission *admission);

/* The ticket stays in line until it leaves. */
void sf_ticket_join(struct sf_run_admission *admission, struct sf_ticket *ticket);
/* True if its run may start. `other_bytes` is what the process takes apart from its runs. */
bool sf_ticket_admit(struct sf_run_admission *admission, struct sf_ticket *ticket,
                     int64_t other_bytes);
/* Its run has been seen to take this much. `is_final` allows that to be less than was expected. */
void sf_ticket_measure(struct sf_run_admission *admission, struct sf_ticket *ticket,
                       int64_t peak_bytes, bool is_final);
void sf_ticket_leave(struct sf_run_admission *admission, struct sf_ticket *ticket);

#endif
