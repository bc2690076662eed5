#include "workspace/executor/variables.h"

#include "base/json.h"
#include "base/text.h"
#include "workspace/executor/arguments.h"
#include "workspace/executor/confinement.h"
#include "workspace/executor/hcl.h"

#include <fnmatch.h>
#include <string.h>

enum {
    MAX_FILE_SIZE = 64 << 20
};

/* The tool loads these in the order of their names, so "~" puts ours after the module's own. The
 * name also says where the text is from, for the tool's errors. */
static sf_status add_file(struct sf_executor *executor, const char *origin, bool is_json,
                          const char *text, size_t size)
{
    const char *name = sf_arena_format(&executor->arena, "~variables-%04zu-%.200s.auto.tfvars%s",
                                       executor->variable_files++, origin, is_json ? ".json" : "");
    if (memchr(text, '\0', size))
        return sf_refuse(executor->setup.failure, "InvalidSpec",
                         "the variables in %s are not UTF-8 text; save them as that", origin);
    size_t mark = sf_byte_order_mark_size(text);
    sf_buf_add(&executor->variables, text, size);
    return sf_tool_write(executor, executor->directory, name, text + mark, size - mark);
}

/* As with -var, the declared type says whether the value is a string or an expression. */
static sf_status add_one(struct sf_executor *executor, const char *name, const char *value)
{
    const struct sf_module_variable *variable = sf_module_variable(&executor->root, name);
    if (variable && !variable->is_text) {
        const char *text = sf_arena_format(&executor->arena, "%s = (\n%s\n)\n", name, value);
        return add_file(executor, "vars", false, text, strlen(text));
    }
    sf_doc *doc = sf_json_doc(&executor->arena);
    sf_set_entry(doc, "", name, value);
    sf_value json = sf_doc_value(doc);
    return add_file(executor, "vars", true, json.json, json.size);
}

static sf_status add_vars(struct sf_executor *executor)
{
    const struct sf_settings *vars = &executor->setup.spec->vars;
    sf_status status = SF_OK;
    for (size_t i = 0; status == SF_OK && i < vars->count; i++)
        status = add_one(executor, vars->items[i].name, vars->items[i].value);
    return status;
}

sf_status sf_variables_write(struct sf_executor *executor)
{
    const struct sf_workspace_spec *spec = executor->setup.spec;
    const struct sf_inputs *inputs = executor->setup.inputs;
    sf_status status = spec->files_beat_vars ? add_vars(executor) : SF_OK;
    for (size_t i = 0; status == SF_OK && i < spec->var_files.count; i++)
        status =
            add_file(executor,
                     sf_arena_format(&executor->arena, "%s.%s", spec->var_files.items[i].ref.name,
                                     spec->var_files.items[i].ref.key),
                     spec->var_files.items[i].is_json, sf_buf_text(&inputs->var_files[i]),
                     inputs->var_files[i].size);
    if (status == SF_OK && sf_is_set(spec->varmap))
        status = add_file(executor, "varmap", true, spec->varmap.json, spec->varmap.size);
    return status == SF_OK && !spec->files_beat_vars ? add_vars(executor) : status;
}

static sf_status add_named_file(struct sf_executor *executor, const char *name)
{
    struct sf_buf *text = sf_tool_buffer(executor);
    const char *path = name[0] == '/' ? name : sf_tool_path(executor, executor->directory, name);
    if (sf_confined_read(executor, path, MAX_FILE_SIZE, text) != SF_OK)
        return sf_refuse(executor->setup.failure, "InvalidSpec",
                         "-var-file names %s, which is not a file in the root module", name);
    return add_file(executor, "var-file", fnmatch("*.json", name, 0) == 0, sf_buf_text(text),
                    text->size);
}

sf_status sf_variables_add_arguments(struct sf_executor *executor, struct sf_strings arguments)
{
    struct sf_strings words = sf_arguments_of(&executor->arena, arguments, SF_ARGUMENT_VARIABLE);
    sf_status status = SF_OK;
    for (size_t i = 0; status == SF_OK && i < words.count; i++) {
        char *value = sf_arena_strdup(&executor->arena, words.items[i]);
        bool is_file = sf_same(strsep(&value, "="), "-var-file");
        const char *name = is_file ? NULL : strsep(&value, "=");
        if (!value)
            return sf_refuse(executor->setup.failure, "InvalidSpec",
                             "write the arguments as -var=NAME=VALUE and -var-file=FILE");
        status = is_file ? add_named_file(executor, value) : add_one(executor, name, value);
    }
    return status;
}

sf_status sf_variables_check_names(struct sf_executor *executor)
{
    const struct sf_settings *vars = &executor->setup.spec->vars;
    for (size_t i = 0; i < vars->count; i++)
        if (!sf_module_variable(&executor->root, vars->items[i].name))
            return sf_refuse(
                executor->setup.failure, "PlanFailed",
                "vars has a value for the undeclared variable %s; correct the name, or "
                "add a variable block to the root module",
                vars->items[i].name);
    return SF_OK;
}
