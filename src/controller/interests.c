#include "controller/interests.h"

#include "base/arena.h"
#include "base/hash.h"
#include "kube/object.h"

#include <stdio.h>

struct sf_interest_entry {
    struct sf_interest interest;
    struct sf_interest_place *place;
    struct sf_interest_entry *prev, *next; /* in that place */
    bool was_unclaimed;                    /* ever since the last pruning */
    struct sf_arena arena;
    UT_hash_handle hh;
    char id[];
};

/* The interests with one namespace and one name, either of which may be "any". */
struct sf_interest_place {
    struct sf_interest_entry *entries;
    UT_hash_handle hh;
    char id[];
};

struct place_id {
    char text[SF_KEY_CAPACITY];
};

static struct place_id place_id(const char *namespace_name, const char *name)
{
    struct place_id id;
    snprintf(id.text, sizeof id.text, "%s%s%s", namespace_name, name ? "/" : "", name ? name : "");
    return id;
}

static struct sf_filter copy_filter(const struct sf_filter *filter, struct sf_arena *arena)
{
    struct sf_selector *selector;
    sf_selector_parse(sf_selector_text(filter->selector), &selector, NULL);
    return (struct sf_filter){sf_arena_strdup(arena, filter->namespace_name),
                              sf_arena_strdup(arena, filter->name),
                              sf_selector_keep(arena, selector), filter->orphans};
}

static struct sf_interest_place *place_for(struct sf_interests *interests, const char *id)
{
    struct sf_interest_place *place;
    HASH_FIND_STR(interests->by_place, id, place);
    if (!place) {
        place = SF_NEW_NAMED(struct sf_interest_place, id, id);
        HASH_ADD_STR(interests->by_place, id, place);
    }
    return place;
}

static struct sf_interest_entry *entry_for(struct sf_interests *interests,
                                           const struct sf_filter *filter)
{
    struct place_id place = place_id(filter->namespace_name, filter->name);
    char *id = sf_format("%s\n%s", sf_selector_text(filter->selector), place.text);
    struct sf_interest_entry *entry;
    HASH_FIND_STR(interests->by_filter, id, entry);
    if (!entry) {
        entry = SF_NEW_NAMED(struct sf_interest_entry, id, id);
        entry->interest.filter = copy_filter(filter, &entry->arena);
        entry->place = place_for(interests, place.text);
        DL_APPEND(entry->place->entries, entry);
        HASH_ADD_STR(interests->by_filter, id, entry);
    }
    free(id);
    return entry;
}

struct sf_interest_claim *sf_interests_claim(struct sf_interests *interests,
                                             const struct sf_filter *filter, const char *follower)
{
    struct sf_interest_entry *entry = entry_for(interests, filter);
    struct sf_interest_claim *claim = SF_NEW(struct sf_interest_claim);
    *claim = (struct sf_interest_claim){&entry->interest, follower};
    DL_APPEND(entry->interest.claims, claim);
    entry->was_unclaimed = false;
    return claim;
}

void sf_interest_claim_drop(struct sf_interest_claim *claim)
{
    DL_DELETE(claim->interest->claims, claim);
    free(claim);
}

void sf_interests_each(const struct sf_interests *interests, sf_interest_visitor *visit, void *user)
{
    for (struct sf_interest_entry *entry = interests->by_filter; entry; entry = entry->hh.next)
        visit(user, &entry->interest);
}

static void visit_place(const struct sf_interests *interests, struct place_id id,
                        sf_interest_visitor *visit, void *user)
{
    struct sf_interest_place *place;
    HASH_FIND_STR(interests->by_place, id.text, place);
    for (struct sf_interest_entry *each = place ? place->entries : NULL; each; each = each->next)
        visit(user, &each->interest);
}

void sf_interests_near(const struct sf_interests *interests, const sf_object *object,
                       sf_interest_visitor *visit, void *user)
{
    const char *namespaces[] = {"", sf_namespace(object)};
    for (size_t i = 0; i < (*sf_namespace(object) ? 2 : 1); i++) {
        visit_place(interests, place_id(namespaces[i], NULL), visit, user);
        visit_place(interests, place_id(namespaces[i], sf_name(object)), visit, user);
    }
}

static void free_entry(struct sf_interest_entry *entry)
{
    sf_arena_clear(&entry->arena);
    free(entry);
}

static void remove_entry(struct sf_interests *interests, struct sf_interest_entry *entry)
{
    struct sf_interest_place *place = entry->place;
    DL_DELETE(place->entries, entry);
    if (!place->entries) {
        HASH_DEL(interests->by_place, place);
        free(place);
    }
    HASH_DEL(interests->by_filter, entry);
    free_entry(entry);
}

bool sf_interests_prune(struct sf_interests *interests)
{
    bool has_pruned = false;
    struct sf_interest_entry *entry, *after;
    HASH_ITER (hh, interests->by_filter, entry, after) {
        if (entry->was_unclaimed && !entry->interest.fetch) {
            remove_entry(interests, entry);
            has_pruned = true;
        } else {
            entry->was_unclaimed = !entry->interest.claims;
        }
    }
    return has_pruned;
}

void sf_interests_free(struct sf_interests *interests)
{
    SF_HASH_FREE_ALL(interests->by_filter, free_entry);
    SF_HASH_FREE_ALL(interests->by_place, free);
}
