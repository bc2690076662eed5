/* The API server refuses a field that it does not know, but takes any annotation. A policy that is
 * quietly ignored would apply what was meant to wait. Keys that resemble none of these are left
 * alone, since changing any annotation is a way to start a run. */
#include "workspace/annotations.h"

#include "base/alloc.h"
#include "base/edit_distance.h"
#include "base/json.h"
#include "base/text.h"

#include <ctype.h>

enum {
    MAX_SLIPS = 2
};

static const struct guard {
    const char *key;
    const char *field; /* that our own kind has instead */
} GUARDS[] = {
    {"shardfleet.io/apply-policy", "applyPolicy"},
    {"shardfleet.io/depends-on", "dependsOn"},
    {"shardfleet.io/retry-limit", "retryLimit"},
    {"shardfleet.io/require-state", "requireState"},
    {"shardfleet.io/after-cut-off", "afterCutOff"},
    {"shardfleet.io/timeout", "timeout"},
    {"shardfleet.io/drift-check-interval", "driftCheckInterval"},
    {"shardfleet.io/runner", "runner"},
    {"shardfleet.io/paused", NULL},
};

static const struct guard *guard_like(struct sf_arena *arena, const char *key)
{
    char *lower = sf_arena_strdup(arena, key);
    for (char *c = lower; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    for (size_t i = 0; i < SF_COUNT_OF(GUARDS); i++)
        if (sf_edit_distance(lower, GUARDS[i].key) <= MAX_SLIPS)
            return &GUARDS[i];
    return NULL;
}

static const char *find_among(struct sf_arena *arena, const sf_object *workspace, bool are_labels)
{
    const char *noun = are_labels ? "label" : "annotation";
    SF_EACH (entry, sf_get(workspace, are_labels ? "/metadata/labels" : "/metadata/annotations")) {
        const char *key = sf_json_string(arena, entry.key);
        const struct guard *guard = guard_like(arena, key);
        if (guard && guard->field && !sf_workspace_api_of(workspace)->provider)
            return sf_arena_format(
                arena, "the %s %s does nothing on this kind; remove it, and set spec.%s", noun, key,
                guard->field);
        if (guard && (are_labels || !sf_same(key, guard->key)))
            return sf_arena_format(arena,
                                   "the %s %s does nothing; remove it, and set the annotation %s",
                                   noun, key, guard->key);
    }
    return NULL;
}

const char *sf_find_misplaced_annotation(struct sf_arena *arena, const sf_object *workspace)
{
    const char *found = find_among(arena, workspace, false);
    return found ? found : find_among(arena, workspace, true);
}
