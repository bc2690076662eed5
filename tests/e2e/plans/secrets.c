/* What plans, logs and statuses may not show. */
#include "scene.h"

E2E_SUITE(secrets);

static const char *with_word(const char *origin)
{
    return jsonf("{'spec': {'forProvider': {'env': [{'name': 'TF_VAR_word', %s}]}}}", origin);
}

static const char *from_secret(const char *name, const char *key)
{
    return with_word(jsonf("'secretKeyRef': {'name': '%s', 'key': '%s'}", name, key));
}

static void create_with_word(const char *body, const char *key)
{
    create_workspace("w", jsonf("variable 'word' {}\n%s", body), from_secret("db", key));
}

static const char *const QUOTING =
    "resource \"terraform_data\" \"user\" { for_each = toset([var.word]) }\n"
    "output \"url\" { value = \"db/${var.word}\" }\n";

static void expect_hidden(const char *secret)
{
    cr_assert_not(text_contains(shown("w", ""), secret), "%s", shown("w", ""));
    cr_assert_not(text_contains(EXITS(0, WORKSPACE("plan", "w")), secret));
    cr_assert_not(text_contains(EXITS(0, WORKSPACE("logs", "w")), secret));
}

static bool is_noted(const char *secret)
{
    return text_contains(secret_value("tfstate-inputs.w", "redaction"), secret);
}

Test(secrets, a_rotated_one_stays_hidden_for_as_long_as_the_state_has_it)
{
    start_shard();
    put_secret("db", "password", "first-hunter");
    create_with_word(QUOTING, "password");
    EVENTUALLY(is_synced("w"));
    patch_workspace("w", with_policy("Approve"));
    put_secret("db", "password", "second-hunter");
    const char *id = await_plan("w", "");
    expect_hidden("first-hunter");

    put_secret("renamed", "password", "third-hunter");
    patch_workspace("w", from_secret("renamed", "password"));
    id = await_plan("w", id);
    expect_hidden("first-hunter");
    cr_assert(is_noted("first-hunter") && !is_noted("second-hunter"));

    EXITS(0, WORKSPACE("approve", "w", id));
    EVENTUALLY(is_synced("w"));
    expect_hidden("first-hunter");
    put_secret("renamed", "password", "fourth-hunter");
    await_plan("w", id);
    cr_assert(is_noted("third-hunter") && !is_noted("first-hunter"));
}

Test(secrets, a_value_that_was_public_or_has_been_made_so_is_shown)
{
    start_shard();
    put_secret("db", "region", "eu-north-1");
    put_secret("db", "stage", "production");
    create_with_word(QUOTING, "region");
    EVENTUALLY(is_synced("w"));
    patch_workspace("w", from_secret("db", "stage"));
    EVENTUALLY(is_synced("w"));
    expect_text(EXITS(0, WORKSPACE("plan", "w")), "eu-north-1");
    expect_hidden("production");

    patch_workspace("w", with_word(jsonf("'value': 'production'")));
    EVENTUALLY(is_synced("w"));
    cr_assert_str_eq(output("w", "url"), "db/production");
}

Test(secrets, one_in_an_address_is_hidden_by_a_check_and_by_a_hold)
{
    put_secret("db", "password", "first-hunter");
    create_with_word(jsonf("resource 'terraform_data' 'user' {\n for_each = toset([var.word])\n"
                           " provisioner 'local-exec' { command = 'kill -9 $PPID' }\n}"),
                     "password");
    const char *report = EXITS(1, WORKSPACE("check", "w"));
    expect_text(report, "terraform_data.user[\"[redacted]\"]");
    start_shard();
    expect_text(await_failure("w", "Held"), "terraform_data.user[\"[redacted]\"]");
    cr_assert_not(text_contains(shown("w", ""), "first-hunter"));
}
