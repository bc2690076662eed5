#include "shard/wrap/holdings.h"

#include "base/hash.h"
#include "base/json.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/object.h"

struct sf_confirmation {
    struct sf_holdings *holdings;
    size_t awaited; /* caches, and the timer that keeps the answer from coming at once */
    struct sf_timer later;
    void (*confirmed)(void *asker);
    void *asker;
    struct sf_confirmation *prev, *next;
};

static struct sf_holding *find(const struct sf_holdings *holdings, const char *group,
                               const char *plural)
{
    for (struct sf_holding *kind = holdings->kinds; kind < holdings->kinds + holdings->count;
         kind++) {
        if (sf_same(kind->name.plural, plural) && sf_same(kind->name.group, group))
            return kind;
    }
    return NULL;
}

const struct sf_holding *sf_holdings_find(const struct sf_holdings *holdings, const char *group,
                                          const char *plural)
{
    return find(holdings, group, plural);
}

const struct sf_holding *sf_holdings_of_owner(const struct sf_holdings *holdings,
                                              const sf_object *object)
{
    for (struct sf_holding *kind = holdings->kinds; kind < holdings->kinds + holdings->count;
         kind++) {
        if (kind->name.is_main && kind->resource &&
            sf_reference_is_to(sf_controller_owner(object), kind->resource))
            return kind;
    }
    return NULL;
}

const sf_object *sf_holdings_get_owner(const struct sf_holdings *holdings, const sf_object *object)
{
    const struct sf_holding *kind = sf_holdings_of_owner(holdings, object);
    sf_value reference = sf_controller_owner(object);
    char name[SF_KEY_CAPACITY], key[SF_KEY_CAPACITY];
    if (!kind || !sf_json_copy_string(sf_member(reference, "name"), name, sizeof name) ||
        !sf_make_key(key, kind->resource->namespaced ? sf_namespace(object) : "", name))
        return NULL;
    const sf_object *owner = sf_informer_get(kind->cache, key);
    if (owner && sf_string_is(sf_member(reference, "uid"), sf_uid(owner)))
        return owner;
    sf_object_unref(owner);
    return NULL;
}

const struct sf_resource *sf_holdings_resource(const struct sf_holdings *holdings,
                                               const struct sf_resource *main, size_t index)
{
    if (main)
        return find(holdings, main->group, main->plural)->owns[index];
    for (struct sf_holding *kind = holdings->kinds; kind < holdings->kinds + holdings->count;
         kind++) {
        if (kind->name.is_main && kind->resource && index-- == 0)
            return kind->resource;
    }
    return NULL;
}

/* Caches */

static void on_change(void *user, const struct sf_change *change)
{
    const struct sf_holding *kind = user;
    if (kind->name.is_main)
        kind->holdings->changed(kind->holdings->user, kind->resource, change);
}

void sf_holdings_start_caches(struct sf_holdings *holdings, const struct sf_holdings_watch *watch)
{
    holdings->changed = watch->changed;
    holdings->user = watch->user;
    for (struct sf_holding *kind = holdings->kinds; kind < holdings->kinds + holdings->count;
         kind++) {
        if (!kind->resource)
            continue;
        struct sf_informer_options options = {
            .resource = kind->resource,
            .namespaces = watch->namespaces.items,
            .namespace_count = kind->resource->namespaced ? watch->namespaces.count : 0,
            .label_selector = kind->name.is_main ? watch->selector : watch->hidden_selector,
            .metadata_only = true,
            .changed = on_change,
            .user = kind,
        };
        kind->cache = sf_informer_start(watch->kube, &options);
    }
}

static void forget_confirmation(struct sf_holdings *holdings, struct sf_confirmation *confirmation)
{
    DL_DELETE(holdings->confirmations, confirmation);
    sf_timer_stop(&confirmation->later);
    free(confirmation);
}

static void on_confirmed(void *user)
{
    struct sf_confirmation *confirmation = user;
    if (--confirmation->awaited)
        return;
    struct sf_confirmation ended = *confirmation;
    forget_confirmation(ended.holdings, confirmation);
    ended.confirmed(ended.asker);
}

/* The command's caches of children need no confirming: it fills them afresh after each batch. */
void sf_holdings_confirm(struct sf_holdings *holdings, struct sf_loop *loop,
                         const struct sf_resource *main, void (*confirmed)(void *), void *asker)
{
    struct sf_confirmation *confirmation = SF_NEW(struct sf_confirmation);
    *confirmation = (struct sf_confirmation){holdings, 1, .confirmed = confirmed, .asker = asker};
    DL_APPEND(holdings->confirmations, confirmation);
    sf_timer_init(&confirmation->later, loop, on_confirmed, confirmation);
    sf_timer_after(&confirmation->later, 0);
    for (struct sf_holding *kind = holdings->kinds; kind < holdings->kinds + holdings->count;
         kind++) {
        if (!main && kind->name.is_main && kind->cache) {
            confirmation->awaited++;
            sf_informer_confirm(kind->cache, on_confirmed, confirmation);
        }
    }
}

struct sf_cache_health sf_holdings_check(const struct sf_holdings *holdings)
{
    struct sf_cache_health worst = {0};
    for (struct sf_holding *kind = holdings->kinds; kind < holdings->kinds + holdings->count;
         kind++) {
        struct sf_cache_health health = kind->cache ? sf_informer_health(kind->cache) : worst;
        if (health.state == SF_CACHE_LOADING && worst.state == SF_CACHE_CURRENT)
            worst = health;
        if (!kind->cache || health.state != SF_CACHE_FAILING ||
            health.why->code == SF_ENOTINSTALLED)
            continue;
        sf_informer_hurry(kind->cache);
        if (worst.state != SF_CACHE_FAILING || health.since_ms < worst.since_ms)
            worst = health;
    }
    return worst;
}

/* Life */

static struct sf_holding *add_kind(struct sf_holdings *holdings,
                                   const struct sf_ring_resource *name,
                                   const struct sf_catalog *catalog)
{
    struct sf_holding *kind = find(holdings, name->group, name->plural);
    if (kind)
        return kind;
    const struct sf_resource *resource = sf_catalog_find(catalog, name);
    kind = &holdings->kinds[holdings->count++];
    *kind = (struct sf_holding){
        .name = {sf_arena_strdup(&holdings->arena, name->group),
                 sf_arena_strdup(&holdings->arena, name->plural), resource ? resource->kind : NULL},
        .resource = resource,
        .holdings = holdings,
    };
    return kind;
}

struct sf_holdings *sf_holdings_new(const struct sf_ring *ring, const struct sf_catalog *catalog)
{
    struct sf_holdings *holdings = SF_NEW(struct sf_holdings);
    size_t most = 1;
    for (size_t i = 0; i < ring->resource_count; i++)
        most += 1 + ring->resources[i].owns_count;
    holdings->kinds = sf_arena_alloc(&holdings->arena, most, sizeof *holdings->kinds);

    for (size_t i = 0; i < ring->resource_count; i++) {
        const struct sf_ring_resource *listed = &ring->resources[i];
        struct sf_holding *main = add_kind(holdings, listed, catalog);
        main->name.is_main = true;
        main->owns = sf_arena_alloc(&holdings->arena, listed->owns_count + 1, sizeof(void *));
        for (size_t j = 0, installed = 0; j < listed->owns_count; j++) {
            struct sf_holding *child = add_kind(holdings, &listed->owns[j], catalog);
            child->name.is_child = true;
            if (child->resource)
                main->owns[installed++] = child->resource;
        }
    }
    return holdings;
}

static bool is_same_kind(const struct sf_holding *a, const struct sf_holding *b)
{
    if (!b || a->resource != b->resource || a->name.is_main != b->name.is_main ||
        a->name.is_child != b->name.is_child)
        return false;
    size_t i = 0;
    while (a->owns && a->owns[i] && a->owns[i] == b->owns[i])
        i++;
    return !a->owns || a->owns[i] == b->owns[i];
}

bool sf_holdings_have_same_kinds(const struct sf_holdings *a, const struct sf_holdings *b)
{
    for (struct sf_holding *kind = a->kinds; kind < a->kinds + a->count; kind++) {
        if (!is_same_kind(kind, find(b, kind->name.group, kind->name.plural)))
            return false;
    }
    return a->count == b->count;
}

void sf_holdings_free(struct sf_holdings *holdings)
{
    if (!holdings)
        return;
    for (struct sf_holding *kind = holdings->kinds; kind < holdings->kinds + holdings->count;
         kind++)
        sf_informer_free(kind->cache);
    while (holdings->confirmations)
        forget_confirmation(holdings, holdings->confirmations);
    sf_arena_clear(&holdings->arena);
    free(holdings);
}
