/* A selector's canonical text parses to the same selector. */
#include "fuzz.h"
#include "kube/selector.h"

static void check(struct sf_selector *selector)
{
    sf_value labels = SF_JSON("{\"a\":\"1\",\"b\":\"\",\"example.com/c\":\"x\"}");
    struct sf_selector *again;
    sf_status status = sf_selector_parse(sf_selector_text(selector), &again, NULL);
    assert(status == SF_OK);
    assert(sf_same(sf_selector_text(again), sf_selector_text(selector)));
    assert(sf_selector_matches(again, labels) == sf_selector_matches(selector, labels));
    sf_selector_free(again);
    sf_selector_free(selector);
}

void fuzz(const char *text, size_t size)
{
    struct sf_selector *selector;
    struct sf_error err;
    char *terminated = sf_strndup(text, size);
    if (sf_selector_parse(terminated, &selector, &err) == SF_OK)
        check(selector);
    if (sf_selector_from_json(sf_parse(text, size), &selector, &err) == SF_OK)
        check(selector);
    free(terminated);
}
