/* The syntax of encode and decode. */
#include <errno.h>
#include <string.h>
#include <strings.h>

#include "base/size.h"
#include "tools/codec/options.h"

static const char *const names[] = {"base64", "hex"};

static const struct option_spec encode_options[] = {
    {'w', "wrap", "COLS", "end a line after COLS characters; the default, 0, makes no lines"},
    COMMON_OPTIONS,
};

static const struct option_spec decode_options[] = {
    {'w', "wrap", "COLS", NULL}, /* accepted, as by base64 -d */
    COMMON_OPTIONS,
};

static const struct json_key json_keys[] = {
    {.key = "codec"},
    {.key = "input"},
    {.key = "output"},
    {0},
};

const char *codec_name(enum codec codec)
{
    return names[codec];
}

static int apply(struct request *request, int key, const char *value, struct error *error)
{
    (void)key;
    if (!number_parse(value, 10, INT64_MAX, &codec_options(request)->columns))
        return error_set(error, -EINVAL, "invalid wrap size '%.99s'; give a whole number from 0 on",
                         value);
    return 0;
}

static int choose_codec(struct codec_options *options, const char *name, struct error *error)
{
    for (options->codec = 0; options->codec < ARRAY_LEN(names); options->codec++)
        if (!strcasecmp(name, names[options->codec]))
            return 0;
    return error_set(error, -EINVAL, "unknown codec '%.99s'; choose from: base64 hex", name);
}

static int finish(struct request *request, struct error *error)
{
    if (request->path_count != 3)
        return error_set(error, -EINVAL, "it takes a codec and two paths; the form is: %s %s",
                         request->operation->name, request->operation->synopsis);
    const char **operands = request->paths;
    request->paths = operands + 1;
    request->path_count = 1;
    request->output = operands[2];
    return choose_codec(codec_options(request), operands[0], error);
}

const struct operation operation_encode = {
    .name = "encode",
    .json_name = "encode",
    .json_direction = true,
    .json_keys = json_keys,
    .synopsis = "[-w COLS] base64|hex IN OUT",
    .summary = "write a file as text, as base64 -w0 and basenc --base16 -w0 do",
    .options = encode_options,
    .command_file = true,
    .single_path = true,
    .failure_status = 1,
    .options_bytes = sizeof(struct codec_options),
    .apply = apply,
    .finish = finish,
};

const struct operation operation_decode = {
    .name = "decode",
    .json_name = "encode",
    .json_direction = true,
    .json_keys = json_keys,
    .synopsis = "base64|hex IN OUT",
    .summary = "turn such text, wrapped or not, back into bytes",
    .options = decode_options,
    .command_file = true,
    .single_path = true,
    .failure_status = 1,
    .options_bytes = sizeof(struct codec_options),
    .apply = apply,
    .finish = finish,
};
