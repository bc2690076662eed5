#include "workspace/executor/progress.h"

#include "scope.h"

TestSuite(progress, .fini = test_finish);

static void free_text(void *diagnostics)
{
    sf_buf_free(&((struct sf_diagnostics *)diagnostics)->text);
}

static struct sf_progress after(const char *const *lines)
{
    struct sf_progress progress = {test_arena(), test_alloc(sizeof(struct sf_diagnostics))};
    test_defer(free_text, progress.diagnostics);
    for (; *lines; lines++)
        sf_progress_add(&progress, text_replace(*lines, "'", "\""));
    return progress;
}

static const char *planned(const char *action)
{
    return textf(
        "{'type': 'planned_change', 'change': {'action': '%s', 'resource': {'addr': 'a.%s'}}}",
        action, action);
}

Test(progress, a_replacement_creates_and_an_update_or_an_import_does_not)
{
    struct sf_plan plan = after(ARGV(planned("create"), planned("update"), "not JSON",
                                     planned("replace"), planned("import"), planned("delete")))
                              .plan;
    cr_assert_eq(plan.creating.count, 2);
    cr_assert_str_eq(plan.creating.items[1].address, "a.replace");
}

Test(progress, a_provider_that_dies_is_in_doubt_only_while_it_creates)
{
    const char *start = "{'type': 'apply_start', 'hook': {'action': 'create'}}";
    const char *done = "{'type': 'apply_complete', 'hook': {'action': 'create'}}";
    const char *died = "{'type': 'diagnostic', 'diagnostic': {'severity': 'error', 'summary': "
                       "'Plugin did not respond',"
                       " 'detail': 'It\\ncrashed.', 'snippet': {'code': 'secret'}}}";
    cr_assert_not_null(after(ARGV(start, died)).doubt);
    struct sf_progress later = after(ARGV(start, done, died));
    cr_assert_null(later.doubt);
    cr_assert_str_eq(later.diagnostics->text.data, "Error: Plugin did not respond It crashed.");
}
