#include "watchman.h"

#include "base/duration.h"
#include "support/e2e.h"

#include <stdlib.h>
#include <string.h>

enum {
    ASK_AFTER_MS = 6000,
    LONGEST_ROUND_MS = 2000,
};

struct ward {
    int64_t reconciled; /* the generation */
    int64_t since_ms;   /* it was last current, made progress, or was reported */
};

struct watchman {
    const struct fleet *fleet;
    int64_t bound_ms;
    int count, rounds, reports;
    int64_t longest_wait_ms;
    int64_t round_ms;    /* when the last one began */
    struct proc *status; /* while it is being asked, which can take a Lease's duration */
    struct ward wards[];
};

struct watchman *watchman_new(const struct fleet *fleet, int count, int64_t bound_ms)
{
    struct watchman *watchman = test_alloc(sizeof *watchman + (size_t)count * sizeof(struct ward));
    *watchman = (struct watchman){fleet, bound_ms, count, .round_ms = test_now_ms()};
    for (int i = 0; i < count; i++)
        watchman->wards[i].since_ms = test_now_ms();
    return watchman;
}

static int index_of(const char *name)
{
    return (int)strtol(name + 1, NULL, 10);
}

static void ask(struct watchman *watchman)
{
    watchman->status =
        proc_start(&(struct proc_options){.argv = ARGV(binary_path("shardfleet"), "status",
                                                       watchman->fleet->ring->name, "-o", "json"),
                                          .any_exit = true});
}

static void take_answer(struct watchman *watchman)
{
    bool alarmed = proc_wait(watchman->status) == 1;
    const char *log = proc_log(watchman->status);
    watchman->status = NULL;
    const char *json = alarmed ? strchr(log, '{') : NULL;
    const char *end = json ? strrchr(json, '}') : NULL;
    sf_value answer = end ? sf_parse(json, (size_t)(end - json) + 1) : (sf_value){0};
    SF_EACH (object, sf_at(answer, "/rings/0/unserved")) {
        watchman->wards[index_of(json_text(object.value, "/name"))].since_ms = test_now_ms();
        watchman->reports++;
    }
}

static const char *look_at(struct watchman *watchman, sf_value widget)
{
    const char *name = json_text(widget, "/metadata/name");
    int index = index_of(name);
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
    if (waited_ms >= ASK_AFTER_MS && !watchman->status)
        ask(watchman);
    watchman->longest_wait_ms = sf_max(watchman->longest_wait_ms, waited_ms);
    return waited_ms > watchman->bound_ms
               ? textf("%s has had no worker for %d ms, and nothing says so", name, (int)waited_ms)
               : NULL;
}

const char *watchman_round(struct watchman *watchman)
{
    /* Nobody can ask or tell while the API server restarts, so that time does not count. */
    int64_t absent_ms = test_now_ms() - watchman->round_ms - LONGEST_ROUND_MS;
    for (int i = 0; i < watchman->count && absent_ms > 0; i++)
        watchman->wards[i].since_ms += absent_ms;
    watchman->round_ms = test_now_ms();
    watchman->rounds++;
    if (watchman->status && !proc_running(watchman->status))
        take_answer(watchman);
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
