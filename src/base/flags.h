/* Command-line flags, declared once: parsing, --help, completion and the reference page all come
 * from these tables. Pure. */
#ifndef SF_BASE_FLAGS_H
#define SF_BASE_FLAGS_H

#include "base/buf.h"
#include "base/error.h"

/* Strings point into argv, or into whatever was given to sf_flags_set(). */
struct sf_strings {
    const char **items;
    size_t count;
};

enum sf_flag_type {
    SF_FLAG_STRING,   /* const char * */
    SF_FLAG_STRINGS,  /* struct sf_strings; repeatable */
    SF_FLAG_BOOL,     /* bool; --flag, --flag=false */
    SF_FLAG_INT,      /* int64_t, from `min` to `max` */
    SF_FLAG_NUMBER,   /* double, from `min` to `max` */
    SF_FLAG_DURATION, /* int64_t, in milliseconds */
    SF_FLAG_CHOICE,   /* an enum: the index in `choices` */
};

struct sf_flag {
    const char *name; /* without dashes; NULL ends a table */
    enum sf_flag_type type;
    size_t offset;           /* of its field in the group's settings */
    const char *placeholder; /* as in "FILE" */
    const char *fallback;    /* the default, spelled as a user would; NULL leaves the field zero */
    const char *help;
    const char *alias; /* another long name, or one letter */
    int64_t min, max;
    const char *const *choices; /* ends with NULL */
};

/* A table and the struct that it fills. An array of groups ends with a zeroed one. */
struct sf_flag_group {
    const struct sf_flag *flags;
    void *settings;
};

/* Gives every flag its fallback. */
void sf_flags_reset(const struct sf_flag_group *groups);
bool sf_flags_have(const struct sf_flag_group *groups, const char *name);
/* Sets one flag by name. */
sf_status sf_flags_set(const struct sf_flag_group *groups, const char *name, const char *value,
                       struct sf_error *err);

struct sf_arguments {
    bool help;                    /* --help or -h was given */
    struct sf_strings positional; /* the caller frees `items` */
};

/* Reads argv[1] onwards. A repeatable flag given here replaces what it held before the call. An
 * error names the flag, and the nearest one if it is unknown. */
sf_status sf_flags_parse(const struct sf_flag_group *groups, int argc, char **argv,
                         struct sf_arguments *arguments, struct sf_error *err);
/* Frees the arrays of repeatable flags. */
void sf_flags_free(const struct sf_flag_group *groups);

/* The flags' part of --help. */
void sf_flags_help(const struct sf_flag_group *groups, struct sf_buf *out);
/* As in "-n, --namespace NS". */
void sf_flag_add_synopsis(struct sf_buf *out, const struct sf_flag *flag);
/* Its help, as a sentence. */
void sf_flag_add_meaning(struct sf_buf *out, const struct sf_flag *flag);
void sf_flag_add_choices(struct sf_buf *out, const struct sf_flag *flag, const char *separator);

#endif
