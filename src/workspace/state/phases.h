/* What may happen next to a Workspace, given what its manifest knows. Pure.
 *
 *     IDLE --attempt--> PLANNING --change--> CHANGING --final state stored--> IDLE
 *                          |                    |
 *                      shard died         no final state
 *                          v                    v
 *            (three times) SET ASIDE          HELD --late save, or resume--> IDLE
 *
 * Each step edits the manifest, and counts only once that is stored. Every write of a manifest has
 * a precondition, so steps of rival processes are taken one after the other. Strings are not
 * copied. */
#ifndef SF_WORKSPACE_PHASES_H
#define SF_WORKSPACE_PHASES_H

#include "workspace/state/manifest.h"

enum {
    SF_MAX_DEATHS = 3
};

enum sf_phase {
    SF_PHASE_IDLE,       /* a run may begin */
    SF_PHASE_RECOVERING, /* held, but the run's final state is kept aside and may yet be stored */
    SF_PHASE_HELD,
    SF_PHASE_SET_ASIDE,
};

/* The process that wants to run, and what the Workspace says. */
struct sf_opening {
    const char *process;
    int64_t generation;
    const char *resume;
    bool continue_after_cut_off;
};

/* Call it only as the Workspace's one worker: any run that is still recorded has then ended, or is
 * being stopped. */
enum sf_phase sf_phases_open(struct sf_manifest *manifest, const struct sf_opening *opening);
/* Before the tool starts. */
void sf_phases_begin_attempt(struct sf_manifest *manifest, const struct sf_run_record *run);
/* Before a plan is applied. */
void sf_phases_begin_change(struct sf_manifest *manifest, const struct sf_run_record *run);
/* The state that was kept aside is in the backend now. */
void sf_phases_recovered(struct sf_manifest *manifest);

enum sf_ending {
    SF_ENDING_NOT_YET,
    SF_ENDING_FINAL,    /* the tool wrote its last state, or changed nothing */
    SF_ENDING_REFUSED,  /* the module's own backend did not take the last state */
    SF_ENDING_CUT_OFF,  /* the tool died */
    SF_ENDING_ORPHANED, /* the shard died */
};

/* What whoever ran the tool knows. It may arrive late, and more than once. */
struct sf_run_report {
    const char *id;
    enum sf_ending ending;
    const char *cause;
    struct sf_creations made;
    int64_t succeeded_at; /* the generation, or 0 */

    const char *base_sha256;  /* of the stored state that the run began from; NULL for none */
    const char *state_sha256; /* of the state that comes with the report; NULL for none */
    /* Of that state, or else of what the module's own backend holds. They are known, though there
     * may be no state, if `was_read`. */
    const char *lineage;
    int64_t serial;
    const char *resources;
    bool was_read;
};

enum sf_delivery {
    SF_DELIVER_MANIFEST, /* only */
    SF_DELIVER_STATE,    /* with the manifest, in one write */
    SF_DELIVER_ASIDE,    /* first, under `aside_id`; then the manifest */
};

/* `stored_sha256` is of the state that is stored now, or NULL. */
enum sf_delivery sf_phases_receive(struct sf_manifest *manifest, const struct sf_run_report *report,
                                   const char *stored_sha256, const char *aside_id);

#endif
