#include "webhook/review.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "fixture.h"
#include "support/http.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <string.h>

TestSuite(review, .fini = test_finish, .timeout = 60);

#define WIDGET "'resource':{'group':'g.io','version':'v1','resource':'widgets'},'namespace':'ns'"
#define CONFIGMAP "'resource':{'group':'','version':'v1','resource':'configmaps'},'namespace':'ns'"
#define CREATE WIDGET ",'operation':'CREATE'"
#define OWNED "'ownerReferences':[{'name':'x'},{'controller':true,'name':'mother','uid':'m'}]"

struct answer {
    enum sf_review_outcome outcome;
    sf_value response;
    sf_value patch;
};

static sf_value kept(struct sf_buf *buf)
{
    const char *text = test_keep(sf_buf_take(buf));
    return sf_parse(text, strlen(text));
}

static sf_value request_of(const char *members, const char *metadata)
{
    return json_of(
        textf("{'request':{'uid':'u1',%s,'object':{'metadata':%s}}}", members, metadata));
}

static struct answer ask(const struct sf_review_context *context, sf_value body)
{
    struct sf_buf out = {0};
    struct answer answer = {sf_review(body.json, body.size, context, &out)};
    answer.response = sf_member(kept(&out), "response");
    const char *encoded = json_text(answer.response, "/patch");
    cr_assert(sf_buf_add_unbase64(&out, encoded, strlen(encoded)));
    answer.patch = kept(&out);
    if (answer.outcome == SF_REVIEW_ANSWERED)
        cr_assert(json_is(answer.response, "/allowed", "true"));
    return answer;
}

static struct answer ask_ring(const char *members, const char *metadata)
{
    struct sf_roster roster = roster_with("");
    return ask(&(struct sf_review_context){.roster = &roster}, request_of(members, metadata));
}

static void expect_patch(struct answer answer, const char *patch)
{
    cr_expect(json_is(answer.response, "/uid", "u1"));
    cr_expect(sf_equal(answer.patch, patch ? json_of(patch) : (sf_value){0}), "the patch is %s",
              json_text(answer.patch, ""));
}

Test(review, creates_the_maps_that_are_missing_or_null)
{
    expect_patch(ask_ring(CREATE, "{'name':'w','labels':null}"),
                 "[{'op':'add','path':'/metadata/labels','value':{'shard.shardfleet.io/r':'a'}},"
                 "{'op':'add','path':'/metadata/annotations',"
                 "'value':{'assigned.shardfleet.io/r':'a'}}]");
}

Test(review, touches_only_the_keys_that_change)
{
    expect_patch(ask_ring(CREATE, "{'name':'w','labels':{'app':'x','drain.shardfleet.io/r':'b'},"
                                  "'annotations':{'assigned.shardfleet.io/r':'a'}}"),
                 "[{'op':'add','path':'/metadata/labels/shard.shardfleet.io~1r','value':'a'},"
                 "{'op':'remove','path':'/metadata/labels/drain.shardfleet.io~1r'}]");
}

Test(review, leaves_alone_what_is_not_its_business)
{
    const char *const requests[] = {
        CREATE ",'options':{'fieldManager':'shardfleet-move'}",
        CREATE ",'subResource':'status'",
        WIDGET ",'operation':'DELETE'",
        CONFIGMAP ",'operation':'CREATE'",
    };
    for (size_t i = 0; i < SF_COUNT_OF(requests); i++)
        expect_patch(ask_ring(requests[i], "{'name':'w'}"), NULL);
    expect_patch(ask(&(struct sf_review_context){0}, request_of(CREATE, "{'name':'w'}")), NULL);
}

Test(review, says_why_a_pin_was_replaced)
{
    struct answer answer =
        ask_ring(CREATE, "{'name':'w','labels':{'shard.shardfleet.io/r':'acme-0'}}");
    cr_assert(text_contains(json_text(answer.response, "/warnings/0"),
                            "the pin to shard acme-0 was not kept"));
}

static const struct sf_resource widgets = {"g.io/v1", "g.io", "widgets", "Widget", true};

static const struct sf_resource *always_a_widget(void *user, sf_value reference)
{
    (void)user, (void)reference;
    return &widgets;
}

Test(review, asks_for_the_owner_and_believes_only_the_right_uid)
{
    struct sf_roster roster = roster_with(",'protocol':'LeaderElection'");
    struct sf_review_owner wanted;
    struct sf_review_context context = {
        .roster = &roster, .owner_resource = always_a_widget, .wanted_owner = &wanted};
    sf_value request = request_of(CONFIGMAP ",'operation':'CREATE'", "{" OWNED "}");
    cr_assert_eq(ask(&context, request).outcome, SF_REVIEW_NEEDS_OWNER);
    cr_assert(wanted.resource == &widgets && sf_same(wanted.namespace_name, "ns") &&
              sf_same(wanted.name, "mother"));

    context.owner_metadata = json_of("{'uid':'m','labels':{'shard.shardfleet.io/r':'b'}}");
    expect_patch(ask(&context, request),
                 "[{'op':'add','path':'/metadata/labels','value':{'shard.shardfleet.io/r':'b'}}]");
    context.owner_metadata = json_of("{'uid':'new','labels':{'shard.shardfleet.io/r':'b'}}");
    expect_patch(ask(&context, request), NULL);
}

Test(review, waits_for_an_unknown_tenant_and_never_guesses_it)
{
    struct sf_roster roster = roster_with(",'tenantLabel':'team'");
    struct sf_review_owner wanted;
    struct sf_review_context context = {.roster = &roster, .wanted_owner = &wanted};
    sf_value request = request_of(CREATE, "{'name':'w','labels':{'team':'acme'}}");
    cr_assert_eq(ask(&context, request).outcome, SF_REVIEW_NEEDS_TENANT);
    context.wanted_owner = NULL;
    expect_patch(ask(&context, request), NULL);
}

Test(review, reads_the_tenant_of_a_cluster_scoped_object_from_itself)
{
    struct sf_roster roster = roster_with(",'tenantLabel':'team'");
    struct answer answer =
        ask(&(struct sf_review_context){.roster = &roster},
            request_of("'resource':{'group':'g.io','resource':'widgets'},'operation':'CREATE'",
                       "{'name':'w','labels':{'team':'acme'}}"));
    cr_assert(json_is(answer.patch, "/0/value", "acme-0"));
}

Test(review, refuses_what_is_not_a_review)
{
    const char *const bodies[] = {"[]", "null", "{}", "{'request':7}", "{'request':{'uid':7}}"};
    struct sf_review_context context = {0};
    for (size_t i = 0; i < SF_COUNT_OF(bodies); i++)
        cr_expect_eq(ask(&context, json_of(bodies[i])).outcome, SF_REVIEW_MALFORMED);
    sf_value whole = request_of(CREATE, "{'name':'w'}");
    for (size_t size = 0; size < whole.size; size++)
        cr_expect_eq(ask(&context, (sf_value){whole.json, size}).outcome, SF_REVIEW_MALFORMED);
}

Test(review, answers_whatever_types_the_metadata_has)
{
    const char *const metadata[] = {
        "7",
        "{'name':[],'labels':'x','annotations':3,'ownerReferences':{'a':1}}",
        "{'name':'w','labels':{'shard.shardfleet.io/r':{}}}",
        "{'name':'w\\u0000','labels':{'shard.shardfleet.io/r':'\\'\\n'}}",
        textf("{'name':'%0999d','labels':{'shard.shardfleet.io/r':'%0999d'}}", 1, 2),
    };
    for (size_t i = 0; i < SF_COUNT_OF(metadata); i++) {
        struct answer answer = ask_ring(CREATE, metadata[i]);
        cr_expect_eq(answer.outcome, SF_REVIEW_ANSWERED);
        cr_expect_eq(sf_is_array(answer.patch), sf_is_set(sf_member(answer.response, "patch")));
    }
}
