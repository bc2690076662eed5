#include "webhook/round.h"

enum {
    FIRST_RETRY_MS = 500,
    LAST_RETRY_MS = 60000,
};

void sf_rounds_want(struct sf_rounds *rounds, int64_t due_ms)
{
    rounds->due_ms = sf_min(rounds->due_ms, due_ms);
}

void sf_rounds_retry(struct sf_rounds *rounds, int64_t now_ms)
{
    if (rounds->running)
        rounds->incomplete = true;
    else
        sf_rounds_want(rounds,
                       now_ms + sf_backoff_ms(FIRST_RETRY_MS, LAST_RETRY_MS, rounds->setbacks));
}

void sf_rounds_progress(struct sf_rounds *rounds)
{
    rounds->setbacks = 0;
}

int64_t sf_rounds_next_ms(const struct sf_rounds *rounds)
{
    return rounds->running ? SF_NEVER : rounds->due_ms;
}

void sf_rounds_begin(struct sf_rounds *rounds)
{
    *rounds = (struct sf_rounds){.running = true, .setbacks = rounds->setbacks, .due_ms = SF_NEVER};
}

void sf_rounds_end(struct sf_rounds *rounds, int64_t now_ms)
{
    rounds->running = false;
    sf_rounds_want(rounds, now_ms + SF_ROUND_PERIOD_MS);
    if (rounds->incomplete)
        sf_rounds_retry(rounds, now_ms);
    rounds->setbacks = rounds->incomplete ? rounds->setbacks + 1 : 0;
}
