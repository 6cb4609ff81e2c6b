#include "cmd/vramctl/environment.h"

#include <langinfo.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "text/words.h"
#include "tools/grep/options.h"

static void add_option(struct buf *words, const char *option, const char *value)
{
    if (!value)
        return;
    buf_add_string(words, option);
    words_add(words, value);
}

/* As in GNU grep, the locale stays C unless that of every category is installed. */
static void add_locale(struct buf *words)
{
    if (!setlocale(LC_ALL, ""))
        return;
    bool utf8 = !strcmp(nl_langinfo(CODESET), "UTF-8");
    add_option(words, "--locale=", utf8 ? "C.UTF-8" : setlocale(LC_CTYPE, NULL));
    setlocale(LC_ALL, "C");
}

void environment_add_options(const struct operation *operation, struct buf *words)
{
    if (operation != &operation_grep)
        return;
    add_locale(words);
    const char *terminal = getenv("TERM");
    if (terminal && strcmp(terminal, "dumb") != 0 && isatty(STDOUT_FILENO))
        words_add(words, "--tty");
    if (isatty(STDERR_FILENO))
        words_add(words, "--stderr-tty");
    add_option(words, "--palette=", getenv("GREP_COLORS"));
    add_option(words, "--palette-match=", getenv("GREP_COLOR"));
}
