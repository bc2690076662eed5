/* shardfleet explain: where one object is, why, and what it waits for. It reads just that object,
 * its owner and its Namespace, so it is as quick in a large fleet as in a small one. */
#include "base/json.h"
#include "base/text.h"
#include "cli/advice.h"
#include "cli/listing.h"
#include "cli/liveness.h"
#include "cli/operator.h"
#include "cli/waits.h"

#include <string.h>

struct settings {
    const char *namespace_name;
    const char *ring;
};

static const struct sf_flag flags[] = {
    {"namespace", SF_FLAG_STRING, offsetof(struct settings, namespace_name), "NAMESPACE",
     .alias = "n", .help = "The object's namespace. By default, the context's."},
    {"ring", SF_FLAG_STRING, offsetof(struct settings, ring), "NAME",
     .help = "Explain its place in this ring only."},
    {0},
};

struct question {
    struct sf_task *task;
    const char *resource; /* as typed */
    const char *namespace_name;
    const char *name;
    struct sf_buf known; /* the resources that it did not match */
};

struct finding {
    struct sf_roster roster;
    struct sf_entry entry;
    struct sf_entry owner;
    struct sf_shard_news news;
    bool is_main;
};

/* Finding the object */

/* NULL, with no error, if it is not installed. */
static sf_status discover(struct sf_task *task, const struct sf_ring_resource *name,
                          const struct sf_resource **resource)
{
    if (sf_console_discover(task->console, name->group, name->plural, resource, &task->err) ==
        SF_ENOTINSTALLED)
        task->err.code = SF_OK;
    return task->err.code;
}

static sf_status match(struct question *question, const struct sf_ring_resource *name,
                       const struct sf_resource **found)
{
    const struct sf_resource *resource;
    if (*found || discover(question->task, name, &resource) != SF_OK || !resource)
        return question->task->err.code;
    const char *word = sf_arena_format(&question->task->arena, " %s,", resource->plural);
    if (sf_resource_is_called(resource, question->resource))
        *found = resource;
    else if (!strstr(sf_buf_text(&question->known), word))
        sf_buf_add_text(&question->known, word);
    return SF_OK;
}

static sf_status find_resource(struct question *question, const struct sf_ring *ring,
                               const struct sf_resource **found)
{
    sf_status status = SF_OK;
    for (size_t i = 0; status == SF_OK && i < ring->resource_count; i++) {
        const struct sf_ring_resource *main = &ring->resources[i];
        status = match(question, main, found);
        for (size_t j = 0; status == SF_OK && j < main->owns_count; j++)
            status = match(question, &main->owns[j], found);
    }
    return status;
}

static sf_status get(struct sf_task *task, const struct sf_resource *resource,
                     const char *namespace_name, const char *name, const sf_object **object)
{
    struct sf_kube_request request = {SF_GET, resource, namespace_name, name,
                                      .metadata_only = true};
    return sf_console_call(task->console, &request, &task->arena, object, &task->err);
}

static sf_status find_owner(struct sf_task *task, const sf_object *home, struct finding *finding)
{
    const struct sf_ring *ring = finding->roster.ring;
    sf_value reference = sf_controller_owner(finding->entry.object);
    const char *name = sf_json_string(&task->arena, sf_member(reference, "name"));
    for (size_t i = 0; !sf_is_empty(name) && i < ring->resource_count; i++) {
        const struct sf_resource *resource;
        const sf_object *owner = NULL;
        if (discover(task, &ring->resources[i], &resource) != SF_OK)
            return task->err.code;
        if (!resource || !sf_string_is(sf_member(reference, "kind"), resource->kind))
            continue;
        sf_status status = get(task, resource, sf_namespace(finding->entry.object), name, &owner);
        if (status != SF_OK && status != SF_ENOTFOUND)
            return status;
        if (owner && sf_string_is(sf_member(reference, "uid"), sf_uid(owner))) {
            finding->owner = sf_entry_of(ring, resource, owner, home);
            finding->entry.owner = &finding->owner;
        }
    }
    return task->err.code = SF_OK;
}

static bool is_covered(const struct finding *finding)
{
    const struct sf_entry *entry = &finding->entry;
    return (finding->is_main || entry->owner) && (entry->subject.selected || entry->marks.shard[0]);
}

static bool lacks_worker(const struct finding *finding)
{
    return finding->is_main && is_covered(finding) &&
           sf_entry_is_unserved(&finding->entry, &finding->roster);
}

static sf_status investigate(const struct question *question, const struct sf_ring *ring,
                             const struct sf_resource *resource, struct finding *finding)
{
    struct sf_task *task = question->task;
    const sf_object *object;
    const sf_object *home = NULL;
    if (get(task, resource, question->namespace_name, question->name, &object) != SF_OK) {
        if (task->err.code == SF_ENOTFOUND && resource->namespaced)
            sf_fail(&task->err, SF_ENOTFOUND, "there is no %s/%s in namespace %s; check -n",
                    resource->plural, question->name, question->namespace_name);
        return task->err.code;
    }
    if (resource->namespaced && (ring->namespace_selector || ring->tenant_label) &&
        get(task, &sf_namespaces, NULL, question->namespace_name, &home) != SF_OK)
        return task->err.code;

    finding->roster.ring = ring;
    finding->entry = sf_entry_of(ring, resource, object, home);
    finding->is_main = sf_ring_main(ring, resource->group, resource->plural) != NULL;
    if (find_owner(task, home, finding) != SF_OK ||
        (is_covered(finding) &&
         sf_liveness_check(task->console, ring, true, &task->arena, &finding->roster, &task->err)))
        return task->err.code;
    if (!finding->is_main && finding->entry.owner)
        memcpy(finding->entry.subject.tenant, finding->owner.subject.tenant,
               SF_SHARD_NAME_CAPACITY);
    sf_entry_judge(&finding->entry, &finding->roster);
    if (!is_covered(finding))
        finding->entry.verdict = (struct sf_verdict){.reason = SF_REASON_NOT_SELECTED};
    if (finding->is_main && finding->entry.marks.shard[0]) {
        finding->news =
            sf_shard_news_read(task->console, ring, finding->entry.marks.shard, &task->arena);
        sf_entry_hear(&finding->entry, &finding->roster, &finding->news, &task->arena);
    }
    return SF_OK;
}

/* Saying it */

static const char *why_here(const struct finding *finding, struct sf_arena *arena)
{
    const struct sf_entry *entry = &finding->entry;
    const struct sf_ring *ring = finding->roster.ring;
    struct sf_shard shard = sf_roster_find(&finding->roster, entry->marks.shard);
    if (!finding->is_main && !entry->owner)
        return "it has no controller owner in the ring";
    if (!entry->marks.shard[0] || entry->verdict.reason != SF_REASON_IN_PLACE)
        return sf_reason_text(entry->verdict.reason);
    if (entry->owner)
        return sf_reason_text(SF_REASON_OWNER);
    if (sf_shard_is_dedicated(ring, &shard))
        return "the shard is dedicated to its tenant";
    if (ring->shards_per_tenant > 0)
        return sf_arena_format(arena, "its name hashes there, among its tenant's %zu shared shards",
                               ring->shards_per_tenant);
    return "its name hashes there, among the live shared shards";
}

static void show_field(struct sf_page *page, const char *name, enum sf_style style,
                       const char *value)
{
    if (!value || !*value)
        return;
    sf_page_cell(page, SF_DIM, "%s", name);
    sf_page_cell(page, style, "%s", value);
    sf_page_end_row(page);
}

static const char *owner_name(const struct sf_entry *entry, struct sf_arena *arena)
{
    const struct sf_entry *owner = entry->owner;
    return owner ? sf_arena_format(arena, "%s/%s", owner->subject.plural, owner->subject.name)
                 : NULL;
}

/* The section of the troubleshooting page for what is wrong, or NULL if nothing is. */
static const char *advice_for(const struct finding *finding)
{
    const struct sf_entry *entry = &finding->entry;
    if (lacks_worker(finding))
        return SF_ADVICE_NO_WORKER;
    if (entry->marks.given_up && entry->verdict.action == SF_ACTION_HAND_OFF)
        return SF_ADVICE_NOT_MOVING;
    for (size_t i = 0; entry->report && i < entry->report->wait_count; i++) {
        const struct sf_wait *wait = &entry->report->waits[i];
        if (sf_wait_is_failure(wait) && sf_entry_is_about(entry, wait))
            return SF_ADVICE_FAILING;
    }
    return NULL;
}

static void show(struct sf_page *page, const struct finding *finding)
{
    struct sf_arena *arena = &page->arena;
    const struct sf_entry *entry = &finding->entry;
    struct sf_shard shard = sf_roster_find(&finding->roster, entry->marks.shard);
    const char *where = "none";
    if (entry->marks.shard[0] && is_covered(finding))
        where = sf_arena_format(arena, "%s (%s%s%s)", shard.name, sf_shard_state_name(shard.state),
                                shard.leader ? ", led by " : "", shard.leader ? shard.leader : "");
    struct sf_strings waits = sf_entry_waits(entry, &finding->roster, arena);

    if (page->text.size > 0)
        sf_page_end_line(page);
    sf_page_line(page, SF_BOLD, "%s/%s", entry->subject.plural, entry->subject.name);
    show_field(page, "Namespace", SF_PLAIN, entry->subject.namespace_name);
    show_field(page, "Tenant", SF_PLAIN, entry->subject.tenant);
    show_field(page, "Owner", SF_PLAIN, owner_name(entry, arena));
    show_field(page, "Ring", SF_PLAIN, finding->roster.ring->name);
    show_field(page, "Shard", is_covered(finding) ? sf_state_style(shard.state) : SF_PLAIN, where);
    show_field(page, "Worker", SF_BAD, lacks_worker(finding) ? "none" : NULL);
    show_field(page, "Why", SF_PLAIN, why_here(finding, arena));
    show_field(page, "Waits for", SF_PLAIN, waits.count ? NULL : "nothing");
    for (size_t i = 0; i < waits.count; i++)
        show_field(page, i ? "And for" : "Waits for", SF_WARNING, waits.items[i]);
    show_field(page, "See", SF_PLAIN, advice_for(finding));
    sf_page_end_table(page);
}

static sf_value finding_json(const struct finding *finding, struct sf_arena *arena)
{
    const struct sf_entry *entry = &finding->entry;
    struct sf_shard shard = sf_roster_find(&finding->roster, entry->marks.shard);
    const char *target = entry->marks.drain[0] ? entry->marks.drain : entry->verdict.target;
    sf_doc *doc = sf_json_doc(arena);
    sf_set_string(doc, "/ring", finding->roster.ring->name);
    sf_entry_store(entry, doc);
    sf_set_string(doc, "/state", entry->marks.shard[0] ? sf_shard_state_name(shard.state) : NULL);
    sf_set_string(doc, "/leader", shard.leader);
    sf_set_string(doc, "/owner", owner_name(entry, arena));
    sf_set_bool(doc, "/pinned",
                finding->is_main && !entry->owner &&
                    sf_marks_are_pin(finding->roster.ring, &entry->marks));
    sf_set_string(doc, "/target", target[0] ? target : NULL);
    sf_set_string(doc, "/reason", sf_reason_name(entry->verdict.reason));
    sf_set_string(doc, "/why", why_here(finding, arena));
    sf_set_bool(doc, "/unserved", lacks_worker(finding));
    struct sf_strings waits = sf_entry_waits(entry, &finding->roster, arena);
    sf_set_string(doc, "/waitsFor", waits.count ? waits.items[0] : NULL);
    sf_set_value(doc, "/waits", SF_JSON("[]"));
    for (size_t i = 0; i < waits.count; i++)
        sf_set_string(doc, "/waits/-", waits.items[i]);
    return sf_doc_value(doc);
}

/* The command */

static void tell(struct sf_task *task, const struct finding *findings, size_t count)
{
    /* The rings that leave the object out are of interest only if all of them do. */
    bool any_covers = false;
    for (size_t i = 0; i < count; i++)
        any_covers = any_covers || is_covered(&findings[i]);

    sf_doc *doc = sf_json_doc(&task->arena);
    for (size_t i = 0; i < count; i++) {
        if (any_covers && !is_covered(&findings[i]))
            continue;
        if (task->json)
            sf_set_value(doc, "/rings/-", finding_json(&findings[i], &task->arena));
        else
            show(&task->page, &findings[i]);
    }
    if (task->json)
        sf_task_add_json(task, doc);
}

static sf_status answer(struct question *question, sf_objects rings)
{
    struct sf_task *task = question->task;
    struct finding *findings = sf_arena_alloc(&task->arena, rings.count + 1, sizeof *findings);
    size_t count = 0;
    for (size_t i = 0; i < rings.count; i++) {
        const struct sf_ring *ring = NULL;
        const struct sf_resource *resource = NULL;
        if (sf_snapshot_parse(rings.items[i], &task->arena, &ring, &task->err) != SF_OK ||
            find_resource(question, ring, &resource) != SF_OK ||
            (resource && investigate(question, ring, resource, &findings[count++]) != SF_OK))
            return task->err.code;
    }
    if (count == 0) {
        int length = (int)question->known.size - 1; /* without the last comma */
        return sf_fail(&task->err, SF_ENOTFOUND, "no ring covers \"%s\"; the rings cover%.*s",
                       question->resource, length, length > 0 ? question->known.data : " nothing");
    }
    tell(task, findings, count);
    return SF_OK;
}

static int act(struct sf_task *task)
{
    const struct settings *settings = task->settings;
    struct question question = {task, .namespace_name = settings->namespace_name};
    if (!sf_task_names_object(task, &question.resource, &question.name))
        return SF_EXIT_USAGE;
    if (sf_is_empty(question.namespace_name))
        question.namespace_name = sf_console_namespace(task->console);

    sf_objects rings;
    sf_status status =
        sf_snapshot_rings(task->console, settings->ring, &task->arena, &rings, &task->err);
    if (status == SF_OK)
        status = answer(&question, rings);
    sf_buf_free(&question.known);
    return status == SF_OK ? 0 : SF_EXIT_FAILURE;
}

static int run(int argc, char **argv)
{
    struct settings settings;
    struct sf_operation operation = {&sf_explain_command, .least_arguments = 1, .most_arguments = 2,
                                     .settings = &settings, .act = act};
    return sf_operate(&operation, argc, argv);
}

const struct sf_command sf_explain_command = {
    .name = "explain",
    .arguments = "KIND NAME",
    .summary = "Say where an object is, why, and what it waits for",
    .flags = (const struct sf_flag *const[]){flags, sf_output_flags, sf_cluster_flags, NULL},
    .run = run,
};
