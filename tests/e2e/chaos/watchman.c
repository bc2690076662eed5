#include "watchman.h"

#include "base/duration.h"
#include "support/e2e.h"

#include <stdlib.h>

enum {
    ASK_AFTER_MS = 4000,
    ASK_EVERY_MS = 2000,
};

struct ward {
    int64_t reconciled; /* the generation */
    int64_t since_ms;   /* it was last current, made progress, or was reported */
    int64_t asked_ms;
};

struct watchman {
    const struct fleet *fleet;
    int64_t bound_ms;
    int count, rounds, reports;
    int64_t longest_wait_ms;
    struct ward wards[];
};

struct watchman *watchman_new(const struct fleet *fleet, int count, int64_t bound_ms)
{
    struct watchman *watchman = test_alloc(sizeof *watchman + (size_t)count * sizeof(struct ward));
    *watchman = (struct watchman){fleet, bound_ms, count};
    for (int i = 0; i < count; i++)
        watchman->wards[i].since_ms = test_now_ms();
    return watchman;
}

static bool is_reported(const struct watchman *watchman, const char *name)
{
    struct run_result result =
        RUN(binary_path("shardfleet"), "explain", "widget", name, "-n", test_namespace(), "--ring",
            watchman->fleet->ring->name, "-o", "json");
    return text_contains(text_replace(result.out, " ", ""), "\"unserved\":true") ||
           text_contains(result.out, "reconcile");
}

static const char *look_at(struct watchman *watchman, sf_value widget)
{
    const char *name = json_text(widget, "/metadata/name");
    int index = (int)strtol(name + 1, NULL, 10);
    struct ward *ward = &watchman->wards[index];
    int64_t reconciled = sf_to_int(sf_at(widget, "/status/observedGeneration"), 0);
    bool current = reconciled == sf_to_int(sf_at(widget, "/metadata/generation"), 0);
    int64_t now_ms = test_now_ms();
    if (current || reconciled > ward->reconciled)
        ward->since_ms = now_ms;
    ward->reconciled = reconciled;
    if (current && (watchman->rounds + index) % 4 == 0)
        api_merge_patch(textf(WIDGETS "/%s", test_namespace(), name),
                        jsonf("{'spec':{'round':%d}}", watchman->rounds));

    int64_t waited_ms = now_ms - ward->since_ms;
    if (waited_ms < ASK_AFTER_MS || now_ms < ward->asked_ms + ASK_EVERY_MS)
        return NULL;
    ward->asked_ms = now_ms;
    if (is_reported(watchman, name)) {
        watchman->reports++;
        ward->since_ms = test_now_ms();
        return NULL;
    }
    watchman->longest_wait_ms = sf_max(watchman->longest_wait_ms, waited_ms);
    return waited_ms > watchman->bound_ms
               ? textf("%s has had no worker for %d ms, and nothing says so", name, (int)waited_ms)
               : NULL;
}

const char *watchman_round(struct watchman *watchman)
{
    watchman->rounds++;
    SF_EACH (widget, sf_member(api_get(WIDGETS, test_namespace()).json, "items")) {
        const char *finding = look_at(watchman, widget.value);
        if (finding)
            return finding;
    }
    return NULL;
}

int watchman_reports(const struct watchman *watchman)
{
    return watchman->reports;
}

int64_t watchman_longest_wait_ms(const struct watchman *watchman)
{
    return watchman->longest_wait_ms;
}
