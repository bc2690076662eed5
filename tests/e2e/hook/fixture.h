/* A shard whose hook is tests/programs/puppet.c, which each parent's spec tells what to do. */
#ifndef E2E_HOOK_FIXTURE_H
#define E2E_HOOK_FIXTURE_H

#include "support/e2e.h"

#define OWNS_CONFIGMAPS(strategy)                                                                  \
    "owns: [{apiVersion: v1, resource: configmaps, updateStrategy: " strategy "}]"

/* A file that the puppet writes: "requests", "pids" and so on. */
const char *puppet_file(const char *name);
/* The puppet as a hook of the config file. */
const char *puppet_program(void);
/* Starts it as a server, and returns its URL. For HTTP, both files are NULL. */
const char *puppet_url(const char *certificate, const char *key);

int request_count(void);
sf_value last_request(void);

/* `shardfleet run` with that config file, in the test's namespace. `flags` may be NULL. */
struct proc *start_shard(const char *config_path, const char *const *flags);
/* A file with one controller for Widgets. `settings` are more of its keys, in flow style. */
const char *widget_config(const char *settings, const char *sync_hook);

/* The Widget "parent", and a way to replace its spec.sync. Both return its path. */
const char *create_parent(const char *orders_json);
const char *give_orders(const char *orders_json);
/* Orders to reply with these children, which are JSON separated by commas. */
const char *wanting(const char *children);

/* A ConfigMap whose data.key is `value`, as JSON; and where it is once made. */
const char *config_map(const char *name, const char *value);
const char *config_map_path(const char *name);
bool exists(const char *path);

bool has_warning(const char *text);
/* Lets the hook be called that many more times, by annotating the parent. */
void call_again(const char *parent, int times);

#endif
