#include "fuzz.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): libFuzzer and the linker choose these names. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
sf_status __wrap_sf_file_read(const char *path, size_t max_size, struct sf_buf *out,
                              struct sf_error *err);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz((const char *)data, size);
    return 0;
}

/* The only files that exist are those with "crt" in their path. */
sf_status __wrap_sf_file_read(const char *path, size_t max_size, struct sf_buf *out,
                              struct sf_error *err)
{
    (void)max_size;
    if (!strstr(path, "crt"))
        return sf_fail(err, SF_ENOTFOUND, "cannot read %s", path);
    sf_buf_add_text(out, "-----BEGIN CERTIFICATE-----\n");
    return SF_OK;
}
/* NOLINTEND(bugprone-reserved-identifier) */

bool is_json(sf_value value)
{
    return value.json && sf_parse(value.json, value.size).size == value.size;
}
