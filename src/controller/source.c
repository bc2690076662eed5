#include "controller/source.h"

#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"

/* The first watch follows the first list at once, so a refusal this soon is part of start-up. */
enum {
    START_UP_MS = 2000
};

struct listener {
    void (*changed)(void *user, const struct sf_change *change);
    void *user;
};

struct confirmation {
    struct sf_sources *sources;
    size_t waiting;
    struct sf_timer opening; /* counts as one more to wait for, so that none also calls back */
    sf_callback confirmed;
    void *user;
    struct confirmation *prev, *next;
};

/* What one confirmation awaits from one source. */
struct awaited_read {
    struct sf_source *source;
    struct confirmation *confirmation; /* NULL once it has stopped waiting */
    bool is_first_list;
    struct awaited_read *prev, *next;
};

struct sf_source {
    struct sf_sources *sources;
    const struct sf_resource *resource;
    const char *selector;
    bool owned; /* a controller owns it */
    struct listener *listeners;
    size_t listener_count;

    struct sf_informer *informer;
    int64_t synced_at_ms; /* SF_NEVER until then */
    sf_status logged_failure;
    struct awaited_read *reads;
    int64_t reads_failing_since_ms; /* 0 unless they are, which they can beside an open watch */
    struct sf_error read_failure;
    struct sf_source *next;
};

struct sf_sources {
    struct sf_sources_options options;
    struct sf_source *all;
    bool started;
    struct confirmation *confirmations;
};

/* Confirmations */

static void free_confirmation(struct confirmation *confirmation)
{
    DL_DELETE(confirmation->sources->confirmations, confirmation);
    sf_timer_stop(&confirmation->opening);
    free(confirmation);
}

static void count_down(void *user)
{
    struct confirmation *confirmation = user;
    if (!confirmation || --confirmation->waiting > 0)
        return;
    confirmation->confirmed(confirmation->user);
    free_confirmation(confirmation);
}

static void stop_awaiting(struct awaited_read *read)
{
    struct confirmation *confirmation = read->confirmation;
    read->confirmation = NULL;
    count_down(confirmation);
}

static void on_read(void *user)
{
    struct awaited_read *read = user;
    read->source->reads_failing_since_ms = 0;
    stop_awaiting(read);
    DL_DELETE(read->source->reads, read);
    free(read);
}

void sf_sources_confirm(struct sf_sources *sources, struct sf_source *const *wanted, size_t count,
                        sf_callback confirmed, void *user)
{
    bool by_first_lists = !sources->started;
    sf_sources_start(sources);
    struct confirmation *confirmation = SF_NEW(struct confirmation);
    *confirmation = (struct confirmation){
        .sources = sources, .waiting = count + 1, .confirmed = confirmed, .user = user};
    sf_timer_init(&confirmation->opening, sf_kube_loop(sources->options.kube), count_down,
                  confirmation);
    sf_timer_after(&confirmation->opening, 0);
    DL_APPEND(sources->confirmations, confirmation);
    for (size_t i = 0; i < count; i++) {
        struct awaited_read *read = SF_NEW(struct awaited_read);
        *read = (struct awaited_read){wanted[i], confirmation, by_first_lists};
        DL_APPEND(wanted[i]->reads, read);
        if (!by_first_lists)
            sf_informer_confirm(wanted[i]->informer, on_read, read);
    }
}

/* What the informers say */

static void on_changed(void *user, const struct sf_change *change)
{
    const struct sf_source *source = user;
    for (size_t i = 0; i < source->listener_count; i++)
        source->listeners[i].changed(source->listeners[i].user, change);
}

static void on_synced(void *user)
{
    struct sf_source *source = user;
    if (source->synced_at_ms != SF_NEVER)
        return;
    source->synced_at_ms = sf_now_ms();
    SF_INFO("cache synced", "resource", source->resource->plural, "selector",
            *source->selector ? source->selector : NULL, "objects",
            sf_decimal((int64_t)sf_informer_count(source->informer)).text);
    if (source->reads && source->reads->is_first_list)
        on_read(source->reads);
}

/* An empty cache of a resource that has been removed is right, and holds up nothing else. */
static bool is_rightly_empty(const struct sf_source *source, const struct sf_error *err)
{
    return err->code == SF_ENOTINSTALLED && !sf_informer_count(source->informer);
}

static void on_failed(void *user, const struct sf_error *err)
{
    struct sf_source *source = user;
    const struct sf_sources_options *options = &source->sources->options;
    bool refused = err->code == SF_EFORBIDDEN || err->code == SF_EUNAUTHORIZED;
    if (refused && options->refused && sf_now_ms() < source->synced_at_ms + START_UP_MS) {
        options->refused(options->user, err);
        return;
    }
    SF_LOG(err->code == source->logged_failure ? SF_LOG_DEBUG : SF_LOG_WARN,
           "watch interrupted; trying again", "resource", source->resource->plural, "error",
           err->message);
    source->logged_failure = err->code;
    source->read_failure = *err;
    if (source->reads && !source->reads_failing_since_ms)
        source->reads_failing_since_ms = sf_now_ms();
    if (!is_rightly_empty(source, err))
        return;
    const struct awaited_read *last = source->reads ? source->reads->prev : NULL;
    for (struct awaited_read *read = source->reads; read; read = read == last ? NULL : read->next)
        stop_awaiting(read);
}

struct sf_cache_health sf_source_check(struct sf_source *source)
{
    if (!source->informer)
        return (struct sf_cache_health){SF_CACHE_LOADING};
    struct sf_cache_health health = sf_informer_health(source->informer);
    if (health.state != SF_CACHE_FAILING && source->reads_failing_since_ms)
        health = (struct sf_cache_health){SF_CACHE_FAILING, source->reads_failing_since_ms,
                                          &source->read_failure};
    if (health.state != SF_CACHE_FAILING) {
        source->logged_failure = SF_OK;
        return health;
    }
    sf_informer_hurry(source->informer);
    return is_rightly_empty(source, health.why) ? (struct sf_cache_health){0} : health;
}

/* Life */

struct sf_sources *sf_sources_new(const struct sf_sources_options *options)
{
    struct sf_sources *sources = SF_NEW(struct sf_sources);
    sources->options = *options;
    return sources;
}

static const char *selector_of(const struct sf_sources *sources, const struct sf_watch *watch)
{
    if (watch->relation == SF_RELATION_WATCHES)
        return sf_selector_text(watch->selector);
    return watch->controller->options.singleton ? "" : sf_selector_text(sources->options.selector);
}

struct sf_source *sf_source_for(struct sf_sources *sources, const struct sf_watch *watch)
{
    const char *selector = selector_of(sources, watch);
    struct sf_source *source = sources->all;
    while (source && !(source->resource == watch->resource && sf_same(source->selector, selector)))
        source = source->next;
    if (!source) {
        source = SF_NEW(struct sf_source);
        *source = (struct sf_source){.sources = sources,
                                     .resource = watch->resource,
                                     .selector = selector,
                                     .synced_at_ms = SF_NEVER};
        LL_APPEND(sources->all, source);
    }
    source->owned |= watch->relation == SF_RELATION_OWNS;
    return source;
}

void sf_source_listen(struct sf_source *source,
                      void (*changed)(void *user, const struct sf_change *change), void *user)
{
    SF_PUSH(source->listeners, source->listener_count, (struct listener){changed, user});
}

void sf_sources_start(struct sf_sources *sources)
{
    if (sources->started)
        return;
    sources->started = true;
    struct sf_strings namespaces = sources->options.namespaces;
    for (struct sf_source *source = sources->all; source; source = source->next) {
        struct sf_informer_options options = {
            .resource = source->resource,
            .namespaces = namespaces.items,
            .namespace_count = source->resource->namespaced ? namespaces.count : 0,
            .label_selector = source->selector,
            .index_by_owner = source->owned,
            .changed = on_changed,
            .synced = on_synced,
            .failed = on_failed,
            .user = source,
        };
        source->informer = sf_informer_start(sources->options.kube, &options);
    }
}

static void free_source(struct sf_source *source)
{
    sf_informer_free(source->informer);
    struct awaited_read *read, *after;
    DL_FOREACH_SAFE (source->reads, read, after)
        free(read);
    free(source->listeners);
    free(source);
}

void sf_sources_free(struct sf_sources *sources)
{
    if (!sources)
        return;
    struct sf_source *source, *next;
    LL_FOREACH_SAFE (sources->all, source, next)
        free_source(source);
    struct confirmation *confirmation, *after;
    DL_FOREACH_SAFE (sources->confirmations, confirmation, after)
        free_confirmation(confirmation);
    free(sources);
}

/* Reading */

bool sf_sources_have_synced(const struct sf_sources *sources)
{
    const struct sf_source *source = sources->all;
    while (source && source->synced_at_ms != SF_NEVER)
        source = source->next;
    return !source;
}

void sf_sources_offer(struct sf_sources *sources, const struct sf_resource *resource,
                      const sf_object *object)
{
    for (struct sf_source *source = sources->all; source; source = source->next) {
        /* A background task may save before the caches start. Their lists will show it. */
        if (source->resource == resource && source->informer)
            sf_informer_offer(source->informer, object);
    }
}

struct sf_informer *sf_source_cache(const struct sf_source *source)
{
    return source->informer;
}

const sf_object *sf_controller_get(const sf_controller *controller, const char *key)
{
    return sf_informer_get(controller->inputs[0]->source->informer, key);
}
