#include "workspace/executor/address.h"

#include <criterion/criterion.h>
#include <string.h>

#include "base/alloc.h"

Test(address, reads_the_forms_that_terraform_users_write)
{
    static const char *const cases[][4] = {
        {"git::https://example.com/a.git", "https://example.com/a.git", "", "HEAD"},
        {"https://example.com/a.git//x/y?ref=v1.2", "https://example.com/a.git", "x/y", "v1.2"},
        {"github.com/org/a?depth=1&ref=fix/b", "https://github.com/org/a", "", "fix/b"},
        {"git@example.com:org/a.git//x", "git@example.com:org/a.git", "x", "HEAD"},
        {"git::ssh://git@example.com/a\n", "ssh://git@example.com/a", "", "HEAD"},
        {"git::https://example.com/a?ref=feature%2Fx", "https://example.com/a", "", "feature/x"},
        {"git::https://example.com/a?ref=", "https://example.com/a", "", "HEAD"},
        {"git::https://example.com/a?ref=v1~2", "https://example.com/a", "", "v1~2"},
        {"git::file:///srv/a//x", "file:///srv/a", "x", "HEAD"},
    };
    struct sf_arena arena = {0};
    for (size_t i = 0; i < SF_COUNT_OF(cases); i++) {
        struct sf_git_address address;
        cr_assert_eq(sf_git_address_parse(&arena, cases[i][0], &address, NULL), SF_OK, "%s",
                     cases[i][0]);
        cr_assert_str_eq(address.url, cases[i][1]);
        cr_assert_str_eq(address.directory, cases[i][2]);
        cr_assert_str_eq(address.ref, cases[i][3]);
    }
    sf_arena_clear(&arena);
}

Test(address, refuses_what_git_would_misread_without_quoting_it)
{
    static const char *const cases[] = {
        "",
        "https://",
        "--option=example",
        "ext::example",
        "ssh://-example/a",
        "git@-example:a",
        "/srv/example",
        "s3::https://example.com/a",
        "resource \"terraform_data\" \"example\" {}",
        "https://example.com/a?ref=--option",
        "https://example.com/a?ref=a:b",
        "https://example.com/a?ref=%2D%2Doption",
        "https://example.com/a?ref=+a",
        "https://example.com/a?sshkey=example",
        "https://example.com/a//../b",
        "https://example.com/a///etc",
    };
    struct sf_arena arena = {0};
    for (size_t i = 0; i < SF_COUNT_OF(cases); i++) {
        struct sf_git_address address;
        struct sf_error err;
        cr_assert_eq(sf_git_address_parse(&arena, cases[i], &address, &err), SF_EINVAL, "%s",
                     cases[i]);
        cr_assert_null(strstr(err.message, "example"));
    }
    sf_arena_clear(&arena);
}

Test(address, tells_paths_that_stay_inside)
{
    cr_assert(sf_is_inner_path("") && sf_is_inner_path("a/./b/") && sf_is_inner_path("..a/b.."));
    cr_assert_not(sf_is_inner_path("..") || sf_is_inner_path("a//../..") || sf_is_inner_path("/"));
    cr_assert(sf_is_file_name(".git-credentials"));
    cr_assert_not(sf_is_file_name("") || sf_is_file_name("..") || sf_is_file_name("a/b"));
}

Test(address, tells_packages_from_repositories)
{
    static const char *const packages[] = {
        "https://example.com/a.zip", "https://example.com/a.tar.gz//x?checksum=md5:0",
        "file:///srv/a.tgz\n",       "https://example.com/a?archive=zip",
        "s3::https://example.com/a", "bucket.s3.amazonaws.com/a.zip",
    };
    static const char *const others[] = {
        "https://example.com/a.git",
        "git::https://example.com/a.zip",
        "https://example.com/a?ref=v.zip",
        "https://example.com/a.git//x.zip",
        "/srv/a.zip",
        "../a.zip",
        "git@example.com:a.zip",
        "",
    };
    for (size_t i = 0; i < SF_COUNT_OF(packages); i++)
        cr_expect(sf_is_package_address(packages[i]), "%s", packages[i]);
    for (size_t i = 0; i < SF_COUNT_OF(others); i++)
        cr_expect_not(sf_is_package_address(others[i]), "%s", others[i]);
}
