/* The cluster as a short-lived command sees it: calls that block, and caches that stay current for
 * as long as the command pauses or calls. After SIGINT or SIGTERM they fail with SF_ECANCELLED. */
#ifndef SF_CLI_CONSOLE_H
#define SF_CLI_CONSOLE_H

#include "base/arena.h"
#include "kube/informer.h"
#include "shard/replica/runtime.h"

struct sf_console;

sf_status sf_console_open(const struct sf_cluster_settings *settings, struct sf_console **console,
                          struct sf_error *err);
/* Accepts NULL. */
void sf_console_close(struct sf_console *console);

/* The kubeconfig's default. */
const char *sf_console_namespace(const struct sf_console *console);

/* The reply belongs to `arena`. */
sf_status sf_console_call(struct sf_console *console, const struct sf_kube_request *request,
                          struct sf_arena *arena, const sf_object **reply, struct sf_error *err);
/* The same for the answer as it came, which is there after a refusal too. */
sf_status sf_console_call_verbatim(struct sf_console *console,
                                   const struct sf_kube_request *request, struct sf_arena *arena,
                                   sf_value *body, struct sf_error *err);
/* The resource lives as long as the console. */
sf_status sf_console_discover(struct sf_console *console, const char *group, const char *plural,
                              const struct sf_resource **resource, struct sf_error *err);
sf_status sf_console_discover_version(struct sf_console *console, const char *api_version,
                                      const char *plural, const struct sf_resource **resource,
                                      struct sf_error *err);

struct sf_query {
    const struct sf_resource *resource;
    const char *namespace_name; /* NULL: all */
    const char *label_selector;
    bool metadata_only;
};

/* The first time, lists and starts to watch; later, answers from the cache, so that a command that
 * looks again and again costs the server one list. The objects, sorted by key, belong to `arena`.
 */
sf_status sf_console_list(struct sf_console *console, const struct sf_query *query,
                          struct sf_arena *arena, sf_objects *objects, struct sf_error *err);
/* When a watch last showed that Lease change, by sf_now_ms(); 0 if it has only been listed. */
int64_t sf_console_lease_changed_ms(const struct sf_console *console, const sf_object *lease);
/* Why the caches may be behind, or NULL. */
const char *sf_console_trouble(const struct sf_console *console);

sf_status sf_console_pause(struct sf_console *console, int64_t duration_ms, struct sf_error *err);

#endif
