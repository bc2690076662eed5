/* A deterministic simulation of a fleet.
 *
 * Every decision is made by the product's own pure cores: kube/lease.h, shard/ring/{membership,
 * placement,verdict}.h, shard/owner/{term,gate,handoff,move}.h and webhook/{admission,schedule}.h.
 * The files here stand in for their I/O, for the work and for the API server. All chance comes from
 * one seed, so a run can be replayed.
 *
 * Shards are named by one letter, and marks are stored as letters, with 0 for none. */
#ifndef SIMULATION_SIM_H
#define SIMULATION_SIM_H

#include "kube/lease.h"
#include "shard/owner/gate.h"
#include "shard/replica/spare.h"
#include "shard/ring/membership.h"
#include "shard/ring/verdict.h"
#include "webhook/schedule.h"

enum {
    SHARDS = 3,
    REPLICAS = 2 * SHARDS,
    WEBHOOKS = 2, /* both rebalance, which is worse than any election could do */
    PROCESSES = REPLICAS + WEBHOOKS,
    OBJECTS = 5,
    NO_SHARD = 'a' + SHARDS, /* a spare's, which has no objects and no Lease */
    LATEST_WRITE_MS = 8000,  /* how long after it was sent a write may land */
};

/* A part of the protocol that the drivers here can leave out, to show that it is needed. */
enum flaw {
    FLAW_NONE,
    FLAW_NO_HANDOFF_WAIT,
    FLAW_NO_LEADER_READ,
    FLAW_NO_CHILDREN_READ,
    FLAW_NO_LAST_PRECONDITION,
    FLAW_NO_KEPT_KEYS,    /* a successor works on what its predecessor keeps */
    FLAW_NO_HANDING_BACK, /* a successor that stops empties the Lease */
    FLAW_NO_OBJECT_FENCE, /* giving up opens the gate without writing the object */
    FLAW_NO_CHILD_FENCE,  /* giving up leaves alone the children that are in place */
    FLAW_NO_RESIGNING,    /* a leader that cannot watch goes on leading */
};

struct outcome {
    char violation[200]; /* "" if there was none */
    uint64_t digest;     /* of every write and its time */
    int reconciles, handoffs, failovers, placements, given_up, early_handovers, resignations;
    int load_moves, declined;
    int64_t longest_wait_ms;           /* for a worker, while unreported */
    int changes_of_shard, retirements; /* in a pool */
};

/* With `trace`, it prints what happens. */
struct outcome simulate(uint64_t seed, enum flaw flaw, bool trace);
/* The same, but most replicas are of a pool, which is resized. */
struct outcome simulate_pool(uint64_t seed, bool trace);

/* ---- The API server's state ---- */

enum stream {
    STREAM_OBJECTS,
    STREAM_CHILDREN, /* object i has at most child i */
    STREAM_LEASES,
};

struct thing {
    uint32_t version; /* 0: it does not exist */
    int generation;
    char shard, drain, assigned, load;
    bool given_up;
    bool moved;  /* the fleet has relabelled it, as managedFields would show */
    int creator; /* of a child: an incarnation */
};

struct sf_marks marks_of(struct thing thing);
struct thing with_marks(struct thing thing, const struct sf_marks *marks);

struct server {
    uint32_t version;
    struct thing things[2][OBJECTS];       /* by stream */
    struct sf_lease_record leases[SHARDS]; /* version 0: there is none */
    int64_t refuses_until_ms[2][OBJECTS];  /* a policy refuses the fleet's writes */
    int64_t stalls_until_ms[2][OBJECTS];   /* a webhook sits on each change of its shard label */
};

/* ---- Events ---- */

enum result {
    RESULT_OK,
    RESULT_REFUSED, /* its precondition failed */
    RESULT_FORBIDDEN,
    RESULT_FAILED, /* a write may have landed, or may yet */
};

struct sim;
struct event;
struct process;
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
    bool leaves_stoppers; /* as they are stored */
    bool deleted;
    unsigned keys; /* a bit for each object */
    void (*confirmed)(struct sim *sim, struct process *process);

    struct event *next_spare;
};

/* ---- Processes ---- */

struct contender {
    struct sf_lease core;
    int token; /* 0 while it is not in use */
    int64_t tick_ms;
    unsigned keeps, kept; /* by itself, and by others */
};

/* One move, as shard/owner/mover.c makes it. */
struct courier {
    int token; /* 0 while it is not in use */
    int hold;  /* the token of the contender under whose Lease it began */
    struct sf_move move;
    struct sf_move_outcome outcome;
    enum sf_child_duty duty;
    struct thing object, child;
};

struct slot {
    struct thing cached[2]; /* the last version seen, here or not */
    bool wanted;
    int run;      /* the token of the running reconcile, or 0 */
    bool excused; /* its process was frozen in mid-reconcile, which no protocol can prevent */
    bool writing;
    int64_t started_ms;
};

/* A move that a rebalancer means to make. */
struct planned_move {
    struct sf_move_turn turn;
    struct thing object;
    struct sf_verdict verdict;
    bool marking;     /* its drain label is being written */
    uint32_t drained; /* the version at which it got that */
    int64_t not_before_ms;
};

/* What a replica of the pool keeps from seat to seat. */
struct pooled {
    int born; /* its first incarnation; 0 for any other process */
    char identity[32];
    struct sf_spare spare;
    int wake; /* the token of its timer */
    bool is_leaving, has_had_shard;
};

struct process {
    struct sim *sim;
    int id;
    char shard;      /* 0 for a webhook */
    int incarnation; /* 0 while it is not running */
    bool is_old;     /* a release that knows nothing of stoppers */
    int64_t clock_offset_ms;
    int clock_permille;
    int64_t frozen_until_ms, cut_off_until_ms, blind_until_ms;
    int64_t delivered_ms[3]; /* by stream */
    struct contender contenders[SHARDS + 1];
    struct courier couriers[OBJECTS];

    /* A replica's. */
    struct sf_term term;
    struct sf_gate *gate;
    int64_t wake_ms, advance_ms, failing_since_ms;
    int64_t ordered_ms, told_ms; /* when the last message to its contender arrives, and from it */
    struct slot slots[OBJECTS];
    int reads_left[32];
    bool working;
    struct pooled pooled;

    /* A webhook's. */
    struct sf_membership *membership;
    struct sf_schedule *schedule;
    struct planned_move plans[OBJECTS];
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
    struct {
        struct sf_ring ring; /* as its replicas see it */
        int64_t retiring[SHARDS];
    } pool;
    struct server server;
    struct process processes[PROCESSES];
    struct thing reconciled[OBJECTS]; /* as the last finished reconcile saw it */

    /* The watchman's. */
    struct sf_membership *membership;
    int64_t waiting_since_ms[OBJECTS];
    int taken_up[OBJECTS]; /* the latest generation on which a reconcile has started */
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
/* From a replica. `keeps` has a bit for each object that it is busy with. */
void contender_post(struct sim *sim, struct process *process, int shard,
                    enum sf_lease_event_type type, unsigned keeps);
bool holds_lease(const struct sim *sim, const struct process *process, char shard);

/* courier.c */
void courier_start(struct sim *sim, struct process *process, int index, struct thing object,
                   const char *target, const struct sf_move_order *order);
void courier_refresh(struct courier *courier, struct thing object);

/* load.c */
void load_ask_for_move(struct sim *sim, struct process *process, const struct sf_roster *roster,
                       const struct thing objects[OBJECTS]);
bool load_keeps_in_place(const struct sf_roster *roster, int index, struct thing object);

/* pool.c */
void pool_start(struct sim *sim);
void pool_resize(struct sim *sim);
/* As the webhook does, given the shards that objects name. */
void pool_write_status(struct sim *sim, const bool named[SHARDS]);
const char *pool_why_unsettled(const struct sim *sim);
/* Makes a spare of a replica that is about to start. */
void pool_join(struct sim *sim, struct process *process);
void pool_see_lease(struct sim *sim, struct process *process, const struct event *event);
handler pool_take_next_seat;

/* replica.c */
void replica_start(struct sim *sim, struct process *process);
void replica_step(struct sim *sim, struct process *process, enum sf_term_event event);
bool replica_in_term(const struct sim *sim, const struct process *process);
bool replica_is_open(const struct process *process, int index);
void replica_on_change(struct sim *sim, struct process *process, int index,
                       const struct sf_gate_news *news);
void replica_on_doubt(struct sim *sim, struct process *process, int index);
void replica_on_progress(struct sim *sim, struct process *process);
void replica_on_kept(struct sim *sim, struct process *process, unsigned kept);
void replica_on_moved(struct sim *sim, struct process *process, int index,
                      const struct sf_move_outcome *outcome);

/* work.c */
enum reading {
    READ_NOTHING,
    READ_CHILDREN,
    READ_ALL,
};
void work_start(struct sim *sim, struct process *process);
void work_order(struct sim *sim, struct process *process, enum sf_work_order order);
void work_recheck(struct sim *sim, struct process *process, int index);
void work_confirm(struct sim *sim, struct process *process, enum reading reading,
                  void (*confirmed)(struct sim *sim, struct process *process));
bool work_is_busy(const struct process *process, int index);
unsigned work_busy_keys(const struct process *process);
enum sf_work_state work_state(const struct process *process);
void work_freeze(struct sim *sim, struct process *process, int64_t duration_ms);
/* Its lists and watches of objects and children fail for that long, while all else works. */
void work_blind(struct sim *sim, struct process *process, int64_t duration_ms);
handler work_on_watch;

/* watchman.c */
void watchman_start(struct sim *sim);
void watchman_see_edit(struct sim *sim, int index);
void watchman_see_fault(struct sim *sim, char shard);
void watchman_see_reconcile(struct sim *sim, int index, int generation);

/* webhook.c */
void webhook_start(struct sim *sim, struct process *process);
void see_lease(const struct sim *sim, struct sf_membership *membership, const struct event *event,
               int64_t now_ms);
void webhook_on_moved(struct sim *sim, struct process *process, int index, bool succeeded);
const char *tenant_name(int index);
struct sf_subject subject_of(int index);
/* A person's write of these marks, through admission if that can be reached. */
void submit(struct sim *sim, int index, struct sf_marks asked);

#endif
