#include "base/json_members.h"

#include "base/alloc.h"
#include "base/json_scan.h"

struct sf_members_entry {
    sf_value key;
    sf_value value;
};

/* Namesakes keep the order of the text. */
static int compare_entries(const void *left, const void *right)
{
    const struct sf_members_entry *a = left;
    const struct sf_members_entry *b = right;
    int order = sf_json_compare_strings(a->key, b->key);
    return order ? order : (a->key.json > b->key.json) - (a->key.json < b->key.json);
}

struct sf_members sf_members_of(sf_value object)
{
    struct sf_members members = {0};
    if (!sf_is_object(object))
        return members;
    SF_EACH (member, object)
        SF_PUSH(members.entries, members.count,
                (struct sf_members_entry){member.key, member.value});
    if (members.entries)
        qsort(members.entries, members.count, sizeof *members.entries, compare_entries);
    return members;
}

void sf_members_free(struct sf_members *members)
{
    free(members->entries);
    *members = (struct sf_members){0};
}

sf_value sf_members_find(const struct sf_members *members, sf_value key)
{
    if (!sf_is_string(key))
        return (sf_value){0};
    size_t low = 0;
    for (size_t high = members->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (sf_json_compare_strings(members->entries[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    bool found = low < members->count && !sf_json_compare_strings(members->entries[low].key, key);
    return found ? members->entries[low].value : (sf_value){0};
}
