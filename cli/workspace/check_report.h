/* What `workspace check` has found, for people and for programs. Pure. */
#ifndef SF_CLI_WORKSPACE_CHECK_REPORT_H
#define SF_CLI_WORKSPACE_CHECK_REPORT_H

#include "cli/terminal.h"
#include "cli/workspace/access.h"

struct sf_check_report {
    struct sf_arena *arena;
    size_t unchanged, would_change, failed;
    struct sf_finding *items; /* in the order of their places */
    size_t count;
    struct sf_strings notes;
};

void sf_check_report_open(struct sf_check_report *report, struct sf_arena *arena, size_t count);
/* Records how a preview has ended. `place` is less than the count. */
void sf_check_report_add(struct sf_check_report *report, size_t place,
                         const struct sf_preview *preview);
void sf_check_report_note(struct sf_check_report *report, const char *format, ...) SF_PRINTF(2);
/* Once all are in. Workspaces that found the same state fail, as they would in a shard. */
void sf_check_report_compare_states(struct sf_check_report *report);

/* True if nothing would change or fail, and no permission is missing. */
bool sf_check_report_is_clean(const struct sf_check_report *report, const struct sf_access *access);
sf_doc *sf_check_report_doc(const struct sf_check_report *report, const struct sf_access *access);
void sf_page_check_report(struct sf_page *page, const struct sf_check_report *report,
                          const struct sf_access *access);
void sf_check_report_close(struct sf_check_report *report);

#endif
