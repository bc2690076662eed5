/* Giving a run to a pod. The mailbox comes first, then the status, then the pod, so whatever a
 * shard that dies here leaves behind is found from the mailbox. */
#include "base/json.h"
#include "base/status_mirror.h"
#include "base/text.h"
#include "workspace/pod/health.h"
#include "workspace/pod/pods.h"
#include "workspace/pod/relay.h"
#include "workspace/pod/template.h"
#include "workspace/run_steps.h"

#include <string.h>

enum {
    MAX_RETRY_MS = 30 * 1000 /* nothing tells us when a quota has room again */
};

static sf_status leave_to_pod(struct sf_workspace_run *run)
{
    return sf_refuse(run->failure, SF_LEFT_TO_POD, "the run is left to its pod");
}

static sf_status create(struct sf_workspace_run *run, const char *resource, sf_value body,
                        const sf_object **created)
{
    sf_request request = {.size = sizeof request,
                          .verb = SF_CREATE,
                          .api_version = "v1",
                          .resource = resource,
                          .namespace_name = run->order.spec->state_namespace,
                          .body = body};
    return sf_api_outcome(run->order.rc, sf_call(run->order.rc, &request, created),
                          &run->failure->err);
}

/* Without it a run is only slower, so that fails nothing. */
static void add_provider_cache(struct sf_workspace_run *run, sf_value runner, sf_doc *pod)
{
    sf_reconcile *rc = run->order.rc;
    sf_value wanted = sf_provider_claim_build(&run->arena, runner);
    if (!sf_is_set(wanted) || !run->order.inputs->config.plugin_cache)
        return;
    sf_request get = {.size = sizeof get,
                      .api_version = "v1",
                      .resource = "persistentvolumeclaims",
                      .namespace_name = run->order.spec->state_namespace,
                      .name = SF_PROVIDER_CLAIM};
    const sf_object *claim;
    sf_status status = sf_call(rc, &get, &claim);
    if (status == SF_ENOTFOUND &&
        (status = create(run, get.resource, wanted, &claim)) == SF_EEXISTS)
        status = sf_call(rc, &get, &claim);
    bool is_mounted =
        status == SF_OK && sf_pod_mount_providers(&run->arena, pod, sf_get(claim, ""));
    if (!is_mounted && !run->order.is_check)
        sf_event(rc, SF_EVENT_WARNING, "NoProviderCache", "each run fetches its providers: %s",
                 status != SF_OK ? sf_last_error(rc)
                                 : "the PersistentVolumeClaim " SF_PROVIDER_CLAIM
                                   " has no volume and no storage class");
}

static sf_value compose_order(struct sf_workspace_run *run)
{
    const struct sf_run_order *order = &run->order;
    sf_doc *doc = sf_json_doc(&run->arena);
    sf_set_value(doc, "/workspace", sf_get(order->workspace, ""));
    sf_set_value(doc, "/workspace/status", sf_doc_value(sf_edit_status(order->rc)));
    /* Each is a second copy of something, and a Secret has little room. */
    sf_set_entry_value(doc, "/workspace/metadata/annotations", SF_STATUS_MIRROR_ANNOTATION,
                       (sf_value){0});
    sf_set_entry_value(doc, "/workspace/metadata/annotations",
                       "kubectl.kubernetes.io/last-applied-configuration", (sf_value){0});
    sf_inputs_pack(order->inputs, doc, "/inputs");
    sf_set_value(doc, "/binary", sf_member(sf_pods_runner(order->settings->pods), "binary"));
    return sf_doc_value(doc);
}

static sf_status explain_refusal(struct sf_workspace_run *run)
{
    struct sf_failure *failure = run->failure;
    const char *quota = strstr(failure->err.message, "exceeded quota");
    if (quota)
        return sf_refuse(failure, SF_POD_OVER_QUOTA, "the run's pod does not fit: %s", quota);
    if (strstr(failure->err.message, "is being terminated"))
        return sf_fail(&failure->err, SF_EGONE, "the namespace is being deleted");
    return sf_blame(failure, SF_POD_REFUSED, sf_wrap(&failure->err, "make the run's pod"));
}

/* SF_EGONE if the namespace takes nothing new. */
static sf_status send_off(struct sf_workspace_run *run, sf_doc *pod)
{
    const struct sf_run_order *order = &run->order;
    struct sf_pod_ticket ticket = {.run_id = run->record.id,
                                   .uid = order->spec->uid,
                                   .digest = order->digest,
                                   .work = sf_run_digest_of_work(run),
                                   .generation = order->spec->generation,
                                   .timeout_ms = order->timeout_ms,
                                   .deleting = order->spec->deleting,
                                   .is_check = order->is_check};
    struct sf_error *err = &run->failure->err;
    if (sf_mailbox_create(&run->store.secrets, &ticket, compose_order(run), err) != SF_OK)
        return explain_refusal(run);
    sf_relay_show_pod(order, &ticket);
    if (sf_run_flush(run) != SF_OK)
        return err->code;
    sf_status status = create(run, "pods", sf_doc_value(pod), NULL);
    /* Whether the name is an earlier pod's, or ours was made after all, the next look tells. */
    if (status == SF_OK || status == SF_EEXISTS || status == SF_ECANCELLED)
        return leave_to_pod(run);
    return explain_refusal(run);
}

static sf_status refuse_in_deleted_namespace(struct sf_workspace_run *run, sf_value runner)
{
    if (run->order.spec->deleting && sf_to_bool(sf_member(runner, "destroyInShard"), false)) {
        *run->failure = (struct sf_failure){0};
        return SF_OK;
    }
    return sf_refuse(run->failure, SF_POD_REFUSED,
                     "the namespace %s is being deleted, so no pod can run there; have the "
                     "operator set runner.destroyInShard, or set deletionPolicy to Orphan",
                     run->order.spec->state_namespace);
}

static sf_status launch(struct sf_workspace_run *run, sf_value runner)
{
    const struct sf_run_order *order = &run->order;
    struct sf_pod_request request = {order->spec, run->record.id, order->timeout_ms};
    sf_doc *pod;
    if (sf_pod_build(&run->arena, runner, &request, &pod, run->failure) != SF_OK)
        return run->failure->err.code;
    if (!order->is_check)
        sf_set_string(sf_edit_status(order->rc), "/phase", SF_WAITING_FOR_POD);
    if (!sf_pods_take_turn(order))
        return leave_to_pod(run);
    add_provider_cache(run, runner, pod);
    sf_status status = send_off(run, pod);
    if (sf_same(run->failure->reason, SF_LEFT_TO_POD))
        return status;
    sf_relay_hide_pod(order);
    return status == SF_EGONE ? refuse_in_deleted_namespace(run, runner) : status;
}

sf_status sf_pod_launch(struct sf_workspace_run *run)
{
    const struct sf_run_order *order = &run->order;
    sf_value runner = sf_pods_runner(order->settings->pods);
    if (!sf_is_set(runner) && sf_count(order->spec->runner) > 0)
        return sf_refuse(run->failure, "InvalidSpec",
                         "runner is for a run in a pod; remove it, or have the operator set the "
                         "controller's executor to Pod");
    if (!sf_is_set(runner))
        return SF_OK;
    const char *work = sf_run_digest_of_work(run);
    if (sf_pods_are_backing_off(order, work, run->store.sha256)) {
        const sf_object *head; /* so that a repair is noticed */
        sf_get_tracked(order->rc, "v1", "secrets", order->spec->state_namespace,
                       run->store.head_name, &head);
        return leave_to_pod(run);
    }
    sf_status status = launch(run, runner);
    if (status != SF_OK && !sf_same(run->failure->reason, SF_LEFT_TO_POD))
        sf_pods_back_off(order, work, run->store.sha256, MAX_RETRY_MS);
    return status;
}
