/* What manifests for Crossplane's providers ask for. */
#include "kinds.h"

#include <string.h>

E2E_SUITE(fields, .init = install_kinds);

static const char *output_at(const char *path, const char *key)
{
    return api_field(path, textf("/status/atProvider/outputs/%s", key));
}

static const char *with_word(const char *word)
{
    return jsonf("%s resource 'terraform_data' 'word' { input = '%s' }\n"
                 "output 'word' { value = terraform_data.word.output }\n",
                 traced_resource(), word);
}

static const char *with_policies(const char *policies)
{
    return jsonf("{'spec': {'managementPolicies': %s}}", text_replace(policies, "'", "\""));
}

Test(fields, namesakes_in_the_four_groups_each_live_a_life_of_their_own)
{
    const char *const *groups = ARGV(TF, TF_M, TOFU, TOFU_M);
    const char *name = own(textf("%070d", 0)), *paths[4];
    const char *module =
        jsonf("%s output 'name' { value = terraform.workspace }", traced_resource());
    struct proc *shard = serve(groups, NULL);
    for (size_t i = 0; i < 4; i++) {
        put_config(groups[i], "{}");
        paths[i] = put_workspace(groups[i], name, module, NULL);
    }
    for (size_t i = 0; i < 4; i++) {
        EVENTUALLY(is_synced_at(paths[i]));
        cr_assert_str_eq(condition_at(paths[i], "Ready", "reason"), "Available");
        cr_assert_str_eq(output_at(paths[i], "name"), name);
        cr_assert_str_eq(api_field(paths[i], "/metadata/annotations/crossplane.io~1external-name"),
                         name);
        cr_assert_str_eq(api_field(paths[i], "/metadata/finalizers"), "[\"" THEIR_FINALIZER "\"]");
    }
    cr_assert_str_eq(api_field(paths[0], "/status/atProvider/lineage"), "", "it is not pruned");
    cr_assert_str_neq(api_field(paths[2], "/status/atProvider/lineage"), "");

    proc_stop(shard);
    shard = serve(groups, NULL);
    EVENTUALLY(proc_logged(shard, "leading"));
    CONSISTENTLY(1500, commands("plan") == 4);
    for (size_t i = 0; i < 4; i++)
        api_ok(api_delete("%s", paths[i]));
    for (size_t i = 0; i < 4; i++)
        EVENTUALLY(is_gone_at(paths[i]));
    cr_assert_eq(times("created"), 4);
    cr_assert_eq(times("destroyed"), 4);
    cr_assert_eq(api_count(SECRETS, test_namespace()), 0);
}

Test(fields, references_cross_namespaces_and_every_credential_source_is_read)
{
    const char *other = new_namespace("other", NULL);
    api_ok(api_post(textf(SECRETS, other),
                    jsonf("{'metadata': {'name': 'in'}, 'stringData': {'key': 'of-a-secret'}}")));
    api_ok(api_post(textf(CONFIGMAPS, other),
                    jsonf("{'metadata': {'name': 'in'}, 'data': {'vars': %s, 'env': 'of-env'}}",
                          quoted(jsonf("a = 'file'\nb = 'file'")))));
    put_config(TF,
               jsonf("{'credentials': ["
                     "{'filename': 'dir/s', 'source': 'Secret',"
                     " 'secretRef': {'namespace': '%s', 'name': 'in', 'key': 'key'}},"
                     "{'filename': 'e', 'source': 'Environment', 'env': {'name': 'CREDENTIAL'}},"
                     "{'filename': 'f', 'source': 'Filesystem', 'fs': {'path': '%s'}},"
                     "{'filename': 'n', 'source': 'None'}]}",
                     other, temp_file("credential", "of-a-file")));
    const char *module =
        jsonf("variable 'a' {}\nvariable 'b' {}\nvariable 'c' {}\n"
              "output 'vars' { value = '${var.a} ${var.b} ${var.c}' }\n"
              "output 'files' { value = join(',', [for f in ['s', 'e', 'f', 'n'] : file(f)]) }\n");
    const char *ref = jsonf("'configMapKeyRef': {'namespace': '%s', 'name': 'in', 'key'", other);
    const char *path = put_workspace(
        TF, own("w"), module,
        jsonf("{'spec': {'writeConnectionSecretToRef': {'namespace': '%s', 'name': 'out'},"
              " 'forProvider': {'vars': [{'key': 'a', 'value': 'vars'}], 'varmap': {'b': 'map'},"
              "  'varFiles': [{'source': 'ConfigMapKey', %s: 'vars'}}],"
              "  'env': [{'name': 'TF_VAR_c', %s: 'env'}}]}}}",
              other, ref, ref));
    serve(ARGV(TF), ARGV("CREDENTIAL=of-a-variable"));
    EVENTUALLY(is_synced_at(path));
    cr_assert_str_eq(output_at(path, "vars"), "file map of-env");
    cr_assert_str_eq(output_at(path, "files"), "");
    const char *secret = textf(SECRETS "/out", other);
    cr_assert_str_eq(api_field(secret, "/type"), "connection.crossplane.io/v1alpha1");
    cr_assert_str_eq(
        test_keep(sf_from_base64(sf_at(api_get("%s", secret).json, "/data/files"), NULL)),
        "of-a-secret,of-a-variable,of-a-file,");

    api_ok(api_merge_patch(textf(CONFIGMAPS "/in", other), jsonf("{'data': {'env': 'changed'}}")));
    EVENTUALLY(sf_same(output_at(path, "vars"), "file map changed"));
}

Test(fields, a_namespaced_config_reaches_neither_other_namespaces_nor_the_shard)
{
    put_secret("in", "key", "ours");
    put(TF_M, "ProviderConfig", "local",
        jsonf("{'spec': {'credentials': [{'filename': 'f', 'source': 'Secret',"
              " 'secretRef': {'namespace': '%s', 'name': 'in', 'key': 'key'}}]}}",
              new_namespace("other", NULL)));
    const char *path = put_workspace(
        TF_M, "w", jsonf("output 'o' { value = file('f') }"),
        jsonf("{'spec': {'providerConfigRef': {'kind': 'ProviderConfig', 'name': 'local'},"
              " 'writeConnectionSecretToRef': {'name': 'out'}}}"));
    serve(ARGV(TF_M), ARGV("CREDENTIAL=x"));
    EVENTUALLY(is_synced_at(path));
    cr_assert_str_eq(secret_value("out", "o"), "ours");
    put(TF_M, "ProviderConfig", "local",
        jsonf("{'spec': {'credentials': [{'filename': 'f', 'source': 'Environment',"
              " 'env': {'name': 'CREDENTIAL'}}]}}"));
    cr_assert(text_contains(await_reason(path, "InvalidSpec"), "source Environment"));
}

Test(fields, what_cannot_be_honoured_is_refused_by_name_and_such_a_workspace_can_go)
{
    put_config(TF, "{}");
    const char *path =
        put_workspace(TF, own("w"), traced_resource(),
                      jsonf("{'spec': {'publishConnectionDetailsTo': {'name': 'vault'}}}"));
    serve(ARGV(TF), NULL);
    cr_assert(text_contains(await_reason(path, "InvalidSpec"), "spec.publishConnectionDetailsTo"));
    api_ok(api_delete("%s", path));
    EVENTUALLY(is_gone_at(path));
    cr_assert_eq(commands("init"), 0);
}

Test(fields, management_policies_say_what_may_be_created_updated_and_destroyed)
{
    put_config(TF, shared_backend());
    serve(ARGV(TF), NULL);
    const char *name = own("w");
    const char *path = put_workspace(TF, name, with_word("first"), with_policies("[]"));
    await_reason(path, "ReconcilePaused");
    put_workspace(TF, name, with_word("first"), with_policies("['Observe']"));
    cr_assert(text_contains(await_reason(path, "StateMissing"), "has no Create"));
    put_workspace(TF, name, with_word("first"), with_policies("['Observe', 'Create']"));
    EVENTUALLY(is_synced_at(path));
    put_workspace(TF, name, with_word("second"), with_policies("['Observe', 'Create']"));
    EVENTUALLY(api_field_is(path, "/status/observedGeneration", "4") && is_synced_at(path));
    cr_assert_str_eq(output_at(path, "word"), "first");
    api_ok(api_delete("%s", path));
    EVENTUALLY(is_gone_at(path));

    put_workspace(TF, name, with_word("second"), with_policies("['Observe']"));
    EVENTUALLY(is_synced_at(path));
    cr_assert_str_eq(output_at(path, "word"), "first");
    put_workspace(TF, name, with_word("second"), with_policies("['Observe', 'Update', 'Delete']"));
    EVENTUALLY(sf_same(output_at(path, "word"), "second"));
    cr_assert_eq(times("destroyed"), 0);
    api_ok(api_delete("%s", path));
    EVENTUALLY(is_gone_at(path));
    cr_assert_eq(times("created"), 1);
    cr_assert_eq(times("destroyed"), 1);
}

Test(fields, a_config_stays_until_its_last_workspace_has_gone)
{
    const char *const *groups = ARGV(TF, TF_M);
    serve(groups, NULL);
    for (; *groups; groups++) {
        const char *config = put_config(*groups, "{}");
        const char *path = put_workspace(*groups, own("w"), traced_resource(), NULL);
        EVENTUALLY(is_synced_at(path) &&
                   api_field_is(config, "/metadata/finalizers/0", "in-use.crossplane.io"));
        api_ok(api_delete("%s", config));
        EVENTUALLY(sf_same(condition_at(config, "Terminating", "reason"), "InUse"));
        cr_assert_str_eq(api_field(config, "/status/users"), "1");
        api_ok(api_delete("%s", path));
        EVENTUALLY(is_gone_at(config));
        cr_assert(is_gone_at(path));
    }
    cr_assert_eq(times("destroyed"), 2);
}

Test(fields, a_shared_backend_gives_no_two_workspaces_one_state)
{
    put_config(TF_M, shared_backend());
    serve(ARGV(TF_M), NULL);
    const char *named =
        jsonf("{'metadata': {'annotations': {'crossplane.io/external-name': 'w'}}}");
    const char *first = put_workspace(TF_M, "first", traced_resource(), named);
    EVENTUALLY(is_synced_at(first));
    const char *second = put_workspace(TF_M, "second", "#", named);
    cr_assert(text_contains(await_reason(second, "StateTaken"), "/first"));

    const char *namesake = put_workspace(TF_M, "w", traced_resource(), NULL);
    const char *qualified = textf("%s.w", test_namespace());
    cr_assert(text_contains(await_reason(namesake, "StateTaken"), qualified));
    annotate_at(namesake, "crossplane.io/external-name", qualified);
    const char *fresh = put_workspace(TF_M, "fresh", traced_resource(), NULL);
    EVENTUALLY(is_synced_at(namesake) && is_synced_at(fresh));
    cr_assert_str_eq(api_field(fresh, "/metadata/annotations/crossplane.io~1external-name"),
                     textf("%s.fresh", test_namespace()));
    cr_assert_eq(times("created"), 3);
    cr_assert_eq(times("destroyed"), 0);
}

/* Returns the directory, in which main.tf has been committed. */
static const char *commit_word(const char *word)
{
    static const char *directory;
    directory = directory ? directory : temp_dir();
    file_write(textf("%s/main.tf", directory), jsonf("output 'word' { value = '%s' }", word));
    proc_output(&(struct proc_options){
        .argv = ARGV("sh", "-c",
                     "git init -q && git add . && "
                     "git -c user.name=test -c user.email=test@localhost commit -qm word"),
        .env = ARGV("GIT_CONFIG_GLOBAL=/dev/null"),
        .directory = directory});
    return directory;
}

Test(fields, if_not_present_stays_with_a_commit_until_the_policy_changes)
{
    const char *address = textf("git::file://%s", commit_word("first"));
    const char *spec = jsonf("{'spec': {'forProvider': {'source': 'Remote',"
                             " 'remotePullPolicy': 'IfNotPresent'}}}");
    put_config(TOFU, "{}");
    const char *path = put_workspace(TOFU, own("w"), address, spec);
    serve(ARGV(TOFU), NULL);
    EVENTUALLY(is_synced_at(path));
    commit_word("second");
    api_ok(api_merge_patch(path, jsonf("{'spec': {'deletionPolicy': 'Orphan'}}")));
    EVENTUALLY(is_synced_at(path));
    cr_assert_str_eq(output_at(path, "word"), "first");
    put_workspace(TOFU, own("w"), address, text_replace(spec, "IfNotPresent", "Always"));
    EVENTUALLY(sf_same(output_at(path, "word"), "second"));
}

Test(fields, a_flux_source_is_followed_from_artifact_to_artifact)
{
    const char *group = "source.toolkit.fluxcd.io";
    api_ok(api_post(
        CRDS,
        jsonf("{'metadata': {'name': 'gitrepositories.%s'}, 'spec': {'group': '%s',"
              " 'scope': 'Namespaced', 'names': {'kind': 'GitRepository', 'plural':"
              " 'gitrepositories'}, 'versions': [{'name': 'v1', 'served': true, 'storage': true,"
              " 'schema': {'openAPIV3Schema': {'type': 'object',"
              " 'x-kubernetes-preserve-unknown-fields': true}}}]}}",
              group, group)));
    const char *sources =
        textf("/apis/%s/v1/namespaces/%s/gitrepositories", group, test_namespace());
    EVENTUALLY(api_count("%s", sources) == 0 && api_get("/apis/%s/v1", group).status == 200);
    put_config(TF, "{}");
    const char *path =
        put_workspace(TF, own("w"), textf("GitRepository::%s/infra", test_namespace()),
                      jsonf("{'spec': {'forProvider': {'source': 'Flux'}}}"));
    serve(ARGV(TF), NULL);
    await_reason(path, "InputMissing");
    for (const char *const *word = ARGV("first", "second"); *word; word++) {
        const char *archive = trace(textf("%s.tar.gz", *word));
        RUN_OK("tar", "-czf", archive, "-C", commit_word(*word), "main.tf");
        api_ok(api_apply(
            textf("%s/infra", sources),
            jsonf("{'apiVersion': '%s/v1', 'kind': 'GitRepository',"
                  " 'metadata': {'name': 'infra'}, 'status': {'artifact': {'url': 'file://%s'}}}",
                  group, archive)));
        EVENTUALLY(sf_same(output_at(path, "word"), *word));
    }
}

Test(fields, a_workspace_of_another_kind_gets_a_state_only_once_its_owner_is_gone)
{
    put_config(TF, shared_backend());
    put_config(TF_M, shared_backend());
    serve(ARGV(TF, TF_M), NULL);
    const char *name = own("w");
    const char *old =
        put_workspace(TF, name, traced_resource(), jsonf("{'spec': {'deletionPolicy': 'Orphan'}}"));
    EVENTUALLY(is_synced_at(old));
    const char *heir = put_workspace(
        TF_M, "heir", traced_resource(),
        jsonf("{'metadata': {'annotations': {'crossplane.io/external-name': '%s'}}}", name));
    cr_assert(text_contains(await_reason(heir, "StateTaken"), textf("%s of " TF, name)));

    api_ok(api_delete("%s", old));
    EVENTUALLY(is_synced_at(heir));
    cr_assert(times("created") == 1 && times("destroyed") == 0);
}
