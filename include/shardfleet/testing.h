/* Testing a reconciler with no cluster. A test holds objects that you give it as text, and runs one
 * reconcile at a time on the calling thread. It works with any test framework.
 *
 * It keeps names, uids, versions, finalizers and the status subresource as an API server does. It
 * has no validation, defaults or garbage collection, and takes an apply or a strategic patch for a
 * merge that removes nothing. What it hands out lives until sf_test_free(). */
#ifndef SHARDFLEET_TESTING_H
#define SHARDFLEET_TESTING_H

#include <shardfleet/client.h>
#include <shardfleet/controller.h>

typedef struct sf_test sf_test;

typedef enum sf_outcome {
    SF_OUTCOME_DONE,
    SF_OUTCOME_REQUEUE,
    SF_OUTCOME_REQUEUE_AFTER,
    SF_OUTCOME_RETRY,
    SF_OUTCOME_TERMINAL,
    /* A mistake in the test or the program, such as bad YAML or a read of an unwatched resource. */
    SF_OUTCOME_MISTAKE,
} sf_outcome;

/* Takes over a manager whose controllers have been declared, in place of sf_main(). */
SF_API sf_test *sf_test_new(sf_manager *manager);
SF_API void sf_test_free(sf_test *test);

/* Adds or replaces objects, given as YAML or JSON documents. Their namespace defaults to "default".
 * The common built-in kinds are known. Any other is known by its CustomResourceDefinition if you
 * give that first, and is otherwise taken to be namespaced, with a regular plural. A failure also
 * makes the next reconcile a mistake. */
SF_API sf_status sf_test_put(sf_test *test, const char *text);
/* As kubectl delete: an object with finalizers is only marked. */
SF_API sf_status sf_test_delete(sf_test *test, const char *api_version, const char *resource,
                                const char *namespace_name, const char *name);
/* Makes the next call with that verb on that resource, as in "configmaps", fail with `status`.
 * sf_apply() makes a child with SF_CREATE, and changes one with SF_JSON_PATCH. */
SF_API void sf_test_fail_next(sf_test *test, sf_verb verb, const char *resource, sf_status status);

/* Runs the controller of that name once, and writes the status and annotations that it set. Here
 * and below, a NULL namespace is "default". */
SF_API sf_outcome sf_test_reconcile(sf_test *test, const char *controller,
                                    const char *namespace_name, const char *name);

/* Of the last reconcile: why it failed, or "" */
SF_API const char *sf_test_error(const sf_test *test);
/* ... the delay that it asked for */
SF_API int64_t sf_test_delay_ms(const sf_test *test);
/* ... its Events, as an array of {type, reason, message} */
SF_API sf_value sf_test_events(const sf_test *test);
/* ... and what it changed, in order, as an array of {resource, before, after}. `before` is missing
 * for a creation and `after` for a deletion. A steady object leaves the array empty. */
SF_API sf_value sf_test_changes(const sf_test *test);

/* An object as it is now, or NULL; and all those of a resource, by namespace and name. */
SF_API const sf_object *sf_test_get(sf_test *test, const char *api_version, const char *resource,
                                    const char *namespace_name, const char *name);
SF_API sf_objects sf_test_list(sf_test *test, const char *api_version, const char *resource);

#endif
