#include "workspace/admission.h"

#include "scope.h"
#include "workspace/executor/files.h"
#include "workspace/executor/memory.h"

TestSuite(admission, .fini = test_finish);

#define MIB ((int64_t)1 << 20)

static struct sf_run_admission *admission;

static struct sf_ticket *join(struct sf_ticket wanted)
{
    if (!admission)
        admission = sf_run_admission_new(2048 * MIB);
    struct sf_ticket *ticket = memcpy(test_alloc(sizeof wanted), &wanted, sizeof wanted);
    sf_ticket_join(admission, ticket);
    return ticket;
}

static bool starts(struct sf_ticket *ticket)
{
    return sf_ticket_admit(admission, ticket, 20 * MIB);
}

Test(admission, five_aws_runs_under_two_gib_take_turns_and_a_quiet_tenant_goes_next)
{
    struct sf_ticket *busy[5];
    for (int i = 0; i < 5; i++) {
        busy[i] = join((struct sf_ticket){"busy"});
        cr_assert_eq(starts(busy[i]), i < 3, "%d", i);
    }
    struct sf_ticket *quiet = join((struct sf_ticket){"quiet"});
    sf_ticket_leave(admission, busy[0]);
    cr_assert_not(starts(busy[3]));
    cr_assert(starts(quiet));
    sf_ticket_measure(admission, quiet, 32 * MIB, true);
    cr_assert_not(starts(busy[4]));
    cr_assert(starts(busy[3]));
}

Test(admission, a_run_that_is_too_large_goes_alone)
{
    struct sf_ticket *large = join((struct sf_ticket){"a"}),
                     *small = join((struct sf_ticket){"b", MIB});
    cr_assert(starts(large));
    sf_ticket_measure(admission, large, 4096 * MIB, false);
    cr_assert_not(starts(small));
    sf_ticket_leave(admission, small);
    sf_ticket_leave(admission, large);
    cr_assert(starts(join((struct sf_ticket){"a", 4096 * MIB})));
}

Test(admission, suspects_go_one_at_a_time_and_hold_up_nobody_else)
{
    cr_assert(starts(join((struct sf_ticket){"a", MIB, .is_suspect = true})));
    cr_assert_not(starts(join((struct sf_ticket){"b", MIB, .is_suspect = true})));
    cr_assert(starts(join((struct sf_ticket){"b", MIB})));
}

static int64_t limit_with(const char *const *files)
{
    const char *root = temp_dir();
    for (; *files; files += 2) {
        sf_make_parents(textf("%s%s", root, files[0]));
        file_write(textf("%s%s", root, files[0]), files[1]);
    }
    return sf_memory_limit(root);
}

Test(admission, the_limit_is_the_lowest_of_the_cgroups_of_either_version)
{
    cr_assert_eq(
        limit_with(ARGV("/proc/self/cgroup", "0::/\n", "/sys/fs/cgroup/memory.max", "1048576\n")),
        MIB);
    cr_assert_eq(limit_with(ARGV("/proc/self/cgroup", "0::/a/b\n", "/sys/fs/cgroup/a/b/memory.max",
                                 "max\n", "/sys/fs/cgroup/a/memory.max", "2097152\n")),
                 2 * MIB);
    cr_assert_eq(limit_with(ARGV("/proc/self/cgroup", "5:cpu:/x\n4:memory:/kubepods/x\n",
                                 "/sys/fs/cgroup/memory/memory.limit_in_bytes", "3145728\n")),
                 3 * MIB);
    cr_assert_gt(limit_with(ARGV("/proc/self/cgroup", "")), 100 * MIB);
}

Test(admission, a_run_is_measured_with_its_grandchildren)
{
    struct proc *shell = proc_start(
        &(struct proc_options){.argv = ARGV("sh", "-c",
                                            "sh -c \"python3 -c 'import time; x = b\\\"x\\\" * "
                                            "100_000_000; time.sleep(100)'; :\"; :"),
                               .any_exit = true});
    EVENTUALLY(sf_memory_of_tree(proc_pid(shell)) > 95 * MIB);
    kill(-proc_pid(shell), SIGKILL);
}
