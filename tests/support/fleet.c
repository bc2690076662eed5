#include "support/fleet.h"

#include "base/alloc.h"
#include "base/buf.h"
#include "base/duration.h"
#include "base/text.h"
#include "kube/object.h"
#include "shard/ring/placement.h"
#include "support/cluster.h"
#include "support/scratch.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

struct fleet *fleet_new(const char *spec_json)
{
    struct fleet *fleet = test_alloc(sizeof *fleet);
    *fleet = (struct fleet){widget_ring_create(spec_json), temp_file("journal", ""), "tests/probe",
                            "widget:owns,finalize"};
    return fleet;
}

const char *fleet_seat_flag(const struct fleet *fleet, const char *shard)
{
    return shard ? textf("--shard-label-selector=%s=%s", fleet->ring->label_key, shard) : "--pool";
}

bool fleet_leads(const struct fleet *fleet, struct replica replica, const char *shard)
{
    return metric_value(replica.metrics_port, textf("leader_election_master_status{name=\"%s.%s\"}",
                                                    fleet->ring->name, shard)) == 1;
}

struct replica fleet_start(struct fleet *fleet, const char *shard, const char *const *flags)
{
    struct replica replica = {
        NULL, textf("%s.%d", shard ? shard : "pool", ++fleet->replicas_started), free_port()};
    const char *const *argv =
        ARGV(binary_path(fleet->program), "--ring", fleet->ring->name, "--kube-api-qps=0",
             fleet_seat_flag(fleet, shard),
             textf("--metrics-bind-address=127.0.0.1:%d", replica.metrics_port));
    replica.proc = proc_start(&(struct proc_options){
        .name = replica.id,
        .argv = argv_join(argv, flags),
        .env = ARGV(textf("PROBE_ID=%s", replica.id), textf("PROBE_JOURNAL=%s", fleet->journal),
                    textf("PROBE_CONTROLLERS=%s", fleet->controllers)),
    });
    return replica;
}

struct replica fleet_lead(struct fleet *fleet, const char *shard, const char *const *flags)
{
    struct replica replica = fleet_start(fleet, shard, flags);
    EVENTUALLY(proc_logged(replica.proc, "leading"));
    return replica;
}

static const char *fleet_state(const struct fleet *fleet, const char *shard)
{
    SF_EACH (entry, sf_at(api_get("%s", fleet->ring->path).json, "/status/shards")) {
        if (json_is(entry.value, "/name", shard))
            return json_text(entry.value, "/state");
    }
    return "";
}

bool fleet_state_is(const struct fleet *fleet, const char *shard, const char *state)
{
    return sf_same(fleet_state(fleet, shard), state);
}

/* Widgets */

void create_widgets(const char *namespace, int count, const char *spec_json)
{
    for (int i = 0; i < count; i++)
        create_widget(namespace, textf("w%d", i), NULL, spec_json);
}

int fleet_share(const struct fleet *fleet, const char *namespace, const char *shard)
{
    return api_count(WIDGETS "?labelSelector=%s%%3D%s", namespace, fleet->ring->label_key, shard);
}

bool begin_load_move(const struct fleet *fleet, const char *path, const char *shard)
{
    const struct widget_ring *ring = fleet->ring;
    struct reply widget = api_get("%s", path);
    const char *marks = marks_in(ring, widget.json);
    const char *home = textf("%.*s", (int)strcspn(marks, ","), marks);
    if (!*home || sf_same(home, shard) || !sf_same(marks, textf("%s,,%s", home, home)))
        return false;
    const char *patch =
        jsonf("{'metadata':{'resourceVersion':'%s','labels':{'%s':'%s'},'annotations':{'%s':'%s',"
              "'load.shardfleet.io/%s':'%s','handoff.shardfleet.io/%s':null}}}",
              json_text(widget.json, "/metadata/resourceVersion"), ring->drain_key, shard,
              ring->assigned_key, shard, ring->name, shard, ring->name);
    return api_merge_patch(textf("%s?fieldManager=" SF_MOVE_MANAGER, path), patch).status == 200;
}

static bool child_is_on(const struct sf_ring *ring, sf_value children, const char *name,
                        const char *shard)
{
    SF_EACH (child, children) {
        if (json_is(child.value, "/metadata/name", name))
            return sf_same(sf_marks_of(ring, sf_member(child.value, "metadata")).shard, shard);
    }
    return false;
}

static bool have_settled(const struct sf_roster *roster, const char *namespace)
{
    struct reply widgets = api_get(WIDGETS, namespace);
    sf_value children = sf_member(api_get(CONFIGMAPS, namespace).json, "items");
    sf_value labels = sf_at(api_get(NAMESPACES "/%s", namespace).json, "/metadata/labels");
    SF_EACH (item, sf_member(widgets.json, "items")) {
        struct sf_subject subject = {"test.shardfleet.io", "widgets", namespace,
                                     json_text(item.value, "/metadata/name")};
        sf_subject_classify(&subject, roster->ring, labels);
        struct sf_marks marks = sf_marks_of(roster->ring, sf_member(item.value, "metadata"));
        const struct sf_shard *home = sf_place(roster, &subject);
        bool for_load = roster->ring->balances_load && sf_marks_for_load(&marks) &&
                        sf_roster_find(roster, marks.shard).state == SF_SHARD_LIVE;
        bool in_place =
            sf_marks_pinned(&marks) || for_load || (home && sf_same(home->name, marks.shard));
        if (!in_place || marks.drain[0] || !json_is(item.value, "/status/shard", marks.shard) ||
            !sf_equal(sf_at(item.value, "/status/observedGeneration"),
                      sf_at(item.value, "/metadata/generation")) ||
            !child_is_on(roster->ring, children, subject.name, marks.shard))
            return false;
    }
    return widgets.status == 200;
}

bool fleet_has_settled(const struct fleet *fleet, const char *namespace, const char *const *shards)
{
    const sf_object *object = sf_object_new(api_ok(api_get("%s", fleet->ring->path)), NULL, NULL);
    struct sf_ring *ring;
    REQUIRE(sf_ring_parse(object, &ring, NULL) == SF_OK);
    struct sf_shard live[8] = {0};
    struct sf_roster roster = {ring, live};
    for (; shards[roster.count]; roster.count++)
        live[roster.count].name = shards[roster.count];
    bool settled = have_settled(&roster, namespace);
    sf_ring_free(ring);
    sf_object_unref(object);
    return settled;
}

/* The journal */

void journal_note(const struct fleet *fleet, struct replica replica, const char *event)
{
    FILE *journal = fopen(fleet->journal, "ae");
    REQUIRE(journal);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    fprintf(journal, "%" PRId64 " %s %s - - -\n",
            (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000, replica.id, event);
    fclose(journal);
}

int journal_count(const struct fleet *fleet, const char *text)
{
    return text_count(file_read(fleet->journal), text);
}

struct line {
    int64_t time_us;
    const char *id, *event, *controller, *key, *uid;
};

struct run {
    struct line start;
    int64_t end_us; /* 0 if its process never said, and was not killed */
    bool completed;
    bool frozen;
};

struct history {
    struct run *runs;
    size_t count;
    size_t ended; /* so many of the first runs */
    struct line *thaws;
    size_t thaw_count;
};

static void begin_run(struct history *history, const struct line *line)
{
    /* It may have been frozen between checking its term and writing this line. */
    struct run run = {*line};
    for (size_t i = 0; i < history->thaw_count; i++) {
        const struct line *thaw = &history->thaws[i];
        run.frozen =
            run.frozen || (sf_same(thaw->id, line->id) && line->time_us < thaw->time_us + 1000000);
    }
    SF_PUSH(history->runs, history->count, run);
}

static void take_line(struct history *history, const struct line *line)
{
    if (sf_same(line->event, "start") || sf_same(line->event, "finalize")) {
        begin_run(history, line);
        return;
    }
    if (sf_same(line->event, "thawed"))
        SF_PUSH(history->thaws, history->thaw_count, *line);
    while (history->ended < history->count && history->runs[history->ended].end_us)
        history->ended++;
    for (size_t i = history->ended; i < history->count; i++) {
        struct run *run = &history->runs[i];
        if (run->end_us || !sf_same(run->start.id, line->id))
            continue;
        /* On a busy machine a thread can start a reconcile after SIGSTOP has been sent. */
        if (sf_same(line->event, "frozen") || sf_same(line->event, "thawed")) {
            run->frozen = true;
        } else if (sf_same(line->event, "exited")) {
            run->end_us = run->start.time_us + 1; /* nobody knows how much later it was */
        } else if (sf_same(line->event, "killed") ||
                   (sf_same(run->start.uid, line->uid) &&
                    sf_same(run->start.controller, line->controller))) {
            run->end_us = line->time_us;
            run->completed = sf_same(line->event, "end");
        }
    }
}

static int by_start(const void *a, const void *b)
{
    int64_t later_us =
        ((const struct run *)a)->start.time_us - ((const struct run *)b)->start.time_us;
    return (later_us > 0) - (later_us < 0);
}

static const char *find_overlap(const struct history *history)
{
    qsort(history->runs, history->count, sizeof *history->runs, by_start);
    const struct run *end = history->runs + history->count;
    for (const struct run *a = history->runs; a < end; a++) {
        int64_t end_us = a->end_us ? a->end_us : SF_NEVER;
        for (const struct run *b = a + 1; b < end && b->start.time_us < end_us; b++) {
            if ((a->completed || !a->frozen) && (b->completed || !b->frozen) &&
                sf_same(a->start.uid, b->start.uid) && !sf_same(a->start.id, b->start.id))
                return textf("%s started on %s at %" PRId64 ", while %s was at it from %" PRId64
                             " to %" PRId64,
                             b->start.id, b->start.key, b->start.time_us, a->start.id,
                             a->start.time_us, a->end_us);
        }
    }
    return NULL;
}

const char *journal_overlap(const struct fleet *fleet)
{
    struct history history = {0};
    char *rest = file_read(fleet->journal);
    for (char *text = strsep(&rest, "\n"); rest; text = strsep(&rest, "\n")) {
        struct line line = {.time_us = strtoll(strsep(&text, " "), NULL, 10)};
        const char **fields[] = {&line.id, &line.event, &line.controller, &line.key, &line.uid};
        for (size_t i = 0; i < SF_COUNT_OF(fields); i++)
            *fields[i] = strsep(&text, " ");
        take_line(&history, &line);
    }
    REQUIRE(history.count > 0);
    const char *overlap = find_overlap(&history);
    free(history.runs);
    free(history.thaws);
    return overlap;
}

/* The audit log */

const char *audited(const char *verb, const char *resource)
{
    const char *path = textf("/namespaces/%s/%s", test_namespace(), resource);
    const char *quoted_verb = textf("\"verb\":\"%s\"", verb);
    struct sf_buf found = {0};
    char *rest = file_read(cluster_file("audit.log"));
    for (char *line = strsep(&rest, "\n"); rest; line = strsep(&rest, "\n")) {
        if (strstr(line, path) && strstr(line, quoted_verb))
            sf_buf_printf(&found, "%s\n", line);
    }
    return test_keep(sf_buf_take(&found));
}

int child_applies(void)
{
    const char *manager = "fieldManager=probe-";
    return text_count(audited("create", "configmaps"), manager) +
           text_count(audited("patch", "configmaps"), manager);
}
