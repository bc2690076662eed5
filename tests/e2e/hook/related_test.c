/* The customize hook, and hooks of version v2. */
#include "e2e/hook/fixture.h"

#include <string.h>

E2E_SUITE(related);

static const char *home;
static const char *away;

static void start(const char *version)
{
    home = test_namespace();
    away = new_namespace("away", jsonf("{'for': '%s'}", home));
    const char *manifest =
        textf("apiVersion: v1\nkind: Service\nmetadata: {name: hook}\n---\n"
              "apiVersion: metacontroller.k8s.io/v1alpha1\nkind: CompositeController\n"
              "metadata: {name: c}\n"
              "spec: {parentResource: {apiVersion: test.shardfleet.io/v1, resource: widgets},\n"
              "  childResources: [{apiVersion: v1, resource: configmaps}],\n"
              "  hooks: {sync: &hook {version: %s, webhook: {url: '%s'}}, customize: *hook}}",
              version, puppet_url(NULL, NULL));
    struct proc *shard = start_shard(temp_file("all.yaml", manifest), ARGV("--namespace", away));
    EVENTUALLY(proc_logged(shard, "all.yaml:2: skipped Service hook"));
}

static const char *put_secret(const char *namespace, const char *name, const char *tag)
{
    const char *path = textf(SECRETS "/%s", namespace, name);
    api_ok(api_apply(path, jsonf("{'apiVersion': 'v1', 'kind': 'Secret', 'metadata': "
                                 "{'name': '%s', 'labels': {'tag': '%s'}}}",
                                 name, tag)));
    return path;
}

/* `rules` and the reply are spelled with single quotes. */
static const char *ask_for(const char *rules)
{
    const char *spec = jsonf("{'sync': %s, 'customize': {'reply': %s}}",
                             wanting(config_map("a", "1")), text_replace(rules, "'", "\""));
    const char *path = textf(WIDGETS "/parent", home);
    api_ok(api_apply(path, jsonf("{'apiVersion': 'test.shardfleet.io/v1', 'kind': 'Widget',"
                                 " 'metadata': {'name': 'parent'}, 'spec': %s}",
                                 spec)));
    return path;
}

#define SECRET_RULE(rest) "{'apiVersion': 'v1', 'resource': 'secrets', " rest "}"
#define RULES(rules) "{'relatedResources': [" rules "]}"

/* The keys of a group in the last request, if that went to the sync hook. */
static bool sees(const char *group, const char *keys)
{
    const char *found = "";
    sf_value objects = sf_at(last_request(), group);
    SF_EACH (object, objects)
        found = textf("%s%s%s", found, *found ? " " : "", json_text(object.key, ""));
    return objects.json && strcmp(found, keys) == 0;
}

Test(related, objects_are_those_that_the_rules_match_and_their_changes_call_the_hook)
{
    start("v1");
    put_secret(home, "named", "no");
    put_secret(home, "other", "no");
    put_secret(away, "named", "yes");
    ask_for(RULES(SECRET_RULE("'names': ['named', 'missing']") "," SECRET_RULE(
        "'labelSelector': {'matchLabels': {'tag': 'yes'}}")));
    EVENTUALLY(sees("/related/Secret.v1", "named"));
    EVENTUALLY(sees("/children/ConfigMap.v1", "a"));

    put_secret(home, "other", "yes");
    EVENTUALLY(sees("/related/Secret.v1", "named other"));
    put_secret(home, "missing", "no");
    EVENTUALLY(sees("/related/Secret.v1", "missing named other"));
    put_secret(home, "other", "no");
    api_ok(api_delete(SECRETS "/named", home));
    EVENTUALLY(sees("/related/Secret.v1", "missing"));
}

Test(related, version_two_names_namespaces_and_sees_across_them)
{
    start("v2");
    put_secret(home, "s", "yes");
    put_secret(away, "s", "yes");
    ask_for(textf(RULES(SECRET_RULE("'namespaceSelector': {'matchLabels': {'for': '%s'}}")), home));
    EVENTUALLY(sees("/related/Secret.v1", textf("%s/s", away)));
    EVENTUALLY(sees("/children/ConfigMap.v1", textf("%s/a", home)));
    api_ok(api_merge_patch(textf(NAMESPACES "/%s", away),
                           jsonf("{'metadata': {'labels': {'for': null}}}")));
    EVENTUALLY(sees("/related/Secret.v1", ""));

    ask_for(RULES(SECRET_RULE("'labelSelector': {}")));
    EVENTUALLY(sees("/related/Secret.v1", textf("%s/s %s/s", away, home)));
    give_orders(jsonf("{'reply': {'children': [], 'stats': {}}}"));
    EVENTUALLY(has_warning("the unknown key \"stats\""));
    REQUIRE(exists(config_map_path("a")));
}

Test(related, a_bad_rule_is_named_and_stops_the_sync_hook)
{
    static const char *const cases[][2] = {
        {"{'error': 'oops'}", "customize hook: bad reply: it has the unknown key \"error\""},
        {RULES(SECRET_RULE("'namespace': 'kube-system'")), "[0]: only a hook of version v2"},
        {RULES(SECRET_RULE("'names': 'one'")), "[0]: names must be an array"},
        {RULES(SECRET_RULE("'labelSelector': {'matchExpressions': [{'key': 'a'}]}")),
         "[0]: selector"},
        {RULES("{'apiVersion': 'v1', 'resource': 'nothings'}"),
         "\"nothings\" of \"v1\" is not installed"},
        {RULES("{'apiVersion': 'v1', 'resource': 'bindings'}"), "[0]: list bindings"},
    };
    start("v1");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        ask_for(cases[i][0]);
        EVENTUALLY(has_warning(cases[i][1]));
    }
    REQUIRE(!exists(config_map_path("a")));
    ask_for(RULES(""));
    EVENTUALLY(exists(config_map_path("a")));
}
