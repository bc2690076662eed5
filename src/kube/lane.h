/* The lanes of the API budget. Each is fair between tenants. */
#ifndef SF_KUBE_LANE_H
#define SF_KUBE_LANE_H

enum sf_lane {
    SF_LANE_URGENT,     /* a reconciler's own calls, lists and handoffs */
    SF_LANE_BACKGROUND, /* status, annotations and Events: after the urgent, but with a 5% share */
    SF_LANE_EXEMPT,     /* Leases, watches and final saves: outside the budget */
};

#endif
