#include "kube/resource.h"

const struct sf_resource sf_leases = {
    .api_version = "coordination.k8s.io/v1",
    .group = "coordination.k8s.io",
    .plural = "leases",
    .kind = "Lease",
    .namespaced = true,
};

const struct sf_resource sf_events = {
    .api_version = "v1", .group = "", .plural = "events", .kind = "Event", .namespaced = true};

const struct sf_resource sf_namespaces = {.api_version = "v1",
                                          .group = "",
                                          .plural = "namespaces",
                                          .kind = "Namespace",
                                          .has_status = true};

const struct sf_resource sf_secrets = {
    .api_version = "v1", .group = "", .plural = "secrets", .kind = "Secret", .namespaced = true};
