#include "controller/filter.h"

#include "base/text.h"
#include "kube/object.h"

bool sf_filter_matches(const struct sf_filter *filter, const sf_object *object)
{
    return (!*filter->namespace_name || sf_same(filter->namespace_name, sf_namespace(object))) &&
           (!filter->name || sf_same(filter->name, sf_name(object))) &&
           sf_selector_matches(filter->selector, sf_object_labels(object)) &&
           !(filter->orphans && sf_controller_owner(object).json);
}
