/* Which objects of one resource may be worked on now, and which are to be moved next. Pure: events
 * only change its state, and sf_gate_advance() then acts through its effects.
 *
 * An object's gate is closed for three reasons:
 * - It is leaving. A few objects move at once, tenants in turn, and the gate closes when its turn
 *   comes. The move begins once its last reconcile and write have ended. A load move does not
 *   wait for them: it is declined.
 * - It has arrived. Its children were relabelled first, but each watch has its own lag, so it waits
 *   until a consistent read has confirmed the caches of children.
 * - A stopping predecessor keeps it. Once that lets go, it waits for such a read of every cache. */
#ifndef SF_SHARD_OWNER_GATE_H
#define SF_SHARD_OWNER_GATE_H

#include "shard/owner/handoff.h"
#include "shard/owner/term.h"

struct sf_gate;

/* What a move may rely on. */
struct sf_move_order {
    bool gives_up;
    bool declines;       /* a load move, whose object is at work */
    bool exclusive;      /* as in struct sf_handoff */
    bool moved_children; /* by an earlier try; any may have been, unless it is exclusive */
    bool is_retry;
    bool is_quiet;           /* as in struct sf_move */
    bool cache_has_children; /* all that this shard has */
    const char *error;       /* why it is given up; lent for the call */
};

/* None of them may call the gate, except to ask sf_gate_is_open(). */
struct sf_gate_effects {
    bool (*is_busy)(void *user, const char *key);
    const char *(*tenant)(void *user, const char *key);
    /* Its gate may have opened; with a NULL `key`, everybody's. */
    void (*opened)(void *user, const char *key);
    /* Confirm the caches of children, or all of them, and then call sf_gate_has_read(). */
    void (*read)(void *user, bool all_caches);
    /* Returns a handle, never NULL, that lasts until sf_gate_moved() or `call_off`. */
    void *(*move)(void *user, const char *key, const struct sf_move_order *order);
    void (*call_off)(void *user, void *move);
};

struct sf_gate_options {
    const struct sf_gate_effects *effects;
    void *user;
    bool has_children;
    int64_t lease_duration_ms; /* the measure of its patience */
    bool in_batches;           /* all work stops for moves, so they should end soon */
};

/* It starts as a standby's. */
struct sf_gate *sf_gate_new(const struct sf_gate_options *options);
void sf_gate_free(struct sf_gate *gate);

bool sf_gate_is_open(const struct sf_gate *gate, const char *key);
/* Does what is due. Call it after any event, after any work ends, and at the time it returns. */
int64_t sf_gate_advance(struct sf_gate *gate, int64_t now_ms);
/* False if the end of some work could not matter to it. */
bool sf_gate_has_handoffs(const struct sf_gate *gate);

/* A change to a cached object. */
struct sf_gate_news {
    const struct sf_marks *before; /* NULL: it was added */
    const struct sf_marks *after;  /* NULL: it is gone */
    bool listed;                   /* no watch event brought it, so steps may have been missed */
    bool moved;                    /* its managedFields show that the fleet has relabelled it */
};

void sf_gate_follow_term(struct sf_gate *gate, enum sf_term_state state);
/* Returns false if the change was nothing to the gate. */
bool sf_gate_see(struct sf_gate *gate, const char *key, const struct sf_gate_news *news,
                 int64_t now_ms);
/* A write for that key may yet land, so its handoff waits for a Lease's duration. */
void sf_gate_doubt(struct sf_gate *gate, const char *key, int64_t now_ms);
/* All the keys that predecessors keep. "*" is every key. */
void sf_gate_set_kept(struct sf_gate *gate, const char *const *keys, size_t count);
void sf_gate_has_read(struct sf_gate *gate);
/* `error` says why, for a failure. */
void sf_gate_moved(struct sf_gate *gate, const char *key, const struct sf_move_outcome *outcome,
                   const char *error, int64_t now_ms);

/* The handle of that key's move, or NULL. */
void *sf_gate_move_of(const struct sf_gate *gate, const char *key);

/* An object that is leaving, as the gate shows it. */
struct sf_departure {
    const char *key;
    const struct sf_handoff *handoff;
    bool stuck; /* it has no worker, and that is no longer the brief pause of a move */
    int64_t paused_ms;
    const char *error; /* of its last move; may be NULL */
};
void sf_gate_survey(const struct sf_gate *gate, int64_t now_ms,
                    void (*visit)(void *user, const struct sf_departure *departure), void *user);

#endif
