/* genlog SIZE [SEED]: prints exactly SIZE bytes of web log, the same on every run. */
#include "tool.h"

#define LINE_LIMIT 256
#define START_OF_DAY "2025-01-01T"

static const char *const methods[] = {"GET", "GET", "GET", "GET", "GET", "POST", "PUT", "DELETE"};
static const char *const paths[] = {
    "/api/users/", "/api/orders/", "/api/v2/search?q=", "/static/js/chunk-",
    "/img/thumb/", "/products/",   "/cart/items/",      "/health?probe=",
};
static const char *const agents[] = {
    "Mozilla/5.0 (X11; Linux x86_64)",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_4)",
    "curl/8.5.0",
    "okhttp/4.12.0",
};

static char *put_text(char *at, const char *text)
{
    return mempcpy(at, text, strlen(text));
}

/* printf would take most of the running time. */
static char *put_number(char *at, uint64_t value, unsigned width, char after)
{
    char digits[20];
    unsigned count = 0;
    do {
        digits[count++] = (char)('0' + value % 10);
        value /= 10;
    } while (value || count < width);
    while (count)
        *at++ = digits[--count];
    *at++ = after;
    return at;
}

static const char *outcome(uint64_t per_mille)
{
    if (per_mille < 1)
        return "status=504 error=\"upstream timeout\" ";
    if (per_mille < 10)
        return "status=500 ";
    if (per_mille < 50)
        return "status=404 ";
    return per_mille < 150 ? "status=304 " : "status=200 ";
}

static char *put_line(char *at, uint64_t milliseconds, uint64_t *state)
{
    uint64_t who = random_next(state), what = random_next(state);
    at = put_text(at, START_OF_DAY);
    at = put_number(at, milliseconds / 3600000 % 24, 2, ':');
    at = put_number(at, milliseconds / 60000 % 60, 2, ':');
    at = put_number(at, milliseconds / 1000 % 60, 2, '.');
    at = put_number(at, milliseconds % 1000, 3, 'Z');
    at = put_text(at, " 10.");
    at = put_number(at, who & 0xff, 1, '.');
    at = put_number(at, who >> 8 & 0xff, 1, '.');
    at = put_number(at, who >> 16 & 0xff, 1, ' ');
    at = put_text(at, methods[(who >> 24) % ARRAY_LEN(methods)]);
    *at++ = ' ';
    at = put_text(at, paths[(who >> 28) % ARRAY_LEN(paths)]);
    at = put_number(at, (who >> 32) % 100000, 1, ' ');
    at = put_text(at, outcome((what >> 32) % 1000));
    at = put_number(put_text(at, "bytes="), what & 0xffff, 1, ' ');
    at = put_number(put_text(at, "ms="), what >> 16 & 0x1ff, 1, ' ');
    at = put_text(at, agents[(what >> 28) % ARRAY_LEN(agents)]);
    *at++ = '\n';
    return at;
}

int main(int argc, char **argv)
{
    static char block[MIB + LINE_LIMIT];
    if (argc < 2 || argc > 3)
        errx(2, "usage: genlog SIZE [SEED]");
    uint64_t state = argc > 2 ? parse_size(argv[2]) : 1, line = 0;
    char *end = block;
    setvbuf(stdout, NULL, _IONBF, 0);
    for (size_t left = parse_size(argv[1]); left;) {
        size_t length = smaller(left, MIB);
        while (end < block + length)
            end = put_line(end, line++, &state);
        left -= length;
        if (!left)
            block[length - 1] = '\n';
        if (fwrite(block, 1, length, stdout) != length)
            err(1, "write");
        end -= length;
        memmove(block, block + length, (size_t)(end - block));
    }
    return 0;
}
