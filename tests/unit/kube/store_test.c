#include "kube/informer.h"
#include "kube/store.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <string.h>

TestSuite(store, .timeout = 60);

static void put(struct sf_store *store, const char *name, const char *owner_uid)
{
    const char *json = jsonf("{'metadata': {'name': '%s', 'ownerReferences':"
                             " [{'uid': '%s', 'controller': true}]}}",
                             name, owner_uid);
    const sf_object *object = sf_object_new(sf_parse(json, strlen(json)), NULL, NULL);
    const sf_object *replaced = NULL;
    sf_store_put(store, object, &replaced);
    sf_object_unref(replaced);
    sf_object_unref(object);
}

static const char *owned_by(struct sf_store *store, const char *owner_uid)
{
    const sf_object **items = NULL;
    size_t count = 0;
    sf_store_collect(store, owner_uid, &items, &count);
    const char *names = "";
    for (size_t i = 0; i < count; i++)
        names = textf("%s%s", names, sf_name(items[i]));
    sf_objects_free(&(sf_objects){items, count});
    return names;
}

Test(store, follows_children_from_owner_to_owner)
{
    struct sf_store *store = sf_store_new(true);
    put(store, "a", "x");
    put(store, "b", "x");
    put(store, "b", "x");
    cr_expect_str_eq(owned_by(store, "x"), "ab");
    put(store, "a", "y");
    cr_expect_str_eq(owned_by(store, "x"), "b");
    cr_expect_str_eq(owned_by(store, "y"), "a");
    sf_object_unref(sf_store_remove(store, sf_store_find(store, "b")));
    cr_expect_str_eq(owned_by(store, "x"), "");
    cr_expect_str_eq(owned_by(store, NULL), "a");
    sf_store_free(store);
}

Test(store, lends_objects_that_outlive_it)
{
    struct sf_store *store = sf_store_new(false);
    put(store, "a", "x");
    const sf_object *object = sf_store_get(store, "a");
    cr_expect_null(sf_store_get(store, "b"));
    sf_store_free(store);
    cr_expect_str_eq(sf_name(object), "a");
    sf_object_unref(object);
}
