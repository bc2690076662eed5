/* Durations, spelled as in Go: "300ms", "1.5s", "1h30m". Pure. */
#ifndef SF_BASE_DURATION_H
#define SF_BASE_DURATION_H

#include "base/error.h"

/* A time that never comes, and that can still have any duration added to it. */
#define SF_NEVER (INT64_MAX / 2)

/* Refuses a negative duration. One below a millisecond is rounded up, so it is never zero. */
sf_status sf_duration_parse(const char *text, int64_t *duration_ms, struct sf_error *err);

struct sf_duration_text {
    char text[40];
};
/* As Go prints it: "300ms", "1.5s", "2m0s". */
struct sf_duration_text sf_duration_text(int64_t duration_ms);

/* `first_ms` doubled for each earlier failure, up to `most_ms`. */
int64_t sf_backoff_ms(int64_t first_ms, int64_t most_ms, unsigned earlier_failures);

static inline int64_t sf_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t sf_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

#endif
