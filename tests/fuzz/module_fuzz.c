/* What a tenant's module can put before a Workspace's run: its files, its lock file, its address
 * and the tool's output. The manifest, which a person may have edited, rides along. */
#include "base/json.h"
#include "fuzz.h"
#include "workspace/executor/address.h"
#include "workspace/executor/hcl.h"
#include "workspace/executor/lock_file.h"
#include "workspace/executor/module.h"
#include "workspace/executor/progress.h"
#include "workspace/state/phases.h"

void fuzz(const char *text, size_t size)
{
    struct sf_arena arena = {0};
    const char *string = sf_arena_keep(&arena, sf_strndup(text, size), free);
    sf_value outline = sf_hcl_outline(&arena, string);
    assert(sf_is_array(sf_parse(outline.json, outline.size)));
    struct sf_module module = {.arena = &arena};
    sf_module_add_file(&module, "main.tf", string);
    sf_module_add_file(&module, "main.tf.json", string);
    sf_module_free(&module);
    sf_lock_changes(&arena, sf_lock_merge(&arena, string, NULL), string);

    struct sf_git_address address;
    if (!sf_is_package_address(string) &&
        sf_git_address_parse(&arena, string, &address, NULL) == SF_OK)
        assert(address.url[0] != '-' && address.ref[0] != '-' &&
               sf_is_inner_path(address.directory));

    struct sf_diagnostics diagnostics = {0};
    sf_progress_add(&(struct sf_progress){&arena, &diagnostics}, string);
    sf_buf_free(&diagnostics.text);

    struct sf_manifest manifest;
    sf_manifest_read(&arena, sf_parse(text, size), &manifest);
    sf_phases_open(&manifest, &(struct sf_opening){"process", 1});
    sf_manifest_write(&manifest, sf_json_doc(&arena));
    sf_arena_clear(&arena);
}
