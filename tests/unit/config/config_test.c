#include "base/text.h"
#include "cli/config.h"
#include "kube/object.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <string.h>

#define SITES "for: {apiVersion: example.com/v1, resource: sites}"
#define HOOKS "hooks: {sync: {url: 'http://127.0.0.1/'}}"
#define MANIFEST(kind)                                                                             \
    "apiVersion: metacontroller.k8s.io/v1alpha1\nkind: " kind "\nmetadata: {name: "                \
    "my.hook}\nspec:\n"
#define COMPOSITE                                                                                  \
    MANIFEST("CompositeController") "  parentResource: {apiVersion: v1, resource: pods}\n"
#define WEBHOOK "{webhook: {url: 'http://127.0.0.1/'}}"

static struct sf_config config;
static struct sf_error err;

static void tear_down(void)
{
    sf_config_free(&config);
    test_finish();
}

TestSuite(config, .fini = tear_down, .timeout = 120);

static void accept(const char *text)
{
    cr_assert_eq(sf_config_parse(&config, "f", text, strlen(text), &err), SF_OK, "%s", err.message);
}

static void refuse(const char *text, const char *message)
{
    sf_config_free(&config);
    cr_assert_neq(sf_config_parse(&config, "f", text, strlen(text), &err), SF_OK, "%s", text);
    cr_expect(sf_has_prefix(err.message, message), "wanted %s\ngot    %s", message, err.message);
}

/* The keys start on line 3. */
static const char *controller(const char *keys)
{
    return textf("controllers:\n- {name: site,\n  %s}", keys);
}

Test(config, reads_every_key)
{
    const char *directory = temp_dir();
    const char *path = textf("%s/config.yaml", directory);
    file_write(textf("%s/sync.py", directory), "#!/bin/sh\n");
    file_write(path,
               "controllers:\n"
               "- name: site\n"
               "  " SITES "\n"
               "  owns: [{apiVersion: v1, resource: configmaps, updateStrategy: InPlace}]\n"
               "  watches: [{apiVersion: v1, resource: secrets, referencedBy: spec.secretName}]\n"
               "  concurrency: '8'\n  serial: 'True'\n  singleton: yes\n"
               "  debounce: 50ms\n  debounceMax: 1s\n  resyncPeriod: 1h30m\n  timeout: 1m\n"
               "  hooks:\n"
               "    sync: {exec: [./sync.py, ./as is]}\n"
               "    finalize: {url: 'https://hook.example/x', timeout: 2s}\n"
               "- name: workspace\n"
               "  for: {apiVersion: shardfleet.io/v1alpha1, resource: workspaces}\n"
               "  workspace: {binary: tofu, passEnv: [AWS_ROLE_ARN]}\n");
    cr_assert_eq(sf_config_load(&config, path, &err), SF_OK, "%s", err.message);
    cr_assert_eq(config.hook_count, 1);
    const struct sf_hook_spec *site = config.hooks;
    cr_expect_str_eq(site->options.resource, "sites");
    cr_expect(site->options.concurrency == 8 && site->options.serial && site->options.singleton);
    cr_expect(site->options.debounce_ms == 50 && site->options.debounce_max_ms == 1000);
    cr_expect_eq(site->options.resync_period_ms, 5400000);
    cr_expect_eq(site->owns.items[0].strategy, SF_UPDATE_IN_PLACE);
    cr_expect_str_eq(site->watches.items[0].referenced_by, "/spec/secretName");
    cr_expect_str_eq(site->sync.argv[0], textf("%s/sync.py", directory));
    cr_expect_str_eq(site->sync.argv[1], "./as is");
    cr_expect(site->sync.timeout_ms == 60000 && site->finalize.timeout_ms == 2000);
    cr_expect_str_eq(config.workspaces->binary, "tofu");
    cr_expect_str_eq(config.workspaces->pass_env[0], "AWS_ROLE_ARN");
}

Test(config, gathers_files_documents_and_anchors)
{
    accept("\xef\xbb\xbf"
           "controllers:\r\n- &a {name: a, " SITES ", " HOOKS "}\r\n- {<<: *a, name: b}\r\n"
           "---\r\n# nothing\r\n---\r\n" COMPOSITE "  hooks: {sync: " WEBHOOK "}\n");
    accept(jsonf("{'controllers': [{'name': 'w', 'workspace': null}]}"));
    cr_assert_eq(config.hook_count, 3);
    cr_expect_str_eq(config.hooks[1].options.name, "b");
    cr_expect_eq(config.hooks[1].sync.timeout_ms, 10000);
    cr_expect_str_eq(config.workspaces->tuning.name, "w");
}

Test(config, names_the_line_the_key_and_the_cause)
{
    refuse("# nothing\n", "f:1: the file is empty");
    refuse("controller: []", "f:1: controller: is not supported; the keys here are controllers");
    refuse("controllers: []", "f:1: controllers: is empty");
    refuse("- name: a", "f:1: must be a mapping");
    refuse(controller(HOOKS), "f:2: controllers[0].for: is required");
    refuse(controller("concurency: 2"), "f:3: controllers[0].concurency: is not supported");
    refuse(controller("concurrency: 257"),
           "f:3: controllers[0].concurrency: must be a whole number");
    refuse(controller("timeout: 30"), "f:3: controllers[0].timeout: ");
    refuse(controller("serial: maybe"), "f:3: controllers[0].serial: must be true or false");
    refuse(controller("for: {apiVersion: v1, resource: Pod}"),
           "f:3: controllers[0].for.resource: must be a plural");
    refuse(controller(SITES ", owns: {apiVersion: v1}"),
           "f:3: controllers[0].owns: must be a list");
    refuse(controller(SITES ", watches: [{apiVersion: v1, resource: pods, referencedBy: 'a[*]'}]"),
           "f:3: controllers[0].watches[0].referencedBy: must be a path");
    refuse(controller(SITES ", workspace: {}"), "f:3: controllers[0].for: must be workspaces");
    refuse(controller("workspace: {passEnv: [A=b]}"),
           "f:3: controllers[0].workspace.passEnv[0]: must be the name");
}

static void refuse_hook(const char *hook, const char *message)
{
    refuse(controller(textf(SITES ", hooks: {sync: %s}", hook)),
           textf("f:3: controllers[0].hooks.sync%s", message));
}

Test(config, checks_each_hook)
{
    refuse_hook("{}", ": needs either exec or url");
    refuse_hook("{exec: python3 sync.py}", ".exec: must list a program");
    refuse_hook("{exec: [./no-such-hook]}", ".exec[0]: cannot run /");
    refuse_hook("{exec: [chmod, 0755]}", ".exec[1]: must be text, but YAML reads it as 493");
    refuse_hook("{url: 'file:///reply.json'}", ".url: must be a URL");
    refuse_hook("{url: 'http://user:secret@bad host/'}", ".url: must be a URL");
    cr_expect_null(strstr(err.message, "secret"));
    refuse_hook("{url: 'http://h/', caFile: ca.crt}",
                ".caFile: needs a url that starts with https");
}

Test(config, lets_controllers_share_their_resources_but_not_a_name)
{
    const char *owner =
        "{name: %s, " SITES ", " HOOKS ", owns: [{apiVersion: %s, resource: jobs}]}";
    const char *first = textf(owner, "a", "batch/v1");
    refuse(textf("controllers:\n- %s\n- %s", first, first),
           "f:3: controllers[1].name: there is already a controller named a");
    sf_config_free(&config);
    accept(textf("controllers:\n- %s\n- %s", first, textf(owner, "b", "batch/v1")));
}

Test(config, reads_a_composite_controller)
{
    accept(COMPOSITE
           "  generateSelector: true\n  resyncPeriodSeconds: '10'\n"
           "  childResources: [{apiVersion: v1, resource: secrets},\n"
           "    {apiVersion: apps/v1, resource: deployments, updateStrategy: {method: Recreate}}]\n"
           "  hooks: {sync: {version: v1, webhook: {path: /sync, timeout: 3s,\n"
           "    service: {name: hook, namespace: system}}}}\n");
    const struct sf_hook_spec *spec = config.hooks;
    cr_expect_str_eq(spec->options.name, "my-hook");
    cr_expect_str_eq(spec->options.finalizer, "metacontroller.io/compositecontroller-my.hook");
    cr_expect_str_eq(spec->sync.url, "http://hook.system:80/sync");
    cr_expect(spec->options.resync_period_ms == 10000 && spec->sync.timeout_ms == 3000);
    cr_expect(spec->generate_selector && spec->follows_status && !spec->decorator);
    cr_expect_eq(spec->owns.items[0].strategy, SF_UPDATE_ON_DELETE);
    cr_expect_eq(spec->owns.items[1].strategy, SF_UPDATE_RECREATE);
}

static bool selects(const struct sf_hook_spec *spec, const char *label, const char *annotation)
{
    const char *json = jsonf("{'metadata': {'name': 'x', 'labels': {'l': '%s'}, 'annotations':"
                             " {'a': '%s'}}}",
                             label, annotation);
    const sf_object *object = sf_object_new(sf_parse(json, strlen(json)), "v1", "Pod");
    bool selected = spec->selects(spec->selectors, object);
    sf_object_unref(object);
    return selected;
}

Test(config, a_decorator_has_a_controller_for_each_resource)
{
    accept(MANIFEST("DecoratorController") "  resources:\n"
                                           "  - {apiVersion: v1, resource: pods, labelSelector: "
                                           "{matchLabels: {l: x}},\n"
                                           "     annotationSelector: {matchAnnotations: {a: x}}}\n"
                                           "  - {apiVersion: v1, resource: services, "
                                           "ignoreStatusChanges: true}\n"
                                           "  hooks: {finalize: " WEBHOOK "}\n");
    cr_assert_eq(config.hook_count, 2);
    cr_expect_str_eq(config.hooks[1].options.name, "my-hook-services");
    cr_expect_str_eq(config.hooks[1].decorator, "my.hook");
    cr_expect(!config.hooks[1].follows_status && !config.hooks[1].selects);
    cr_expect(selects(config.hooks, "x", "x"));
    cr_expect(!selects(config.hooks, "x", "z") && !selects(config.hooks, "z", "x"));
}

Test(config, refuses_by_name_what_a_manifest_asks_and_we_cannot_do)
{
    refuse(COMPOSITE "  hooks: {sync: {webhook: {etag: {}}}}",
           "f:6: spec.hooks.sync.webhook.etag: is not supported");
    refuse(COMPOSITE "  hooks: {sync: {version: v3}}",
           "f:6: spec.hooks.sync.version: v3 is not supported");
    refuse(COMPOSITE "  childResources:\n  - {apiVersion: v1, resource: pods, updateStrategy:\n"
                     "      {method: RollingRecreate}}",
           "f:8: spec.childResources[0].updateStrategy.method: RollingRecreate is not supported");
    refuse(
        COMPOSITE
        "  childResources: [{apiVersion: v1, resource: pods, updateStrategy: {statusChecks: {}}}]",
        "f:6: spec.childResources[0].updateStrategy.statusChecks: is not supported");
    refuse("apiVersion: apps/v1\nkind: Deployment", "f:1: the file has no list of controllers");
    refuse("kind: List\nitems:\n- {apiVersion: metacontroller.k8s.io/v1alpha1, kind: Composite}",
           "f:3: items[0].kind: Composite is not a");
}

Test(config, a_host_in_endpoint_configs_may_leave_out_a_default_port)
{
    accept(COMPOSITE "  endpointConfigs: [{host: Hook.System, caBundle: {configMapRef: "
                     "{name: ca, namespace: system}}}]\n"
                     "  hooks: {sync: {webhook: {url: 'https://hook.system:443/sync'}},\n"
                     "    finalize: {webhook: {url: 'https://hook.system:8443/sync'}}}\n");
    cr_expect_str_eq(config.hooks->sync.access.sources[SF_HOOK_CA].key, "ca.crt");
    cr_expect_null(config.hooks->finalize.access.sources[SF_HOOK_CA].resource);
}

Test(config, more_unsupported_keys_than_fit_in_a_line_are_counted)
{
    const char *keys = "";
    for (int i = 0; i < 200; i++)
        keys = textf("%s, key%d: 1", keys, i);
    refuse(controller(textf(SITES ", " HOOKS "%s", keys)), "f:3: controllers[0].key0: is not");
    cr_expect(strstr(err.message, "controllers[0].key1 (line 3), ") && strstr(err.message, " more"),
              "%s", err.message);
}

static void refuse_executor(const char *settings, const char *message)
{
    refuse(controller(textf("workspace: {%s}", settings)),
           textf("f:3: controllers[0].workspace.%s", message));
}

Test(config, a_runner_goes_with_the_pod_executor)
{
    accept(controller("workspace: {executor: Pod, runner: {image: a, destroyInShard: 'true'}}"));
    cr_expect(sf_to_bool(sf_at(config.workspaces->runner, "/destroyInShard"), false));
    refuse_executor("executor: pod", "executor: must be Process or Pod");
    refuse_executor("runner: {image: a}", "runner: needs executor: Pod");
    refuse_executor("executor: Pod, runner: {}", "runner.image: ");
    refuse_executor("executor: Pod, passEnv: [A], runner: {image: a}", "passEnv: does not reach");
    refuse_executor("executor: Pod, runner: {image: a, maxResources: {memory: 2GB}}",
                    "runner.maxResources.memory: must be a quantity");
    refuse_executor(
        "executor: Pod, runner: {image: a, podTemplate: {spec: {containers: [{}, {}]}}}",
        "runner.podTemplate.spec.containers: has only the runner");
}
