/* What the chart installs, and each fault that it reports, can be looked up. */
#include "release.h"

#include <ctype.h>
#include <string.h>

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
    if (sf_is_set(sf_member(schema, "additionalProperties")))
        expect_described(sf_member(schema, "additionalProperties"), path);
}

Test(documented, kubectl_can_explain_every_field)
{
    sf_value objects = render("crossplane: {enabled: true, installCRDs: true}");
    cr_assert(sf_is_set(find_object(objects, "CustomResourceDefinition", "")));
    SF_EACH (object, objects) {
        SF_EACH (version, sf_at(object.value, "/spec/versions"))
            expect_described(sf_at(version.value, "/schema/openAPIV3Schema"), "");
    }
}

#define TROUBLESHOOTING "docs/troubleshooting.md"

/* The link to a heading, which ends at a newline, as Markdown renderers spell it. */
static const char *link_to(const char *heading)
{
    char *anchor = textf("%s", heading), *end = anchor;
    for (; *heading != '\n'; heading++) {
        if (isalnum((unsigned char)*heading) || strchr(" -", *heading))
            *end++ = (char)(*heading == ' ' ? '-' : tolower((unsigned char)*heading));
    }
    *end = '\0';
    return textf(TROUBLESHOOTING "#%s", anchor);
}

/* Empty if the link leads to no section of the page. */
static const char *section_at(const char *link)
{
    const char *start = file_read(source_path(TROUBLESHOOTING));
    while ((start = strstr(start, "\n## "))) {
        start += strlen("\n## ");
        const char *end = strstr(start, "\n## ");
        if (strcmp(link_to(start), link) == 0)
            return end ? textf("%.*s", (int)(end - start), start) : start;
    }
    return "";
}

/* Each distinct match in those files, followed by a newline. */
static char *found_in(const char *files, const char *pattern)
{
    const char *search = "cd \"$0\" && found=$(grep -rhoP \"$1\" $2) && sort -u <<<\"$found\"";
    return textf("%s", RUN_OK("bash", "-c", search, source_path(""), pattern, files));
}

Test(documented, each_alert_leads_to_its_section_of_troubleshooting)
{
    sf_value objects = render("monitoring: {alerts: {enabled: true}, podMonitor: {enabled: true}}");
    sf_value rules = sf_at(find_object(objects, "PrometheusRule", ""), "/spec/groups/0/rules");
    cr_assert_gt(sf_count(rules), 0);
    SF_EACH (rule, rules) {
        const char *alert = json_text(rule.value, "/alert");
        const char *runbook = json_text(rule.value, "/annotations/runbook");
        cr_expect(text_contains(section_at(runbook), textf("`%s`", alert)),
                  "%s needs a runbook annotation that leads to a section that names it", alert);
    }
}

Test(documented, the_commands_lead_to_sections_of_troubleshooting)
{
    char *links = found_in("cli", TROUBLESHOOTING "#[\\w-]+");
    for (const char *link; (link = strsep(&links, "\n")) && link[0];)
        cr_expect_str_not_empty(section_at(link), "%s leads nowhere", link);
}

/* Reasons are set in many ways, so every string of their form counts as one unless it is here. */
static const char NO_FAULT[] =
    /* Reasons, phases and results that say that all is well, or that no condition has. */
    " AllAssigned Applied AsExpected Available Creating CutOff Deleting Destroyed Failed"
    " Initializing LeftToPod NoChanges Planned Planning ProvidersChanged ReconcileSuccess Running"
    " Sandbox Serving StateRecovered Succeeded WaitingForMemory"
    " AtSize Resizing"
    /* Conditions, and values of a spec. */
    " Always Approve ApproveDestructive Automatic ConfigMapKey Continue Create Delete Environment"
    " False Filesystem Flux Hold IfNotPresent Inline LateInitialize None Observe Orphan Ready"
    " Remote Required Synced Terminating True Update"
    /* Words of Kubernetes and of other programs. */
    " Bearer Bound ClusterProviderConfig ConfigMap ContainerCreating ContainersReady"
    " DisruptionTarget Evicted FallbackToLogsOnError GitRepository OnFailure PersistentVolumeClaim"
    " Pod PodInitializing PodScheduled ProviderConfig ReadWriteMany Secret State Warning"
    " Workspace ";

Test(documented, troubleshooting_names_every_failing_reason)
{
    const char *page = file_read(source_path(TROUBLESHOOTING));
    char *words = found_in("src/workspace src/hook src/controller/children.c"
                           " src/controller/reconcile.c src/controller/writer.c shard/ring/ring.h"
                           " webhook/ring_health.c webhook/ring_status.h webhook/rings.c"
                           " webhook/pool/keeper.c webhook/sign_off.c cli/chart/keep.c",
                           "\"\\K([A-Z][a-z]+)+(?=\")");
    for (const char *word; (word = strsep(&words, "\n")) && word[0];)
        cr_expect(text_contains(page, textf("`%s`", word)) ||
                      text_contains(NO_FAULT, textf(" %s ", word)),
                  "say in " TROUBLESHOOTING " what to do about %s, or add it to NO_FAULT", word);
}
