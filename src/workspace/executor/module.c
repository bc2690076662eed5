#include "workspace/executor/module.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "workspace/executor/hcl.h"

#include <dirent.h>
#include <fnmatch.h>
#include <string.h>

enum {
    MAX_FILE_SIZE = 64 << 20
};

struct reading {
    struct sf_module *module;
    const char *file;
};

static void note_download(struct sf_module *module, const char *name)
{
    for (size_t i = 0; i < module->downloads.count; i++)
        if (sf_same(module->downloads.items[i], name))
            return;
    SF_PUSH(module->downloads.items, module->downloads.count, name);
    sf_buf_printf(&module->for_init, "%s\n", name);
}

/* The label is a provider's name, or a resource type, which starts with one. */
static void read_provider_use(sf_value label, sf_value body, void *user)
{
    (void)body;
    struct sf_module *module = ((struct reading *)user)->module;
    char *name = sf_json_string(module->arena, label);
    name[strcspn(name, "_")] = '\0';
    if (!sf_same(name, "terraform"))
        note_download(module, name);
}

static void read_provider(sf_value label, sf_value body, void *user)
{
    read_provider_use(label, body, user);
    sf_buf_add_value(&((struct reading *)user)->module->for_init, sf_hcl_member(body, "version"));
}

static void read_backend(sf_value type, sf_value settings, void *user)
{
    struct reading *reading = user;
    reading->module->backend = sf_json_string(reading->module->arena, type);
    reading->module->backend_file = reading->file;
    reading->module->backend_settings = settings;
}

static void read_setting(sf_value name, sf_value value, void *user)
{
    if (sf_string_is(name, "backend"))
        sf_hcl_each(value, read_backend, user);
    else if (sf_string_is(name, "cloud"))
        read_backend(name, value, user);
    else if (sf_string_is(name, "required_providers"))
        sf_hcl_each(value, read_provider_use, user);
}

static bool is_primitive(sf_value type)
{
    static const char *const types[] = {"string",    "number",    "bool",
                                        "${string}", "${number}", "${bool}"};
    for (size_t i = 0; i < SF_COUNT_OF(types); i++)
        if (sf_string_is(type, types[i]))
            return true;
    return false;
}

static struct sf_module_variable *find_variable(const struct sf_module *module, const char *name)
{
    for (size_t i = 0; i < module->variable_count; i++)
        if (sf_same(module->variables[i].name, name))
            return &module->variables[i];
    return NULL;
}

static void read_variable(sf_value label, sf_value body, void *user)
{
    struct sf_module *module = ((struct reading *)user)->module;
    const char *name = sf_json_string(module->arena, label);
    if (!find_variable(module, name))
        SF_PUSH(module->variables, module->variable_count, (struct sf_module_variable){name, true});
    sf_value type = sf_hcl_member(body, "type");
    if (sf_is_set(type))
        find_variable(module, name)->is_text = is_primitive(type);
}

static bool is_one_version(const char *constraint)
{
    constraint += strspn(constraint, "= v");
    return *constraint && !strpbrk(constraint, "<>~!,$");
}

static void read_call(sf_value label, sf_value body, void *user)
{
    struct sf_module *module = ((struct reading *)user)->module;
    const char *source = sf_json_string(module->arena, sf_hcl_member(body, "source"));
    const char *version = sf_json_string(module->arena, sf_hcl_member(body, "version"));
    if (!source)
        return;
    sf_buf_add_value(&module->for_init, label);
    sf_buf_printf(&module->for_init, "%s %s\n", source, version ? version : "");
    if (source[0] == '.')
        return;
    note_download(module, source);
    bool may_be_in_registry = !strpbrk(source, ":?") && !sf_has_prefix(source, "github.com/");
    if (version ? !is_one_version(version) : may_be_in_registry)
        module->has_version_range = true;
}

static void read_block(sf_value type, sf_value rest, void *user)
{
    struct sf_module *module = ((struct reading *)user)->module;
    if (sf_string_is(type, "terraform")) {
        sf_buf_add_value(&module->for_init, rest);
        sf_hcl_each(rest, read_setting, user);
    } else if (sf_string_is(type, "module")) {
        sf_hcl_each(rest, read_call, user);
        sf_buf_add_value(&module->definitions, rest); /* its arguments are a child's variables */
    } else if (sf_string_is(type, "provider")) {
        sf_hcl_each(rest, read_provider, user);
    } else if (sf_string_is(type, "variable")) {
        sf_hcl_each(rest, read_variable, user);
        sf_buf_add_value(&module->definitions, rest);
    } else if (sf_string_is(type, "locals")) {
        sf_buf_add_value(&module->definitions, rest);
    } else if (sf_string_is(type, "resource") || sf_string_is(type, "data") ||
               sf_string_is(type, "ephemeral")) {
        sf_hcl_each(rest, read_provider_use, user);
    }
}

void sf_module_add_file(struct sf_module *module, const char *name, const char *text)
{
    sf_value body = fnmatch("*.json", name, 0) == 0
                        ? sf_parse(sf_arena_strdup(module->arena, text), strlen(text))
                        : sf_hcl_outline(module->arena, text);
    sf_hcl_each(body, read_block, &(struct reading){module, sf_arena_strdup(module->arena, name)});
}

static int is_configuration(const struct dirent *entry)
{
    return fnmatch("[!.]*.@(tf|tofu)?(.json)", entry->d_name, FNM_EXTMATCH) == 0;
}

static bool is_override(const char *name)
{
    return fnmatch("?(*_)override.@(tf|tofu)?(.json)", name, FNM_EXTMATCH) == 0;
}

static int by_precedence(const struct dirent **a, const struct dirent **b)
{
    int order = is_override((*a)->d_name) - is_override((*b)->d_name);
    return order ? order : strcmp((*a)->d_name, (*b)->d_name);
}

void sf_module_add_directory(struct sf_module *module, const char *directory)
{
    struct dirent **entries = NULL;
    int count = scandir(directory, &entries, is_configuration, by_precedence);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        struct sf_buf text = {0};
        if (sf_file_read(sf_arena_format(module->arena, "%s/%s", directory, name), MAX_FILE_SIZE,
                         &text, NULL) == SF_OK)
            sf_module_add_file(module, name, sf_buf_text(&text));
        sf_buf_free(&text);
        free(entries[i]);
    }
    free((void *)entries);
}

void sf_module_free(struct sf_module *module)
{
    free(module->variables);
    free((void *)module->downloads.items);
    sf_buf_free(&module->for_init);
    sf_buf_free(&module->definitions);
}

const struct sf_module_variable *sf_module_variable(const struct sf_module *module,
                                                    const char *name)
{
    return find_variable(module, name);
}

bool sf_module_init_evaluates(const struct sf_module *module)
{
    const char *text = sf_buf_text(&module->for_init);
    return strstr(text, "var.") || strstr(text, "local.");
}
