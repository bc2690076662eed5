#include "support/api.h"

#include <string.h>

#include "support/cluster.h"
#include "support/proc.h"
#include "support/scratch.h"

struct reply api_send(const struct http_call *call)
{
    struct http_call full = *call;
    full.url = textf("%s%s", cluster_url(), call->url);
    full.ca_file = cluster_file("ca.crt");
    if (!full.token)
        full.token = cluster_admin_token();

    /* The server answers 429 while it fills its cache of a kind that is new to it. */
    struct reply reply;
    EVENTUALLY((reply = http_send(&full)).status != 429);
    return reply;
}

static struct reply send_body(const char *method, const char *path, const char *content_type,
                              const char *body)
{
    return api_send(&(struct http_call){
        .method = method, .url = path, .content_type = content_type, .body = body});
}

struct reply api_get(const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    const char *path = vtextf(path_format, arguments);
    va_end(arguments);
    return api_send(&(struct http_call){.url = path});
}

struct reply api_delete(const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    const char *path = vtextf(path_format, arguments);
    va_end(arguments);
    return api_send(&(struct http_call){.method = "DELETE", .url = path});
}

struct reply api_post(const char *path, const char *json)
{
    return send_body("POST", path, NULL, json);
}

struct reply api_merge_patch(const char *path, const char *json)
{
    return send_body("PATCH", path, "application/merge-patch+json", json);
}

struct reply api_json_patch(const char *path, const char *json)
{
    return send_body("PATCH", path, "application/json-patch+json", json);
}

struct reply api_apply(const char *path, const char *yaml_or_json)
{
    return send_body("PATCH", textf("%s?fieldManager=test&force=true", path),
                     "application/apply-patch+yaml", yaml_or_json);
}

sf_value api_ok(struct reply reply)
{
    if (reply.status / 100 != 2)
        test_fail("the API server answered %d: %s", reply.status, reply.body);
    return reply.json;
}

const char *api_field(const char *path, const char *pointer)
{
    struct reply reply = api_get("%s", path);
    return reply.status == 200 ? json_text(reply.json, pointer) : "";
}

bool api_field_is(const char *path, const char *pointer, const char *expected)
{
    return strcmp(api_field(path, pointer), expected) == 0;
}

int api_count(const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    const char *path = vtextf(path_format, arguments);
    va_end(arguments);
    struct reply reply = api_send(&(struct http_call){
        .url = path, .accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"});
    return reply.status == 200 ? (int)sf_count(sf_at(reply.json, "/items")) : -1;
}

static void delete_path(void *path)
{
    api_delete("%s", (const char *)path);
}

void api_delete_later(const char *path)
{
    test_defer(delete_path, textf("%s", path));
}

void apply_yaml(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *yaml = vtextf(format, arguments);
    va_end(arguments);
    /* Not --namespace, with which kubectl refuses objects that name another. */
    proc_output(&(struct proc_options){
        .argv = ARGV("kubectl", "--kubeconfig", kubeconfig_for(NULL, NULL, test_namespace()),
                     "--cache-dir", cluster_file("cache"), "apply", "--server-side",
                     "--force-conflicts", "--filename=-"),
        .input = yaml});
}

const char *test_namespace(void)
{
    static const char *name;
    if (!name)
        name = new_namespace("test", NULL);
    return name;
}

const char *new_namespace(const char *prefix, const char *labels_json)
{
    const char *name = unique_name(prefix);
    api_ok(api_post(NAMESPACES, jsonf("{'metadata': {'name': '%s', 'labels': %s}}", name,
                                      labels_json ? labels_json : "{}")));
    return name;
}

const char *create_widget(const char *namespace, const char *name, const char *labels_json,
                          const char *spec_json)
{
    const char *collection = textf(WIDGETS, namespace);
    api_ok(api_post(collection,
                    jsonf("{'apiVersion': 'test.shardfleet.io/v1', 'kind': 'Widget',"
                          " 'metadata': {'name': '%s', 'labels': %s}, 'spec': %s}",
                          name, labels_json ? labels_json : "{}", spec_json ? spec_json : "{}")));
    return textf("%s/%s", collection, name);
}
