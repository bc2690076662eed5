#include "e2e/hook/fixture.h"

#include <string.h>

E2E_SUITE(transport);

Test(transport, a_program_gets_its_arguments_untouched_and_its_stderr_is_logged)
{
    const char *config = widget_config("", "{exec: [./hook, '$HOME; `id` *']}");
    char *hook = textf("%s", config);
    *strrchr(hook, '/') = '\0';
    file_write(textf("%s/hook", hook), "#!/bin/sh\necho \"got $# [$1]\" >&2\ncat reply.json\n");
    file_write(textf("%s/reply.json", hook), jsonf("{'status': {'from': 'beside the config'}}"));
    struct proc *shard = start_shard(config, NULL);
    const char *parent = create_parent("{}");
    EVENTUALLY(api_field_is(parent, "/status/from", "beside the config"));
    REQUIRE(proc_logged(shard, "got 1 [$HOME; `id` *]"));
}

Test(transport, a_program_cannot_flood_the_log)
{
    const char *hook = temp_file("hook", "#!/bin/sh\nseq 5000 >&2\necho {}\n");
    struct proc *shard = start_shard(widget_config("", textf("{exec: ['%s']}", hook)), NULL);
    const char *parent = create_parent("{}");
    EVENTUALLY(api_field_is(parent, "/status/observedGeneration", "1"));
    REQUIRE(proc_logged(shard, "hook: 1000") && !proc_logged(shard, "hook: 1001"));
    REQUIRE(proc_logged(shard, "the rest are not logged"));
}

Test(transport, a_url_keeps_its_connection_and_gets_no_credentials)
{
    start_shard(widget_config("", textf("{url: '%s'}", puppet_url(NULL, NULL))), NULL);
    call_again(create_parent("{}"), 5);
    REQUIRE(text_count(file_read(puppet_file("connections")), "\n") == 1);
    REQUIRE(!file_exists(puppet_file("credentials")));
}

Test(transport, retry_after_is_honoured_and_is_no_error)
{
    struct proc *shard =
        start_shard(widget_config("", textf("{url: '%s'}", puppet_url(NULL, NULL))), NULL);
    int64_t start_ms = test_now_ms();
    create_parent(jsonf("{'code': 429}"));
    EVENTUALLY(request_count() >= 3);
    REQUIRE(test_now_ms() - start_ms >= 2000);
    REQUIRE(!proc_logged(shard, "reconcile failed"));
    const char *leases = textf(LEASES, test_namespace());
    EVENTUALLY(text_contains(api_get("%s", leases).body, "HTTP 429")); /* for explain to show */
}

Test(transport, https_needs_a_trusted_certificate_and_no_password_is_logged)
{
    const char *certificate = puppet_file("tls.crt");
    const char *key = puppet_file("tls.key");
    RUN_OK("openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt",
           "ec_paramgen_curve:P-256", "-subj", "/CN=hook", "-addext", "subjectAltName=IP:127.0.0.1",
           "-out", certificate, "-keyout", key);
    const char *url = textf("https://user:hunter2@%s", puppet_url(certificate, key) + 8);
    const char *parent = create_parent("{}");

    struct proc *shard = start_shard(widget_config("", textf("{url: '%s'}", url)), NULL);
    EVENTUALLY(has_warning("certificate"));
    proc_stop(shard);
    REQUIRE(request_count() == 0);
    REQUIRE(!proc_logged(shard, "hunter2") && !has_warning("hunter2"));

    start_shard(widget_config("", textf("{url: '%s', caFile: '%s'}", url, certificate)), NULL);
    EVENTUALLY(api_field_is(parent, "/status/observedGeneration", "1"));
    REQUIRE(file_exists(puppet_file("credentials")));
}
