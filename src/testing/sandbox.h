/* Objects in memory that answer a reconciler's requests in place of an API server, and note what
 * it changes. They are given as text, or are copies of a real cluster's, which is never changed. */
#ifndef SF_TESTING_SANDBOX_H
#define SF_TESTING_SANDBOX_H

#include "kube/client.h"

#include <shardfleet/testing.h>

/* A cluster to copy from. Each call blocks, and what it returns outlives the sandbox. */
struct sf_origin {
    const struct sf_resource *(*discover)(void *user, const char *api_version, const char *plural,
                                          struct sf_error *err);
    sf_status (*list)(void *user, const struct sf_resource *resource, const char *namespace_name,
                      sf_objects *found, struct sf_error *err);
    /* A read or a dry run. `body` is the server's answer, whether or not it succeeds. */
    sf_status (*send)(void *user, const struct sf_kube_request *request, sf_value *body,
                      struct sf_error *err);
    void *user;
};

struct sf_sandbox;

/* `origin` may be NULL. */
struct sf_sandbox *sf_sandbox_new(const struct sf_origin *origin);
void sf_sandbox_free(struct sf_sandbox *sandbox);

/* All that these return lives as long as the sandbox. */
const struct sf_resource *sf_sandbox_discover(struct sf_sandbox *sandbox, const char *api_version,
                                              const char *plural, struct sf_error *err);
sf_status sf_sandbox_list(struct sf_sandbox *sandbox, const struct sf_resource *resource,
                          const char *namespace_name, sf_objects *found, struct sf_error *err);
sf_status sf_sandbox_send(struct sf_sandbox *sandbox, const struct sf_kube_request *request,
                          sf_value *body, struct sf_error *err);

/* Adds or replaces an object as it is given, status and all. */
sf_status sf_sandbox_put(struct sf_sandbox *sandbox, sf_value json, struct sf_error *err);
/* The changes since the last call, as sf_test_changes() gives them. */
sf_value sf_sandbox_take_changes(struct sf_sandbox *sandbox);

/* As sf_test_new(), on copies of a cluster's objects. */
sf_test *sf_test_on(sf_manager *manager, const struct sf_origin *origin);
const struct sf_resource *sf_test_resource(sf_test *test, const char *api_version,
                                           const char *plural, struct sf_error *err);
/* As sf_test_put(). Errors start with `name` and a line. */
sf_status sf_test_put_named(sf_test *test, const char *name, const char *text, size_t size);

#endif
