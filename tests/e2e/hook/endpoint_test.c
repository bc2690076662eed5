/* endpointConfigs, against a server that insists on a client certificate and an Authorization. */
#include "e2e/hook/fixture.h"

E2E_SUITE(endpoint);

static const char server[] =
    "import http.server, ssl, sys\n"
    "class Hook(http.server.BaseHTTPRequestHandler):\n"
    "    def do_POST(self):\n"
    "        self.rfile.read(int(self.headers['Content-Length']))\n"
    "        said = self.headers.get('Authorization', '')\n"
    "        self.send_response(401 if 'wrong' in said else 200)\n"
    "        self.end_headers()\n"
    "        self.wfile.write(b'{\"status\": {\"said\": \"%s\"}}' % said.encode())\n"
    "tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=sys.argv[2])\n"
    "tls.load_cert_chain(sys.argv[2], sys.argv[3])\n"
    "tls.verify_mode = ssl.CERT_REQUIRED\n"
    "hook = http.server.HTTPServer(('127.0.0.1', int(sys.argv[1])), Hook)\n"
    "hook.socket = tls.wrap_socket(hook.socket, server_side=True)\n"
    "print('listening', flush=True)\n"
    "hook.serve_forever()\n";

static void put_token(const char *token)
{
    api_ok(api_apply(textf(SECRETS "/token", test_namespace()),
                     textf("{apiVersion: v1, kind: Secret, metadata: {name: token},"
                           " stringData: {token: \"%s\\n\", username: u, password: p}}",
                           token)));
}

/* In `endpoint` and `own`, NS is the namespace. Returns a parent. */
static const char *start(const char *endpoint, const char *own)
{
    const char *certificate = textf("%s/tls.crt", temp_dir());
    const char *key = textf("%s.key", certificate);
    const char *port = textf("%d", free_port());
    RUN_OK("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
           "-nodes", "-subj", "/CN=hook", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key,
           "-out", certificate);
    RUN_OK("kubectl", "-n", test_namespace(), "create", "secret", "tls", "tls", "--cert",
           certificate, "--key", key);
    struct proc *hook = proc_start(&(struct proc_options){
        .argv = ARGV("python3", "-c", server, port, certificate, key), .any_exit = true});
    EVENTUALLY(proc_logged(hook, "listening"));
    const char *manifest = textf(
        "apiVersion: metacontroller.k8s.io/v1alpha1\nkind: CompositeController\n"
        "metadata: {name: c}\n"
        "spec: {parentResource: {apiVersion: test.shardfleet.io/v1, resource: widgets},\n"
        "  endpointConfigs: [{host: 127.0.0.1, basicAuth: {secretRef: {name: x, namespace: x}}},\n"
        "    {host: '127.0.0.1:%s', %s}],\n"
        "  hooks: {sync: {webhook: {url: 'https://127.0.0.1:%s/', %s}}}}",
        port, endpoint, port, own);
    start_shard(temp_file("c.yaml", text_replace(manifest, "NS", test_namespace())), NULL);
    return create_parent("{}");
}

#define TLS                                                                                        \
    "caBundle: {secretRef: {name: tls, namespace: NS, key: tls.crt}},"                             \
    " clientTLS: {secretRef: {name: tls, namespace: NS}}, "
#define TOKEN "authorization: {secretRef: {name: token, namespace: NS, key: token}}"

Test(endpoint, credentials_come_from_secrets_and_are_read_again_after_a_failure)
{
    const char *parent = start(TLS TOKEN, "");
    EVENTUALLY(has_warning("secrets \"token\" not found"));
    put_token("wrong");
    EVENTUALLY(has_warning("answered HTTP 401"));
    put_token("right");
    EVENTUALLY(api_field_is(parent, "/status/said", "Bearer right"));
}

Test(endpoint, a_hooks_own_settings_replace_those_of_its_host)
{
    put_token("wrong");
    const char *parent = start(TOKEN, TLS "basicAuth: {secretRef: {name: token, namespace: NS}}");
    EVENTUALLY(api_field_is(parent, "/status/said", "Basic dTpw"));
}
