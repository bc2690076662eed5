#include "workspace/executor/module.h"

#include "base/text.h"
#include "scope.h"
#include "workspace/executor/hcl.h"

TestSuite(module, .fini = test_finish);

static void free_module(void *module)
{
    sf_module_free(module);
}

static struct sf_module *module_of(const char *name, const char *text)
{
    struct sf_module *module = test_alloc(sizeof *module);
    module->arena = test_arena();
    test_defer(free_module, module);
    sf_module_add_file(module, name, text);
    return module;
}

Test(module, a_backend_is_found_however_the_file_was_saved)
{
    const char *misleading =
        "locals {\n a = <<-EOT\r\n  }\r\n  EOT\r\n b = \"${\"}\"}$${\"\n c = { d = [\n1, # ]\n] "
        "}\n}\n"
        "terraform {\n required_version = \">= 1\"\n}\nterraform {\n backend \"s3\" {}\n}";
    const char *const *texts = ARGV(
        "terraform {\n  backend \"s3\" {}\n}\n",
        "\xEF\xBB\xBFterraform {\r\n backend s3 {\r\n }\r\n}",
        "/* } */ terraform /* x */ { # }\n\tbackend\t\"s3\" { key = \"}\" } // {\n}", misleading);
    for (; *texts; texts++)
        cr_expect(sf_same(module_of("a.tf", *texts)->backend, "s3"), "%s", *texts);
    cr_assert_str_eq(module_of("a.tf", "terraform {\n cloud {}\n}")->backend, "cloud");
    cr_assert_str_eq(
        module_of("a.tf.json", jsonf("{'terraform': [{'backend': {'//': 'x', 'gcs': {}}}]}"))
            ->backend,
        "gcs");
}

Test(module, a_word_declares_no_backend)
{
    const char *const *texts =
        ARGV("locals { tags = { team = \"backend\" } }", "# terraform { backend \"s3\" {} }",
             "/*\nterraform {\n backend \"s3\" {}\n}\n*/",
             "locals {\n a = <<X\nterraform {\n backend \"s3\" {}\n}\nX\n}",
             "data \"terraform_remote_state\" \"a\" {\n backend = \"s3\"\n}",
             "resource \"a_b\" \"c\" {\n terraform {\n backend \"s3\" {}\n }\n}");
    for (; *texts; texts++)
        cr_expect_null(module_of("a.tf", *texts)->backend, "%s", *texts);
}

Test(module, any_prefix_of_a_file_gives_a_valid_outline)
{
    const char *text =
        "a \"b\\\"\" c {\n d = \"${f(\"\\\\\")}\xff\" /* x */\n e = <<-E\n E\n g { h = [{}] }\n}\n";
    struct sf_arena *arena = test_arena();
    for (int size = 0; size <= (int)strlen(text); size++) {
        sf_value outline = sf_hcl_outline(arena, textf("%.*s", size, text));
        cr_assert(sf_is_array(sf_parse(outline.json, outline.size)), "%d", size);
    }
    cr_assert(sf_is_array(
        sf_hcl_outline(arena, textf("a = %s", (char *)memset(test_alloc(100001), '[', 100000)))));
}

Test(module, a_variable_takes_text_unless_its_type_is_complex)
{
    struct sf_module *module =
        module_of("a.tf", "variable \"none\" {}\nvariable \"n\" { type = number }\n"
                          "variable \"any\" {\n type = any # x\n}\n");
    sf_module_add_file(
        module, "b.tf.json",
        jsonf("{'variable': {'s': {'type': 'string'}, 'l': {'type': 'list(string)'}}}"));
    for (const char *const *name = ARGV("none", "n", "s"); *name; name++)
        cr_expect(sf_module_variable(module, *name)->is_text, "%s", *name);
    cr_assert_not(sf_module_variable(module, "any")->is_text ||
                  sf_module_variable(module, "l")->is_text);
    cr_assert_null(sf_module_variable(module, "other"));
}

Test(module, init_depends_on_providers_and_sources_but_not_on_resources)
{
    const char *base = module_of("a.tf", "resource \"aws_a\" \"b\" { c = 1 }")->for_init.data;
    cr_assert_str_eq(
        module_of("a.tf", "resource \"aws_a\" \"b\" { c = 2 }\ndata \"aws_d\" \"e\" {}")
            ->for_init.data,
        base);
    cr_assert_str_neq(module_of("a.tf", "resource \"google_a\" \"b\" {}")->for_init.data, base);
    cr_assert(sf_module_init_evaluates(module_of("a.tf", "module \"m\" { source = var.where }")));
    cr_assert_not(sf_module_init_evaluates(
        module_of("a.tf", "module \"m\" {\n source = \"./m\"\n a = var.b\n}")));

    const char *call = "module \"m\" {\n source = \"org/name/aws\"\n %s\n}";
    cr_assert(module_of("a.tf", textf(call, "version = \"~> 1.0\""))->has_version_range);
    cr_assert(module_of("a.tf", textf(call, ""))->has_version_range);
    cr_assert_not(module_of("a.tf", textf(call, "version = \"1.0.2\""))->has_version_range);
}
