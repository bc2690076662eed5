#include "kube/bucket.h"

#include <math.h>

/* So that a sum of fractions which should be one token is not a hair short of it. */
static const double ROUNDING = 1e-9;
/* Keeps the arithmetic in range at an absurdly low rate. */
static const double LONGEST_WAIT_US = 1e15;

struct sf_bucket sf_bucket_empty(double rate, double burst, int64_t from_us)
{
    return (struct sf_bucket){.rate = rate, .burst = fmax(burst, 1), .updated_us = from_us};
}

struct sf_bucket sf_bucket_full(double rate, double burst, int64_t now_us)
{
    struct sf_bucket bucket = sf_bucket_empty(rate, burst, now_us);
    bucket.tokens = bucket.burst;
    return bucket;
}

static void fill(struct sf_bucket *bucket, int64_t now_us)
{
    if (now_us <= bucket->updated_us)
        return;
    double gathered = (double)(now_us - bucket->updated_us) * bucket->rate / 1e6;
    bucket->tokens = fmin(bucket->tokens + gathered, bucket->burst);
    bucket->updated_us = now_us;
}

void sf_bucket_resize(struct sf_bucket *bucket, double rate, double burst, int64_t now_us)
{
    fill(bucket, now_us);
    bucket->rate = rate;
    bucket->burst = fmax(burst, 1);
    bucket->tokens = fmin(bucket->tokens, bucket->burst);
}

bool sf_bucket_take(struct sf_bucket *bucket, int64_t now_us)
{
    fill(bucket, now_us);
    if (bucket->tokens < 1 - ROUNDING)
        return false;
    bucket->tokens -= 1;
    return true;
}

static int64_t holds_at_ms(const struct sf_bucket *bucket, double tokens)
{
    double missing = tokens - bucket->tokens;
    if (missing <= ROUNDING)
        return 0;
    double wait_us = fmin(ceil((missing - ROUNDING / 2) * 1e6 / bucket->rate), LONGEST_WAIT_US);
    return (bucket->updated_us + (int64_t)wait_us + 999) / 1000;
}

int64_t sf_bucket_level_ms(const struct sf_bucket *bucket, double fraction)
{
    return holds_at_ms(bucket, bucket->burst * fraction);
}

int64_t sf_bucket_ready_ms(const struct sf_bucket *bucket)
{
    return holds_at_ms(bucket, 1);
}
