#include "webhook/rotation.h"

#include "support/scratch.h"

#include <criterion/criterion.h>

enum {
    START_S = 1800000000,
    DAY_S = 86400,
};

static struct sf_keypair authorities[2];
static struct sf_keypair old_pair;
static struct sf_keypair new_pair;
static struct sf_rotation rotation;

static void serve_the_old_one(void)
{
    authorities[0] = sf_x509_new_authority(START_S, DAY_S);
    authorities[1] = sf_x509_new_authority(START_S, 2 * DAY_S);
    old_pair = sf_x509_issue(&authorities[0], "hook.system.svc");
    new_pair = sf_x509_issue(&authorities[1], "::1");
    sf_rotation_offer(&rotation, &old_pair);
    cr_assert(sf_rotation_step(&rotation, false, START_S));
}

static void clean_up(void)
{
    sf_rotation_free(&rotation);
    sf_keypair_free(&authorities[0]);
    sf_keypair_free(&authorities[1]);
    sf_keypair_free(&old_pair);
    sf_keypair_free(&new_pair);
    test_finish();
}

TestSuite(rotation, .init = serve_the_old_one, .fini = clean_up, .timeout = 60);

static bool bundle_has(const struct sf_keypair *pair)
{
    struct sf_buf bundle = {0};
    sf_rotation_bundle(&rotation, &bundle);
    return sf_x509_bundle_has(test_keep(sf_buf_take(&bundle)), pair->trust);
}

Test(rotation, switches_only_once_the_new_authority_has_been_trusted_for_a_while)
{
    sf_rotation_offer(&rotation, &new_pair);
    cr_assert(bundle_has(&old_pair) && bundle_has(&new_pair));
    cr_assert_not(sf_rotation_step(&rotation, false, START_S + 100));
    cr_assert_not(sf_rotation_step(&rotation, true, START_S + 200));
    cr_assert_not(sf_rotation_step(&rotation, false, START_S + 201));
    cr_assert_not(sf_rotation_step(&rotation, true, START_S + 300));
    cr_assert(sf_rotation_step(&rotation, true, START_S + 300 + SF_ROTATION_SETTLE_S));
    cr_assert(sf_keypair_equal(&rotation.serving, &new_pair));
}

Test(rotation, trusts_the_old_authority_for_the_overlap_and_no_longer)
{
    sf_rotation_offer(&rotation, &new_pair);
    sf_rotation_step(&rotation, true, START_S);
    cr_assert(sf_rotation_step(&rotation, true, START_S + 10));
    sf_rotation_step(&rotation, false, START_S + 10 + SF_ROTATION_OVERLAP_S);
    cr_assert(bundle_has(&old_pair));
    sf_rotation_step(&rotation, false, START_S + 11 + SF_ROTATION_OVERLAP_S);
    cr_assert(!bundle_has(&old_pair) && bundle_has(&new_pair));
}

Test(rotation, does_not_wait_under_the_same_authority)
{
    struct sf_keypair reissued = sf_x509_issue(&authorities[0], "hook.system.svc");
    sf_rotation_offer(&rotation, &reissued);
    sf_keypair_free(&reissued);
    cr_assert(sf_rotation_step(&rotation, false, START_S));
}

Test(rotation, does_not_wait_with_an_expired_certificate)
{
    sf_rotation_offer(&rotation, &new_pair);
    cr_assert_not(sf_rotation_step(&rotation, false, START_S + DAY_S - 1));
    cr_assert(sf_rotation_step(&rotation, false, START_S + DAY_S));
}

Test(rotation, a_new_leader_keeps_what_was_registered)
{
    sf_rotation_retire(&rotation, textf("not PEM\n%s\n%s", old_pair.trust, new_pair.trust),
                       START_S);
    cr_assert(bundle_has(&old_pair) && bundle_has(&new_pair));
}

Test(rotation, a_certificate_is_for_its_host_and_backdated)
{
    cr_assert(sf_x509_is_for(old_pair.chain, "hook.system.svc"));
    cr_assert(sf_x509_is_for(new_pair.chain, "::1"));
    cr_assert_not(sf_x509_is_for(old_pair.chain, "other.system.svc"));
    cr_assert_lt(sf_x509_validity(old_pair.chain).from_s, START_S - 60);
}

Test(rotation, files_caught_half_replaced_fail_the_check)
{
    cr_assert_eq(sf_x509_check(&old_pair, NULL), SF_OK);
    const struct sf_keypair mixed[] = {
        {new_pair.chain, old_pair.key, old_pair.trust},
        {new_pair.chain, new_pair.key, old_pair.trust},
        {textf("%.200s", old_pair.chain), old_pair.key, old_pair.trust},
        {old_pair.chain, textf("%s", ""), old_pair.trust},
    };
    for (size_t i = 0; i < sizeof mixed / sizeof mixed[0]; i++)
        cr_expect_eq(sf_x509_check(&mixed[i], NULL), SF_EINVAL, "mixture %zu", i);
}
