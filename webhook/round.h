/* When to go over a ring's objects again: soon after news, ever later after failures, and never
 * while a round is under way. Pure. */
#ifndef SF_WEBHOOK_ROUND_H
#define SF_WEBHOOK_ROUND_H

#include "base/duration.h"

enum {
    SF_ROUND_PERIOD_MS = 10 * 60 * 1000 /* at the latest, for whatever no event told of */
};

/* Start with SF_ROUNDS_INIT. */
struct sf_rounds {
    bool running;
    bool incomplete; /* the running round has left something undone */
    unsigned setbacks;
    int64_t due_ms;
};
#define SF_ROUNDS_INIT ((struct sf_rounds){.due_ms = SF_NEVER})

/* Asks for a round that begins by then, or as soon after as the running one ends. */
void sf_rounds_want(struct sf_rounds *rounds, int64_t due_ms);
/* Asks for one because something was left undone. */
void sf_rounds_retry(struct sf_rounds *rounds, int64_t now_ms);
/* The running round has got something done, so the next retry need not wait long. */
void sf_rounds_progress(struct sf_rounds *rounds);

/* When to call sf_rounds_begin(), or SF_NEVER. */
int64_t sf_rounds_next_ms(const struct sf_rounds *rounds);
void sf_rounds_begin(struct sf_rounds *rounds);
void sf_rounds_end(struct sf_rounds *rounds, int64_t now_ms);

#endif
