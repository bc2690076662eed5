#include "workspace/executor/arguments.h"

#include "scope.h"

TestSuite(arguments, .fini = test_finish);

#define WORDS(...)                                                                                 \
    ((struct sf_strings){(const char *[]){__VA_ARGS__},                                            \
                         sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *)})

static const char *of_kind(struct sf_strings given, int kinds)
{
    struct sf_strings chosen = sf_arguments_of(test_arena(), given, kinds);
    const char *text = "";
    for (size_t i = 0; i < chosen.count; i++)
        text = textf("%s%s|", text, chosen.items[i]);
    return text;
}

Test(arguments, are_sorted_in_either_spelling)
{
    struct sf_strings given = WORDS("-var", "a=b", "--target=x.y", "-parallelism", "2",
                                    "-var-file=f", "-state", "s", "-refresh-only", "-new");
    cr_assert_str_eq(of_kind(given, SF_ARGUMENT_VARIABLE), "-var=a=b|-var-file=f|");
    cr_assert_str_eq(of_kind(given, SF_ARGUMENT_PLANNING), "-target=x.y|-refresh-only|");
    cr_assert_str_eq(of_kind(given, SF_ARGUMENT_OTHER), "-parallelism=2|-new|");
    cr_assert_not(sf_arguments_have(test_arena(), WORDS("-upgrade=false"), "-upgrade"));
}

Test(arguments, for_apply_change_the_plan_only_if_plan_lacks_them)
{
    cr_assert_not(sf_arguments_change_plan(test_arena(), WORDS("-target", "a.b"),
                                           WORDS("-target=a.b", "-parallelism=1")));
    cr_assert(sf_arguments_change_plan(test_arena(), WORDS("-target=a.b"), WORDS("-replace=a.b")));
}
