/* After any history of wishes and of other people's edits, a child is what a plain create of the
 * last wish would have made. Each kind is a template whose blanks have a few choices. Set
 * CHILD_SEED to try another history. */
#include "e2e/hook/fixture.h"

#include <shardfleet/doc.h>
#include <stdlib.h>
#include <string.h>

E2E_SUITE(property);

enum {
    STEPS = 14,
    MAX_BLANKS = 8,
    MAX_CHOICES = 5,
};

struct blank {
    const char *choices[MAX_CHOICES + 1]; /* "" leaves the field out */
    bool hook_only; /* others' choices here would be additions, which rightly stay */
};

struct kind {
    const char *api_version, *resource, *name;
    const char *template; /* each @ is a blank */
    struct blank blanks[MAX_BLANKS];
};

struct wish {
    const char *choices[MAX_BLANKS];
};

static unsigned seed;

static const char *choose(const struct blank *blank)
{
    unsigned count = 1;
    while (blank->choices[count])
        count++;
    return blank->choices[(unsigned)rand_r(&seed) / 16 % count];
}

static struct wish new_wish(const struct kind *kind)
{
    struct wish wish = {0};
    for (size_t i = 0; i < MAX_BLANKS && kind->blanks[i].choices[0]; i++)
        wish.choices[i] = choose(&kind->blanks[i]);
    return wish;
}

/* Other values for the fields that the wish sets, or none. */
static struct wish tampered(const struct kind *kind, struct wish wish)
{
    for (size_t i = 0; i < MAX_BLANKS && wish.choices[i]; i++) {
        if (*wish.choices[i] && !kind->blanks[i].hook_only)
            wish.choices[i] = choose(&kind->blanks[i]);
    }
    return wish;
}

static const char *render(const struct kind *kind, struct wish wish, const char *metadata)
{
    const char *text = kind->template;
    for (size_t i = 0; strchr(text, '@'); i++) {
        const char *at = strchr(text, '@');
        text = textf("%.*s%s%s", (int)(at - text), text, wish.choices[i], at + 1);
    }
    return jsonf("{'apiVersion': '%s', 'kind': '%s', 'metadata': %s, %s}", kind->api_version,
                 kind->name, metadata, text_replace(text, "'", "\""));
}

/* All but the metadata, the status and what the server allocates. */
static sf_value content(sf_value object)
{
    static const char *const paths[] = {"/metadata",
                                        "/status",
                                        "/spec/clusterIP",
                                        "/spec/clusterIPs",
                                        "/spec/ports/0/nodePort",
                                        "/spec/ports/1/nodePort"};
    sf_doc *doc = sf_doc_from(object);
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        sf_set_value(doc, paths[i], (sf_value){0});
    const char *text = textf("%s", sf_doc_value(doc).json);
    sf_doc_free(doc);
    return sf_parse(text, strlen(text));
}

static void await_content(const char *path, sf_value expected, const char *history)
{
    struct test_wait wait = test_wait_begin(90 * 1000LL);
    for (sf_value now; now = content(api_get("%s", path).json), !sf_equal(now, expected);) {
        if (!test_wait_more(&wait))
            test_fail("%s\nexpected %s\n     got %s", history, expected.json, now.json);
    }
}

static void replace(const char *path, const struct kind *kind, struct wish wish)
{
    struct reply reply;
    do {
        const char *metadata = api_field(path, "/metadata");
        reply = api_send(&(struct http_call){
            .method = "PUT", .url = path, .body = render(kind, wish, metadata)});
    } while (reply.status == 409);
    api_ok(reply);
}

static void follows_every_wish(const struct kind *kind)
{
    const char *given = getenv("CHILD_SEED");
    seed = given ? (unsigned)strtoul(given, NULL, 10) : 1;
    const char *history = textf("seed %u", seed);
    const char *collection =
        textf("/api%s/%s/namespaces/%s/%s", strchr(kind->api_version, '/') ? "s" : "",
              kind->api_version, test_namespace(), kind->resource);
    const char *path = textf("%s/child", collection);
    const char *name = jsonf("{'name': 'child'}");

    /* Another controller made the child, and somebody has left a note on it. */
    struct wish wish = new_wish(kind);
    const char *parent = create_parent(wanting(render(kind, new_wish(kind), name)));
    const char *owned =
        jsonf("{'name': 'child', 'annotations': {'note': 'theirs'}, 'ownerReferences': [{"
              "'apiVersion': 'test.shardfleet.io/v1', 'kind': 'Widget', 'name': 'parent',"
              " 'uid': '%s', 'controller': true}]}",
              api_field(parent, "/metadata/uid"));
    const char *uid =
        json_text(api_ok(api_post(collection, render(kind, wish, owned))), "/metadata/uid");
    start_shard(
        widget_config(textf("owns: [{apiVersion: %s, resource: %s, updateStrategy: InPlace}]",
                            kind->api_version, kind->resource),
                      textf("{url: '%s'}", puppet_url(NULL, NULL))),
        NULL);

    for (int step = 0; step < STEPS; step++) {
        wish = new_wish(kind);
        const char *wanted = render(kind, wish, name);
        sf_value expected = content(api_ok(api_post(
            textf("%s?dryRun=All", collection), render(kind, wish, jsonf("{'name': 'model'}")))));
        history = textf("%s\nwish %s", history, wanted);
        give_orders(wanting(wanted));
        const char *generation = api_field(parent, "/metadata/generation");
        EVENTUALLY(api_field_is(parent, "/status/observedGeneration", generation));
        await_content(path, expected, history);

        if (step % 2) {
            struct wish theirs = tampered(kind, wish);
            history = textf("%s\nedit %s", history, render(kind, theirs, name));
            replace(path, kind, theirs);
            await_content(path, expected, history);
        } else {
            api_apply(path, wanted); /* they now own every field too, if an apply takes it */
        }
    }
    call_again(parent, 1);
    const char *version = api_field(path, "/metadata/resourceVersion");
    call_again(parent, 2);
    REQUIRE(api_field_is(path, "/metadata/resourceVersion", version));
    REQUIRE(api_field_is(path, "/metadata/uid", uid));
    REQUIRE(api_field_is(path, "/metadata/annotations/note", "theirs"));
}

Test(property, of_config_maps)
{
    follows_every_wish(&(struct kind){
        "v1",
        "configmaps",
        "ConfigMap",
        "@@'data': {@@'kept': 'x'}",
        {{{"", "'unknown': 1,"}},
         {{"", "'binaryData': {'b': 'AAE='},", "'binaryData': {'b': 'AgM='},"}},
         {{"", "'a': '\\ud83d\\ude80',", "'a': 'x\\/y\x7f',", "'a': '',", "'a': '\\u0085 \\t',"}},
         {{"", "'n': '1',", "'n': 'null',"}}}});
}

Test(property, of_secrets)
{
    follows_every_wish(&(struct kind){
        "v1",
        "secrets",
        "Secret",
        "@@'type': 'Opaque'",
        {{{"", "'stringData': {'a': 'one'},", "'stringData': {'a': '\\ud83d\\ude80', 'b': ''},"},
          true},
         {{"", "'data': {'c': 'eA=='},", "'data': {'c': 'eQ=='},"}}}});
}

Test(property, of_services)
{
    follows_every_wish(&(struct kind){
        "v1",
        "services",
        "Service",
        "'spec': {@@@'ports': [@]}",
        {{{"", "'type': 'ClusterIP',", "'type': 'NodePort',"}},
         {{"", "'sessionAffinity': 'ClientIP',", "'sessionAffinity': 'None',"}},
         {{"", "'selector': {'app': 'a'},", "'selector': {'app': 'b'},"}},
         {{"{'port': 80}", "{'port': 81}", "{'name': 'web', 'port': 82, 'targetPort': 'web'}",
           "{'name': 'web', 'port': 53}, {'name': 'dns', 'port': 53, 'protocol': 'UDP'}"},
          true}}});
}

Test(property, of_deployments)
{
    follows_every_wish(&(struct kind){
        "apps/v1",
        "deployments",
        "Deployment",
        "'spec': {@@'selector': {'matchLabels': {'app': 'a'}}, 'template': {'metadata': "
        "{'creationTimestamp': null, 'labels': {'app': 'a'}}, 'spec': {@@'containers': "
        "[{@@@@'name': 'c', 'image': 'i:1'}]}}}",
        {{{"", "'replicas': 0,", "'replicas': 3,"}},
         {{"", "'strategy': {'type': 'Recreate'},", "'strategy': {'type': 'RollingUpdate'},"}},
         {{"", "'serviceAccountName': 'one',", "'serviceAccountName': 'two',",
           "'serviceAccount': 'old',"}},
         {{"", "'volumes': [{'name': 'v', 'emptyDir': {}}],",
           "'volumes': [{'name': 'v', 'configMap': {'name': 'm'}}],"}},
         {{"", "'env': [{'name': 'A', 'value': '1'}, {'name': 'B', 'value': ''}],",
           "'env': [{'name': 'A', 'value': '1'}, {'name': 'A', 'value': '2'}],",
           "'env': [{'name': 'B', 'value': '2'}, {'name': 'A', 'valueFrom': {'fieldRef': "
           "{'fieldPath': 'metadata.name'}}}],"},
          true},
         {{"", "'livenessProbe': {'httpGet': {'port': 80}},",
           "'livenessProbe': {'exec': {'command': ['true']}},"}},
         {{"", "'resources': {'limits': {'cpu': '1000m'}},",
           "'resources': {'limits': {'cpu': 0.5}},"}},
         {{"", "'args': ['a', 'b'],", "'args': ['b'], 'stdin': false,"}}}});
}

Test(property, of_defaults_that_follow_from_other_fields)
{
    follows_every_wish(&(struct kind){
        "apps/v1",
        "daemonsets",
        "DaemonSet",
        "'spec': {@'selector': {'matchLabels': {'app': 'a'}}, 'template': {'metadata': {'labels': "
        "{'app': 'a'}}, 'spec': {'initContainers': [{'name': 'i', 'image': '@'}], 'containers': "
        "[{@'name': 'c', 'image': '@'}]}}}",
        {{{"", "'updateStrategy': {'type': 'OnDelete'},",
           "'updateStrategy': {'type': 'RollingUpdate'},"}},
         {{"i", "i:1", "host:5000/i", "i:latest"}},
         {{"", "'imagePullPolicy': 'Never',"}, true},
         {{"i:1", "i:2", "i:latest", "host:5000/i:1"}}}});
}

Test(property, of_network_policies)
{
    follows_every_wish(
        &(struct kind){"networking.k8s.io/v1",
                       "networkpolicies",
                       "NetworkPolicy",
                       "'spec': {@'podSelector': {@}, 'policyTypes': ['Ingress']}",
                       {{{"", "'ingress': [{}],", "'ingress': [{'ports': [{'port': 80}]}],",
                          "'ingress': [{'ports': [{'port': 80}], 'from': [{'podSelector': {}}]}],"},
                         true},
                        {{"", "'matchLabels': {'app': 'a'}", "'matchLabels': {'app': 'b'}"}}}});
}

Test(property, of_role_bindings)
{
    follows_every_wish(&(struct kind){
        "rbac.authorization.k8s.io/v1",
        "rolebindings",
        "RoleBinding",
        "@'roleRef': {'kind': 'Role', 'name': 'r'}",
        {{{"", "'subjects': [{'kind': 'User', 'name': 'a'}],",
           "'subjects': [{'kind': 'ServiceAccount', 'name': 'a'}],",
           "'subjects': [{'kind': 'Group', 'name': 'b'}, {'kind': 'User', 'name': 'a'}],"}}}});
}
