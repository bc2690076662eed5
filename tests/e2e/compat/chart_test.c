/* A Helm release of the released chart, upgraded to this one. */
#include "builds.h"

#include <string.h>

E2E_SUITE(chart);

static const char *helm(const char *const *arguments)
{
    const char *home = temp_dir();
    return proc_output(&(struct proc_options){
        .argv = argv_join(ARGV("helm", "--namespace", test_namespace()), arguments),
        .env = ARGV(textf("HELM_CACHE_HOME=%s", home), textf("HELM_CONFIG_HOME=%s", home))});
}

/* The kind, name and uid of each thing that an upgrade must not replace, one on each line. */
static char *installed_objects(void)
{
    const char *format = "go-template={{range .items}}"
                         "{{println .kind .metadata.name .metadata.uid}}{{end}}";
    return textf("%s", RUN_OK("kubectl", "get", "deployments,services,serviceaccounts,shardrings",
                              "--namespace", test_namespace(), "--selector",
                              textf("app.kubernetes.io/instance=%s", test_namespace()), "--output",
                              format));
}

static const char *ring_spec(void)
{
    return json_text(api_ok(api_get(SHARDRINGS "/%s", test_namespace())), "/spec");
}

Test(chart, takes_the_released_values_and_replaces_nothing)
{
    const char *values = temp_file(
        "values.yaml", text_replace(file_read(source_path("tests/e2e/compat/values.yaml")),
                                    "TENANT", new_namespace("tenant", NULL)));
    const char *release = test_namespace();
    api_delete_later(textf(SHARDRINGS "/%s", release));
    helm(ARGV("install", release, source_of(RELEASED, "chart"), "--skip-crds", "--values", values));
    char *before = installed_objects();
    const char *spec = ring_spec();
    REQUIRE(text_count(before, "Deployment ") == 4);

    /* This way the new chart gets none of its own defaults. */
    helm(ARGV("upgrade", release, source_path("chart"), "--reuse-values"));
    /* And this way it gets every value that the release had, as from a copied file. */
    helm(ARGV("upgrade", release, source_path("chart"), "--values",
              source_of(RELEASED, "chart/values.yaml"), "--values", values));
    const char *now = installed_objects();
    for (const char *object; (object = strsep(&before, "\n"));) {
        if (!text_contains(now, object))
            test_fail("replaced or removed: %s", object);
    }
    cr_assert_str_eq(ring_spec(), spec);

    /* These kinds are not installed here. */
    const char *rendered =
        helm(ARGV("template", release, source_path("chart"), "--values",
                  source_of(RELEASED, "chart/values.yaml"), "--values", values,
                  "--set=monitoring.alerts.enabled=true,monitoring.podMonitor.enabled=true",
                  "--set=webhook.certManager.enabled=true"));
    const char *alerts = file_read(source_of(RELEASED, "chart/templates/alerts.yaml"));
    for (const char *at = alerts; (at = strstr(at, "alert: ")); at++)
        REQUIRE(text_contains(rendered, textf("%.*s", (int)strcspn(at, "\n"), at)));
}
