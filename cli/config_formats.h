/* The two formats of a config file, and the parts that they spell alike. */
#ifndef SF_CLI_CONFIG_FORMATS_H
#define SF_CLI_CONFIG_FORMATS_H

#include "cli/config_reader.h"

enum {
    SF_HOOK_DEFAULT_TIMEOUT_MS = 10000
};

/* One entry of `controllers`. */
void sf_config_read_controller(struct sf_field entry);
/* A CompositeController or a DecoratorController. Any other kind is skipped, with a note. */
void sf_config_read_manifest(struct sf_field manifest);

/* The apiVersion and resource of a mapping, whose other keys are the caller's to check. */
struct sf_hook_resource sf_config_read_resource(struct sf_field rule);
/* A list of {apiVersion, resource, updateStrategy}. */
struct sf_hook_resources sf_config_read_owned(struct sf_field list);
const char *sf_config_read_url(struct sf_field field);

/* The labelSelector and annotationSelector of a rule for parents. */
void sf_config_read_selectors(struct sf_field rule, struct sf_hook_spec *spec);
/* Sets the hook's version, and with it how strictly its replies are read. */
void sf_config_read_version(struct sf_field version, struct sf_hook_target *target);

#define SF_ACCESS_KEYS "caBundle", "authorization", "basicAuth", "clientTLS"
/* What a webhook has under those keys or, if it has none, what endpointConfigs has for its URL. */
struct sf_hook_access sf_config_read_access(struct sf_field webhook, const char *url,
                                            struct sf_field endpoints);
void sf_config_check_endpoints(struct sf_field list);

/* Each adds a copy, unless it clashes with an earlier controller. `name` is blamed if it does. */
void sf_config_add_hook(struct sf_field name, const struct sf_hook_spec *spec);
void sf_config_add_workspaces(struct sf_field name, const struct sf_workspace_options *options);

/* `settings` is a controller's `workspace`. Missing unless its executor is Pod. */
sf_value sf_config_read_runner(struct sf_field settings);

#endif
