/* What a reconciler can do while it runs. A reconciler is a blocking function on a worker thread.
 *
 * An sf_reconcile is used by one thread at a time, and only until the reconciler returns. Every
 * object, string and document that it hands out lives until then and is freed for you. */
#ifndef SHARDFLEET_RECONCILE_H
#define SHARDFLEET_RECONCILE_H

#include <shardfleet/doc.h>
#include <shardfleet/object.h>

/* A reconciler's one verdict. Make it with the functions below. */
typedef struct sf_result {
    int verdict;      /* private */
    int64_t delay_ms; /* private */
} sf_result;

/* Nothing more to do until something changes. */
SF_API sf_result sf_done(void);
/* Succeeded, and wants to run again after this long. */
SF_API sf_result sf_requeue_after_ms(int64_t delay_ms);
/* Was told to wait: runs again after this long. No error is counted, and `shardfleet explain` gives
 * the reason. */
SF_API sf_result sf_postpone(sf_reconcile *rc, int64_t delay_ms, const char *format, ...)
    SF_PRINTF(3);
/* Not there yet: runs again with backoff, and no error is counted. */
SF_API sf_result sf_requeue(void);
/* Failed for the reason in sf_last_error(): logged, counted, and run again with backoff. */
SF_API sf_result sf_retry(sf_reconcile *rc);
/* As sf_retry(), with a reason of your own. */
SF_API sf_result sf_retry_because(sf_reconcile *rc, const char *format, ...) SF_PRINTF(2);
/* Failed in a way that only a change to the object can mend. Also records a Warning Event. */
SF_API sf_result sf_terminal(sf_reconcile *rc, const char *format, ...) SF_PRINTF(2);

/* One line on why the last call that returned an error failed; "" if none has. */
SF_API const char *sf_last_error(const sf_reconcile *rc);

/* ---- Cancellation. These three are safe on any thread while the reconciler runs. ---- */

/* True once the reconciler should stop: its Lease was lost, its object left the shard or was
 * deleted, its timeout passed, or shutdown ran out of time. From then on, calls to the API server
 * fail with SF_ECANCELLED, except a final save (see sf_request). */
SF_API bool sf_cancelled(const sf_reconcile *rc);
/* A descriptor to poll() that becomes readable on cancellation. Do not read or close it. */
SF_API int sf_cancel_fd(sf_reconcile *rc);
/* How long from now this replica is sure that no other works on the object. While its Lease is
 * being renewed this keeps moving. A subprocess must be dead before it reaches zero. */
SF_API int64_t sf_grace_ms(const sf_reconcile *rc);

/* Waits, and returns false early on cancellation. */
SF_API bool sf_sleep_ms(sf_reconcile *rc, int64_t duration_ms);

/* ---- Small helpers. ---- */

/* The decoded string, or NULL if the value is not a string. */
SF_API const char *sf_text(sf_reconcile *rc, sf_value value);
/* As sf_from_base64(), with nothing to free. */
SF_API const char *sf_bytes(sf_reconcile *rc, sf_value base64, size_t *size);
/* An empty document. */
SF_API sf_doc *sf_scratch(sf_reconcile *rc);
/* Frees an object that a call returned, without waiting for the reconciler to end. */
SF_API void sf_release(sf_reconcile *rc, const sf_object *object);
/* This shard's name: the value in a selector that is one `key=value`, otherwise the selector. */
SF_API const char *sf_shard(const sf_reconcile *rc);
/* The tenant that the object belongs to, as the queue and its metrics name it. */
SF_API const char *sf_tenant(const sf_reconcile *rc);
/* How many workers the controller has, once the flags have had their say. */
SF_API int sf_concurrency(const sf_reconcile *rc);
/* How many of them one tenant may hold; 0 if there is no limit. */
SF_API int sf_max_per_tenant(const sf_reconcile *rc);
/* Asks for a reconcile of another of the controller's objects. One that this shard does not hold is
 * ignored. */
SF_API void sf_reconcile_soon(sf_reconcile *rc, const char *namespace_name, const char *name);
/* One of the namespaces to which --namespace limits this shard, counting from 0; NULL past the
 * last. */
SF_API const char *sf_shard_namespace(const sf_reconcile *rc, size_t index);
/* The namespace of the process's pod, or of its kubeconfig's context. */
SF_API const char *sf_own_namespace(const sf_reconcile *rc);
/* The paths that may hold the process's credentials for the cluster, ending with NULL: to keep them
 * from a program that you start. Some may not exist. */
SF_API const char *const *sf_credential_files(const sf_reconcile *rc);
/* Logs one line that names the controller and the object. */
SF_API void sf_log(sf_reconcile *rc, sf_log_level level, const char *format, ...) SF_PRINTF(3);

/* ---- Writes to the reconciled object that go behind.
 *
 * They are sent after the reconciler returns, in the budget's background lane, and only if they
 * change something. They hold no worker and are retried. The object's next reconcile sees them
 * even if they have not landed yet. They are dropped when the Lease or the object is lost. ---- */

/* The status to write, starting as a copy of the object's. Edit it with the sf_set_ functions. */
SF_API sf_doc *sf_edit_status(sf_reconcile *rc);
/* Sets one entry of status.conditions, with observedGeneration. Its lastTransitionTime changes
 * only when `truth` does. */
SF_API void sf_set_condition(sf_reconcile *rc, const char *type, bool truth, const char *reason,
                             const char *message);
/* A NULL `text` removes the annotation. */
SF_API void sf_set_annotation(sf_reconcile *rc, const char *key, const char *text);
/* Writes the status and annotations set so far right now, and waits. The Events so far go
 * out too, and are not waited for. */
SF_API sf_status sf_flush(sf_reconcile *rc);

typedef enum sf_event_type {
    SF_EVENT_NORMAL,
    SF_EVENT_WARNING,
} sf_event_type;

/* Records a Kubernetes Event on the object. A repeat of a recent one adds to its count,
 * which is written after a second, and then ever more rarely. */
SF_API void sf_event(sf_reconcile *rc, sf_event_type type, const char *reason, const char *format,
                     ...) SF_PRINTF(4);

/* ---- Children: objects of a resource given to sf_controller_owns(). ---- */

/* A document with the child's apiVersion, kind, name and, if it has one, the parent's namespace. */
SF_API sf_doc *sf_child(sf_reconcile *rc, const char *api_version, const char *resource,
                        const char *name);
/* Creates the child, adding the owner reference and the shard label. If it exists, it gets what the
 * document sets and loses what earlier documents set and this one does not; the rest is left alone.
 * Writes nothing if the child already is as wanted. SF_EINVAL if the controller does not own that
 * kind or the child is outside a namespaced parent's namespace; SF_EEXISTS if the name is somebody
 * else's; SF_ECONFLICT if the document is a copy of an older version of the child. */
SF_API sf_status sf_apply(sf_reconcile *rc, sf_doc *child);
/* For a kind that is replaced rather than updated: sets `needed` if the child exists and the
 * document asks for something new of it. Others' edits are for sf_apply() to undo, and count only
 * if they have made the child immutable. It may ask the server by a dry run. */
SF_API sf_status sf_needs_replacing(sf_reconcile *rc, sf_doc *child, bool *needed);
/* True if the child exists and was last applied from an equal document, whatever others have done
 * to it since, or is not known to need replacing. */
SF_API bool sf_is_applied(sf_reconcile *rc, sf_doc *child);
/* Asks by a dry run whether sf_apply() could create the child, were its name free. Call it before
 * deleting a child in order to replace it. */
SF_API sf_status sf_rehearse(sf_reconcile *rc, sf_doc *child);
/* The object's cached children of one resource, by namespace and name, less those that a controller
 * of another name applied. For a resource that it does not own, this fails as sf_cached() does. */
SF_API sf_objects sf_children(sf_reconcile *rc, const char *api_version, const char *resource);
/* Makes children of the objects that match a LabelSelector and have no controller, and reconciles
 * the object again when another appears. It caches the metadata of all of the resource. */
SF_API sf_status sf_adopt(sf_reconcile *rc, const char *api_version, const char *resource,
                          sf_value selector);
/* Lets a child go without deleting it. */
SF_API sf_status sf_disown(sf_reconcile *rc, const char *api_version, const char *resource,
                           const sf_object *child);

/* An object from the cache of a resource that the controller is for, owns or watches, or NULL.
 * `namespace_name` is ignored for a cluster-scoped resource. Any other resource gives NULL and an
 * error, which is logged and left in sf_last_error(). */
SF_API const sf_object *sf_cached(sf_reconcile *rc, const char *api_version, const char *resource,
                                  const char *namespace_name, const char *name);

#endif
