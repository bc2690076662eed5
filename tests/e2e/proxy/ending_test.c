/* A command is killed, and a supervisor stops, with requests at every stage. */
#include "fixture.h"

#include <string.h>

E2E_SUITE(ending);

enum {
    ROUNDS = 12,
    WIRES = 10,
};

static struct wire *begin_request(const struct fixture *proxy, int number)
{
    const char *widgets = textf(WIDGETS, test_namespace());
    const char *patch = "Content-Type: application/merge-patch+json\r\nContent-Length: 2\r\n";
    switch (number % 5) {
    case 0:
        return wire_open(proxy, "GET", textf("%s?watch=true", widgets), "");
    case 1:
        return wire_open(proxy, "GET", "/openapi/v3/api/v1", ""); /* more than it will buffer */
    case 2:
        return wire_open(proxy, "GET", widgets, "");
    default: {
        struct wire *wire = wire_open(proxy, "PATCH", textf("%s/ours", widgets), patch);
        wire_send(wire, "{}", number % 5 == 3 ? 2 : 1);
        return wire;
    }
    }
}

Test(ending, leaves_no_connection_open_and_no_write_uncounted)
{
    create_widget(test_namespace(), "ours", jsonf("{'shard': 'a'}"), NULL);
    for (int round = 0; round < ROUNDS; round++) {
        struct fixture *proxy = proxy_start((struct setup){0});
        proxy->cache_has_everything = round % 2;
        struct wire *wires[WIRES];
        for (int i = 0; i < WIRES; i++)
            wires[i] = begin_request(proxy, round + i);
        for (int i = 0; i < WIRES; i += 2)
            wire_close(wires[i]);
        if (round % 3)
            proxy_close(proxy);
        if (round % 3 == 2)
            EVENTUALLY(proxy_writes(proxy).in_flight == 0);
        proxy_stop(proxy);
        for (int i = 1; i < WIRES; i += 2)
            EVENTUALLY(wire_is_closed(wires[i]));
    }
}
