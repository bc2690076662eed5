#include "workspace/run.h"

#include "base/json.h"
#include "base/text.h"

#include <stdlib.h>

/* All outputs in a status together. More would risk a Workspace that cannot be written. */
enum {
    MAX_STATUS_OUTPUTS = 256 * 1024
};

static bool is_sensitive(sf_value output)
{
    return sf_to_bool(sf_at(output, "/sensitive"), false);
}

void sf_run_learn_outputs(struct sf_run *run, sf_value outputs)
{
    SF_EACH (output, outputs) {
        if (is_sensitive(output.value))
            sf_redactor_add_json(&run->output_redactor, sf_at(output.value, "/value"));
    }
}

static void show_in_status(struct sf_run *run, sf_value outputs)
{
    sf_doc *status = sf_edit_status(run->rc);
    sf_set_value(status, "/atProvider/outputs", (sf_value){0});
    sf_set_value(status, "/atProvider/withheldOutputs", (sf_value){0});
    size_t room = MAX_STATUS_OUTPUTS;
    SF_EACH (output, outputs) {
        sf_value value = sf_at(output.value, "/value");
        if (is_sensitive(output.value) || value.size > room || sf_reveals(&run->redactor, value)) {
            sf_set_value(status, "/atProvider/withheldOutputs/-", output.key);
        } else {
            sf_set_entry_value(status, "/atProvider/outputs", sf_text(run->rc, output.key), value);
            room -= value.size;
        }
    }
}

/* A string as it is, and anything else as JSON. */
static sf_value connection_data(struct sf_run *run, sf_value outputs)
{
    sf_doc *data = sf_json_doc(&run->arena);
    SF_EACH (output, outputs) {
        sf_doc *compact = sf_json_doc(&run->arena);
        sf_set_value(compact, "", sf_at(output.value, "/value"));
        sf_value value = sf_doc_value(compact);
        size_t size = 0;
        const char *text = sf_arena_keep(&run->arena, sf_to_string(value, &size), free);
        /* An output's name holds neither "/" nor "~". */
        const char *path = sf_arena_format(&run->arena, "/%s", sf_text(run->rc, output.key));
        sf_set_base64(data, path, text ? text : value.json, text ? size : value.size);
    }
    return sf_doc_value(data);
}

/* An earlier Workspace of this name counts, as the garbage collector may not have come yet. */
static bool is_ours(const struct sf_run *run, const sf_object *secret)
{
    sf_value owner = sf_controller_owner(secret);
    return sf_equal(sf_at(owner, "/apiVersion"), sf_get(run->workspace, "/apiVersion")) &&
           sf_equal(sf_at(owner, "/kind"), sf_get(run->workspace, "/kind")) &&
           sf_string_is(sf_at(owner, "/name"), sf_name(run->workspace));
}

static bool is_current(const struct sf_run *run, const sf_object *secret, sf_value data)
{
    sf_value stored = sf_get(secret, "/data");
    return sf_string_is(sf_at(sf_controller_owner(secret), "/uid"), sf_uid(run->workspace)) &&
           (sf_equal(stored, data) || sf_count(stored) + sf_count(data) == 0);
}

static sf_value connection_secret(struct sf_run *run, const char *name, const sf_object *existing,
                                  sf_value data)
{
    sf_doc *owner = sf_json_doc(&run->arena);
    sf_set_value(owner, "/apiVersion", sf_get(run->workspace, "/apiVersion"));
    sf_set_value(owner, "/kind", sf_get(run->workspace, "/kind"));
    sf_set_string(owner, "/name", sf_name(run->workspace));
    sf_set_string(owner, "/uid", sf_uid(run->workspace));
    sf_set_bool(owner, "/controller", true);

    sf_doc *secret = sf_json_doc(&run->arena);
    sf_set_string(secret, "/apiVersion", "v1");
    sf_set_string(secret, "/kind", "Secret");
    sf_set_string(secret, "/metadata/name", name);
    sf_set_value(secret, "/metadata/ownerReferences/-", sf_doc_value(owner));
    sf_set_value(secret, "/data", data);
    SF_EACH (entry, existing ? sf_get(existing, "/data") : (sf_value){0}) {
        const char *key = sf_text(run->rc, entry.key);
        if (!sf_is_set(sf_member(data, key)))
            sf_set_entry(secret, "/data", key, NULL);
    }
    return sf_doc_value(secret);
}

/* Not through sf_apply(), which would need a watch on Secrets, and so the right to list them in
 * every namespace. */
static sf_status write_connection_secret(struct sf_run *run, sf_value outputs)
{
    sf_value reference = sf_get(run->workspace, "/spec/writeConnectionSecretToRef");
    const char *name = sf_text(run->rc, sf_at(reference, "/name"));
    if (!name)
        return SF_OK;
    if (sf_run_check_namespace(run, reference) != SF_OK)
        return run->err.code;
    const sf_object *existing;
    if (sf_secret_get(run->rc, name, false, &existing, &run->err) != SF_OK)
        return sf_run_blame(run, "OutputsFailed", run->err.code);
    if (existing && !is_ours(run, existing))
        return sf_run_fail(run, "OutputsFailed",
                           "Secret %s is not this Workspace's; give writeConnectionSecretToRef "
                           "another name",
                           name);
    sf_value data = connection_data(run, outputs);
    if (existing && is_current(run, existing, data))
        return SF_OK;
    sf_request request = {
        .size = sizeof request,
        .verb = existing ? SF_MERGE_PATCH : SF_CREATE,
        .api_version = "v1",
        .resource = "secrets",
        .target = existing,
        .body = connection_secret(run, name, existing, data),
    };
    sf_status status = sf_call(run->rc, &request, NULL);
    return sf_run_blame(run, "OutputsFailed", sf_api_outcome(run->rc, status, &run->err));
}

/* A state file names its outputs as `output -json` does, unless the tool encrypts it. */
static sf_status read_outputs(struct sf_run *run, sf_value *outputs)
{
    const struct sf_buf *state = &run->state.text;
    *outputs = sf_at(sf_parse(sf_buf_text(state), state->size), "/outputs");
    if (run->backend && sf_is_object(*outputs))
        return SF_OK;
    struct sf_command command = {.words = SF_WORDS("output", "-no-color", "-json"),
                                 .output = sf_run_buffer(run)};
    if (sf_run_tool(run, "OutputsFailed", &command) != SF_OK)
        return run->err.code;
    *outputs = sf_parse(sf_buf_text(command.output), command.output->size);
    if (!sf_is_object(*outputs))
        return sf_run_fail(run, "OutputsFailed", "%s output printed no JSON object",
                           run->settings->binary);
    return SF_OK;
}

sf_status sf_run_publish_outputs(struct sf_run *run)
{
    sf_value outputs;
    if (read_outputs(run, &outputs) != SF_OK)
        return run->err.code;
    show_in_status(run, outputs);
    return write_connection_secret(run, outputs);
}
