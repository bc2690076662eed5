/* Modules from git. */
#include "fixture.h"

#include <sys/stat.h>
#include <unistd.h>

E2E_SUITE(remote);

static const char *repository;

static const char *git(const char *const *words)
{
    const char *const *prefix =
        ARGV("git", "-c", "user.name=test", "-c", "user.email=test@localhost");
    return proc_output(&(struct proc_options){.argv = argv_join(prefix, words),
                                              .env = ARGV("GIT_CONFIG_GLOBAL=/dev/null"),
                                              .directory = repository});
}

/* The root module is envs/prod, and calls a module outside its directory. Returns the commit. */
static const char *commit_version(const char *version)
{
    if (!repository) {
        repository = temp_dir();
        git(ARGV("init", "-q"));
        for (const char *const *name = ARGV("envs", "envs/prod", "common"); *name; name++)
            REQUIRE(mkdir(textf("%s/%s", repository, *name), 0700) == 0);
        REQUIRE(symlink(temp_dir(), textf("%s/outside", repository)) == 0);
        file_write(textf("%s/envs/prod/main.tf", repository),
                   jsonf("module 'common' { source = '../../common' }\n"
                         "output 'version' { value = module.common.v }\n"));
    }
    file_write(textf("%s/common/main.tf", repository),
               jsonf("output 'v' { value = '%s' }", version));
    git(ARGV("add", "-A"));
    git(ARGV("commit", "-qm", version));
    return textf("%.40s", git(ARGV("rev-parse", "HEAD")));
}

static void create_remote(const char *name, const char *suffix, const char *entrypoint)
{
    create_workspace(
        name, textf("git::file://%s%s", repository, suffix),
        jsonf("{'spec': {'forProvider': {'source': 'Remote', 'entrypoint': '%s'}}}", entrypoint));
}

Test(remote, fetches_a_branch_a_tag_or_a_commit)
{
    start_shard();
    const char *first = commit_version("one");
    commit_version("two");
    git(ARGV("tag", "v2"));
    commit_version("three");
    create_remote("commit", textf("//envs/prod?ref=%s", first), "");
    create_remote("tag", "//envs?ref=v2", "prod");
    create_remote("head", "", "envs/prod");
    EVENTUALLY(is_synced("commit") && is_synced("tag") && is_synced("head"));
    cr_assert_str_eq(output("commit", "version"), "one");
    cr_assert_str_eq(output("tag", "version"), "two");
    cr_assert_str_eq(output("head", "version"), "three");

    commit_version("four");
    poke("head");
    EVENTUALLY(api_field_is(workspace_path("head"), "/status/atProvider/outputs/version", "four"));
}

Test(remote, says_what_is_wrong_with_an_address)
{
    start_shard();
    commit_version("one");
    create_remote("ref", "?ref=nowhere", "");
    create_remote("typo", "", "envs/prd");
    create_remote("link", "", "outside");
    cr_assert(text_contains(await_failure("ref", "FetchFailed"), "nowhere"));
    cr_assert(text_contains(await_failure("typo", "InvalidSpec"), "envs/prd is not a directory"));
    cr_assert(text_contains(await_failure("link", "InvalidSpec"), "inside the repository"));
}

Test(remote, git_finds_the_credentials_of_the_provider_config)
{
    start_shard();
    put_secret("git", "file", "http://me:git-secret@127.0.0.1\n");
    apply_yaml(
        "apiVersion: shardfleet.io/v1alpha1\n"
        "kind: ProviderConfig\n"
        "metadata: {name: default}\n"
        "spec:\n"
        "  credentials:\n"
        "  - {filename: .git-credentials, source: Secret, secretRef: {name: git, key: file}}\n");
    create_workspace("w",
                     jsonf("resource 'terraform_data' 'ask' {\n"
                           "  provisioner 'local-exec' {\n"
                           "    command = 'echo url=http://127.0.0.1 | git credential fill >%s'\n"
                           "  }\n"
                           "}",
                           trace("answer")),
                     NULL);
    EVENTUALLY(is_synced("w"));
    cr_assert(text_contains(file_read(trace("answer")), "password=git-secret"));
}
