#include "controller/load_digest.h"

#include "base/duration.h"

enum {
    /* For people. */
    SHOWN_TENANTS = 10,
    SHOWN_OBJECTS = 10,
    /* For the balancer. */
    BACKLOGGED_TENANTS = 6,
    COSTLY_OBJECTS = 32,
    SAMPLE_OBJECTS = 8,
    QUEUED_OBJECTS = 48,
};
#define LEAST_SHOWN_LOAD 1e-5

struct candidate {
    struct sf_object_load object;
    const char *resource;
    unsigned mentions; /* a bit for each sf_mention */
};

struct digest {
    const struct sf_digest_options *options;
    size_t controller; /* whose meter is being read */
    struct sf_tenant_load *tenants;
    size_t tenant_count;
    struct candidate *candidates;
    size_t candidate_count;
};

/* Tenants */

static void add_tenant(void *user, const struct sf_tenant_load *tenant)
{
    struct digest *digest = user;
    if (tenant->queued || tenant->busy + tenant->load >= LEAST_SHOWN_LOAD)
        SF_PUSH(digest->tenants, digest->tenant_count, *tenant);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct sf_tenant_load *)a)->name,
                  ((const struct sf_tenant_load *)b)->name);
}

static void merge_tenants(struct digest *digest)
{
    qsort(digest->tenants, digest->tenant_count, sizeof *digest->tenants, by_name);
    struct sf_tenant_load *last = digest->tenants;
    for (size_t i = 1; i < digest->tenant_count; i++) {
        const struct sf_tenant_load *next = &digest->tenants[i];
        if (by_name(last, next) != 0) {
            *++last = *next;
            continue;
        }
        last->busy += next->busy;
        last->load += next->load;
        last->queued += next->queued;
        last->backlog_ms += next->backlog_ms;
        last->capped = last->capped || next->capped;
    }
    digest->tenant_count = (size_t)(last - digest->tenants) + 1;
}

static double queued_of(const struct sf_tenant_load *tenant)
{
    return (double)tenant->queued;
}

/* Moves up to `most` tenants into the figures, those with the greatest measure above zero. */
static void choose_tenants(struct digest *digest, struct sf_load_figures *figures, size_t most,
                           double (*measure)(const struct sf_tenant_load *))
{
    for (; most && digest->tenant_count; most--) {
        struct sf_tenant_load *best = digest->tenants;
        for (size_t i = 1; i < digest->tenant_count; i++) {
            if (measure(&digest->tenants[i]) > measure(best))
                best = &digest->tenants[i];
        }
        if (measure(best) <= 0)
            return;
        figures->tenants[figures->tenant_count++] = *best;
        *best = digest->tenants[--digest->tenant_count];
    }
}

/* Objects */

static void add_object(void *user, const struct sf_object_load *object, enum sf_mention mention)
{
    struct digest *digest = user;
    struct candidate candidate = {
        *object, digest->options->controllers[digest->controller].resource, 1U << mention};
    candidate.object.controller = digest->controller;
    if (object->state != SF_OBJECT_IDLE || object->load >= LEAST_SHOWN_LOAD)
        SF_PUSH(digest->candidates, digest->candidate_count, candidate);
}

static int compare_objects(const struct candidate *a, const struct candidate *b)
{
    int order = strcmp(a->object.key, b->object.key);
    return order ? order : strcmp(a->resource, b->resource);
}

static int by_object_and_controller(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;
    int order = compare_objects(a, b);
    return order ? order : (int)a->object.controller - (int)b->object.controller;
}

static int by_falling_load(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;
    if (a->object.load != b->object.load)
        return a->object.load > b->object.load ? -1 : 1;
    return compare_objects(a, b);
}

/* Leaves each object once, with the load of every controller that has mentioned it. */
static void merge_objects(struct digest *digest)
{
    qsort(digest->candidates, digest->candidate_count, sizeof *digest->candidates,
          by_object_and_controller);
    struct candidate *last = digest->candidates;
    size_t counted = last->object.controller;
    for (size_t i = 1; i < digest->candidate_count; i++) {
        struct candidate next = digest->candidates[i];
        if (compare_objects(last, &next) != 0) {
            *++last = next;
        } else if (next.object.controller != counted) {
            double load = last->object.load + next.object.load;
            if (next.object.state > last->object.state)
                last->object = next.object;
            last->object.load = load;
        } else if (next.object.controller == last->object.controller) {
            last->object.behind = sf_min(last->object.behind, next.object.behind);
        }
        last->mentions |= next.mentions;
        counted = next.object.controller;
    }
    digest->candidate_count = (size_t)(last - digest->candidates) + 1;
    qsort(digest->candidates, digest->candidate_count, sizeof *digest->candidates, by_falling_load);
}

/* `places` has what is left for each kind of mention. */
static bool take_a_place(const struct candidate *candidate, size_t places[SF_MENTION_QUEUED + 1])
{
    for (unsigned mention = 0; mention <= SF_MENTION_QUEUED; mention++) {
        if (candidate->mentions & 1U << mention && places[mention]) {
            places[mention]--;
            return true;
        }
    }
    return false;
}

static void choose_objects(const struct digest *digest, struct sf_load_figures *figures)
{
    const struct sf_digest_options *options = digest->options;
    size_t places[] = {[SF_MENTION_COSTLY] = COSTLY_OBJECTS,
                       [SF_MENTION_SAMPLE] = SAMPLE_OBJECTS,
                       [SF_MENTION_QUEUED] = QUEUED_OBJECTS};
    for (size_t i = 0; i < digest->candidate_count && (i < SHOWN_OBJECTS || options->for_moves);
         i++) {
        struct sf_object_load object = digest->candidates[i].object;
        object.fixed = options->is_fixed(options->user, object.controller, object.key);
        if ((!object.fixed && take_a_place(&digest->candidates[i], places)) || i < SHOWN_OBJECTS)
            figures->objects[figures->object_count++] = object;
    }
}

struct sf_load_figures sf_load_digest(const struct sf_digest_options *options,
                                      struct sf_arena *arena, int64_t now_us)
{
    size_t count = options->controller_count;
    struct digest digest = {options};
    struct sf_meter_listener listener = {add_tenant, add_object,
                                         options->for_moves ? QUEUED_OBJECTS : 0, &digest};
    struct sf_load_figures figures = {
        .controllers = sf_arena_alloc(arena, count + 1, sizeof *figures.controllers),
        .controller_count = count,
    };
    for (; digest.controller < count; digest.controller++) {
        const struct sf_metered_controller *each = &options->controllers[digest.controller];
        struct sf_controller_load *load = &figures.controllers[digest.controller];
        *load = sf_meter_read(each->meter, &listener, now_us);
        load->name = each->name;
        load->resource = each->resource;
        figures.span_ms = sf_meter_span_ms(each->meter, now_us);
    }

    if (count > 1 && digest.tenant_count)
        merge_tenants(&digest);
    figures.tenants =
        sf_arena_alloc(arena, SHOWN_TENANTS + BACKLOGGED_TENANTS, sizeof *figures.tenants);
    choose_tenants(&digest, &figures, SHOWN_TENANTS, sf_tenant_workers);
    choose_tenants(&digest, &figures, BACKLOGGED_TENANTS, queued_of);

    if (digest.candidate_count)
        merge_objects(&digest);
    figures.objects = sf_arena_alloc(arena, digest.candidate_count + 1, sizeof *figures.objects);
    choose_objects(&digest, &figures);
    free(digest.tenants);
    free(digest.candidates);
    return figures;
}
