#include "workspace/executor/diagnostics.h"

#include "support/e2e.h"

static struct sf_diagnostics diagnostics;

static void clear(void)
{
    sf_buf_free(&diagnostics.text);
}

TestSuite(diagnostics, .fini = clear);

static const char *digest(const char *const *lines)
{
    for (; *lines; lines++)
        sf_diagnostics_add(&diagnostics, *lines);
    return sf_buf_text(&diagnostics.text);
}

Test(diagnostics, keeps_the_error_and_its_place_but_no_source_or_value)
{
    cr_assert_str_eq(digest(ARGV("Warning: noise", "Error: Invalid value", "  on main.tf line 12:",
                                 "  12:   key = \"literal\"", "    ├────────────────",
                                 "    │ var.key is \"value\"", "It is", "too short.")),
                     "Error: Invalid value on main.tf line 12: It is too short.");
}

Test(diagnostics, keeps_everything_from_a_program_with_another_style)
{
    cr_assert_str_eq(digest(ARGV("remote: no", "fatal: not found")), "remote: no fatal: not found");
}

Test(diagnostics, names_a_lock_only_if_that_host_holds_it)
{
    digest(ARGV("Error: Error acquiring the state lock", "Lock Info:", "  ID:        1234-ab",
                "  Who:       app@shard-0-x", "  Version:   1.11.5"));
    cr_assert_null(sf_diagnostics_lock_held_by(&diagnostics, "shard-0"));
    char *id = sf_diagnostics_lock_held_by(&diagnostics, "shard-0-x");
    cr_assert_str_eq(id, "1234-ab");
    free(id);
}
