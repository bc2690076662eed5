#include "controller/fetch.h"

#include "base/arena.h"
#include "base/hash.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/client.h"
#include "kube/object.h"

struct overtaken {
    UT_hash_handle hh;
    char key[];
};

struct sf_fetch {
    struct sf_fetch_options options;
    struct sf_arena arena;
    const char **places; /* the namespaces that are still to be read; "" is all of them */
    size_t place_count;
    struct sf_timer next_step;
    struct sf_kube_call *call;
    const sf_object **found;
    size_t count;
    struct overtaken *overtaken;
};

/* The server refuses to look for a name that no object can have. */
static bool could_exist(const char *name)
{
    return !name || (*name && !strpbrk(name, "/%") && !sf_same(name, ".") && !sf_same(name, ".."));
}

static void choose_places(struct sf_fetch *fetch)
{
    const char *wanted = fetch->options.interest->filter.namespace_name;
    struct sf_strings watched = fetch->options.context->namespaces;
    if (!fetch->options.resource->namespaced || !watched.count) {
        SF_PUSH(fetch->places, fetch->place_count, wanted);
        return;
    }
    for (size_t i = 0; i < watched.count; i++) {
        const char *each = watched.items[i];
        if (!*wanted || !*each || sf_same(each, wanted))
            SF_PUSH(fetch->places, fetch->place_count, *wanted ? wanted : each);
    }
}

static const char *name_selector(struct sf_arena *arena, const char *name)
{
    struct sf_buf text = {0};
    sf_buf_printf(&text, "metadata.name=");
    for (const char *c = name; *c; c++)
        sf_buf_printf(&text, "%s%c", strchr("\\,=", *c) ? "\\" : "", *c);
    return sf_arena_keep(arena, text.data, free);
}

static void finish(struct sf_fetch *fetch)
{
    size_t kept = 0;
    for (size_t i = 0; i < fetch->count; i++) {
        struct overtaken *overtaken;
        HASH_FIND_STR(fetch->overtaken, sf_object_key(fetch->found[i]), overtaken);
        if (overtaken)
            sf_object_unref(fetch->found[i]);
        else
            fetch->found[kept++] = fetch->found[i];
    }
    fetch->count = kept;
    fetch->options.done(fetch->options.user, fetch->options.interest,
                        (sf_objects){fetch->found, kept}, NULL);
}

static void on_item(void *user, const sf_object *item)
{
    struct sf_fetch *fetch = user;
    SF_PUSH(fetch->found, fetch->count, sf_object_ref(item));
}

static void on_read(void *user, const struct sf_kube_reply *reply)
{
    struct sf_fetch *fetch = user;
    fetch->call = NULL;
    if (reply->status == SF_OK) {
        sf_timer_after(&fetch->next_step, 0);
        return;
    }
    struct sf_error err;
    sf_fail(&err, reply->status, "%s", reply->message);
    fetch->options.done(fetch->options.user, fetch->options.interest, (sf_objects){0}, &err);
}

static void step(void *user)
{
    struct sf_fetch *fetch = user;
    if (!fetch->place_count) {
        finish(fetch);
        return;
    }
    const struct sf_filter *filter = &fetch->options.interest->filter;
    struct sf_kube_request request = {
        .resource = fetch->options.resource,
        .namespace_name = fetch->places[--fetch->place_count],
        .label_selector = sf_selector_text(filter->selector),
        .field_selector = filter->name ? name_selector(&fetch->arena, filter->name) : NULL,
        .lane = SF_LANE_URGENT,
        .tenant = fetch->options.tenant,
        .done = on_read,
        .user = fetch,
    };
    fetch->call = sf_kube_list(fetch->options.context->kube, &request, on_item);
}

struct sf_fetch *sf_fetch_start(const struct sf_fetch_options *options)
{
    struct sf_fetch *fetch = SF_NEW(struct sf_fetch);
    fetch->options = *options;
    fetch->options.tenant = sf_arena_strdup(&fetch->arena, options->tenant);
    if (could_exist(options->interest->filter.name))
        choose_places(fetch);
    sf_timer_init(&fetch->next_step, options->context->loop, step, fetch);
    sf_timer_after(&fetch->next_step, 0);
    return fetch;
}

void sf_fetch_overtake(struct sf_fetch *fetch, const char *key)
{
    struct overtaken *overtaken;
    HASH_FIND_STR(fetch->overtaken, key, overtaken);
    if (!overtaken) {
        overtaken = SF_NEW_NAMED(struct overtaken, key, key);
        HASH_ADD_STR(fetch->overtaken, key, overtaken);
    }
}

void sf_fetch_free(struct sf_fetch *fetch)
{
    if (!fetch)
        return;
    sf_timer_stop(&fetch->next_step);
    sf_kube_cancel(fetch->call);
    for (size_t i = 0; i < fetch->count; i++)
        sf_object_unref(fetch->found[i]);
    free((void *)fetch->found);
    free((void *)fetch->places);
    SF_HASH_FREE_ALL(fetch->overtaken, free);
    sf_arena_clear(&fetch->arena);
    free(fetch);
}
