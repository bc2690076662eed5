/* `workspace state pull` and `push`. */
#include "scene.h"

#include <string.h>

E2E_SUITE(state);

static const char *pull(void)
{
    return EXITS(0, WORKSPACE("state", "pull", "w"));
}

Test(state, one_in_parts_is_moved_to_a_new_workspace_and_nothing_is_made_again)
{
    start_shard();
    const char *module = textf("%s%s", traced_resource(), bulky_resource(1000, 'x'));
    create_workspace("w", module, jsonf("{'spec': {'deletionPolicy': 'Orphan'}}"));
    EVENTUALLY(is_synced("w"));
    const char *state = pull();
    cr_assert_gt(strlen(state), 1000 * 1024);
    expect_json(json_of(state), "/lineage", shown("w", "/atProvider/lineage"));
    delete_workspace("w");
    EVENTUALLY(is_gone("w"));

    create_workspace("heir", module, jsonf("{'spec': {'requireState': true}}"));
    await_failure("heir", "StateMissing");
    REFUSES(1, "has no state yet", WORKSPACE("state", "pull", "heir"));
    proc_output(&(struct proc_options){
        ARGV(binary_path("shardfleet"), WORKSPACE("state", "push", "heir", "-")), .input = state});
    EVENTUALLY(is_synced("heir"));
    cr_assert_eq(times("created"), 1);
}

/* Opening /dev/stdin would start a file again, and fails for a socket. */
Test(state, standard_input_is_pushed_from_where_it_stands)
{
    create_workspace("w", traced_resource(), NULL);
    const char *file =
        temp_file("input", jsonf("a line for the shell\n{'lineage': 'given', 'serial': 1}"));
    RUN_OK("bash", "-c", "{ read -r && \"$@\"; } <\"$0\"", file, binary_path("shardfleet"),
           WORKSPACE("state", "push", "w", "-"));
    expect_json(json_of(pull()), "/lineage", "given");
}

Test(state, an_older_or_a_foreign_one_is_pushed_only_by_force)
{
    start_shard();
    create_workspace("w", mirroring_module(), NULL);
    EVENTUALLY(is_synced("w"));
    const char *older = temp_file("older", pull());
    change_world("second");
    run_once("w");
    const char *newer = pull();
    const char *foreign = text_replace(newer, shown("w", "/atProvider/lineage"), "another");

    REFUSES(1, "has the serial", WORKSPACE("state", "push", "w", older));
    REFUSES(1, "another lineage", WORKSPACE("state", "push", "w", temp_file("foreign", foreign)));
    REFUSES(1, "is not a state file",
            WORKSPACE("state", "push", "w", "--force", temp_file("empty", "{}")));
    REFUSES(1, "absent", WORKSPACE("state", "push", "w", trace("absent")));
    cr_assert_str_eq(pull(), newer);

    EXITS(0, WORKSPACE("state", "push", "w", older, "--force"));
    EVENTUALLY(events("StateChanged") == 1 && events("Applied") == 3 && is_synced("w"));
    cr_assert_eq(times("created"), 1);
}

Test(state, one_in_the_modules_own_backend_is_pointed_to)
{
    start_shard();
    create_workspace("w",
                     jsonf("terraform {\n backend 'local' { path = '%s' }\n}\n%s", trace("state"),
                           traced_resource()),
                     NULL);
    EVENTUALLY(is_synced("w"));
    REFUSES(1, "workspace default of its own local backend", WORKSPACE("state", "pull", "w"));
    REFUSES(1, "its own local backend", WORKSPACE("state", "push", "w", trace("state")));
}

Test(state, one_that_is_pushed_past_the_modules_backend_is_not_started_afresh)
{
    start_shard();
    create_workspace("w", traced_resource(), jsonf("{'spec': {'deletionPolicy': 'Orphan'}}"));
    EVENTUALLY(is_synced("w"));
    const char *file = temp_file("pulled", pull());
    const char *lineage = shown("w", "/atProvider/lineage");
    create_workspace("heir",
                     jsonf("terraform {\n backend 'local' { path = '%s' }\n}\n%s", trace("state"),
                           traced_resource()),
                     jsonf("{'metadata': {'annotations': {'shardfleet.io/paused': 'true'}}}"));
    EXITS(0, WORKSPACE("state", "push", "heir", file));
    annotate("heir", "shardfleet.io/paused", "false");
    expect_text(await_failure("heir", "StateMissing"), "a state was pushed");
    cr_assert_eq(times("created"), 1);

    annotate("heir", "shardfleet.io/forget-state", lineage);
    EVENTUALLY(is_synced("heir"));
    cr_assert_eq(times("created"), 2);
}
