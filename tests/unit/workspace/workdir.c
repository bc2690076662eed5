#include "workspace/executor/workdir.h"

#include <sys/stat.h>
#include <unistd.h>

#include "support/e2e.h"

TestSuite(workdir, .fini = test_finish);

static struct sf_workdir *create(struct sf_workdirs *pool, const char *uid)
{
    struct sf_workdir *workdir = sf_workdir_acquire(pool, uid);
    struct sf_error err;
    cr_assert_eq(sf_workdir_create(pool, workdir, &err), SF_OK, "%s", err.message);
    return workdir;
}

Test(workdir, stays_with_its_workspace_until_that_fails_to_come_back)
{
    struct sf_workdirs *pool = sf_workdirs_new(temp_dir());
    struct sf_workdir *first = create(pool, "first"), *busy = create(pool, "busy");
    const char *kept = textf("%s/kept", first->path);
    file_write(kept, "x");
    sf_workdir_release(pool, first, 100000, 0);
    cr_assert(file_exists(textf("%s/kept", create(pool, "first")->path)));
    sf_workdir_release(pool, first, 100000, 0);

    sf_workdir_release(pool, create(pool, "other"), 300000, 200000);
    cr_assert_not(file_exists(kept));
    cr_assert(file_exists(busy->path));
    sf_workdirs_free(pool);
}

Test(workdir, is_private_and_is_removed_without_following_links)
{
    const char *outside = temp_dir();
    file_write(textf("%s/precious", outside), "x");
    struct sf_workdirs *pool = sf_workdirs_new(temp_dir());
    struct sf_workdir *workdir = create(pool, "a");
    const char *path = textf("%s", workdir->path);
    struct stat status;
    cr_assert(stat(path, &status) == 0 && (status.st_mode & 0777) == 0700);
    cr_assert_eq(symlink(outside, textf("%s/link", path)), 0);

    sf_workdir_release(pool, workdir, 0, 0);
    cr_assert_not(file_exists(path));
    cr_assert(file_exists(textf("%s/precious", outside)));
    sf_workdirs_free(pool);
}

Test(workdir, a_new_pool_removes_what_a_dead_one_left_and_spares_a_live_one)
{
    const char *parent = temp_dir();
    struct sf_workdirs *live = sf_workdirs_new(parent);
    struct sf_workdir *workdir = create(live, "a");
    const char *abandoned = textf("%s/shardfleet-runs-abcdef", parent);
    cr_assert_eq(mkdir(abandoned, 0700), 0);
    file_write(textf("%s/credentials", abandoned), "x");

    sf_workdirs_free(sf_workdirs_new(parent));
    cr_assert_not(file_exists(abandoned));
    cr_assert(file_exists(workdir->path));
    sf_workdirs_free(live);
}

Test(workdir, names_the_remedy_for_a_parent_that_cannot_be_written)
{
    struct sf_workdirs *pool = sf_workdirs_new("/no/such/directory");
    struct sf_error err;
    cr_assert_eq(sf_workdir_create(pool, sf_workdir_acquire(pool, "a"), &err), SF_ESYSTEM);
    cr_assert(text_contains(err.message, "set TMPDIR"));
    sf_workdirs_free(pool);
}
