#include "workspace/executor/lock_file.h"

#include "base/json.h"
#include "base/text.h"
#include "workspace/executor/hcl.h"

#include <stdlib.h>
#include <string.h>

struct provider {
    const char *address, *version, *constraints;
    const char *hashes; /* as "${[...]}" */
};

struct lock {
    struct provider *providers;
    size_t count;
};

static struct lock read_lock(struct sf_arena *arena, const char *text)
{
    sf_value outline = sf_hcl_outline(arena, text ? text : "");
    struct lock lock = {sf_arena_alloc(arena, sf_count(outline), sizeof(struct provider))};
    SF_EACH (block, outline) {
        sf_cursor entry = sf_each(sf_member(block.value, "provider"));
        if (!sf_next(&entry))
            continue;
        struct provider provider = {
            .address = sf_json_string(arena, entry.key),
            .version = sf_json_string(arena, sf_hcl_member(entry.value, "version")),
            .constraints = sf_json_string(arena, sf_hcl_member(entry.value, "constraints")),
            .hashes = sf_json_string(arena, sf_hcl_member(entry.value, "hashes")),
        };
        if (provider.address && provider.version)
            lock.providers[lock.count++] = provider;
    }
    return lock;
}

static const struct provider *find(struct lock lock, const char *address)
{
    for (size_t i = 0; i < lock.count; i++)
        if (sf_same(lock.providers[i].address, address))
            return &lock.providers[i];
    return NULL;
}

static void write_provider(struct sf_buf *out, const struct provider *provider)
{
    sf_buf_printf(out, "provider \"%s\" {\n  version = \"%s\"\n", provider->address,
                  provider->version);
    if (provider->constraints)
        sf_buf_printf(out, "  constraints = \"%s\"\n", provider->constraints);
    if (provider->hashes && sf_has_prefix(provider->hashes, "${["))
        sf_buf_printf(out, "  hashes = %.*s\n", (int)strlen(provider->hashes) - 3,
                      provider->hashes + 2);
    sf_buf_add_text(out, "}\n");
}

static const char *take(struct sf_arena *arena, struct sf_buf *text)
{
    return text->size ? sf_arena_keep(arena, sf_buf_take(text), free) : NULL;
}

const char *sf_lock_merge(struct sf_arena *arena, const char *first, const char *second)
{
    struct lock winners = read_lock(arena, first), others = read_lock(arena, second);
    struct sf_buf out = {0};
    for (size_t i = 0; i < winners.count; i++)
        write_provider(&out, &winners.providers[i]);
    for (size_t i = 0; i < others.count; i++)
        if (!find(winners, others.providers[i].address))
            write_provider(&out, &others.providers[i]);
    return take(arena, &out);
}

const char *sf_lock_without_hashes(struct sf_arena *arena, const char *text)
{
    struct lock lock = read_lock(arena, text);
    struct sf_buf out = {0};
    for (size_t i = 0; i < lock.count; i++) {
        lock.providers[i].hashes = NULL;
        write_provider(&out, &lock.providers[i]);
    }
    return take(arena, &out);
}

const char *sf_lock_without_outdated(struct sf_arena *arena, const char *text, const char *error)
{
    struct lock lock = read_lock(arena, text);
    struct sf_buf out = {0};
    for (size_t i = 0; i < lock.count; i++) {
        const struct provider *provider = &lock.providers[i];
        if (!strstr(error, sf_arena_format(arena, "locked provider %s %s does not match",
                                           provider->address, provider->version)))
            write_provider(&out, provider);
    }
    return take(arena, &out);
}

const char *sf_lock_changes(struct sf_arena *arena, const char *before, const char *after)
{
    struct lock was = read_lock(arena, before), is = read_lock(arena, after);
    struct sf_buf out = {0};
    for (size_t i = 0; i < is.count; i++) {
        const struct provider *now = &is.providers[i], *then = find(was, now->address);
        if (then && !sf_same(then->version, now->version))
            sf_buf_printf(&out, "%s%s from %s to %s", out.size ? ", " : "", now->address,
                          then->version, now->version);
    }
    return take(arena, &out);
}
