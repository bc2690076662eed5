#include "workspace/executor/fetch.h"

#include "base/json.h"
#include "base/text.h"
#include "workspace/executor/address.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Resolves the path, since the repository's own symbolic links could lead out of it. */
static sf_status enter(struct sf_executor *executor, const char *inner)
{
    const char *entrypoint = executor->setup.spec->entrypoint;
    if (entrypoint)
        inner = *inner ? sf_arena_format(&executor->arena, "%s/%s", inner, entrypoint) : entrypoint;
    const char *root = sf_tool_path(executor, "run/module/", "");
    const char *real =
        sf_arena_keep(&executor->arena, realpath(sf_tool_path(executor, root, inner), NULL), free);
    struct stat status;
    if (!real || !sf_has_prefix(sf_arena_format(&executor->arena, "%s/", real), root) ||
        stat(real, &status) != 0 || !S_ISDIR(status.st_mode))
        return sf_refuse(executor->setup.failure, "InvalidSpec",
                         "%s is not a directory inside the repository; check entrypoint", inner);
    executor->directory = real;
    return SF_OK;
}

/* The first line that git prints, or NULL. */
static const char *ask_git(struct sf_executor *executor, const char *const *words)
{
    struct sf_buf *answer = sf_tool_buffer(executor);
    if (sf_call_git(executor, words, answer) != SF_OK || answer->size == 0)
        return NULL;
    sf_buf_truncate(answer, strcspn(answer->data, "\n"));
    return answer->data;
}

/* A branch, a tag or a full commit id can be fetched alone. A short id, `origin/main` or `v1~2`
 * means something only in the whole repository. */
static sf_status check_out(struct sf_executor *executor, const char *ref)
{
    sf_status status =
        sf_call_git(executor, SF_WORDS("fetch", "-q", "--depth=1", "origin", ref), NULL);
    if (status == SF_OK)
        return sf_call_git(executor, SF_WORDS("checkout", "-q", "FETCH_HEAD"), NULL);
    if (status != SF_ESERVER || sf_same(ref, "HEAD"))
        return status;
    status = sf_call_git(executor, SF_WORDS("fetch", "-q", "--tags", "origin"), NULL);
    if (status != SF_OK)
        return status;
    const char *commit = NULL;
    for (const char *const *form = SF_WORDS("%s^{commit}", "origin/%s^{commit}"); *form && !commit;
         form++)
        commit = ask_git(executor, SF_WORDS("rev-parse", "-q", "--verify",
                                            sf_arena_format(&executor->arena, *form, ref)));
    if (!commit)
        return sf_refuse(executor->setup.failure, "FetchFailed",
                         "the repository has no branch, tag or commit %s; check the module's ref",
                         ref);
    return sf_call_git(executor, SF_WORDS("checkout", "-q", commit), NULL);
}

static sf_status fetch_repository(struct sf_executor *executor)
{
    struct sf_failure *failure = executor->setup.failure;
    struct sf_git_address address;
    if (sf_git_address_parse(&executor->arena, executor->setup.inputs->address, &address,
                             &failure->err))
        return sf_blame(failure, "InvalidSpec", failure->err.code);
    if (!sf_is_empty(executor->setup.spec->kept_commit))
        address.ref = executor->setup.spec->kept_commit;
    if (sf_call_git(executor, SF_WORDS("init", "-q"), NULL) != SF_OK ||
        sf_call_git(executor, SF_WORDS("remote", "add", "--", "origin", address.url), NULL) !=
            SF_OK ||
        check_out(executor, address.ref) != SF_OK)
        return failure->err.code;
    if (access(sf_tool_path(executor, "run/module", ".gitmodules"), F_OK) == 0 &&
        sf_call_git(executor, SF_WORDS("submodule", "-q", "update", "--init", "--recursive"), NULL))
        return failure->err.code;
    executor->commit = ask_git(executor, SF_WORDS("rev-parse", "HEAD"));
    return enter(executor, address.directory);
}

/* The tool has no command that only downloads, so it is asked to get the package as a child module.
 * It then objects to much that is right in a root module, but only after it has said where the
 * whole download is. */
static sf_status fetch_package(struct sf_executor *executor)
{
    struct sf_failure *failure = executor->setup.failure;
    const char *source = executor->setup.inputs->address;
    source += strspn(source, " \t\r\n");
    sf_doc *caller = sf_json_doc(&executor->arena);
    sf_set_string(
        caller, "/module/root/source",
        sf_arena_format(&executor->arena, "%.*s", (int)strcspn(source, " \t\r\n"), source));
    sf_value text = sf_doc_value(caller);
    if (sf_tool_write(executor, "run/caller", "main.tf.json", text.json, text.size) != SF_OK)
        return failure->err.code;

    executor->directory = sf_tool_path(executor, "run/caller", "");
    sf_tool_set_env(executor, "TF_DATA_DIR", executor->directory);
    struct sf_tool_call get = {"FetchFailed", SF_WORDS("get", "-no-color"),
                               .output = sf_tool_buffer(executor)};
    sf_status status = sf_call_tool(executor, &get);
    const char *package = sf_tool_path(executor, "run/caller", "modules/root");
    const char *line = sf_arena_format(&executor->arena, "- root in %s", package);
    const char *inner = strstr(sf_buf_text(get.output), line);
    if (status != SF_OK && (status != SF_ESERVER || !inner))
        return status;
    const char *module = sf_tool_path(executor, "run/module", "");
    if (!inner || rename(package, module) != 0)
        return sf_refuse(failure, "FetchFailed", "the module's address gave no directory");
    inner += strlen(line) + strspn(inner + strlen(line), "/");
    return enter(executor,
                 sf_arena_format(&executor->arena, "%.*s", (int)strcspn(inner, "\n"), inner));
}

sf_status sf_fetch_module(struct sf_executor *executor)
{
    const char *address = executor->setup.inputs->address;
    sf_redactor_add_url(&executor->setup.inputs->redactor, address);
    return sf_is_package_address(address) ? fetch_package(executor) : fetch_repository(executor);
}

bool sf_checkout_is_current(struct sf_executor *executor, const char *source, const char *checkout)
{
    struct sf_git_address address;
    if (!sf_has_prefix(source, "git::") ||
        sf_git_address_parse(&executor->arena, source, &address, NULL) != SF_OK)
        return false;
    const char *commit = ask_git(executor, SF_WORDS("-C", checkout, "rev-parse", "HEAD"));
    if (!commit || sf_has_prefix(commit, address.ref))
        return commit != NULL;
    const char *peeled = sf_arena_format(&executor->arena, "%s^{}", address.ref);
    struct sf_buf *refs = sf_tool_buffer(executor);
    sf_call_git(executor, SF_WORDS("ls-remote", "--", address.url, address.ref, peeled), refs);
    /* ls-remote also lists every ref whose name merely ends in the one that it was given. */
    for (const char *const *form = SF_WORDS("%s\t%s\n", "%s\trefs/heads/%s\n", "%s\trefs/tags/%s\n",
                                            "%s\trefs/tags/%s^{}\n");
         *form; form++)
        if (strstr(sf_buf_text(refs),
                   sf_arena_format(&executor->arena, *form, commit, address.ref)))
            return true;
    return false;
}
