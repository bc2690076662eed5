#include "workspace/executor/plan_digest.h"

#include "base/json.h"
#include "workspace/digest.h"

static void add(struct sf_buf *text, sf_value value)
{
    sf_buf_add_value(text, value);
    sf_buf_add_char(text, '\n');
}

static bool has_action(sf_value change, const char *action)
{
    SF_EACH (each, sf_at(change, "/actions")) {
        if (sf_string_is(each.value, action))
            return true;
    }
    return false;
}

/* One that is not known until the apply is missing from `after`, and its old value is no part of
 * the change. */
static void add_updated_attributes(struct sf_arena *arena, struct sf_buf *text, sf_value change)
{
    sf_value before = sf_at(change, "/before");
    SF_EACH (attribute, sf_at(change, "/after")) {
        sf_value old = sf_member(before, sf_json_string(arena, attribute.key));
        if (sf_equal(old, attribute.value))
            continue;
        add(text, attribute.key);
        add(text, old);
        add(text, attribute.value);
    }
}

static void add_resource(struct sf_buf *text, sf_value resource)
{
    sf_value change = sf_at(resource, "/change"), id = sf_at(change, "/before/id");
    sf_value moved_from = sf_at(resource, "/previous_address");
    bool stays = has_action(change, "no-op");
    if (stays && !sf_is_set(moved_from) && !sf_is_set(sf_at(change, "/importing")))
        return;
    add(text, sf_at(resource, "/address"));
    add(text, sf_at(resource, "/deposed"));
    add(text, moved_from);
    add(text, sf_at(change, "/actions"));
    add(text, sf_at(change, "/importing"));
    add(text, sf_at(change, "/after_unknown"));
    add(text, !sf_is_set(id) && has_action(change, "delete") ? sf_at(change, "/before") : id);
    struct sf_arena keys = {0};
    if (has_action(change, "update"))
        add_updated_attributes(&keys, text, change);
    else if (!stays)
        add(text, sf_at(change, "/after"));
    sf_arena_clear(&keys);
}

const char *sf_plan_digest(struct sf_arena *arena, sf_value plan)
{
    if (!sf_is_string(sf_at(plan, "/format_version")))
        return NULL;
    struct sf_buf text = {0};
    SF_EACH (resource, sf_at(plan, "/resource_changes"))
        add_resource(&text, resource.value);
    SF_EACH (output, sf_at(plan, "/output_changes")) {
        if (has_action(output.value, "no-op"))
            continue;
        add(&text, output.key);
        add(&text, output.value);
    }
    const char *digest = sf_sha256(arena, sf_buf_text(&text), text.size);
    sf_buf_free(&text);
    return digest;
}
