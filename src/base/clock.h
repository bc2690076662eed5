/* Time and randomness. Pure cores take both as arguments and do not include this header. */
#ifndef SF_BASE_CLOCK_H
#define SF_BASE_CLOCK_H

#include "base/duration.h"

/* Monotonic, and counting the time that the machine was suspended, so a term cannot outlast it. */
int64_t sf_now_ms(void);
int64_t sf_now_us(void);
/* Microseconds since 1970. For showing to people, never for deciding. */
int64_t sf_wall_us(void);

struct sf_timestamp {
    char text[48];
};
/* RFC 3339 in UTC: to the second, or with exactly six fractional digits as a Lease has. */
struct sf_timestamp sf_timestamp(int64_t wall_us);
struct sf_timestamp sf_micro_timestamp(int64_t wall_us);
/* Reads RFC 3339, with any offset and fraction. */
bool sf_timestamp_parse(const char *text, int64_t *wall_us);

/* From the kernel, so fit for secrets. */
uint64_t sf_random(void);
/* Between `duration_ms` and that plus `fraction` of it. */
int64_t sf_jitter_ms(int64_t duration_ms, double fraction);

#endif
