/* The Pod executor, as a shard sees it.
 *
 * A run begins as under the Process executor, up to where the tool would start. There the shard
 * leaves an order in a mailbox, makes a pod, and returns. Each later reconcile, on whichever shard,
 * copies the pod's report into the status and answers its questions, until it finds the outcome.
 * No worker is held in between, so a pod delays neither a handoff nor a shutdown.
 *
 *     launch.c -> mailbox.h -> runner.h, courier.h -> mailbox.h -> follow.c, relay.h, questions.h
 *
 * A Workspace's pod and its mailbox each have one name, so there cannot be two of either. */
#ifndef SF_WORKSPACE_POD_PODS_H
#define SF_WORKSPACE_POD_PODS_H

#include "workspace/pod/mailbox.h"
#include "workspace/run.h"

/* The reason of a run that has not failed, but goes on elsewhere or later. No condition has it. */
#define SF_LEFT_TO_POD "LeftToPod"
#define SF_WAITING_FOR_POD "WaitingForPod" /* a value of status.phase */

struct sf_workspace_run;

/* `runner` is that section of the config file, and is copied. With a missing value the executor is
 * Process, and only pods from before that was so are followed. */
struct sf_pods *sf_pods_new(sf_value runner);
void sf_pods_free(struct sf_pods *pods);
sf_value sf_pods_runner(const struct sf_pods *pods);

/* For a run that is ready for the tool. Fails with SF_LEFT_TO_POD if all is well. SF_OK means that
 * the shard is to carry it out itself. */
sf_status sf_pod_launch(struct sf_workspace_run *run);

enum sf_pod_news {
    SF_POD_NONE,
    SF_POD_UNDER_WAY, /* or waiting for its turn; `failure` has an error if looking has failed */
    SF_POD_OUTCOME,   /* `failure` is as sf_run_workspace() would have left it */
};

struct sf_followed_pod {
    struct sf_mailbox mailbox;
    const sf_object *pod; /* or NULL */
};

/* Comes first in each reconcile. Strings belong to the arena. */
enum sf_pod_news sf_pod_follow(const struct sf_run_order *order, struct sf_arena *arena,
                               struct sf_followed_pod *followed, struct sf_failure *failure);
/* Once the outcome is in the status: writes that, and removes the mailbox and the pod. */
sf_status sf_pod_let_go(const struct sf_run_order *order, const struct sf_followed_pod *followed,
                        struct sf_error *err);
/* The verdict on a Workspace that is left to its pod. */
sf_result sf_pod_wait(const struct sf_run_order *order);

/* ---- Turns. Safe on any thread. ---- */

/* Counts the pods that the cached Workspaces show, at most every few seconds. */
void sf_pods_survey(const struct sf_run_order *order);
bool sf_pods_take_turn(const struct sf_run_order *order);
/* True if it is in line, has not changed since it joined, and cannot go yet. */
bool sf_pods_must_wait(const struct sf_run_order *order);
/* Comes last in each reconcile. Frees what the Workspace no longer needs, and calls the next. */
void sf_pods_pass_turn(const struct sf_run_order *order);

/* A failed run's pod and mailbox go, and that is news to the Workspace. So the queue's backoff
 * cannot work, and it is kept here. `work` is a digest of what the run was given. */
void sf_pods_back_off(const struct sf_run_order *order, const char *work, const char *state_sha256,
                      int64_t most_ms);
bool sf_pods_are_backing_off(const struct sf_run_order *order, const char *work,
                             const char *state_sha256);

#endif
