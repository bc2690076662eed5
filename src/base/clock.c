#include "base/clock.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

enum {
    US_PER_SECOND = 1000000
};

static int64_t read_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * US_PER_SECOND + now.tv_nsec / 1000;
}

int64_t sf_now_us(void)
{
    return read_us(CLOCK_BOOTTIME);
}

int64_t sf_now_ms(void)
{
    return sf_now_us() / 1000;
}

int64_t sf_wall_us(void)
{
    return read_us(CLOCK_REALTIME);
}

static struct sf_timestamp timestamp_with(int64_t wall_us, const char *ending)
{
    struct sf_timestamp out;
    struct tm utc;
    time_t seconds = (time_t)(wall_us / US_PER_SECOND);
    size_t length = strftime(out.text, sizeof out.text, "%FT%T", gmtime_r(&seconds, &utc));
    snprintf(out.text + length, sizeof out.text - length, "%s", ending);
    return out;
}

struct sf_timestamp sf_timestamp(int64_t wall_us)
{
    return timestamp_with(wall_us, "Z");
}

struct sf_timestamp sf_micro_timestamp(int64_t wall_us)
{
    char fraction[12];
    snprintf(fraction, sizeof fraction, ".%06dZ", (int)(wall_us % US_PER_SECOND));
    return timestamp_with(wall_us, fraction);
}

bool sf_timestamp_parse(const char *text, int64_t *wall_us)
{
    struct tm time = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &time);
    if (!rest)
        return false;
    int64_t fraction_us = 0;
    if (*rest == '.') {
        rest++;
        for (int64_t scale = US_PER_SECOND / 10; isdigit((unsigned char)*rest); scale /= 10)
            fraction_us += (*rest++ - '0') * scale;
    }
    rest = strptime(rest, "%z", &time);
    if (!rest || *rest)
        return false;
    int64_t offset_seconds = time.tm_gmtoff;
    *wall_us = ((int64_t)timegm(&time) - offset_seconds) * US_PER_SECOND + fraction_us;
    return true;
}

uint64_t sf_random(void)
{
    uint64_t number;
    if (getentropy(&number, sizeof number) != 0)
        abort();
    return number;
}

int64_t sf_jitter_ms(int64_t duration_ms, double fraction)
{
    uint64_t spread_ms = (uint64_t)((double)duration_ms * fraction);
    return duration_ms + (int64_t)(sf_random() % (spread_ms + 1));
}
