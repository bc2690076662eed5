/* A deterministic simulation of a fleet.
 *
 * Every decision is made by the product's own pure cores: kube/lease.h, shard/{membership,
 * placement,verdict,handoff,move}.h and webhook/admission.h. The files here stand in for their I/O
 * and for the API server. All chance comes from one seed, so a run can be replayed.
 *
 * Shards are named by one letter, and marks are stored as letters, with 0 for none. */
#ifndef SIMULATION_SIM_H
#define SIMULATION_SIM_H

#include "kube/lease.h"
#include "shard/owner/handoff.h"
#include "shard/owner/move.h"
#include "shard/ring/membership.h"

enum {
    SHARDS = 3,
    REPLICAS = 2 * SHARDS,
    WEBHOOKS = 2, /* both rebalance, which is worse than any election could do */
    PROCESSES = REPLICAS + WEBHOOKS,
    OBJECTS = 5,
};

/* A part of the protocol that the drivers here can leave out, to show that it is needed. */
enum flaw {
    FLAW_NONE,
    FLAW_NO_HANDOFF_WAIT,
    FLAW_NO_LEADER_READ,
    FLAW_NO_CHILDREN_READ,
    FLAW_NO_LAST_PRECONDITION,
};

struct outcome {
    char violation[200]; /* "" if there was none */
    uint64_t digest;     /* of every write and its time */
    int reconciles, handoffs, failovers, placements;
};

/* With `trace`, it prints what happens. */
struct outcome simulate(uint64_t seed, enum flaw flaw, bool trace);

/* ---- The API server's state ---- */

enum stream {
    STREAM_OBJECTS,
    STREAM_CHILDREN, /* object i has at most child i */
    STREAM_LEASES,
};

struct thing {
    uint32_t version; /* 0: it does not exist */
    int generation;
    char shard, drain, assigned;
    bool moved;  /* the fleet has relabelled it, as managedFields would show */
    int creator; /* of a child: an incarnation */
};

struct sf_marks marks_of(struct thing thing);
struct thing with_marks(struct thing thing, const struct sf_marks *marks);

struct server {
    uint32_t version;
    struct thing things[2][OBJECTS];       /* by stream */
    struct sf_lease_record leases[SHARDS]; /* version 0: there is none */
};

/* ---- Events ---- */

enum result {
    RESULT_OK,
    RESULT_REFUSED,
    RESULT_FAILED, /* a write may have landed, or may yet */
};

struct sim;
struct event;
typedef void handler(struct sim *sim, struct event *event);

/* A timer, a watch event, a request or its reply. */
struct event {
    handler *run;
    struct process *process; /* if set, the event dies with it, and waits while it is frozen */
    int incarnation;
    int token; /* lets the receiver recognise what it has since called off */
    enum stream stream;
    int index;

    handler *serve; /* what the server does with a request */
    handler *answer;
    struct process *sender;
    enum result result;
    bool unconditional;
    struct thing thing; /* in a write, its version is the precondition */
    struct thing list[2][OBJECTS];
    enum sf_lease_request lease_request;
    struct sf_lease_record lease;
    bool deleted;

    struct event *next_spare;
};

/* ---- Processes ---- */

struct contender {
    struct sf_lease core;
    int token; /* 0 while it is not in use */
    int64_t tick_ms;
};

/* One move, as shard/owner/mover.c makes it. */
struct courier {
    int token; /* 0 while it is not in use */
    struct sf_move move;
    struct thing object, child;
};

struct slot {
    struct thing cached[2]; /* the last version seen, here or not */
    struct sf_handoff handoff;
    bool wanted;
    int run;      /* the token of the running reconcile, or 0 */
    bool excused; /* its process was frozen in mid-reconcile, which no protocol can prevent */
    bool writing;
};

struct process {
    int id;
    char shard;      /* 0 for a webhook */
    int incarnation; /* 0 while it is not running */
    int64_t clock_offset_ms;
    int clock_permille;
    int64_t frozen_until_ms, cut_off_until_ms;
    int64_t delivered_ms[3]; /* by stream */
    struct contender contenders[SHARDS];
    struct courier couriers[OBJECTS];

    /* A replica's. */
    struct sf_resource_gate gate;
    struct slot slots[OBJECTS];
    int term, reads_left;
    bool stopping, aborting;

    /* A webhook's. */
    struct sf_membership *membership;
    bool marking[OBJECTS]; /* its drain label is being written */
};

struct sim {
    uint64_t random;
    enum flaw flaw;
    bool trace;
    bool stormy; /* faults are still being made */
    bool finished;
    int64_t now_ms;
    int tokens;
    struct queue *queue;
    struct outcome outcome;

    struct sf_ring ring;
    struct sf_ring_shard listed[SHARDS];
    struct server server;
    struct process processes[PROCESSES];
    struct thing reconciled[OBJECTS]; /* as the last finished reconcile saw it */
};

extern const struct sf_lease_timing lease_timing;

/* world.c */
int64_t between(struct sim *sim, int64_t least, int64_t most);
bool chance(struct sim *sim, int percent);
int64_t local_ms(const struct sim *sim, const struct process *process);
/* The delay after which that process's clock will have reached `local_due_ms`. */
int64_t delay_until(const struct sim *sim, const struct process *process, int64_t local_due_ms);
void schedule(struct sim *sim, int64_t delay_ms, const struct event *event);
void run_world(struct sim *sim);
void note(const struct sim *sim, const struct process *process, const char *format, ...)
    SF_PRINTF(3);
void violate(struct sim *sim, const char *format, ...) SF_PRINTF(2);

/* server.c */
void store(struct sim *sim, enum stream stream, int index, struct thing thing);
/* Runs `serve` at the server, if the request gets there, and `run` on the reply or the timeout. */
void request(struct sim *sim, const struct event *event);
handler serve_list, serve_relabel, serve_create_child, serve_lease;

/* contender.c */
void contender_start(struct sim *sim, struct process *process, int shard,
                     const struct sf_lease_observer *seen);
void contender_tell(struct sim *sim, struct process *process, int shard,
                    enum sf_lease_event_type type, const struct sf_lease_record *record);
bool holds_lease(const struct sim *sim, const struct process *process, char shard);

/* courier.c */
void courier_start(struct sim *sim, struct process *process, int index, struct thing object,
                   const char *target);

/* replica.c */
void replica_start(struct sim *sim, struct process *process);
void replica_terminate(struct sim *sim, struct process *process);
void replica_freeze(struct sim *sim, struct process *process, int64_t duration_ms);
void replica_on_notice(struct sim *sim, struct process *process, enum sf_lease_notice notice);
void replica_on_moved(struct sim *sim, struct process *process, int index, bool succeeded);
handler replica_on_watch;

/* webhook.c */
void webhook_start(struct sim *sim, struct process *process);
void webhook_see_lease(struct sim *sim, struct process *process, const struct event *event);
struct sf_subject subject_of(int index);
/* A person's write of these marks, through admission if that can be reached. */
void submit(struct sim *sim, int index, struct sf_marks asked);

#endif
