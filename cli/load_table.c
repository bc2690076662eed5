#include "cli/load_table.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"

#include <string.h>

enum {
    BAR_WIDTH = 10
};

struct cause {
    const char *name;
    const char *text;
};

const char *sf_why_no_load(const struct sf_ring *ring, const struct sf_shard *shard,
                           const struct sf_shard_news *news)
{
    if (!ring->protocol->joinable)
        return "only the shards of protocol Native measure it";
    if (!sf_shard_is_running(shard->state))
        return "there is no leader";
    if (shard->wrapped)
        return "a wrapped controller's reconciles cannot be measured";
    switch (news->load_status) {
    case SF_LOAD_REPORTED:
        return NULL;
    case SF_LOAD_STALE:
        return "the leader renews its Lease, but has stopped measuring";
    case SF_LOAD_ABSURD:
        return "the Lease's annotation " SF_LEASE_LOAD_ANNOTATION " is not valid";
    case SF_LOAD_MISSING:
        break;
    }
    return "the leader is starting or stopping, or is of an earlier release";
}

static int64_t wait_ms_of(const struct sf_controller_load *load)
{
    return sf_max(load->wait_ms, load->oldest_ms);
}

/* What holds up most of the backlog. Zeroed if there is none. */
static struct cause cause_of(const struct sf_controller_load *load)
{
    static const struct cause causes[] = {{"workers", "workers"},
                                          {"tenant-cap", "tenant's cap"},
                                          {"budget", "API budget"},
                                          {"resync", "start-up or resync"}};
    const int64_t parts_ms[] = {load->backlog_ms - load->capped_ms - load->throttled_ms -
                                    load->resync_ms,
                                load->capped_ms, load->throttled_ms, load->resync_ms};
    size_t most = 0;
    for (size_t i = 1; i < SF_COUNT_OF(parts_ms); i++)
        most = parts_ms[i] > parts_ms[most] ? i : most;
    return load->backlog_ms ? causes[most] : (struct cause){0};
}

/* For people */

void sf_page_workers(struct sf_page *page, double workers)
{
    bool is_tiny = workers > 0 && workers < 0.0005;
    sf_page_figure(page, SF_PLAIN,
                   is_tiny ? "<0.001" : sf_arena_format(&page->arena, "%.3f", workers));
}

void sf_page_time(struct sf_page *page, double time_ms)
{
    int64_t step_ms = time_ms < 1000 ? 1 : time_ms < 60000 ? 100 : 1000;
    int64_t rounded_ms = (int64_t)(time_ms / (double)step_ms + 0.5) * step_ms;
    sf_page_figure(page, SF_PLAIN,
                   !rounded_ms && time_ms > 0 ? "<1ms" : sf_duration_text(rounded_ms).text);
}

/* Each controller has workers of its own, so one can be short of them on a shard that looks idle.
 */
static void show_cause(struct sf_page *page, const struct sf_load_figures *figures)
{
    const struct sf_controller_load *worst = NULL;
    for (size_t i = 0; i < figures->controller_count; i++) {
        const struct sf_controller_load *each = &figures->controllers[i];
        if (each->backlog_ms && (!worst || wait_ms_of(each) > wait_ms_of(worst)))
            worst = each;
    }
    if (!worst)
        sf_page_cell(page, SF_PLAIN, "-");
    else if (figures->controller_count == 1)
        sf_page_cell(page, SF_WARNING, "%s", cause_of(worst).text);
    else
        sf_page_cell(page, SF_WARNING, "%s (%s)", cause_of(worst).text, worst->name);
}

static void show_row(struct sf_page *page, const char *shard, const struct sf_load *load)
{
    const struct sf_controller_load *total = &load->total;
    sf_page_cell(page, SF_BOLD, "%s", shard);
    sf_page_number(page, (size_t)total->workers);
    sf_page_workers(page, total->busy);
    sf_page_cell(page, SF_ACCENT, "%s",
                 sf_page_bar(page, (size_t)(total->busy * 100 + 0.5), (size_t)total->workers * 100,
                             BAR_WIDTH, true));
    sf_page_workers(page, total->load);
    sf_page_number(page, (size_t)total->queued);
    sf_page_time(page, (double)wait_ms_of(total));
    show_cause(page, &load->figures);
    sf_page_end_row(page);
}

/* One line for each reason. Those that it has named are struck from `reasons`. */
static void show_silent(struct sf_page *page, const struct sf_roster *roster, const char **reasons,
                        size_t first)
{
    const char *reason = reasons[first];
    sf_page_add(page, SF_DIM, "No load is reported by");
    for (size_t i = first; i < roster->count; i++) {
        if (sf_same(reasons[i], reason)) {
            sf_page_add(page, SF_DIM, "%s %s", i == first ? "" : ",", roster->shards[i].name);
            reasons[i] = NULL;
        }
    }
    sf_page_line(page, SF_DIM, ": %s.", reason);
}

void sf_load_table_show(struct sf_page *page, const struct sf_roster *roster,
                        const struct sf_shard_news *news)
{
    const char **reasons = sf_arena_alloc(&page->arena, roster->count + 1, sizeof(char *));
    size_t running = 0;
    size_t rows = 0;
    for (size_t i = 0; i < roster->count; i++) {
        const struct sf_shard *shard = &roster->shards[i];
        if (!sf_shard_is_running(shard->state) || sf_shard_is_retired(roster->ring, shard))
            continue;
        if (running++ == 0)
            sf_page_end_line(page);
        reasons[i] = sf_why_no_load(roster->ring, shard, &news[i]);
        if (reasons[i])
            continue;
        if (rows++ == 0)
            sf_page_headings(page, (const char *const[]){"SHARD", "WORKERS", "BUSY", "", "LOAD",
                                                         "QUEUED", "WAIT", "WAITS FOR", NULL});
        show_row(page, shard->name, &news[i].load);
    }
    sf_page_end_table(page);
    for (size_t i = 0; i < roster->count; i++) {
        if (reasons[i])
            show_silent(page, roster, reasons, i);
    }
}

/* For programs */

void sf_set_figure(sf_doc *doc, const char *path, double number)
{
    char *text = sf_format("%.15g", (double)(int64_t)(number * 1e5 + 0.5) / 1e5);
    sf_set_value(doc, path, sf_parse(text, strlen(text)));
    free(text);
}

static sf_doc *figures_doc(const struct sf_controller_load *load)
{
    sf_doc *doc = sf_doc_new();
    if (load->name)
        sf_set_string(doc, "/name", load->name);
    sf_set_int(doc, "/workers", load->workers);
    sf_set_figure(doc, "/busy", load->busy);
    sf_set_figure(doc, "/blocked", load->blocked);
    sf_set_figure(doc, "/load", load->load);
    sf_set_int(doc, "/queued", load->queued);
    sf_set_figure(doc, "/backlogSeconds", (double)load->backlog_ms / 1000);
    sf_set_figure(doc, "/waitSeconds", (double)wait_ms_of(load) / 1000);
    sf_set_string(doc, "/waitsFor", cause_of(load).name);
    return doc;
}

void sf_load_table_store(sf_doc *doc, const struct sf_ring *ring, const struct sf_shard *shard,
                         const struct sf_shard_news *news)
{
    const char *why_not = sf_why_no_load(ring, shard, news);
    sf_set_null(doc, "/load");
    sf_set_string(doc, "/noLoad", why_not);
    if (why_not)
        return;
    sf_doc *total = figures_doc(&news->load.total);
    for (size_t i = 0; i < news->load.figures.controller_count; i++) {
        sf_doc *each = figures_doc(&news->load.figures.controllers[i]);
        sf_set_value(total, "/controllers/-", sf_doc_value(each));
        sf_doc_free(each);
    }
    sf_set_value(doc, "/load", sf_doc_value(total));
    sf_doc_free(total);
}
