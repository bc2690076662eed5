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
