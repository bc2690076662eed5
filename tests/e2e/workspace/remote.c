/* Modules from git. */
#include "base/text.h"
#include "support/e2e.h"
#include "support/workspaces.h"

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
    git(ARGV("branch", "feature/x", first));
    create_remote("short", textf("//envs/prod?ref=%.8s", first), "");
    create_remote("escaped", "//envs/prod?ref=feature%2Fx", "");
    create_remote("origin", "//envs/prod?ref=origin/feature/x", "");
    create_remote("before", "//envs/prod?ref=feature/x~0", "");
    create_remote("empty", "//envs/prod?ref=", "");
    for (const char *const *name = ARGV("before", "short", "escaped", "origin"); *name; name++)
        EVENTUALLY(sf_same(output(*name, "version"), "one"));
    EVENTUALLY(sf_same(output("empty", "version"), "three"));
    EVENTUALLY(is_synced("commit") && is_synced("tag") && is_synced("head"));
    cr_assert_str_eq(output("commit", "version"), "one");
    cr_assert_str_eq(output("tag", "version"), "two");
    cr_assert_str_eq(output("head", "version"), "three");

    commit_version("four");
    poke("head");
    EVENTUALLY(api_field_is(workspace_path("head"), "/status/atProvider/outputs/version", "four"));
}

Test(remote, fetches_an_archive)
{
    start_shard();
    commit_version("one");
    git(ARGV("rm", "-q", "outside"));
    file_write(textf("%s/envs/prod/more.tf", repository), jsonf("variable 'needed' {}"));
    commit_version("two");
    git(ARGV("archive", "-o", trace("module.zip"), "HEAD"));
    git(ARGV("archive", "-o", trace("module.tar.gz"), "--prefix=top/", "HEAD"));
    file_write(trace("broken.zip"), "no archive");
    const char *spec = "{'spec': {'forProvider': {'source': 'Remote', 'entrypoint': '%s', "
                       "'varmap': {'needed': 1}}}}";
    create_workspace("zip", textf("file://%s//envs/prod", trace("module.zip")), jsonf(spec, ""));
    create_workspace("tar", textf("file://%s", trace("module.tar.gz")),
                     jsonf(spec, "top/envs/prod"));
    create_workspace("broken", textf("file://%s", trace("broken.zip")), jsonf(spec, ""));
    EVENTUALLY(sf_same(output("zip", "version"), "two") &&
               sf_same(output("tar", "version"), "two"));
    await_failure("broken", "FetchFailed");
}

Test(remote, a_committed_state_is_never_used_nor_passed_over)
{
    start_shard();
    commit_version("one");
    create_remote("settled", "//envs/prod", "");
    EVENTUALLY(is_synced("settled"));
    file_write(textf("%s/envs/prod/terraform.tfstate", repository),
               jsonf("{'version': 4, 'lineage': 'left', 'resources': [{'mode': 'managed', "
                     "'instances': [{}]}]}"));
    commit_version("two");
    poke("settled");
    create_remote("new", "//envs/prod", "");
    cr_assert(text_contains(await_failure("new", "StateMissing"),
                            "comes with the state file terraform.tfstate"));
    EVENTUALLY(sf_same(output("settled", "version"), "two") && events("Applied") == 2);
}

Test(remote, a_called_module_is_fetched_again_only_when_its_branch_has_moved)
{
    START_SHARD(.before_tool = "");
    commit_version("one");
    create_workspace("w",
                     jsonf("module 'm' { source = 'git::file://%s//common' }\n"
                           "output 'version' { value = module.m.v }",
                           repository),
                     NULL);
    EVENTUALLY(is_synced("w"));
    poke("w");
    EVENTUALLY(commands("plan") == 2);
    cr_assert_eq(commands("init"), 1);
    commit_version("two");
    poke("w");
    EVENTUALLY(sf_same(output("w", "version"), "two"));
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
