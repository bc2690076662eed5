#include "kube/work.h"

#include "base/duration.h"

static bool always(void *user)
{
    (void)user;
    return true;
}

static int64_t for_ever(void *user)
{
    (void)user;
    return SF_NEVER;
}

static void ignore_doubt(void *user, const struct sf_resource *main, const char *key)
{
    (void)user, (void)main, (void)key;
}

const struct sf_overseer sf_no_overseer = {
    .in_term = always, .safe_until_ms = for_ever, .in_doubt = ignore_doubt};
