#include "shard/wrap/situation.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/metrics.h"

enum {
    USUAL_PAUSE_MS = 10 * 1000 /* a longer one leaves objects with no worker, as a stuck handoff */
};

static const struct sf_metric running = {
    .name = "shardfleet_wrap_running",
    .type = SF_GAUGE,
    .help = "1 while the wrapped command is at work.",
};

static const struct sf_metric stops_total = {
    .name = "shardfleet_wrap_stops_total",
    .type = SF_COUNTER,
    .help = "Times that the wrapped command was stopped.",
    .labels = {"reason"},
};

static const struct sf_metric pause_seconds = {
    .name = "shardfleet_wrap_pause_seconds",
    .type = SF_HISTOGRAM,
    .help = "How long a leader went without its command before each start.",
};

static const struct sf_metric handoffs = {
    .name = "shardfleet_wrap_handoffs",
    .type = SF_GAUGE,
    .help = "Objects that have yet to leave this shard, or to be shown to its command.",
    .labels = {"direction"},
};

void sf_situation_measure(const struct sf_situation *situation)
{
    sf_series_set(sf_metric_series(&running, NULL),
                  situation->cycle->state == SF_CYCLE_RUNNING && !situation->lease_wait);
    sf_series_set(SF_SERIES(&handoffs, "leaving"), (double)situation->handoffs.leaving);
    sf_series_set(SF_SERIES(&handoffs, "arriving"), (double)situation->handoffs.arriving);
}

void sf_tell_of_start(const char *command, int64_t paused_ms)
{
    SF_INFO("starting the command", "command", command);
    sf_series_observe(sf_metric_series(&pause_seconds, NULL),
                      (double)(sf_now_ms() - paused_ms) / 1000);
}

void sf_tell_of_stop(const char *command, enum sf_stop_cause cause)
{
    static const char *const reasons[] = {[SF_STOP_IDLE] = "handoffs",
                                          [SF_STOP_OVERDUE] = "handoffs-overdue",
                                          [SF_STOP_SHUTDOWN] = "shutdown",
                                          [SF_STOP_BARRED] = "lease"};
    SF_INFO("stopping the command", "command", command, "reason", reasons[cause]);
    sf_series_add(SF_SERIES(&stops_total, reasons[cause]), 1);
}

/* The report */

struct draft {
    struct sf_leader_report *report;
    const struct sf_holdings *holdings;
    struct sf_arena *arena;
};

/* One for each main resource. The first has the count of them all. */
static void add_wait(const struct draft *draft, const char *key, int64_t since_ms,
                     struct sf_wait wait)
{
    wait.since_us = sf_wall_us() - (sf_now_ms() - since_ms) * 1000;
    const struct sf_resource *main;
    for (size_t i = 0; (main = sf_holdings_resource(draft->holdings, NULL, i)); i++) {
        wait.object = sf_lease_key(draft->arena, main, key);
        draft->report->waits[draft->report->wait_count++] = wait;
        wait.objects = 0;
    }
}

static int64_t count_objects(const struct sf_holdings *holdings)
{
    size_t count = 0;
    for (size_t i = 0; i < holdings->count; i++) {
        const struct sf_holding *kind = &holdings->kinds[i];
        count += kind->name.is_main && kind->cache ? sf_informer_count(kind->cache) : 0;
    }
    return (int64_t)count;
}

static const char *why_paused(const struct sf_situation *situation, struct sf_arena *arena)
{
    if (situation->cycle->state == SF_CYCLE_STOPPING)
        return "it has been told to stop, and has yet to exit";
    if (situation->cycle->state == SF_CYCLE_SETTLING)
        return "a write of its last run may still land";
    const char *error = situation->handoffs.error;
    if (situation->handoffs.backlog.unfinished)
        return sf_arena_format(arena, "it has handoffs to finish first%s%s", error ? ": " : "",
                               error ? error : "");
    return situation->obstacle;
}

static void report_handoffs(const struct sf_situation *situation, const struct draft *draft)
{
    const struct sf_batch_survey *survey = &situation->handoffs;
    const char *wait = "the next restart of its shard's command";
    if (survey->backlog.waiting && situation->why_busy)
        wait = sf_arena_format(
            draft->arena, "an idle moment to restart its shard's command, for at most %s (%s)",
            sf_duration_text(situation->cycle->idle_wait_ms).text, situation->why_busy);
    if (survey->leaving && survey->backlog.waiting)
        add_wait(draft, SF_LEAVING_KEYS, survey->backlog.first_ms,
                 (struct sf_wait){.kind = SF_WAIT_COMMAND, .error = wait});
    if (!survey->arriving)
        return;
    bool is_usual = sf_now_ms() < survey->first_arrived_ms + USUAL_PAUSE_MS;
    add_wait(draft, SF_HIDDEN_KEYS, survey->first_arrived_ms,
             (struct sf_wait){.kind = is_usual ? SF_WAIT_COMMAND : SF_WAIT_PAUSE,
                              .error = survey->backlog.waiting ? wait : "its owner to arrive",
                              .objects = (int64_t)survey->arriving});
}

static void report_lease_wait(const struct sf_lease_wait *wait, const struct draft *draft)
{
    const char *what = sf_arena_format(draft->arena,
                                       "its shard's command to lead on a Lease that all the shards "
                                       "share; give each of them --controller-lease=%s",
                                       wait->lease);
    add_wait(draft, SF_EVERY_KEY, wait->since_ms,
             (struct sf_wait){
                 .kind = SF_WAIT_PAUSE, .error = what, .objects = count_objects(draft->holdings)});
}

void sf_situation_report(const struct sf_situation *situation, const struct sf_holdings *holdings,
                         struct sf_leader_report *report, struct sf_arena *arena)
{
    report->waits = sf_arena_alloc(arena, 2 * holdings->count + 1, sizeof *report->waits);
    struct draft draft = {report, holdings, arena};
    if (situation->paused_ms == SF_NEVER) {
        if (situation->lease_wait)
            report_lease_wait(situation->lease_wait, &draft);
        else
            report_handoffs(situation, &draft);
        return;
    }
    if (!situation->has_rival && sf_now_ms() < situation->paused_ms + USUAL_PAUSE_MS)
        return;
    const char *why = situation->has_rival ? situation->obstacle : why_paused(situation, arena);
    add_wait(&draft, SF_EVERY_KEY, situation->paused_ms,
             (struct sf_wait){.kind = situation->has_rival ? SF_WAIT_COMMAND : SF_WAIT_PAUSE,
                              .error = sf_arena_format(arena, "its shard's command to start: %s",
                                                       why ? why : "it is about to"),
                              .objects = count_objects(holdings)});
}
