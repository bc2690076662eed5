#include "workspace/executor/lock_file.h"

#include "scope.h"

TestSuite(lock_file, .fini = test_finish);

static const char *entry(const char *name, const char *version)
{
    return jsonf(
        "provider 'example.com/a/%s' {\n  version = '%s'\n  hashes = [\n    'h1:x=',\n  ]\n}\n",
        name, version);
}

Test(lock_file, the_first_file_wins_and_the_second_fills_its_gaps)
{
    const char *kept = textf("%s%s", entry("one", "1.0.0"), entry("two", "1.0.0"));
    const char *own = textf("# A comment\n\n%s", entry("two", "2.0.0"));
    cr_assert_str_eq(sf_lock_merge(test_arena(), own, kept),
                     textf("%s%s", entry("two", "2.0.0"), entry("one", "1.0.0")));
    cr_assert_str_eq(sf_lock_changes(test_arena(), kept, own),
                     "example.com/a/two from 1.0.0 to 2.0.0");
    cr_assert_null(sf_lock_changes(test_arena(), NULL, kept));
    cr_assert_null(sf_lock_merge(test_arena(), "", NULL));
}

Test(lock_file, loses_its_hashes_or_only_the_provider_that_the_tool_names)
{
    const char *lock = textf("%s%s", entry("one", "1.0.0"), entry("two", "1.0.0"));
    cr_assert_not(text_contains(sf_lock_without_hashes(test_arena(), lock), "h1:"));
    cr_assert_str_eq(sf_lock_without_outdated(
                         test_arena(), lock,
                         "locked provider example.com/a/one 1.0.0 does not match configured"),
                     entry("two", "1.0.0"));
}
