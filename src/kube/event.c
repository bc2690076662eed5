#include "kube/event.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/json.h"

#include <inttypes.h>
#include <shardfleet/object.h>

enum {
    MAX_MESSAGE = 1024
};

sf_doc *sf_event_describe(const struct sf_resource *resource, const sf_object *object,
                          const struct sf_event_text *text)
{
    char *name = sf_format("%.200s.%016" PRIx64, sf_name(object), sf_random());
    char *message = sf_format("%.*s", MAX_MESSAGE, text->message);
    struct sf_timestamp now = sf_timestamp(sf_wall_us());

    sf_doc *event = sf_doc_from(SF_JSON("{\"apiVersion\":\"v1\",\"kind\":\"Event\",\"count\":1}"));
    sf_set_string(event, "/metadata/name", name);
    sf_set_string(event, "/involvedObject/apiVersion", resource->api_version);
    sf_set_string(event, "/involvedObject/kind", resource->kind);
    sf_set_string(event, "/involvedObject/namespace", sf_namespace(object));
    sf_set_string(event, "/involvedObject/name", sf_name(object));
    sf_set_string(event, "/involvedObject/uid", sf_uid(object));
    sf_set_string(event, "/type", text->is_warning ? "Warning" : "Normal");
    sf_set_string(event, "/reason", text->reason);
    sf_set_string(event, "/message", message);
    sf_set_string(event, "/source/component", text->source);
    sf_set_string(event, "/firstTimestamp", now.text);
    sf_set_string(event, "/lastTimestamp", now.text);
    free(name);
    free(message);
    return event;
}

struct sf_kube_request sf_event_request(const sf_object *object, sf_doc *event)
{
    return (struct sf_kube_request){
        .verb = SF_CREATE,
        .resource = &sf_events,
        .namespace_name = *sf_namespace(object) ? sf_namespace(object) : "default",
        .body = sf_doc_value(event),
        .lane = SF_LANE_BACKGROUND,
    };
}
