/* A token bucket. Pure. In any span of time it gives at most burst + rate x time tokens. */
#ifndef SF_KUBE_BUCKET_H
#define SF_KUBE_BUCKET_H

#include <shardfleet/common.h>

struct sf_bucket {
    double rate; /* tokens per second; above zero */
    double burst;
    double tokens;
    int64_t updated_us; /* may lie ahead: it then starts to fill at that time */
};

/* A burst below one token is raised to that. */
struct sf_bucket sf_bucket_full(double rate, double burst, int64_t now_us);
struct sf_bucket sf_bucket_empty(double rate, double burst, int64_t from_us);
/* Keeps what has gathered at the old rate, as far as it fits. */
void sf_bucket_resize(struct sf_bucket *bucket, double rate, double burst, int64_t now_us);

bool sf_bucket_take(struct sf_bucket *bucket, int64_t now_us);
/* The first millisecond in which the bucket is at least this full, from 0 to 1. */
int64_t sf_bucket_level_ms(const struct sf_bucket *bucket, double fraction);
/* The first millisecond in which sf_bucket_take() will succeed. It may be in the past. */
int64_t sf_bucket_ready_ms(const struct sf_bucket *bucket);

#endif
