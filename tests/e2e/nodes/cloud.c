/* The server's log of requests is the record of what was made, and its files are the gates. */
#include "nodes.h"

static struct proc *server;

static const char *request(const char *path)
{
    static const char *address;
    if (!address) {
        address = textf("10.99.0.1:%d", free_port());
        file_write(trace("record"), "");
        server = proc_start(
            &(struct proc_options){.argv = ARGV(source_path(".tools/nodes/bin/busybox"), "httpd",
                                                "-f", "-p", address, "-h", trace(""), "-vv"),
                                   .name = "cloud",
                                   .any_exit = true});
        EVENTUALLY(
            http_send(&(struct http_call){.url = textf("http://%s/record", address)}).status ==
            200);
    }
    return textf("wget -qO- http://%s/%s", address, path);
}

static const char *resource(const char *name, const char *wait)
{
    return jsonf("resource 'terraform_data' '%s' {\n"
                 "  provisioner 'local-exec' { command = '%s; %s' }\n"
                 "  provisioner 'local-exec' {\n"
                 "    when    = destroy\n"
                 "    command = '%s; true'\n"
                 "  }\n"
                 "}\n",
                 name, request(textf("created/%s.", name)), wait,
                 request(textf("destroyed/%s.", name)));
}

const char *cloud_resource(const char *name)
{
    return resource(name, "true");
}

const char *cloud_slow_resource(const char *name)
{
    const char *gate = request(textf("finished-%s", name));
    return resource(name, textf("until %s 2>/dev/null; do sleep 0.5; done", gate));
}

void cloud_finish(const char *name)
{
    file_write(trace(textf("finished-%s", name)), "");
}

int cloud_creations(const char *name)
{
    return proc_log_count(server, textf("url:/created/%s.", name));
}

int cloud_destructions(const char *name)
{
    return proc_log_count(server, textf("url:/destroyed/%s.", name));
}
