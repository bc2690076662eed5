/* examples/crossplane, as its README runs it: the real AWS provider, against moto. */
#include "kinds.h"

E2E_SUITE(example);

static struct proc *start_selecting(const char *shard, const char *moto)
{
    return proc_start(&(struct proc_options){
        .argv = ARGV(binary_path("shardfleet"), "run", "--config",
                     source_path("examples/crossplane/config.yaml"),
                     textf("--shard-label-selector=sharding.upbound.io/key=%s", shard)),
        /* With moto as the proxy too, a request for any other host stays on loopback. */
        .env =
            ARGV(textf("TMPDIR=%s", temp_dir()), textf("AWS_ENDPOINT_URL=%s", moto),
                 textf("HTTP_PROXY=%s", moto), textf("HTTPS_PROXY=%s", moto),
                 "AWS_ACCESS_KEY_ID=made-up", "AWS_SECRET_ACCESS_KEY=made-up",
                 "AWS_EC2_METADATA_DISABLED=true",
                 textf("TF_CLI_CONFIG_FILE=%s", temp_file("tofurc", provider_mirror_settings())))});
}

Test(example, two_shards_with_only_a_selector_each_make_their_own_bucket)
{
    private_cluster_start(ARGV("--no-crds"));
    install_kinds();
    int port = free_port();
    proc_start(&(struct proc_options){.argv = ARGV(source_path(".tools/bin/moto_server"),
                                                   "--host=127.0.0.1", textf("--port=%d", port)),
                                      .any_exit = true});
    EVENTUALLY(local_get(port, "/").status == 200);
    RUN_OK("kubectl", "apply", "-f", source_path("examples/crossplane/buckets.yaml"));

    const char *const *shards = ARGV("shard0", "shard1");
    for (size_t i = 0; shards[i]; i++)
        start_selecting(shards[i], textf("http://127.0.0.1:%d", port));
    for (size_t i = 0; shards[i]; i++) {
        const char *path = path_of(TF, "Workspace", textf("xbucket-%s", shards[i]));
        EVENTUALLY_WITHIN(400, is_synced_at(path));
        const char *mirror = api_field(path, "/metadata/annotations/status.shardfleet.io~1mirror");
        cr_assert(text_contains(mirror, jsonf("'shard':'%s'", shards[i])), "%s", mirror);
        cr_assert(text_contains(local_get(port, "/").body, textf("<Name>my-bucket%zu<", i)));
    }
    cr_assert_str_eq(
        api_field(path_of(TF, "ProviderConfig", "terraform-config"), "/metadata/finalizers/0"),
        "in-use.crossplane.io");
}
