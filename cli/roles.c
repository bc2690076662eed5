#include "cli/roles.h"

#include <string.h>

#define RBAC "rbac.authorization.k8s.io"

void sf_append_once(sf_doc *list, sf_value item)
{
    SF_EACH (present, sf_doc_value(list)) {
        if (sf_equal(present.value, item))
            return;
    }
    sf_set_value(list, "/-", item);
}

sf_doc *sf_manifest_of(const char *api_version, const char *kind, const char *namespace_name,
                       const char *name, struct sf_arena *arena)
{
    sf_doc *object = sf_json_doc(arena);
    sf_set_string(object, "/apiVersion", api_version);
    sf_set_string(object, "/kind", kind);
    sf_set_string(object, "/metadata/name", name);
    if (namespace_name)
        sf_set_string(object, "/metadata/namespace", namespace_name);
    return object;
}

void sf_roles_allow(struct sf_roles *roles, struct sf_grant grant)
{
    if (!roles->rules)
        roles->rules = sf_json_doc(&roles->arena);
    const char *where = grant.namespace_name ? grant.namespace_name : "";
    const char *verbs = sf_arena_format(&roles->arena, "[%s]", grant.verbs);
    sf_doc *rule = sf_json_doc(&roles->arena);
    sf_set_string(rule, "/apiGroups/-", grant.group);
    sf_set_string(rule, "/resources/-", grant.resource);
    if (grant.name)
        sf_set_string(rule, "/resourceNames/-", grant.name);
    sf_set_value(rule, "/verbs", sf_parse(verbs, strlen(verbs)));
    sf_doc *list = sf_doc_from(sf_member(sf_doc_value(roles->rules), where));
    sf_append_once(list, sf_doc_value(rule));
    sf_set_entry_value(roles->rules, "", where, sf_doc_value(list));
    sf_doc_free(list);
}

void sf_roles_add(struct sf_roles *roles, const char *name, struct sf_account account,
                  sf_doc *objects)
{
    struct sf_arena *arena = &roles->arena;
    SF_EACH (rules, sf_doc_value(roles->rules)) {
        const char *where = sf_string_is(rules.key, "") ? NULL : sf_json_string(arena, rules.key);
        const char *kind = where ? "Role" : "ClusterRole";
        sf_doc *role = sf_manifest_of(RBAC "/v1", kind, where, name, arena);
        sf_set_value(role, "/rules", rules.value);
        sf_set_value(objects, "/-", sf_doc_value(role));

        sf_doc *binding = sf_manifest_of(RBAC "/v1", where ? "RoleBinding" : "ClusterRoleBinding",
                                         where, name, arena);
        sf_set_string(binding, "/roleRef/apiGroup", RBAC);
        sf_set_string(binding, "/roleRef/kind", kind);
        sf_set_string(binding, "/roleRef/name", name);
        sf_set_string(binding, "/subjects/-/kind", "ServiceAccount");
        sf_set_string(binding, "/subjects/0/name", account.name);
        sf_set_string(binding, "/subjects/0/namespace", account.namespace_name);
        sf_set_value(objects, "/-", sf_doc_value(binding));
    }
}
