#include "shard/ring/report.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "kube/lease_observer.h"
#include "shard/ring/membership.h"

#include <string.h>

/* Every replica of the fleet receives every renewal, so a report stays small. */
enum {
    MAX_REPORT_BYTES = 16 * 1024,
    MAX_ERROR_BYTES = 400,
};

static const char *const kinds[] = {[SF_WAIT_HANDOFF] = "Handoff",
                                    [SF_WAIT_RUNNING] = "Running",
                                    [SF_WAIT_BACKOFF] = "Backoff",
                                    [SF_WAIT_COMMAND] = "Command",
                                    [SF_WAIT_PAUSE] = "Pause"};

char *sf_lease_key(struct sf_arena *arena, const struct sf_resource *resource, const char *key)
{
    const char *name = sf_resource_name(arena, resource->group, resource->plural);
    return sf_arena_format(arena, "%s/%s", name, key);
}

const char *sf_key_in(const char *name, const struct sf_resource *resource)
{
    const char *parts[] = {resource->plural, resource->group[0] ? "." : "", resource->group, "/"};
    for (size_t i = 0; i < SF_COUNT_OF(parts); i++) {
        if (!sf_has_prefix(name, parts[i]))
            return NULL;
        name += strlen(parts[i]);
    }
    return name;
}

bool sf_wait_is_about(const struct sf_wait *wait, const struct sf_resource *resource,
                      const char *key, const struct sf_marks *marks)
{
    const char *waiting = sf_key_in(wait->object, resource);
    return sf_same(waiting, key) || sf_same(waiting, SF_EVERY_KEY) ||
           (marks->drain[0] &&
            sf_same(waiting, sf_marks_hidden(marks) ? SF_HIDDEN_KEYS : SF_LEAVING_KEYS));
}

static void set_text(sf_doc *doc, const char *path, const char *text)
{
    if (sf_is_empty(text))
        return;
    char *brief = sf_format("%.*s", MAX_ERROR_BYTES, text);
    sf_set_string(doc, path, brief);
    free(brief);
}

static void set_time(sf_doc *doc, const char *path, int64_t wall_us)
{
    if (wall_us)
        sf_set_string(doc, path, sf_timestamp(wall_us).text);
}

static int64_t time_of(sf_value value)
{
    struct sf_timestamp stamp;
    int64_t wall_us;
    sf_json_copy_string(value, stamp.text, sizeof stamp.text);
    return sf_timestamp_parse(stamp.text, &wall_us) ? wall_us : 0;
}

/* The JSON that an annotation holds as text; missing if it holds anything else. */
static sf_value parse_annotation(const sf_object *object, const char *key, struct sf_arena *arena)
{
    const char *text = sf_json_string(arena, sf_annotation(object, key));
    return text ? sf_parse(text, strlen(text)) : (sf_value){0};
}

/* Returns how many bytes that took. */
static size_t add_wait(sf_doc *report, const struct sf_wait *wait)
{
    sf_doc *doc = sf_doc_new();
    sf_set_string(doc, "/object", wait->object);
    sf_set_string(doc, "/kind", kinds[wait->kind]);
    set_text(doc, "/controller", wait->controller);
    set_time(doc, "/since", wait->since_us);
    set_time(doc, "/until", wait->until_us);
    if (wait->failures)
        sf_set_int(doc, "/failures", wait->failures);
    set_text(doc, "/error", wait->error);
    if (wait->objects)
        sf_set_int(doc, "/objects", wait->objects);
    sf_value value = sf_doc_value(doc);
    sf_set_value(report, "/waits/-", value);
    sf_doc_free(doc);
    return value.size;
}

void sf_leader_report_write(const struct sf_leader_report *report, struct sf_buf *text)
{
    if (!report->unable && !report->wait_count && !report->lack_count)
        return;
    sf_doc *doc = sf_doc_new();
    sf_set_string(doc, "/by", report->leader);
    set_text(doc, "/unable", report->unable);
    for (size_t i = 0; i < report->lack_count; i++)
        sf_set_string(doc, "/lacks/-", report->lacks[i]);
    size_t written = 0;
    for (size_t bytes = 0; written < report->wait_count && bytes < MAX_REPORT_BYTES; written++)
        bytes += add_wait(doc, &report->waits[written]);
    int64_t more = report->more + (int64_t)(report->wait_count - written);
    if (more)
        sf_set_int(doc, "/more", more);
    sf_buf_add_value(text, sf_doc_value(doc));
    sf_doc_free(doc);
}

static bool read_wait(sf_value json, struct sf_arena *arena, struct sf_wait *wait)
{
    size_t kind = 0;
    while (kind < SF_COUNT_OF(kinds) && !sf_string_is(sf_member(json, "kind"), kinds[kind]))
        kind++;
    *wait = (struct sf_wait){
        .object = sf_json_string(arena, sf_member(json, "object")),
        .kind = (enum sf_wait_kind)kind,
        .controller = sf_json_string(arena, sf_member(json, "controller")),
        .since_us = time_of(sf_member(json, "since")),
        .until_us = time_of(sf_member(json, "until")),
        .failures = sf_to_int(sf_member(json, "failures"), 0),
        .error = sf_json_string(arena, sf_member(json, "error")),
        .objects = sf_to_int(sf_member(json, "objects"), 0),
    };
    return wait->object && kind < SF_COUNT_OF(kinds);
}

struct sf_leader_report sf_leader_report_of(const sf_object *lease, struct sf_arena *arena)
{
    sf_value json = parse_annotation(lease, SF_LEASE_REPORT_ANNOTATION, arena);
    struct sf_leader_report report = {.leader = sf_json_string(arena, sf_member(json, "by"))};
    const char *holder = sf_json_string(arena, sf_get(lease, "/spec/holderIdentity"));
    bool current = report.leader && sf_same(report.leader, holder);
    if (current || sf_is_empty(holder) || sf_has_prefix(holder, SF_REBALANCER_HOLDER_PREFIX))
        report.unable = sf_json_string(arena, sf_member(json, "unable"));
    if (!current)
        return report;
    report.lacks = sf_arena_alloc(arena, sf_count(sf_member(json, "lacks")) + 1, sizeof(char *));
    SF_EACH (resource, sf_member(json, "lacks")) {
        if (sf_is_string(resource.value))
            report.lacks[report.lack_count++] = sf_json_string(arena, resource.value);
    }
    sf_value waits = sf_member(json, "waits");
    report.more = sf_to_int(sf_member(json, "more"), 0);
    report.waits = sf_arena_alloc(arena, sf_count(waits) + 1, sizeof *report.waits);
    SF_EACH (wait, waits)
        report.wait_count += read_wait(wait.value, arena, &report.waits[report.wait_count]);
    return report;
}

const char *sf_keeper_of(const sf_object *lease, const struct sf_resource *resource,
                         const char *key, struct sf_arena *arena)
{
    const char *one = sf_lease_key(arena, resource, key);
    const char *all = sf_lease_key(arena, resource, "*");
    SF_EACH (stopper, parse_annotation(lease, SF_LEASE_STOPPING_ANNOTATION, arena)) {
        SF_EACH (kept, sf_member(stopper.value, "keeps")) {
            if (sf_string_is(kept.value, one) || sf_string_is(kept.value, all))
                return sf_json_string(arena, stopper.key);
        }
    }
    return NULL;
}

void sf_given_up_write(const struct sf_given_up *note, const char *version, struct sf_buf *text)
{
    sf_doc *doc = sf_doc_new();
    set_text(doc, "/to", note->to);
    set_time(doc, "/at", note->at_us);
    set_text(doc, "/error", note->error);
    sf_set_string(doc, "/version", version);
    sf_buf_add_value(text, sf_doc_value(doc));
    sf_doc_free(doc);
}

bool sf_given_up_of(const struct sf_ring *ring, const sf_object *object, struct sf_arena *arena,
                    struct sf_given_up *note)
{
    sf_value json = parse_annotation(object, ring->given_up_key, arena);
    const char *to = sf_json_string(arena, sf_member(json, "to"));
    const char *error = sf_json_string(arena, sf_member(json, "error"));
    *note = (struct sf_given_up){to ? to : "", time_of(sf_member(json, "at")), error ? error : ""};
    return sf_is_set(sf_annotation(object, ring->given_up_key));
}
