/* shardfleet top: each shard's load, and the costliest tenants and objects. All of it comes from
 * the Leases, so it costs the same however many objects the ring has. */
#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/liveness.h"
#include "cli/load_table.h"
#include "cli/overview.h"

#include <string.h>

enum {
    MOST_LISTED = 10, /* which is as many as each shard is sure to name */
    MOST_SHARDS_NAMED = 3,
};

struct settings {
    bool once;
};

static const struct sf_flag flags[] = {
    {"once", SF_FLAG_BOOL, offsetof(struct settings, once),
     .help = "Print once and exit, even on a terminal."},
    {0},
};

struct tenant {
    struct sf_tenant_load sum;
    const char **shards;
    size_t shard_count;
};

struct object {
    const struct sf_object_load *load;
    const char *resource;
    const char *shard;
};

struct ranking {
    struct sf_roster roster;
    struct sf_shard_news *news; /* one for each shard of the roster */
    size_t reporting;
    struct sf_controller_load total;
    struct tenant *tenants;
    size_t tenant_count;
    struct object *objects;
    size_t object_count;
};

static void add_tenant(struct ranking *ranking, const struct sf_tenant_load *part,
                       const char *shard)
{
    size_t at = 0;
    while (at < ranking->tenant_count && !sf_same(ranking->tenants[at].sum.name, part->name))
        at++;
    if (at == ranking->tenant_count)
        SF_PUSH(ranking->tenants, ranking->tenant_count, (struct tenant){{part->name}});
    struct tenant *tenant = &ranking->tenants[at];
    tenant->sum.busy += part->busy;
    tenant->sum.load += part->load;
    tenant->sum.queued += part->queued;
    tenant->sum.capped = tenant->sum.capped || part->capped;
    SF_PUSH(tenant->shards, tenant->shard_count, shard);
}

static void add_shard(struct ranking *ranking, const struct sf_load *load, const char *shard)
{
    const struct sf_load_figures *figures = &load->figures;
    ranking->reporting++;
    ranking->total.workers += load->total.workers;
    ranking->total.busy += load->total.busy;
    ranking->total.queued += load->total.queued;
    for (size_t i = 0; i < figures->tenant_count; i++)
        add_tenant(ranking, &figures->tenants[i], shard);
    for (size_t i = 0; i < figures->object_count; i++) {
        const struct sf_object_load *object = &figures->objects[i];
        if (object->load > 0 || object->state == SF_OBJECT_RUNNING)
            SF_PUSH(
                ranking->objects, ranking->object_count,
                (struct object){object, figures->controllers[object->controller].resource, shard});
    }
}

static int falling(double a, double b)
{
    return (a < b) - (a > b);
}

static int by_workers(const void *first, const void *second)
{
    const struct sf_tenant_load *a = &((const struct tenant *)first)->sum;
    const struct sf_tenant_load *b = &((const struct tenant *)second)->sum;
    int order = falling(sf_tenant_workers(a), sf_tenant_workers(b));
    return order ? order : strcmp(a->name, b->name);
}

static int by_load(const void *first, const void *second)
{
    const struct sf_object_load *a = ((const struct object *)first)->load;
    const struct sf_object_load *b = ((const struct object *)second)->load;
    int order = falling(a->load, b->load);
    return order ? order : strcmp(a->key, b->key);
}

/* Sorts an array that SF_PUSH() has made, and gives it to the arena. Returns how many to list. */
static size_t keep_first(void *items, size_t count, size_t size,
                         int (*compare)(const void *, const void *), struct sf_arena *arena)
{
    if (sf_arena_keep(arena, items, free))
        qsort(items, count, size, compare);
    return count < MOST_LISTED ? count : MOST_LISTED;
}

/* Returns false, with task->err set, if it could not look. */
static bool rank(struct sf_task *task, const sf_object *ring_object, bool patient,
                 struct ranking *ranking)
{
    struct sf_arena *arena = &task->arena;
    const struct sf_ring *ring = NULL;
    if (sf_snapshot_parse(ring_object, arena, &ring, &task->err) != SF_OK ||
        sf_liveness_check(task->console, ring, patient, arena, &ranking->roster, &task->err) !=
            SF_OK)
        return false;
    ranking->news = sf_arena_alloc(arena, ranking->roster.count + 1, sizeof *ranking->news);
    for (size_t i = 0; i < ranking->roster.count; i++) {
        const struct sf_shard *shard = &ranking->roster.shards[i];
        ranking->news[i] = sf_shard_news_read(task->console, ring, shard->name, arena);
        if (!sf_why_no_load(ring, shard, &ranking->news[i]))
            add_shard(ranking, &ranking->news[i].load, shard->name);
    }
    for (size_t i = 0; i < ranking->tenant_count; i++)
        sf_arena_keep(arena, (void *)ranking->tenants[i].shards, free);
    ranking->tenant_count = keep_first(ranking->tenants, ranking->tenant_count,
                                       sizeof *ranking->tenants, by_workers, arena);
    ranking->object_count = keep_first(ranking->objects, ranking->object_count,
                                       sizeof *ranking->objects, by_load, arena);
    return true;
}

/* For people */

static const char *or_dash(const char *text)
{
    return text[0] ? text : "-";
}

static const char *shards_text(struct sf_page *page, const struct tenant *tenant)
{
    if (tenant->shard_count > MOST_SHARDS_NAMED)
        return sf_page_count(page, tenant->shard_count, "shard");
    const char *text = tenant->shards[0];
    for (size_t i = 1; i < tenant->shard_count; i++)
        text = sf_arena_format(&page->arena, "%s, %s", text, tenant->shards[i]);
    return text;
}

static void show_tenants(struct sf_page *page, const struct ranking *ranking)
{
    sf_page_end_line(page);
    sf_page_headings(page, (const char *const[]){"TENANT", "BUSY", "LOAD", "QUEUED", "ON", NULL});
    for (size_t i = 0; i < ranking->tenant_count; i++) {
        const struct tenant *tenant = &ranking->tenants[i];
        sf_page_cell(page, SF_BOLD, "%s", or_dash(tenant->sum.name));
        sf_page_workers(page, tenant->sum.busy);
        sf_page_workers(page, tenant->sum.load);
        sf_page_number(page, (size_t)tenant->sum.queued);
        sf_page_cell(page, SF_PLAIN, "%s", shards_text(page, tenant));
        if (tenant->sum.capped)
            sf_page_cell(page, SF_WARNING, "at its cap");
        sf_page_end_row(page);
    }
    sf_page_end_table(page);
}

/* "namespace/name" or "name". */
static const char *name_in(const char *key)
{
    const char *slash = strchr(key, '/');
    return slash ? slash + 1 : key;
}

static const char *namespace_in(const char *key, struct sf_arena *arena)
{
    const char *slash = strchr(key, '/');
    return slash ? sf_arena_format(arena, "%.*s", (int)(slash - key), key) : "";
}

static void show_objects(struct sf_page *page, const struct ranking *ranking)
{
    sf_page_end_line(page);
    sf_page_headings(page, (const char *const[]){"NAMESPACE", "OBJECT", "SHARD", "LOAD",
                                                 "RECONCILE", "STATE", NULL});
    for (size_t i = 0; i < ranking->object_count; i++) {
        const struct object *object = &ranking->objects[i];
        const struct sf_object_load *load = object->load;
        sf_page_cell(page, SF_PLAIN, "%s", or_dash(namespace_in(load->key, &page->arena)));
        sf_page_cell(page, SF_BOLD, "%.*s/%s", (int)strcspn(object->resource, "."),
                     object->resource, name_in(load->key));
        sf_page_cell(page, SF_PLAIN, "%s", object->shard);
        if (load->measured_ms) {
            sf_page_workers(page, load->load);
            sf_page_time(page, load->cost_ms);
        } else {
            sf_page_figure(page, SF_DIM, "-");
            sf_page_figure(page, SF_DIM, "-");
        }
        sf_page_cell(page, SF_PLAIN, "%s", sf_object_state_name(load->state));
        sf_page_end_row(page);
    }
    sf_page_end_table(page);
}

static void show(struct sf_page *page, const struct ranking *ranking)
{
    const struct sf_roster *roster = &ranking->roster;
    const struct sf_controller_load *total = &ranking->total;
    sf_page_add(page, SF_BOLD, "Ring %s", roster->ring->name);
    sf_page_add(page, SF_PLAIN, ": %zu of %s live", sf_roster_count(roster, SF_SHARD_LIVE),
                sf_page_count(page, sf_roster_expected(roster), "shard"));
    if (ranking->reporting)
        sf_page_add(page, SF_PLAIN, ", %.1f of %s busy, %zu queued", total->busy,
                    sf_page_count(page, (size_t)total->workers, "worker"), (size_t)total->queued);
    sf_page_end_line(page);
    sf_load_table_show(page, roster, ranking->news);
    if (ranking->tenant_count)
        show_tenants(page, ranking);
    if (ranking->object_count)
        show_objects(page, ranking);
}

/* For programs */

static sf_value tenant_json(const struct tenant *tenant, struct sf_arena *arena)
{
    sf_doc *doc = sf_json_doc(arena);
    sf_set_string(doc, "/name", tenant->sum.name);
    sf_set_figure(doc, "/busy", tenant->sum.busy);
    sf_set_figure(doc, "/load", tenant->sum.load);
    sf_set_int(doc, "/queued", tenant->sum.queued);
    sf_set_bool(doc, "/capped", tenant->sum.capped);
    for (size_t i = 0; i < tenant->shard_count; i++)
        sf_set_string(doc, "/shards/-", tenant->shards[i]);
    return sf_doc_value(doc);
}

static sf_value object_json(const struct object *object, struct sf_arena *arena)
{
    const struct sf_object_load *load = object->load;
    const char *namespace_name = namespace_in(load->key, arena);
    sf_doc *doc = sf_json_doc(arena);
    sf_set_string(doc, "/resource", object->resource);
    sf_set_string(doc, "/namespace", namespace_name[0] ? namespace_name : NULL);
    sf_set_string(doc, "/name", name_in(load->key));
    sf_set_string(doc, "/tenant", load->tenant);
    sf_set_string(doc, "/shard", object->shard);
    sf_set_null(doc, "/load");
    sf_set_null(doc, "/reconcileSeconds");
    if (load->measured_ms) {
        sf_set_figure(doc, "/load", load->load);
        sf_set_figure(doc, "/reconcileSeconds", load->cost_ms / 1000);
    }
    sf_set_string(doc, "/state", sf_object_state_name(load->state));
    return sf_doc_value(doc);
}

static sf_value ring_json(const struct ranking *ranking, struct sf_arena *arena)
{
    const struct sf_roster *roster = &ranking->roster;
    sf_doc *doc = sf_json_doc(arena);
    sf_set_value(doc, "", SF_JSON("{\"name\":null,\"shards\":[],\"tenants\":[],\"objects\":[]}"));
    sf_set_string(doc, "/name", roster->ring->name);
    for (size_t i = 0; i < roster->count; i++) {
        sf_doc *shard = sf_json_doc(arena);
        sf_set_string(shard, "/name", roster->shards[i].name);
        sf_load_table_store(shard, roster->ring, &roster->shards[i], &ranking->news[i]);
        sf_set_value(doc, "/shards/-", sf_doc_value(shard));
    }
    for (size_t i = 0; i < ranking->tenant_count; i++)
        sf_set_value(doc, "/tenants/-", tenant_json(&ranking->tenants[i], arena));
    for (size_t i = 0; i < ranking->object_count; i++)
        sf_set_value(doc, "/objects/-", object_json(&ranking->objects[i], arena));
    return sf_doc_value(doc);
}

/* The command */

static int add_ring(struct sf_task *task, const sf_object *ring, bool patient, sf_doc *doc)
{
    struct ranking ranking = {0};
    if (!rank(task, ring, patient, &ranking))
        return SF_EXIT_FAILURE;
    if (task->json)
        sf_set_value(doc, "/rings/-", ring_json(&ranking, &task->arena));
    else
        show(&task->page, &ranking);
    return 0;
}

static int act(struct sf_task *task)
{
    const struct settings *settings = task->settings;
    bool live = task->page.interactive && !task->json && !settings->once;
    return sf_show_rings(task, add_ring, live);
}

static int run(int argc, char **argv)
{
    struct settings settings;
    struct sf_operation operation = {&sf_top_command, .most_arguments = 1, .settings = &settings,
                                     .act = act};
    return sf_operate(&operation, argc, argv);
}

const struct sf_command sf_top_command = {
    .name = "top",
    .arguments = "[RING]",
    .summary = "Show each shard's load, and the costliest tenants and objects",
    .flags = (const struct sf_flag *const[]){flags, sf_output_flags, sf_cluster_flags, NULL},
    .run = run,
};
