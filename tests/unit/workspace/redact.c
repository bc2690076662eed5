#include "workspace/redact.h"

#include <criterion/criterion.h>
#include <string.h>

static struct sf_redactor redactor;

static void forget(void)
{
    sf_redactor_free(&redactor);
}

TestSuite(redact, .fini = forget);

static void expect(const char *text, const char *wanted)
{
    struct sf_buf out = {0};
    sf_redact(&redactor, text, &out);
    cr_expect_str_eq(sf_buf_text(&out), wanted);
    sf_buf_free(&out);
}

static sf_value json(const char *text)
{
    return sf_parse(text, strlen(text));
}

Test(redact, hides_a_value_whole_in_part_and_inside_another)
{
    sf_redactor_add(&redactor, "correct horse battery\n");
    expect("got correct horse battery.", "got [redacted].");
    expect("got \"battery\" and xcorrectx", "got \"[redacted]\" and x[redacted]x");
}

Test(redact, hides_the_values_of_a_file_but_not_its_names)
{
    sf_redactor_add(&redactor, "password = \"hunter22\"\n  enabled = true\nQUJDREVG==\n");
    sf_redactor_add(&redactor, "{\"token\": \"tok-1234\"}");
    expect("password hunter22, token tok-1234, enabled true, QUJDREVG",
           "password [redacted], token [redacted], enabled true, [redacted]");
}

Test(redact, hides_a_value_of_a_file_that_is_full_of_punctuation)
{
    sf_redactor_add(&redactor, "hcl = \"Xy7@k9:Qw2\" # it's old\nini = a=b&c;d\r\nyml: p(q)r?s\n");
    sf_redactor_add(&redactor,
                    "{\"a:b,c\": \"m\\\"n\\u0026o\", \"env\": \"x\"}\nexport E='1 2 3'\n");
    expect("hcl Xy7@k9:Qw2, ini a=b&c;d, yml p(q)r?s",
           "hcl [redacted], ini [redacted], yml [redacted]");
    expect("a:b,c m\"n&o, 1 2 3", "a:b,c [redacted], [redacted]");
}

Test(redact, does_not_take_what_ends_a_line_for_part_of_its_value)
{
    sf_redactor_add(&redactor, "{\n  \"on\": true,\n  \"port\": 443,\n}\npw = a@b:c \nlast\n");
    expect("{a:true,b:443,c:a@b:c}", "{a:true,b:443,c:[redacted]}");
}

Test(redact, hides_a_short_value_only_where_it_stands_alone)
{
    sf_redactor_add(&redactor, "pin");
    sf_redactor_add(&redactor, "");
    expect("spinning pin", "spinning [redacted]");
}

Test(redact, hides_overlapping_values_as_one)
{
    sf_redactor_add(&redactor, "abcdefgh");
    sf_redactor_add(&redactor, "efghijkl");
    sf_redactor_add(&redactor, "redacted");
    expect("<abcdefghijkl>", "<[redacted]>");
}

Test(redact, hides_the_credentials_of_urls)
{
    expect("at https://me:p@ss@host/a@b", "at https://[redacted]@host/a@b");
    expect("at ssh://git@host/a", "at ssh://git@host/a");
    sf_redactor_add_url(&redactor, "git::https://tok-1234@host/a?ref=main&key=key-5678&flag");
    expect("tok-1234 key-5678 main", "[redacted] [redacted] main");
}

Test(redact, finds_a_value_anywhere_in_json)
{
    sf_redactor_add_json(&redactor, json("{\"a\": [\"hunter22\", 123456]}"));
    cr_assert(sf_reveals(&redactor, json("{\"x\": [{\"y\": \"is hunter\\u00322\"}]}")));
    cr_assert(sf_reveals(&redactor, json("{\"hunter22\": 1}")));
    cr_assert(sf_reveals(&redactor, json("123456")));
    cr_assert_not(sf_reveals(&redactor, json("{\"a\": [\"hunter\", true, null]}")));
}

Test(redact, leaves_what_a_file_of_credentials_holds_that_is_no_secret)
{
    sf_redactor_add(&redactor, "region = eu-north-1\naws_secret_access_key = abcd1234\n");
    sf_redactor_add(&redactor, "{\"type\": \"service_account\", \"project_id\": \"acme-prod\",\n"
                               " \"host\": \"db://me:hunter22@db\", \"key_type\": \"sesame\"}");
    expect("eu-north-1 service_account acme-prod", "eu-north-1 service_account acme-prod");
    expect("abcd1234 hunter22 sesame", "[redacted] [redacted] [redacted]");
    cr_assert(sf_name_is_public("TF_VAR_region") && sf_name_is_public("clientId"));
    cr_assert_not(sf_name_is_public("ghost") || sf_name_is_public("passport") ||
                  sf_name_is_public("id"));
}

Test(redact, excuses_a_public_word_of_a_value_but_never_a_whole_one)
{
    sf_redactor_add(&redactor, "postgres://orders:hunter22@db");
    sf_redactor_add(&redactor, "swordfish");
    sf_redactor_excuse(&redactor, "engine = postgres, name = orders, swordfish");
    expect("postgres orders hunter22 swordfish", "postgres orders [redacted] [redacted]");
}
