#include "workspace/schedule.h"

#include "base/duration.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/text.h"
#include "workspace/digest.h"
#include "workspace/spec.h"

#include <inttypes.h>
#include <string.h>

enum {
    DIGITS = 16,
    MAX_STRETCH_PERMILLE = 200,
};

/* The marks of a ring are in subdomains of ours. Its shard label may have any key. */
static bool is_placement(const char *key, sf_value value, const char *shard)
{
    return strstr(key, ".shardfleet.io/") || sf_string_is(value, shard) ||
           (strpbrk(shard, "=!(") && strstr(shard, key));
}

/* On Crossplane's kinds the first run writes it, with one of these values. */
static bool is_default_name(struct sf_arena *arena, const sf_object *workspace, const char *key,
                            sf_value value)
{
    return sf_same(key, SF_EXTERNAL_NAME_ANNOTATION) && sf_workspace_api_of(workspace)->provider &&
           (sf_string_is(value, sf_name(workspace)) ||
            sf_string_is(value, sf_arena_format(arena, "%s.%s", sf_namespace(workspace),
                                                sf_name(workspace))));
}

/* These are about one plan or one run, and ask for no other. */
static bool is_answer(const char *key)
{
    return sf_same(key, SF_APPROVE_ANNOTATION) || sf_same(key, SF_CANCEL_ANNOTATION);
}

static void add_entries(struct sf_arena *arena, struct sf_buf *text, const sf_object *workspace,
                        const char *path, const char *shard)
{
    SF_EACH (entry, sf_get(workspace, path)) {
        const char *key = sf_json_string(arena, entry.key);
        if (!is_placement(key, entry.value, shard) && !is_answer(key) &&
            !is_default_name(arena, workspace, key, entry.value))
            sf_buf_printf(text, "%s=%" PRIx64 "\n", key, sf_json_hash(entry.value));
    }
}

const char *sf_schedule_digest(struct sf_arena *arena, const sf_object *workspace,
                               const char *shard)
{
    struct sf_buf text = {0};
    sf_buf_printf(&text, "%s %" PRId64 "\n", sf_uid(workspace), sf_generation(workspace));
    add_entries(arena, &text, workspace, "/metadata/labels", shard);
    add_entries(arena, &text, workspace, "/metadata/annotations", shard);
    const char *digest = sf_short_sha256(arena, text.data, DIGITS);
    sf_buf_free(&text);
    return digest;
}

int64_t sf_schedule_wait_ms(const char *uid, int64_t interval_ms, int64_t elapsed_ms,
                            bool has_just_run)
{
    /* Workspaces that were created together drift apart. */
    int64_t stretch = (int64_t)(XXH3_64bits(uid, strlen(uid)) % MAX_STRETCH_PERMILLE);
    int64_t period_ms = interval_ms + interval_ms / 1000 * stretch;
    elapsed_ms = sf_max(elapsed_ms, 0); /* the recorder's clock may be ahead of ours */
    if (interval_ms >= SF_RECORDED_INTERVAL_MS)
        return sf_max(period_ms - elapsed_ms, 0);
    int64_t wait_ms = period_ms - elapsed_ms % period_ms;
    return has_just_run && wait_ms < interval_ms / 2 ? wait_ms + period_ms : wait_ms;
}
