#include "kube/bucket.h"

#include <criterion/criterion.h>

TestSuite(bucket, .timeout = 60);

static int take_all(struct sf_bucket *bucket, int64_t now_ms)
{
    int count = 0;
    while (sf_bucket_take(bucket, now_ms * 1000))
        count++;
    return count;
}

Test(bucket, gives_the_burst_and_then_the_rate)
{
    struct sf_bucket bucket = sf_bucket_full(50, 100, 0);
    int count = 0;
    for (int64_t now_ms = 0; now_ms <= 10000; now_ms++)
        count += take_all(&bucket, now_ms);
    cr_assert_eq(count, 100 + 50 * 10);
}

Test(bucket, saves_no_more_than_the_burst)
{
    struct sf_bucket bucket = sf_bucket_empty(50, 100, 0);
    cr_assert_eq(take_all(&bucket, 3600000), 100);
}

Test(bucket, says_exactly_when_the_next_token_comes)
{
    static const double rates[] = {0.001, 1.0 / 3, 7, 50, 333.3};
    for (int i = 0; i < 5; i++) {
        struct sf_bucket bucket = sf_bucket_empty(rates[i], 2, 0);
        for (int token = 0; token < 1000; token++) {
            int64_t ready_ms = sf_bucket_ready_ms(&bucket);
            cr_assert_eq(take_all(&bucket, ready_ms - 1), 0);
            cr_assert_eq(take_all(&bucket, ready_ms), 1);
        }
    }
}

Test(bucket, can_start_to_fill_later)
{
    struct sf_bucket bucket = sf_bucket_empty(10, 100, 5000000);
    cr_assert_eq(take_all(&bucket, 4000), 0);
    cr_assert_eq(sf_bucket_ready_ms(&bucket), 5100);
    cr_assert_eq(take_all(&bucket, 6000), 10);
}

Test(bucket, a_new_rate_does_not_reach_back)
{
    struct sf_bucket bucket = sf_bucket_empty(10, 100, 0);
    sf_bucket_resize(&bucket, 50, 100, 1000000);
    cr_assert_eq(take_all(&bucket, 2000), 60);
    sf_bucket_resize(&bucket, 50, 0.2, 9000000);
    cr_assert_eq(take_all(&bucket, 9000), 1);
}
