#include "controller/shortlist.h"

#include "base/alloc.h"

enum {
    SAMPLE_PERIOD_US = 250 * 1000
};
/* Or objects of one cost would push each other out at every reconcile. */
#define ENTRY_MARGIN 1.1

static struct sf_shortlisted *cheapest(struct sf_shortlist *list)
{
    struct sf_shortlisted *least = list->places;
    for (size_t i = 1; i < SF_SHORTLIST_COSTLIEST; i++) {
        if (list->places[i].load < least->load)
            least = &list->places[i];
    }
    return least;
}

static struct sf_shortlisted *find_costly(struct sf_shortlist *list, uint64_t id)
{
    for (size_t i = 0; i < SF_SHORTLIST_COSTLIEST; i++) {
        if (list->places[i].id == id)
            return &list->places[i];
    }
    return NULL;
}

static void replace(struct sf_shortlisted *place, uint64_t id, const char *key, double load)
{
    free(place->key);
    *place = (struct sf_shortlisted){id, load, sf_strdup(key)};
}

void sf_shortlist_offer(struct sf_shortlist *list, uint64_t id, const char *key, double load,
                        int64_t now_us)
{
    bool is_costly = load > list->entry_load;
    if (!is_costly && (load <= 0 || now_us < list->next_sample_us))
        return;
    struct sf_shortlisted *place = find_costly(list, id);
    if (place) {
        place->load = load;
    } else if (is_costly) {
        replace(cheapest(list), id, key, load);
        list->entry_load = cheapest(list)->load * ENTRY_MARGIN;
    } else {
        size_t turn = list->samples_taken++ % SF_SHORTLIST_SAMPLES;
        replace(&list->places[SF_SHORTLIST_COSTLIEST + turn], id, key, load);
        list->next_sample_us = now_us + SAMPLE_PERIOD_US;
    }
}

void sf_shortlist_refresh(struct sf_shortlist *list, struct sf_costs *costs, int64_t now_us)
{
    for (size_t i = 0; i < SF_SHORTLIST_SIZE; i++) {
        struct sf_shortlisted *place = &list->places[i];
        place->load = place->key ? sf_costs_get(costs, place->id, now_us).load : 0;
        if (place->load <= 0)
            replace(place, 0, NULL, 0);
    }
    list->entry_load = cheapest(list)->load * ENTRY_MARGIN;
}

void sf_shortlist_clear(struct sf_shortlist *list)
{
    for (size_t i = 0; i < SF_SHORTLIST_SIZE; i++)
        free(list->places[i].key);
    *list = (struct sf_shortlist){0};
}
