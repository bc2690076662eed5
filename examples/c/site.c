/* A controller that publishes each Site's HTML in a ConfigMap. */
#include "site.h"

static sf_result reconcile(sf_reconcile *rc, const sf_object *site, void *user)
{
    (void)user;

    sf_value html = sf_get(site, "/spec/html"); /* lives until this function returns */
    if (!sf_is_string(html)) {
        sf_set_condition(rc, "Ready", false, "NoContent", "spec.html is not set");
        return sf_terminal(rc, "spec.html must be a string");
    }

    sf_doc *page = sf_child(rc, "v1", "configmaps", sf_name(site));
    sf_set_value(page, "/data/index.html", html);
    if (sf_apply(rc, page) != SF_OK) /* adds the owner and the shard label */
        return sf_retry(rc);

    sf_set_condition(rc, "Ready", true, "Published", ""); /* written only if it changed */
    return sf_done();
}

sf_manager *site_manager(void)
{
    const sf_controller_options options = {
        .size = sizeof options,
        .name = "site",
        .api_version = "example.com/v1",
        .resource = "sites",
        .reconcile = reconcile,
    };

    sf_manager *manager = sf_manager_new("site-controller");
    sf_controller *sites = sf_controller_add(manager, &options);
    sf_controller_owns(sites, "v1", "configmaps");
    return manager;
}
