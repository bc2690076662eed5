#include "shard/wrap/proxy/election.h"

#include <criterion/criterion.h>

TestSuite(election, .timeout = 60);

static const struct sf_proxy_session session = {
    .leases = &(struct sf_lease_alias){"here", "named", "named-a"}, .lease_count = 1};
static struct sf_election election;

static struct sf_target lease(const char *name)
{
    return (struct sf_target){
        .group = "coordination.k8s.io", .plural = "leases", .namespace_name = "here", .name = name};
}

static bool waits_after_read(const char *name, int64_t second)
{
    struct sf_target target = lease(name);
    sf_election_note_read(&election, &session, &target, second * 1000);
    return sf_election_wait(&election) != NULL;
}

static bool waits_after_polling(const char *name)
{
    cr_assert(!waits_after_read(name, 0) && !waits_after_read(name, 2) &&
              !waits_after_read(name, 4));
    return waits_after_read(name, 10);
}

Test(election, a_command_waits_until_it_writes_the_lease_that_it_polls)
{
    cr_assert(waits_after_polling("shared"));
    cr_assert_str_eq(sf_election_wait(&election)->lease, "here/shared");
    struct sf_target target = lease("shared");
    sf_election_note_write(&election, &target, false);
    cr_assert_null(sf_election_wait(&election));
}

Test(election, other_reads_of_leases_are_no_wait)
{
    cr_assert(!waits_after_polling("named"));
    for (int second = 0; second < 20; second++)
        cr_assert(!waits_after_read(second % 2 ? "node-1" : "node-2", second));
}

Test(election, a_command_that_has_worked_does_not_wait_until_its_next_run)
{
    sf_election_note_write(&election, &(struct sf_target){.group = "", .plural = "pods"}, true);
    cr_assert(!waits_after_polling("shared"));
    sf_election_forget(&election);
    cr_assert(waits_after_polling("shared"));
}
