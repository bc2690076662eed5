/* Explaining libyaml's errors, which say where it gave up but seldom why. Pure. */
#ifndef SF_BASE_YAML_ERROR_H
#define SF_BASE_YAML_ERROR_H

#include "base/error.h"

#include <yaml.h>

/* Fills `err` for a parser that has failed on `text`, and returns the line. The message quotes
 * nothing from the text, which may hold credentials. */
size_t sf_yaml_explain(const yaml_parser_t *parser, const char *text, size_t size,
                       struct sf_error *err);

#endif
