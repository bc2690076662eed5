#include "base/flags.h"

#include <criterion/criterion.h>
#include <string.h>

static struct settings {
    const char *ring;
    struct sf_strings namespaces;
    bool elect;
    int64_t workers;
    double qps;
    int64_t debounce_ms;
    enum {
        TEXT,
        JSON
    } format;
} settings;

#define AT(field) offsetof(struct settings, field)
static const struct sf_flag flags[] = {
    {"ring", SF_FLAG_STRING, AT(ring), "NAME", .alias = "circle", .help = "Join this ring."},
    {"namespace", SF_FLAG_STRINGS, AT(namespaces), "NS", .alias = "n", .help = "Watch only here."},
    {"leader-elect", SF_FLAG_BOOL, AT(elect), .fallback = "true", .help = "Hold a Lease."},
    {"workers", SF_FLAG_INT, AT(workers), "N", "5", "Workers.", .min = 1, .max = 256},
    {"kube-api-qps", SF_FLAG_NUMBER, AT(qps), "N", "50", "The budget.", .max = 1000},
    {"debounce", SF_FLAG_DURATION, AT(debounce_ms), "D", .help = "Wait for quiet."},
    {"output", SF_FLAG_CHOICE, AT(format), .alias = "o", .help = "How to write.",
     .choices = (const char *const[]){"text", "json", NULL}},
    {0},
};
static const struct sf_flag_group groups[] = {{flags, &settings}, {0}};
static struct sf_arguments arguments;
static struct sf_error err;

static void set_up(void)
{
    sf_flags_reset(groups);
}

static void tear_down(void)
{
    sf_flags_free(groups);
    free((void *)arguments.positional.items);
}

TestSuite(flags, .init = set_up, .fini = tear_down, .timeout = 60);

#define PARSE(...) parse((char *[]){"program", __VA_ARGS__, NULL})
static sf_status parse(char **argv)
{
    int argc = 0;
    while (argv[argc])
        argc++;
    free((void *)arguments.positional.items);
    return sf_flags_parse(groups, argc, argv, &arguments, &err);
}

#define REFUSED(text, ...)                                                                         \
    do {                                                                                           \
        cr_assert_eq(PARSE(__VA_ARGS__), SF_EINVAL);                                               \
        cr_assert_str_eq(err.message, text);                                                       \
    } while (0)

Test(flags, start_at_their_defaults)
{
    cr_assert(settings.elect && settings.workers == 5 && settings.qps == 50 && !settings.ring);
}

Test(flags, take_a_value_joined_or_apart)
{
    cr_assert_eq(
        PARSE("--ring=a=b", "--workers", "8", "--kube-api-qps=0.5", "--debounce", "1m2s", "-ojson"),
        SF_OK);
    cr_assert_str_eq(settings.ring, "a=b");
    cr_assert(settings.workers == 8 && settings.qps == 0.5 && settings.debounce_ms == 62000);
    cr_assert_eq(settings.format, JSON);
    cr_assert_eq(PARSE("--circle", "c", "-o=text", "-workers=2"), SF_OK);
    cr_assert(strcmp(settings.ring, "c") == 0 && settings.format == TEXT && settings.workers == 2);
}

Test(flags, a_switch_takes_only_true_or_false_from_the_next_word)
{
    cr_assert(PARSE("--leader-elect", "false") == SF_OK && !settings.elect);
    cr_assert(PARSE("--leader-elect", "demo") == SF_OK && settings.elect);
    cr_assert_str_eq(arguments.positional.items[0], "demo");
    cr_assert(PARSE("--leader-elect=false") == SF_OK && !settings.elect);
}

Test(flags, repeats_replace_what_was_set_before)
{
    cr_assert_eq(sf_flags_set(groups, "namespace", "earlier", &err), SF_OK);
    cr_assert_eq(PARSE("-n", "a", "--namespace=b"), SF_OK);
    cr_assert_eq(settings.namespaces.count, 2);
    cr_assert_str_eq(settings.namespaces.items[0], "a");
}

Test(flags, two_dashes_end_them)
{
    cr_assert_eq(PARSE("first", "--", "--help"), SF_OK);
    cr_assert(arguments.positional.count == 2 && !arguments.help);
    cr_assert(PARSE("-h") == SF_OK && arguments.help);
}

Test(flags, an_error_names_the_flag_and_what_it_takes)
{
    REFUSED("--workers: \"0\" is not a whole number from 1 to 256", "--workers=0");
    REFUSED("--workers: \"-3\" is not a whole number from 1 to 256", "--workers", "-3");
    REFUSED("--workers: \"2.5\" is not a whole number from 1 to 256", "--workers=2.5");
    REFUSED("--kube-api-qps: \"nan\" is not a number from 0 to 1000", "--kube-api-qps=nan");
    REFUSED("--kube-api-qps: \"\" is not a number from 0 to 1000", "--kube-api-qps=");
    REFUSED("--output: \"yaml\" is not one of text, json", "-o", "yaml");
    REFUSED("--leader-elect: \"no\" is neither true nor false", "--leader-elect=no");
    REFUSED("--ring needs a value", "--ring");
    REFUSED("--ring needs a value", "--ring", "--workers=2");
}

Test(flags, an_unknown_one_gets_the_nearest_but_never_its_value)
{
    REFUSED("unknown flag --wrokers; did you mean --workers?", "--wrokers=secret");
    REFUSED("unknown flag --qps; did you mean --kube-api-qps?", "--qps", "5");
    REFUSED("unknown flag --frobnicate; --help lists the flags", "--frobnicate");
    REFUSED("unknown flag -x; --help lists the flags", "-x");
}

Test(flags, help_shows_aliases_choices_and_defaults)
{
    struct sf_buf help = {0};
    sf_flags_help(groups, &help);
    cr_assert(strstr(help.data, "  --ring, --circle NAME\n        Join this ring.\n"));
    cr_assert(strstr(help.data, "  -n, --namespace NS  (repeatable)\n"));
    cr_assert(strstr(help.data, "  --workers N  (default 5)\n"));
    cr_assert(strstr(help.data, "  -o, --output text|json\n"));
    sf_buf_free(&help);
}
