/* A config file gives whole controllers, or an error with its name and a line. */
#include "cli/config.h"
#include "fuzz.h"

static void check_hook(const struct sf_hook_spec *spec)
{
    assert(sf_is_dns_label(spec->options.name) && *spec->options.resource);
    assert(sf_hook_exists(&spec->sync) || sf_hook_exists(&spec->finalize));
    assert(!sf_hook_exists(&spec->sync) || spec->sync.timeout_ms > 0);
    assert(is_json(spec->manifest));
}

void fuzz(const char *text, size_t size)
{
    struct sf_config config = {0};
    struct sf_error err;
    if (sf_config_parse(&config, "f", text, size, &err) == SF_OK)
        assert(config.hook_count || config.workspace_count);
    else
        assert(sf_has_prefix(err.message, "f:") && err.message[2] >= '1' && err.message[2] <= '9');
    for (size_t i = 0; i < config.hook_count; i++)
        check_hook(&config.hooks[i]);
    sf_config_free(&config);
}
