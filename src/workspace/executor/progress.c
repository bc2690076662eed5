#include "workspace/executor/progress.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/text.h"

#include <string.h>

static bool is_creation(sf_value change)
{
    sf_value action = sf_at(change, "/action");
    return sf_string_is(action, "create") || sf_string_is(action, "replace");
}

static void on_planned_change(struct sf_progress *progress, sf_value change)
{
    struct sf_creations *creating = &progress->plan.creating;
    const char *address = sf_json_string(progress->arena, sf_at(change, "/resource/addr"));
    struct sf_planned_change *listed = sf_arena_alloc(progress->arena, 1, sizeof *listed);
    *listed = (struct sf_planned_change){address,
                                         sf_json_string(progress->arena, sf_at(change, "/action"))};
    if (listed->address && listed->action)
        DL_APPEND(progress->plan.changes, listed);
    if (!is_creation(change))
        return;
    if (creating->count++ == 0)
        creating->items =
            sf_arena_alloc(progress->arena, SF_MAX_LISTED_CREATIONS, sizeof *creating->items);
    if (address && creating->listed < SF_MAX_LISTED_CREATIONS)
        creating->items[creating->listed++].address = address;
}

static void on_complete(struct sf_progress *progress, sf_value hook)
{
    if (!is_creation(hook))
        return;
    progress->creations_done++;
    progress->creations_undone--;
    struct sf_creation made = {sf_json_string(progress->arena, sf_at(hook, "/resource/addr")),
                               sf_json_string(progress->arena, sf_at(hook, "/id_value"))};
    if (progress->created && made.address && made.id)
        progress->created(&made, progress->user);
}

static void note_doubt(struct sf_progress *progress, const char *summary)
{
    if (sf_has_prefix(summary, "Failed to save state") ||
        sf_has_prefix(summary, "Failed to persist state"))
        progress->doubt = "the tool could not write its state";
    else if (progress->creations_undone > 0 && (sf_has_prefix(summary, "Plugin did not respond") ||
                                                sf_has_prefix(summary, "Request cancelled")))
        progress->doubt = "a provider died while it was creating a resource";
}

static void on_error(struct sf_progress *progress, sf_value diagnostic)
{
    struct sf_arena arena = {0};
    const char *summary = sf_json_string(&arena, sf_at(diagnostic, "/summary"));
    const char *address = sf_json_string(&arena, sf_at(diagnostic, "/address"));
    const char *file = sf_json_string(&arena, sf_at(diagnostic, "/range/filename"));
    char *detail = sf_json_string(&arena, sf_at(diagnostic, "/detail"));
    summary = summary ? summary : "";
    note_doubt(progress, summary);
    sf_diagnostics_add(progress->diagnostics, sf_arena_format(&arena, "Error: %s", summary));
    if (address)
        sf_diagnostics_add(progress->diagnostics, sf_arena_format(&arena, "with %s,", address));
    if (file)
        sf_diagnostics_add(
            progress->diagnostics,
            sf_arena_format(&arena, "on %s line %d:", file,
                            (int)sf_to_int(sf_at(diagnostic, "/range/start/line"), 0)));
    for (const char *line; (line = strsep(&detail, "\n"));)
        sf_diagnostics_add(progress->diagnostics, line);
    sf_arena_clear(&arena);
}

void sf_progress_add(struct sf_progress *progress, const char *line)
{
    sf_value message = sf_parse(line, strlen(line));
    sf_value type = sf_at(message, "/type");
    if (sf_string_is(type, "planned_change")) {
        on_planned_change(progress, sf_at(message, "/change"));
    } else if (sf_string_is(type, "change_summary")) {
        progress->plan.add = sf_to_int(sf_at(message, "/changes/add"), 0);
        progress->plan.change = sf_to_int(sf_at(message, "/changes/change"), 0);
        progress->plan.destroy = sf_to_int(sf_at(message, "/changes/remove"), 0);
    } else if (sf_string_is(type, "apply_start")) {
        progress->started++;
        progress->creations_undone += is_creation(sf_at(message, "/hook"));
    } else if (sf_string_is(type, "apply_complete")) {
        on_complete(progress, sf_at(message, "/hook"));

    } else if (sf_string_is(sf_at(message, "/diagnostic/severity"), "error")) {
        on_error(progress, sf_at(message, "/diagnostic"));
    } else if (strstr(line, "Two interrupts received") && sf_string_is(type, "log")) {
        progress->doubt = "the tool was interrupted twice, and left without saving";
    }
}
