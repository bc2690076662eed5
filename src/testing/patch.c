#include "testing/patch.h"

#include "base/alloc.h"
#include "base/json_scan.h"
#include "controller/merge.h"

#include <string.h>

/* RFC 7386. The caller frees the result. */
static sf_doc *merge_patched(sf_value target, sf_value patch)
{
    if (!sf_is_object(patch))
        return sf_doc_from(patch);
    sf_doc *result = sf_doc_from(sf_is_object(target) ? target : (sf_value){0});
    SF_EACH (member, patch) {
        char *key = sf_to_string(member.key, NULL);
        sf_doc *value = merge_patched(sf_member(target, key), member.value);
        sf_set_entry_value(result, "", key,
                           sf_is_set(member.value) ? sf_doc_value(value) : (sf_value){0});
        sf_doc_free(value);
        free(key);
    }
    return result;
}

/* Setting an item of an array replaces it, whereas `add` puts one before it. */
static bool insert_item(sf_doc *object, char *path, sf_value value)
{
    char *last = strrchr(path, '/');
    size_t position = last ? sf_json_index(last + 1, strlen(last + 1)) : SIZE_MAX;
    if (position == SIZE_MAX)
        return false;
    *last = '\0';
    sf_value list = sf_json_clone(sf_at(sf_doc_value(object), path));
    bool inserts = sf_is_array(list) && position < sf_count(list);
    char *end = sf_format("%s/-", path);
    if (inserts)
        sf_set_value(object, path, SF_JSON("[]"));
    SF_EACH (item, inserts ? list : (sf_value){0}) {
        if (position-- == 0)
            sf_set_value(object, end, value);
        sf_set_value(object, end, item.value);
    }
    *last = '/';
    free(end);
    sf_json_free(&list);
    return inserts;
}

static sf_status operate(sf_doc *object, sf_value operation, char *path, struct sf_error *err)
{
    sf_value op = sf_member(operation, "op");
    sf_value value = sf_member(operation, "value");
    sf_value present = sf_at(sf_doc_value(object), path);
    bool adds = sf_string_is(op, "add");
    if (sf_string_is(op, "test"))
        return sf_equal(present, value) || !(sf_is_set(present) || sf_is_set(value))
                   ? SF_OK
                   : sf_fail(err, SF_ECONFLICT, "the object is no longer as the patch expects");
    if (!adds && !((sf_string_is(op, "remove") || sf_string_is(op, "replace")) && present.json))
        return sf_fail(err, SF_EINVAL, "the patch cannot be applied at %s", path);
    if (!adds || !insert_item(object, path, value))
        sf_set_value(object, path, sf_string_is(op, "remove") ? (sf_value){0} : value);
    return SF_OK;
}

sf_status sf_patch_apply(sf_doc *object, sf_verb verb, sf_value body, struct sf_error *err)
{
    sf_status status = SF_OK;
    if (verb == SF_JSON_PATCH) {
        for (sf_cursor operation = sf_each(body); status == SF_OK && sf_next(&operation);) {
            char *path = sf_to_string(sf_member(operation.value, "path"), NULL);
            status = path ? operate(object, operation.value, path, err)
                          : sf_fail(err, SF_EINVAL, "an operation of the patch has no path");
            free(path);
        }
    } else if (verb == SF_MERGE_PATCH) {
        sf_doc *patched = merge_patched(sf_doc_value(object), body);
        sf_set_value(object, "", sf_doc_value(patched));
        sf_doc_free(patched);
    } else if (verb == SF_APPLY || verb == SF_STRATEGIC_PATCH) {
        struct sf_buf merged = {0};
        sf_buf_add_merged(&merged, sf_doc_value(object), body, (sf_value){0}, NULL);
        sf_set_value(object, "", sf_buf_value(&merged));
        sf_buf_free(&merged);
    } else {
        sf_set_value(object, "", body);
    }
    return status;
}
