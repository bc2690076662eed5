/* The selectors by which parents opt in to a controller. */
#include "cli/config_formats.h"
#include "kube/selector.h"

struct opt_in {
    const struct sf_selector *labels;
    const struct sf_selector *annotations;
};

static bool has_opted_in(const void *selectors, const sf_object *parent)
{
    const struct opt_in *opt_in = selectors;
    return sf_selector_matches(opt_in->labels, sf_get(parent, "/metadata/labels")) &&
           sf_selector_matches(opt_in->annotations, sf_get(parent, "/metadata/annotations"));
}

/* `match_key` is what this selector calls matchLabels. It may also be text, as kubectl takes it. */
static const struct sf_selector *read_selector(struct sf_field field, const char *match_key)
{
    struct sf_selector *selector = NULL;
    struct sf_error err;
    if (sf_is_string(field.value)) {
        if (sf_selector_parse(sf_field_text(field), &selector, &err) != SF_OK)
            sf_field_fail(field, "%s", err.message);
        return sf_selector_keep(field.reader->arena, selector);
    }
    SF_FIELD_KEYS(field, match_key, "matchExpressions");
    struct sf_fields expressions = sf_field_list(sf_field_at(field, "matchExpressions"));
    for (size_t i = 0; i < expressions.count; i++)
        SF_FIELD_KEYS(expressions.items[i], "key", "operator", "values");

    sf_doc *json = sf_json_doc(field.reader->arena);
    sf_set_value(json, "/matchLabels", sf_member(field.value, match_key));
    sf_set_value(json, "/matchExpressions", sf_member(field.value, "matchExpressions"));
    if (sf_selector_from_json(sf_doc_value(json), &selector, &err) != SF_OK)
        sf_field_fail(field, "%s", err.message);
    return sf_selector_keep(field.reader->arena, selector);
}

void sf_config_read_selectors(struct sf_field rule, struct sf_hook_spec *spec)
{
    struct sf_field labels = sf_field_at(rule, "labelSelector");
    struct sf_field annotations = sf_field_at(rule, "annotationSelector");
    if (sf_is_set(labels.value) || sf_is_set(annotations.value)) {
        struct opt_in *opt_in = sf_arena_alloc(rule.reader->arena, 1, sizeof *opt_in);
        opt_in->labels = read_selector(labels, "matchLabels");
        opt_in->annotations = read_selector(annotations, "matchAnnotations");
        spec->selects = has_opted_in;
        spec->selectors = opt_in;
    }
}
