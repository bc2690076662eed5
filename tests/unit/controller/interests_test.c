#include "base/buf.h"
#include "controller/interests.h"
#include "kube/object.h"

#include <criterion/criterion.h>
#include <string.h>

static struct sf_interests interests;
static struct sf_selector *everything;

static void set_up(void)
{
    sf_selector_parse("", &everything, NULL);
}

static void tear_down(void)
{
    sf_interests_free(&interests);
    sf_selector_free(everything);
}

TestSuite(interests, .init = set_up, .fini = tear_down, .timeout = 60);

static struct sf_interest_claim *claim(const char *namespace_name, const char *name,
                                       const char *follower)
{
    return sf_interests_claim(&interests, &(struct sf_filter){namespace_name, name, everything},
                              follower);
}

static void note_followers(void *text, struct sf_interest *interest)
{
    for (const struct sf_interest_claim *each = interest->claims; each; each = each->next)
        sf_buf_printf(text, "%s ", each->follower);
}

Test(interests, are_found_by_namespace_and_name_or_by_neither)
{
    struct sf_interest_claim *claims[] = {claim("", NULL, "all"),   claim("", "x", "named"),
                                          claim("a", NULL, "near"), claim("a", "x", "one"),
                                          claim("a", "x", "two"),   claim("b", "x", "far"),
                                          claim("a", "", "blank"),  claim("x", NULL, "namesake")};
    cr_assert_eq(claims[3]->interest, claims[4]->interest);

    const char *json = "{\"metadata\":{\"namespace\":\"a\",\"name\":\"x\"}}";
    const sf_object *object = sf_object_new((sf_value){json, strlen(json)}, NULL, NULL);
    struct sf_buf followers = {0};
    sf_interests_near(&interests, object, note_followers, &followers);
    cr_assert_str_eq(followers.data, "all named near one two ");

    sf_buf_free(&followers);
    sf_object_unref(object);
    for (size_t i = 0; i < sizeof claims / sizeof(struct sf_interest_claim *); i++)
        sf_interest_claim_drop(claims[i]);
}

Test(interests, outlive_their_last_claim_by_a_whole_period)
{
    struct sf_interest_claim *first = claim("a", "x", "one");
    first->interest->is_cached = true;
    cr_assert_not(sf_interests_prune(&interests));
    sf_interest_claim_drop(first);
    cr_assert_not(sf_interests_prune(&interests));

    struct sf_interest_claim *second = claim("a", "x", "one");
    cr_assert(second->interest->is_cached);
    sf_interest_claim_drop(second);
    cr_assert_not(sf_interests_prune(&interests));
    cr_assert(sf_interests_prune(&interests));

    struct sf_interest_claim *third = claim("a", "x", "one");
    cr_assert_not(third->interest->is_cached);
    sf_interest_claim_drop(third);
}
