#include "kube/selector.h"

#include "base/alloc.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <string.h>

TestSuite(selector, .timeout = 60);

static struct sf_error err;

static sf_value json(const char *single_quoted)
{
    const char *text = jsonf(textf("%s%%s", single_quoted), "");
    return sf_parse(text, strlen(text));
}

/* NULL if it is refused. */
static struct sf_selector *parsed(const char *text)
{
    struct sf_selector *selector;
    if (text[0] == '{')
        sf_selector_from_json(json(text), &selector, &err);
    else
        sf_selector_parse(text, &selector, &err);
    sf_selector_keep(test_arena(), selector);
    return selector;
}

/* These spellings name Leases: a change would give one shard two leaders during an upgrade. */
Test(selector, has_one_frozen_spelling)
{
    static const char *const cases[][2] = {
        {"  ", ""},
        {"b == 2 , a=1,a=1", "a=1,b=2"},
        {"a in (x)", "a=x"},
        {"a notin(x)", "a!=x"},
        {"a in (y, x,y)", "a in (x,y)"},
        {"! example.com/a,b", "b,!example.com/a"},
        {"a=,b in (x,),c notin ()", "a=,b in (,x),c!="},
        {"in in (in,notin),n>5,n<9", "in in (in,notin),n<9,n>5"},
        {"{}", ""},
        {"{'matchLabels':{'b':'2'},'matchExpressions':[{'key':'a','operator':'NotIn','values':"
         "['y','x']},{'key':'c','operator':'DoesNotExist'}]}",
         "a notin (x,y),b=2,!c"},
    };
    for (size_t i = 0; i < SF_COUNT_OF(cases); i++) {
        cr_assert(parsed(cases[i][0]), "%s: %s", cases[i][0], err.message);
        cr_assert_str_eq(sf_selector_text(parsed(cases[i][0])), cases[i][1]);
        cr_assert_str_eq(sf_selector_text(parsed(cases[i][1])), cases[i][1]);
    }
}

Test(selector, matches_as_kubernetes_does)
{
    sf_value labels = json("{'a':'1','empty':'','word':'x'}");
    static const char *const yes[] = {"",   "a=1",       "a in (1,2)", "b!=1",   "b notin (1,2)",
                                      "!b", "a,a>0,a<2", "empty",      "empty=", "b!="};
    static const char *const no[] = {"a=2", "A=1", "a!=1",   "b",   "!a",
                                     "b=",  "a>1", "word<5", "b<5", "a=1,b=1"};
    for (size_t i = 0; i < SF_COUNT_OF(yes); i++)
        cr_assert(sf_selector_matches(parsed(yes[i]), labels), "%s", yes[i]);
    for (size_t i = 0; i < SF_COUNT_OF(no); i++)
        cr_assert_not(sf_selector_matches(parsed(no[i]), labels), "%s", no[i]);
    cr_assert(sf_selector_matches(parsed("!a,b!=1"), (sf_value){0}));
}

Test(selector, an_error_says_where_and_what_was_expected)
{
    static const char *const cases[][2] = {
        {"a=1,", "expected a label key at the end"},
        {"a in x", "expected \"(\" at column 6"},
        {"a in (x", "expected \",\" or \")\" at the end"},
        {"a b", "expected =, !=, in, notin, < or > at column 3"},
        {"!a=1", "expected \",\" at column 3"},
        {"a=1 b=2", "expected \",\" at column 5"},
        {"a/b/c=1", "\"a/b/c\" is not a label key"},
        {"Example.com/a", "is not a label key"},
        {"a=-1", "\"-1\" is not a label value"},
        {"a>x", "need a whole number"},
        {"{'app':'web'}", "only matchLabels and matchExpressions"},
        {"{'matchLabels':{'a':1}}", "must be strings"},
        {"{'matchExpressions':[{'key':'a','operator':'in'}]}", "needs an operator"},
        {"{'matchExpressions':[{'key':'a','operator':'In','values':[]}]}", "needs a list"},
        {"{'matchExpressions':[{'operator':'Exists'}]}", "is not a label key"},
    };
    for (size_t i = 0; i < SF_COUNT_OF(cases); i++) {
        cr_assert_null(parsed(cases[i][0]), "%s", cases[i][0]);
        cr_assert(strstr(err.message, cases[i][1]), "%s: %s", cases[i][0], err.message);
    }
    cr_assert(parsed(textf("a=%063d", 0)) && !parsed(textf("a=%064d", 0)));
}

Test(selector, tells_its_keys_and_its_only_value)
{
    struct sf_selector *selector = parsed("b=1,a>1,a<5");
    cr_assert_str_eq(sf_selector_key(selector, 0), "a");
    cr_assert_str_eq(sf_selector_key(selector, 1), "b");
    cr_assert_null(sf_selector_key(selector, 2));
    cr_assert_null(sf_selector_only_value(selector));
    cr_assert_null(sf_selector_only_value(parsed("a!=x")));
    cr_assert_str_eq(sf_selector_only_value(parsed("a in (x)")), "x");
}
