#include "workspace/workdir.h"

#include <sys/stat.h>
#include <unistd.h>

#include "support/e2e.h"

TestSuite(workdir, .fini = test_finish);

static struct sf_workdir acquire(struct sf_workdirs *pool)
{
    struct sf_workdir workdir;
    struct sf_error err;
    cr_assert_eq(sf_workdir_acquire(pool, &workdir, &err), SF_OK, "%s", err.message);
    return workdir;
}

Test(workdir, a_plugin_cache_serves_one_run_at_a_time_and_then_the_next)
{
    struct sf_workdirs *pool = sf_workdirs_new(temp_dir());
    struct sf_workdir first = acquire(pool), second = acquire(pool);
    cr_assert_str_neq(first.plugin_cache, second.plugin_cache);
    file_write(textf("%s/provider", first.plugin_cache), "kept");
    sf_workdir_release(pool, &first);

    struct sf_workdir third = acquire(pool);
    cr_assert_str_eq(file_read(textf("%s/provider", third.plugin_cache)), "kept");
    sf_workdir_release(pool, &second);
    sf_workdir_release(pool, &third);
    sf_workdirs_free(pool);
}

Test(workdir, is_private_and_is_removed_without_following_links)
{
    const char *outside = temp_dir();
    file_write(textf("%s/precious", outside), "x");
    struct sf_workdirs *pool = sf_workdirs_new(temp_dir());
    struct sf_workdir workdir = acquire(pool);
    const char *path = textf("%s", workdir.path);
    struct stat status;
    cr_assert(stat(path, &status) == 0 && (status.st_mode & 0777) == 0700);
    cr_assert_eq(symlink(outside, textf("%s/link", path)), 0);

    sf_workdir_release(pool, &workdir);
    cr_assert_not(file_exists(path));
    cr_assert(file_exists(textf("%s/precious", outside)));
    sf_workdirs_free(pool);
}

Test(workdir, a_new_pool_removes_what_a_dead_one_left_and_spares_a_live_one)
{
    const char *parent = temp_dir();
    struct sf_workdirs *live = sf_workdirs_new(parent);
    struct sf_workdir workdir = acquire(live);
    const char *abandoned = textf("%s/shardfleet-runs-abcdef", parent);
    cr_assert_eq(mkdir(abandoned, 0700), 0);
    file_write(textf("%s/credentials", abandoned), "x");

    sf_workdirs_free(sf_workdirs_new(parent));
    cr_assert_not(file_exists(abandoned));
    cr_assert(file_exists(workdir.path));
    sf_workdir_release(live, &workdir);
    sf_workdirs_free(live);
}

Test(workdir, names_the_remedy_for_a_parent_that_cannot_be_written)
{
    struct sf_workdirs *pool = sf_workdirs_new("/no/such/directory");
    struct sf_workdir workdir = {0};
    struct sf_error err;
    cr_assert_eq(sf_workdir_acquire(pool, &workdir, &err), SF_ESYSTEM);
    cr_assert(text_contains(err.message, "set TMPDIR"));
    sf_workdirs_free(pool);
}
