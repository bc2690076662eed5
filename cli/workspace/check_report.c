#include "cli/workspace/check_report.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "workspace/approval.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_SHOWN_CHANGES = 20 /* of one Workspace, in text */
};

struct sf_finding {
    const char *group, *namespace_name, *name, *title;
    const char *backend, *workspace, *lineage, *split_from;
    const char *reason, *message; /* of a failure; or else only the message, as a remark */
    bool has_changes;
    int64_t add, change, destroy;
    sf_doc *resources;
};

void sf_check_report_open(struct sf_check_report *report, struct sf_arena *arena, size_t count)
{
    *report = (struct sf_check_report){
        arena, .items = sf_arena_alloc(arena, count, sizeof(struct sf_finding)), .count = count};
}

void sf_check_report_close(struct sf_check_report *report)
{
    free((void *)report->notes.items);
}

static size_t *tally_of(struct sf_check_report *report, const struct sf_finding *finding)
{
    if (finding->reason)
        return &report->failed;
    return finding->has_changes ? &report->would_change : &report->unchanged;
}

/* What else a reader of a plan with changes should know, or NULL. */
static const char *remark_on(const struct sf_preview *preview)
{
    const struct sf_workspace_spec *spec = &preview->spec;
    if (spec->paused)
        return "it is paused";
    if (sf_plan_fate(spec, &preview->plan) == SF_PLAN_NEEDS_APPROVAL)
        return "the plan would wait for approval";
    if (spec->deleting)
        return "it is being deleted";
    if (spec->apply_policy == SF_APPLY_PLAN_ONLY || (spec->never_updates && preview->found.lineage))
        return "its policy keeps the plan from being applied";
    if (!preview->found.lineage)
        return "it has no state yet";
    return preview->plan.changes ? NULL : "only its outputs differ";
}

void sf_check_report_add(struct sf_check_report *report, size_t place,
                         const struct sf_preview *preview)
{
    struct sf_arena *arena = report->arena;
    const struct sf_plan *plan = &preview->plan;
    struct sf_finding *finding = &report->items[place];
    *finding = (struct sf_finding){
        .group = preview->spec.api->group,
        .namespace_name = sf_arena_strdup(arena, preview->spec.namespace_name),
        .name = sf_arena_strdup(arena, preview->spec.name),
        .title = sf_workspace_title(arena, preview->workspace),
        .backend = sf_arena_strdup(arena, preview->found.backend),
        .workspace = sf_arena_strdup(arena, preview->found.workspace),
        .lineage = sf_arena_strdup(arena, preview->found.lineage),
        .split_from = sf_arena_strdup(arena, preview->spec.split_from),
        .resources = sf_json_doc(arena),
    };
    sf_set_value(finding->resources, "", SF_JSON("[]"));
    if (preview->failure.err.code != SF_OK) {
        finding->reason = preview->failure.reason ? preview->failure.reason : "SetupFailed";
        finding->message = sf_arena_strdup(arena, preview->failure.err.message);
    } else if (plan->has_changes) {
        finding->has_changes = true;
        finding->message = remark_on(preview);
        finding->add = plan->add;
        finding->change = plan->change;
        finding->destroy = plan->destroy;
        for (const struct sf_planned_change *each = plan->changes; each; each = each->next) {
            sf_doc *entry = sf_doc_new();
            sf_set_string(entry, "/address", each->address);
            sf_set_string(entry, "/action", each->action);
            sf_set_value(finding->resources, "/-", sf_doc_value(entry));
            sf_doc_free(entry);
        }
    }
    ++*tally_of(report, finding);
}

void sf_check_report_note(struct sf_check_report *report, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *note = sf_arena_keep(report->arena, sf_vformat(format, arguments), free);
    va_end(arguments);
    SF_PUSH(report->notes.items, report->notes.count, note);
}

static bool are_rivals(const struct sf_finding *a, const struct sf_finding *b)
{
    return a != b && a->lineage && sf_same(a->lineage, b->lineage) &&
           !sf_same(a->split_from, a->lineage) && !sf_same(b->split_from, a->lineage);
}

void sf_check_report_compare_states(struct sf_check_report *report)
{
    for (size_t i = 0; i < report->count; i++) {
        struct sf_finding *finding = &report->items[i];
        for (size_t j = 0; j < report->count && !finding->reason; j++) {
            const struct sf_finding *other = &report->items[j];
            if (!are_rivals(finding, other))
                continue;
            --*tally_of(report, finding);
            finding->reason = "StateTaken";
            finding->message = sf_arena_format(
                report->arena,
                "the Workspace %s of %s has the same state, or a copy of it, and each would "
                "destroy the other's resources",
                other->title, other->group);
            report->failed++;
        }
    }
}

bool sf_check_report_is_clean(const struct sf_check_report *report, const struct sf_access *access)
{
    return report->unchanged == report->count && access->missing_count == 0;
}

/* ---- For programs ---- */

static sf_value finding_json(struct sf_arena *arena, const struct sf_finding *finding)
{
    sf_doc *doc = sf_json_doc(arena);
    const char *const texts[][2] = {
        {"group", finding->group},
        {"namespace", *finding->namespace_name ? finding->namespace_name : NULL},
        {"name", finding->name},
        {"result", finding->reason        ? "Failed"
                   : finding->has_changes ? "WouldChange"
                                          : "Unchanged"},
        {"reason", finding->reason},
        {"message", finding->message},
        {"backend", finding->backend},
        {"workspace", finding->workspace},
    };
    for (size_t i = 0; i < SF_COUNT_OF(texts); i++)
        sf_set_entry(doc, "", texts[i][0], texts[i][1]);
    sf_set_int(doc, "/add", finding->add);
    sf_set_int(doc, "/change", finding->change);
    sf_set_int(doc, "/destroy", finding->destroy);
    sf_set_value(doc, "/resources", sf_doc_value(finding->resources));
    return sf_doc_value(doc);
}

static sf_value permission_json(struct sf_arena *arena, const struct sf_permission *permission)
{
    sf_doc *doc = sf_json_doc(arena);
    sf_set_string(doc, "/group", permission->group);
    sf_set_string(doc, "/resource", permission->resource);
    sf_set_string(doc, "/namespace", permission->namespace_name);
    for (char *rest = sf_arena_strdup(arena, permission->verbs); rest;)
        sf_set_string(doc, "/verbs/-", strsep(&rest, " "));
    sf_set_string(doc, "/for", permission->purpose);
    return sf_doc_value(doc);
}

sf_doc *sf_check_report_doc(const struct sf_check_report *report, const struct sf_access *access)
{
    struct sf_arena *arena = report->arena;
    sf_doc *doc = sf_json_doc(arena);
    sf_set_value(doc, "", SF_JSON("{\"workspaces\":[],\"missingPermissions\":[],\"notes\":[]}"));
    for (size_t i = 0; i < report->count; i++)
        sf_set_value(doc, "/workspaces/-", finding_json(arena, &report->items[i]));
    for (size_t i = 0; i < access->missing_count; i++)
        sf_set_value(doc, "/missingPermissions/-", permission_json(arena, &access->missing[i]));
    for (size_t i = 0; i < report->notes.count; i++)
        sf_set_string(doc, "/notes/-", report->notes.items[i]);
    sf_set_int(doc, "/unchanged", (int64_t)report->unchanged);
    sf_set_int(doc, "/wouldChange", (int64_t)report->would_change);
    sf_set_int(doc, "/failed", (int64_t)report->failed);
    return doc;
}

/* ---- For people ---- */

static void show_changes(struct sf_page *page, const struct sf_finding *finding)
{
    sf_page_add(page, SF_WARNING, "would change");
    sf_page_line(page, SF_PLAIN,
                 ": %" PRId64 " to add, %" PRId64 " to change, %" PRId64 " to destroy%s%s",
                 finding->add, finding->change, finding->destroy, finding->message ? "; " : "",
                 finding->message ? finding->message : "");
    sf_value resources = sf_doc_value(finding->resources);
    size_t shown = 0;
    SF_EACH (entry, resources) {
        if (shown++ == MAX_SHOWN_CHANGES) {
            sf_page_line(page, SF_DIM, "  and %zu more", sf_count(resources) - MAX_SHOWN_CHANGES);
            break;
        }
        sf_page_line(page, SF_PLAIN, "  %3s %s",
                     sf_action_sign(sf_json_string(&page->arena, sf_at(entry.value, "/action"))),
                     sf_json_string(&page->arena, sf_at(entry.value, "/address")));
    }
}

static void show_finding(struct sf_page *page, const struct sf_finding *finding)
{
    sf_page_add(page, SF_BOLD, "%s", finding->title);
    sf_page_add(page, SF_DIM, " (%s) ", finding->group);
    if (finding->reason) {
        sf_page_add(page, SF_BAD, "would fail");
        sf_page_line(page, SF_PLAIN, ": %s", finding->reason);
        sf_page_line(page, SF_PLAIN, "    %s", finding->message);
    } else {
        show_changes(page, finding);
    }
    sf_page_end_line(page);
}

static void show_permissions(struct sf_page *page, const struct sf_access *access)
{
    sf_page_line(page, SF_BAD, "These permissions are missing:");
    sf_page_headings(page, (const char *const[]){"NAMESPACE", "RESOURCE", "VERBS", "FOR", NULL});
    for (size_t i = 0; i < access->missing_count; i++) {
        const struct sf_permission *missing = &access->missing[i];
        sf_page_cell(page, SF_PLAIN, "%s",
                     *missing->namespace_name ? missing->namespace_name : "(all)");
        int plural = (int)strcspn(missing->resource, "/"); /* as kubectl spells a subresource */
        sf_page_cell(page, SF_PLAIN, "%.*s%s%s%s", plural, missing->resource,
                     *missing->group ? "." : "", missing->group, missing->resource + plural);
        sf_page_cell(page, SF_PLAIN, "%s", missing->verbs);
        sf_page_cell(page, SF_DIM, "%s", missing->purpose);
        sf_page_end_row(page);
    }
    sf_page_end_table(page);
    sf_page_end_line(page);
}

void sf_page_check_report(struct sf_page *page, const struct sf_check_report *report,
                          const struct sf_access *access)
{
    for (size_t i = 0; i < report->count; i++)
        if (report->items[i].reason || report->items[i].has_changes)
            show_finding(page, &report->items[i]);
    if (access->missing_count > 0)
        show_permissions(page, access);
    for (size_t i = 0; i < report->notes.count; i++)
        sf_page_line(page, SF_WARNING, "Note: %s.", report->notes.items[i]);
    sf_page_line(page, sf_check_report_is_clean(report, access) ? SF_GOOD : SF_BOLD,
                 "%s: %zu unchanged, %zu would change, %zu would fail. %s",
                 sf_page_count(page, report->count, "Workspace"), report->unchanged,
                 report->would_change, report->failed,
                 access->missing_count ? "Permissions are missing." : "No permission is missing.");
}
