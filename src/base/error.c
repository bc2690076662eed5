#include "base/error.h"

#include "base/alloc.h"
#include "base/text.h"

#include <stdio.h>

sf_status sf_fail(struct sf_error *err, sf_status code, const char *format, ...)
{
    if (!err)
        return code;
    va_list args;
    va_start(args, format);
    char *message = sf_vformat(format, args);
    va_end(args);
    err->code = code;
    snprintf(err->message, sizeof err->message, "%s", message);
    free(message);
    return code;
}

sf_status sf_wrap(struct sf_error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *context = sf_vformat(format, args);
    va_end(args);
    sf_fail(err, err->code, "%s: %s", context, err->message);
    free(context);
    return err->code;
}

bool sf_is_transient(sf_status code)
{
    return code == SF_ETHROTTLED || code == SF_ESERVER || code == SF_EUNREACHABLE ||
           code == SF_ETIMEOUT;
}

void sf_print_error(const char *program, const struct sf_error *err)
{
    struct sf_buf line = {0};
    sf_buf_add_printable(&line, err->message);
    fprintf(stderr, "%s: %s\n", program, sf_buf_text(&line));
    sf_buf_free(&line);
}
