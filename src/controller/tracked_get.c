/* sf_get_tracked(), which runs on the worker. */
#include "base/alloc.h"
#include "controller/call.h"
#include "controller/run.h"
#include "controller/tracker.h"
#include "kube/object.h"

struct tracking {
    struct sf_worker_request asked;
    struct sf_tracked_read read;
    uint64_t version;
};

static void begin(struct sf_worker_request *asked)
{
    const struct tracking *tracking = SF_CONTAINER_OF(asked, struct tracking, asked);
    /* An object that has left would never be forgotten. */
    if (sf_run_cancellation(asked->rc) != SF_CANCEL_ABANDONED)
        sf_tracker_begin_read(sf_run_tracker(asked->rc), &tracking->read);
    sf_worker_request_finish(asked, SF_OK, NULL);
}

static void end(struct sf_worker_request *asked)
{
    const struct tracking *tracking = SF_CONTAINER_OF(asked, struct tracking, asked);
    if (sf_run_cancellation(asked->rc) != SF_CANCEL_ABANDONED)
        sf_tracker_end_read(sf_run_tracker(asked->rc), &tracking->read, tracking->version);
    sf_worker_request_finish(asked, SF_OK, NULL);
}

sf_status sf_get_tracked(sf_reconcile *rc, const char *api_version, const char *resource,
                         const char *namespace_name, const char *name, const sf_object **object)
{
    sf_request request = {.size = sizeof request,
                          .verb = SF_GET,
                          .api_version = api_version,
                          .resource = resource,
                          .namespace_name =
                              namespace_name ? namespace_name : sf_namespace(sf_run_object(rc)),
                          .name = name};
    if (!sf_run_tracker(rc) || !name)
        return sf_call(rc, &request, object);
    struct tracking tracking = {
        .asked.start = begin,
        .read = {sf_object_key(sf_run_object(rc)), sf_run_resource(rc, api_version, resource),
                 request.namespace_name, name},
    };
    *object = NULL;
    if (!tracking.read.resource)
        return sf_run_error(rc)->code;
    sf_worker_request_run(rc, &tracking.asked);
    sf_status status = sf_call(rc, &request, object);
    /* After any other failure the read stays under way, and the reconcile is tried again anyway. */
    if (status == SF_OK || status == SF_ENOTFOUND) {
        tracking.asked.start = end;
        tracking.version = *object ? sf_object_version(*object) : 0;
        sf_worker_request_run(rc, &tracking.asked);
    }
    return status;
}
