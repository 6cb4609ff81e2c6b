#include "text/document.h"

#include <assert.h>

#include "text/json.h"

static void begin_value(struct document *document, const char *key)
{
    if (document->needs_comma)
        buf_add_string(document->out, ", ");
    document->needs_comma = true;
    if (key) {
        json_add_string(document->out, key);
        buf_add_string(document->out, ": ");
    }
}

static void open_value(struct document *document, const char *key, const char pair[2])
{
    assert(document->depth < DOCUMENT_DEPTH);
    begin_value(document, key);
    buf_add_char(document->out, pair[0]);
    document->closers[document->depth++] = pair[1];
    document->needs_comma = false;
}

void document_open_object(struct document *document, const char *key)
{
    open_value(document, key, "{}");
}

void document_open_array(struct document *document, const char *key)
{
    open_value(document, key, "[]");
}

void document_open_string(struct document *document, const char *key)
{
    open_value(document, key, "\"\"");
}

void document_close(struct document *document)
{
    buf_add_char(document->out, document->closers[--document->depth]);
    document->needs_comma = true;
    if (!document->depth)
        buf_add_char(document->out, '\n');
}

void document_close_to(struct document *document, unsigned depth)
{
    while (document->depth > depth)
        document_close(document);
}

void document_string(struct document *document, const char *key, const char *value)
{
    begin_value(document, key);
    json_add_string(document->out, value);
}

void document_number(struct document *document, const char *key, uint64_t value)
{
    begin_value(document, key);
    buf_add_number(document->out, value);
}

void document_bool(struct document *document, const char *key, bool value)
{
    begin_value(document, key);
    buf_add_string(document->out, value ? "true" : "false");
}
