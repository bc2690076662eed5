/* The API server, as its administrator.
 *
 * It is the one that scripts/control-plane started, found by CONTROL_PLANE_DIR or beside
 * KUBECONFIG, so these helpers cannot reach any other cluster. Paths are the server's own:
 *     textf(WIDGETS "/%s", test_namespace(), "first") */
#ifndef SUPPORT_API_H
#define SUPPORT_API_H

#include "support/http.h"

/* Collections. Those with a %s take the namespace. */
#define NAMESPACES "/api/v1/namespaces"
#define CONFIGMAPS NAMESPACES "/%s/configmaps"
#define SECRETS NAMESPACES "/%s/secrets"
#define EVENTS NAMESPACES "/%s/events"
#define LEASES "/apis/coordination.k8s.io/v1/namespaces/%s/leases"
#define WIDGETS "/apis/test.shardfleet.io/v1/namespaces/%s/widgets"
#define GADGETS "/apis/test.shardfleet.io/v1/gadgets"
#define WORKSPACES "/apis/shardfleet.io/v1alpha1/namespaces/%s/workspaces"
#define SHARDRINGS "/apis/shardfleet.io/v1alpha1/shardrings"

/* These return whatever the server answers. Wrap one in api_ok() if it must succeed. */
struct reply api_get(const char *path_format, ...) PRINTF_LIKE(1, 2);
struct reply api_delete(const char *path_format, ...) PRINTF_LIKE(1, 2);
struct reply api_post(const char *path, const char *json);
struct reply api_merge_patch(const char *path, const char *json);
struct reply api_json_patch(const char *path, const char *json);
/* Server-side apply of one object, forced, as the field manager "test". */
struct reply api_apply(const char *path, const char *yaml_or_json);
/* Any other request. `url` is the path; the token defaults to the administrator's. */
struct reply api_send(const struct http_call *call);

/* Fails the test unless the status is 2xx. Returns the body. */
sf_value api_ok(struct reply reply);

/* json_text() of an object, so "" while the object or the field is missing. */
const char *api_field(const char *path, const char *pointer);
bool api_field_is(const char *path, const char *pointer, const char *expected);

/* How many items a list has, or -1 if it fails. The path may end in "?labelSelector=...". */
int api_count(const char *path_format, ...) PRINTF_LIKE(1, 2);

/* Deletes the object when the test ends: for cluster-scoped ones, which other tests would see. */
void api_delete_later(const char *path);

/* Applies YAML documents of any kind with kubectl, which costs a hundred times more than the
 * calls above. Objects that name no namespace go to test_namespace(). */
void apply_yaml(const char *format, ...) PRINTF_LIKE(1, 2);

/* This test's own namespace, created at the first call. */
const char *test_namespace(void);

/* Another namespace, with a unique name. `labels_json` may be NULL. A ring can select either
 * kind by the label kubernetes.io/metadata.name. */
const char *new_namespace(const char *prefix, const char *labels_json);

/* Creates a Widget and returns its path. Either JSON object may be NULL. */
const char *create_widget(const char *namespace, const char *name, const char *labels_json,
                          const char *spec_json);

#endif
