/* A controller with a flag, metrics, a selector and an index of its own. For each Widget labelled
 * class=ours, its status lists the ConfigMaps that name it in data.for, and those with its label.
 */
#include <shardfleet/shardfleet.h>
#include <stdlib.h>

static const char *greeting;
static sf_metric *greetings;

static void enqueue_named(sf_mapping *mapping, const sf_object *changed, void *user)
{
    (void)user;
    char *name = sf_to_string(sf_get(changed, "/data/for"), NULL);
    sf_enqueue(mapping, sf_namespace(changed), name);
    free(name);
}

static sf_status report(sf_reconcile *rc, const char *key, sf_lookup lookup)
{
    sf_objects found;
    sf_doc *names = sf_scratch(rc);
    sf_status status = sf_cached_list(rc, &lookup, &found);
    sf_set_value(names, "", sf_parse("[]", 2));
    for (size_t i = 0; i < found.count; i++)
        sf_set_string(names, "/-", sf_name(found.items[i]));
    sf_set_entry_value(sf_edit_status(rc), "", key, sf_doc_value(names));
    return status;
}

static sf_result reconcile(sf_reconcile *rc, const sf_object *widget, void *user)
{
    (void)user;
    sf_record(greetings, 1, (const char *const[]){sf_name(widget)});
    sf_event(rc, SF_EVENT_NORMAL, "Greeted", "%s", greeting);
    if (sf_is_set(sf_get(widget, "/spec/readUnwatched")))
        sf_cached(rc, "v1", "secrets", NULL, "any");
    if (report(rc, "indexed",
               (sf_lookup){sizeof(sf_lookup), "v1", "configmaps", .index = "for",
                           .index_value = sf_name(widget)}) != SF_OK ||
        report(rc, "labelled",
               (sf_lookup){sizeof(sf_lookup), "v1", "configmaps", .label_selector = "shown"}) !=
            SF_OK)
        return sf_retry(rc);
    return sf_done();
}

int main(int argc, char **argv)
{
    sf_manager *manager = sf_manager_new("librarian");
    sf_manager_flag(manager, &(sf_flag_options){sizeof(sf_flag_options), "greeting",
                                                "what to say to a Widget", "hello", &greeting});
    greetings = sf_counter(manager, "librarian_greetings_total", "Widgets greeted.", "widget");
    sf_controller *controller = sf_controller_add(
        manager,
        &(sf_controller_options){sizeof(sf_controller_options), "widget", "test.shardfleet.io/v1",
                                 "widgets", reconcile, .predicate = sf_generation_changed,
                                 .label_selector = "class=ours"});
    sf_controller_watches(controller, &(sf_watch_options){sizeof(sf_watch_options), "v1",
                                                          "configmaps", .map = enqueue_named});
    sf_controller_index(controller, "v1", "configmaps", "for", "/data/for");
    return sf_main(manager, argc, argv);
}
