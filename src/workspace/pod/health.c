#include "workspace/pod/health.h"

#include "base/json.h"
#include "base/text.h"
#include "workspace/pod/template.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_DETAIL = 400 /* a cause goes into the manifest, and into longer messages */
};

static sf_value entry_with(sf_value list, const char *key, const char *text)
{
    SF_EACH (entry, list) {
        if (sf_string_is(sf_member(entry.value, key), text))
            return entry.value;
    }
    return (sf_value){0};
}

/* A missing value unless the condition has that status. */
static sf_value condition(sf_value pod, const char *type, const char *truth)
{
    sf_value found = entry_with(sf_at(pod, "/status/conditions"), "type", type);
    return sf_string_is(sf_member(found, "status"), truth) ? found : (sf_value){0};
}

/* Adds the last line of what Kubernetes says in `detail`. */
static const char *explained(struct sf_arena *arena, const char *what, sf_value detail)
{
    char *text = sf_json_string(arena, sf_member(detail, "message"));
    if (sf_is_empty(text))
        text = sf_json_string(arena, sf_member(detail, "reason"));
    if (sf_is_empty(text))
        return what;
    for (size_t size = strlen(text); size > 0 && strchr("\n .", text[size - 1]); size--)
        text[size - 1] = '\0';
    const char *newline = strrchr(text, '\n');
    return sf_arena_format(arena, "%s: %.*s", what, MAX_DETAIL, newline ? newline + 1 : text);
}

const char *sf_pod_out_of_memory(struct sf_arena *arena, sf_value pod)
{
    const char *limit =
        sf_json_string(arena, sf_at(pod, "/spec/containers/0/resources/limits/memory"));
    return sf_arena_format(arena,
                           "its pod ran out of memory%s%s; raise runner.resources.limits.memory",
                           limit ? " at " : "", limit ? limit : "");
}

static struct sf_pod_health judge_death(struct sf_arena *arena, sf_value pod, sf_value death,
                                        enum sf_pod_stage stage)
{
    sf_value status = sf_member(pod, "status");
    sf_value disruption = condition(pod, "DisruptionTarget", "True");
    if (sf_string_is(sf_member(death, "reason"), "OOMKilled"))
        return (struct sf_pod_health){stage, SF_OUT_OF_MEMORY, sf_pod_out_of_memory(arena, pod)};
    bool is_evicted = sf_string_is(sf_member(status, "reason"), "Evicted");
    if (is_evicted || sf_is_set(disruption))
        return (struct sf_pod_health){
            stage, SF_POD_EVICTED,
            explained(arena, "its pod was evicted", is_evicted ? status : disruption)};
    if (!sf_is_set(death))
        return (struct sf_pod_health){stage, SF_POD_FAILED,
                                      explained(arena, "its pod failed", status)};
    const char *what = sf_arena_format(arena, "its pod exited with status %" PRId64,
                                       sf_to_int(sf_member(death, "exitCode"), 0));
    return (struct sf_pod_health){stage, SF_POD_FAILED, explained(arena, what, death)};
}

static struct sf_pod_health judge_living(struct sf_arena *arena, sf_value pod, sf_value container)
{
    sf_value unscheduled = condition(pod, "PodScheduled", "False");
    if (sf_is_set(unscheduled))
        return (struct sf_pod_health){SF_POD_ALIVE, SF_POD_UNSCHEDULABLE,
                                      explained(arena, "its pod fits no node", unscheduled)};
    sf_value waiting = sf_at(container, "/state/waiting"), why = sf_member(waiting, "reason");
    if (sf_is_set(why) && !sf_string_is(why, "ContainerCreating") &&
        !sf_string_is(why, "PodInitializing"))
        return (struct sf_pod_health){SF_POD_ALIVE, SF_POD_NOT_STARTED,
                                      explained(arena, "its pod cannot start", waiting)};
    /* A kubelet sets the two together. The node controller sets only the second. */
    if (sf_is_set(condition(pod, "ContainersReady", "True")) &&
        sf_is_set(condition(pod, "Ready", "False")) &&
        sf_count(sf_at(pod, "/spec/readinessGates")) == 0)
        return (struct sf_pod_health){
            SF_POD_ALIVE, SF_NODE_LOST,
            sf_arena_format(arena,
                            "its node %s does not answer, and the run may be going on there; wait "
                            "for the node or, once it is switched off, delete it",
                            sf_json_string(arena, sf_at(pod, "/spec/nodeName")))};
    return (struct sf_pod_health){SF_POD_ALIVE};
}

struct sf_pod_health sf_pod_health_of(struct sf_arena *arena, sf_value pod)
{
    /* The garbage collector calls a pod failed without asking its kubelet. */
    if (!sf_is_set(pod) ||
        sf_string_is(sf_member(condition(pod, "DisruptionTarget", "True"), "reason"),
                     "DeletionByPodGC"))
        return (struct sf_pod_health){SF_POD_GONE, SF_POD_LOST,
                                      "its pod was removed by force, or with its node"};
    sf_value phase = sf_at(pod, "/status/phase");
    sf_value container =
        entry_with(sf_at(pod, "/status/containerStatuses"), "name", SF_RUNNER_CONTAINER);
    sf_value earlier = sf_at(container, "/lastState/terminated");
    sf_value death = sf_is_set(earlier) ? earlier : sf_at(container, "/state/terminated");
    if (sf_string_is(phase, "Failed") || sf_string_is(phase, "Succeeded"))
        return judge_death(arena, pod, death, SF_POD_ENDED);
    if (sf_to_int(sf_member(death, "exitCode"), 0) != 0)
        return judge_death(arena, pod, death, SF_POD_CRASHED);
    return judge_living(arena, pod, container);
}
