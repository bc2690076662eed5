/* What a module's files declare, as far as a run must know before it asks the tool. */
#ifndef SF_WORKSPACE_MODULE_H
#define SF_WORKSPACE_MODULE_H

#include "base/arena.h"
#include "base/buf.h"
#include "base/flags.h"

#include <shardfleet/value.h>

struct sf_module_variable {
    const char *name;
    bool is_text; /* its type is none or primitive, so `-var` would take a value literally */
};

/* Set the arena, and leave the rest zeroed. */
struct sf_module {
    struct sf_arena *arena;
    const char *backend;      /* its type; NULL if none is declared */
    const char *backend_file; /* the name of the file that declares it */
    sf_value backend_settings;
    struct sf_module_variable *variables;
    size_t variable_count;

    struct sf_strings downloads; /* names for the providers and the modules that init would fetch */
    bool has_version_range;      /* a registry may have a newer module for one of its calls */
    struct sf_buf for_init;      /* all that init reads, apart from... */
    struct sf_buf definitions;   /* ...the variables and locals, which it reads if referred to */
};

/* Adds one file, in the syntax that its name says. Pure. */
void sf_module_add_file(struct sf_module *module, const char *name, const char *text);
/* Adds the configuration files of a directory, in the order in which the tool merges them. */
void sf_module_add_directory(struct sf_module *module, const char *directory);
void sf_module_free(struct sf_module *module);

/* NULL if it is not declared. */
const struct sf_module_variable *sf_module_variable(const struct sf_module *module,
                                                    const char *name);
/* True if a backend or a module's source depends on a variable or a local. */
bool sf_module_init_evaluates(const struct sf_module *module);

#endif
