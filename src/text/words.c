#include "text/words.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "text/utf8.h"

struct splitter {
    struct buf *words;
    char quote; /* the one that is open, or 0 */
    bool escaped;
    bool in_word;
};

static void take_escaped(struct splitter *splitter, char byte)
{
    if (splitter->quote && !strchr("\"\\$`", byte))
        buf_add_char(splitter->words, '\\');
    buf_add_char(splitter->words, byte);
    splitter->escaped = false;
}

static void take(struct splitter *splitter, char byte)
{
    bool separates = !splitter->quote && !splitter->escaped && strchr(" \t\r", byte);
    if (separates) {
        if (splitter->in_word)
            buf_add_char(splitter->words, '\0');
    } else if (splitter->escaped) {
        take_escaped(splitter, byte);
    } else if (byte == '\\' && splitter->quote != '\'') {
        splitter->escaped = true;
    } else if (byte == splitter->quote) {
        splitter->quote = 0;
    } else if (!splitter->quote && (byte == '\'' || byte == '"')) {
        splitter->quote = byte;
    } else {
        buf_add_char(splitter->words, byte);
    }
    splitter->in_word = !separates;
}

int words_split(const char *line, size_t length, struct buf *words, struct error *error)
{
    if (memchr(line, '\0', length))
        return error_set(error, -EINVAL, "the line holds a NUL byte; write it as UTF-8 text");
    struct splitter splitter = {.words = words};
    for (size_t at = utf8_bom_length(line, length); at < length; at++)
        take(&splitter, line[at]);
    if (splitter.in_word)
        buf_add_char(words, '\0');
    if (words->failed)
        return error_no_memory(error);
    if (splitter.quote || splitter.escaped)
        return WORDS_IN_QUOTE;
    return splitter.in_word ? WORDS_IN_WORD : WORDS_AFTER_WORD;
}

void words_add(struct buf *words, const char *word)
{
    buf_add(words, word, strlen(word) + 1);
}

char **words_to_arguments(const struct buf *words)
{
    struct buf list = {.failed = words->failed};
    for (size_t at = 0; at < words->length; at += strlen(words->data + at) + 1)
        buf_add(&list, &(char *){words->data + at}, sizeof(char *));
    if (!buf_add(&list, &(char *){NULL}, sizeof(char *)))
        buf_free(&list);
    return BUF_ITEMS(&list, char *);
}
