/* What the chart installs can be looked up. */
#include "release.h"

E2E_SUITE(documented);

static void expect_described(sf_value schema, const char *path)
{
    SF_EACH (field, sf_member(schema, "properties")) {
        const char *name = textf("%s.%s", path, json_text(field.key, ""));
        /* The API server describes these itself. */
        if (text_contains(".apiVersion .kind .metadata", name))
            continue;
        cr_expect(sf_is_set(sf_member(field.value, "description")), "%s is not described", name);
        expect_described(field.value, name);
    }
    if (sf_is_set(sf_member(schema, "items")))
        expect_described(sf_member(schema, "items"), path);
}

Test(documented, kubectl_can_explain_every_field)
{
    sf_value objects = render("crossplane: {enabled: true, installCRDs: true}");
    cr_assert(sf_is_set(find_object(objects, "CustomResourceDefinition", "")));
    SF_EACH (object, objects)
        expect_described(sf_at(object.value, "/spec/versions/0/schema/openAPIV3Schema"), "");
}

Test(documented, troubleshooting_names_every_alert)
{
    const char *page = file_read(SOURCE_DIR "/docs/troubleshooting.md");
    sf_value objects = render("monitoring: {alerts: {enabled: true}, podMonitor: {enabled: true}}");
    sf_value rules = sf_at(find_object(objects, "PrometheusRule", ""), "/spec/groups/0/rules");
    cr_assert_gt(sf_count(rules), 0);
    SF_EACH (rule, rules) {
        const char *alert = json_text(rule.value, "/alert");
        cr_expect(text_contains(page, alert), "%s leads nowhere", alert);
    }
}
