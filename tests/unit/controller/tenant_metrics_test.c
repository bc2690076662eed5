#include "base/metrics.h"
#include "controller/tenant_metrics.h"
#include "support/http.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

#define WORKED "shardfleet_tenant_worker_seconds_total"

static const char *render(void)
{
    struct sf_buf text = {0};
    sf_metrics_render(&text);
    return test_keep(sf_buf_take(&text));
}

Test(tenant_metrics, are_bounded_and_pass_from_quiet_tenants_to_busy_ones, .timeout = 60)
{
    struct sf_tenant_metrics *metrics = sf_tenant_metrics_new("c");
    for (int i = 0; i < 500; i++)
        sf_tenant_metrics_worked(metrics, textf("t%d", i), 1, 0);
    cr_assert_eq(text_count(render(), WORKED "{"), SF_MAX_TENANT_SERIES + 1);
    cr_assert_eq(metric_in(render(), WORKED), 500);

    sf_tenant_metrics_worked(metrics, "late", 7, INT64_C(600) * 1000000);
    cr_assert_eq(metric_in(render(), WORKED "{tenant=\"late\"}"), 7);
    cr_assert_eq(text_count(render(), WORKED "{"), SF_MAX_TENANT_SERIES + 1);
    sf_tenant_metrics_free(metrics);
}

Test(tenant_metrics, pass_at_once_to_a_tenant_that_is_far_busier, .timeout = 60)
{
    struct sf_tenant_metrics *metrics = sf_tenant_metrics_new("c");
    for (int i = 0; i < 3000; i++)
        sf_tenant_metrics_worked(metrics, textf("idle%d", i), 0.001, 0);
    sf_tenant_metrics_worked(metrics, "slow", 2, 1);
    for (int i = 0; i < 30; i++)
        sf_tenant_metrics_worked(metrics, "quick", 0.001, 2);
    struct sf_queue queue = {0};
    static struct sf_job jobs[30];
    for (size_t i = 0; i < SF_COUNT_OF(jobs); i++) {
        sf_job_init(&jobs[i]);
        sf_queue_add(&queue, &jobs[i], "starved", SF_CAUSE_CHANGE, 0, 3);
    }
    sf_queue_advance(&queue, 3);
    sf_tenant_metrics_refresh(metrics, &queue, 3);

    cr_assert_eq(metric_in(render(), WORKED "{tenant=\"slow\"}"), 2);
    cr_assert_gt(metric_in(render(), WORKED "{tenant=\"quick\"}"), 0);
    cr_assert_eq(metric_in(render(), "shardfleet_tenant_queue_depth{tenant=\"starved\"}"), 30);
    cr_assert_eq(text_count(render(), WORKED "{"), SF_MAX_TENANT_SERIES + 1);
    sf_tenant_metrics_free(metrics);
    sf_queue_free(&queue);
}
