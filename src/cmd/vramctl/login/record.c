#include "cmd/vramctl/login/record.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/newfile.h"
#include "text/text_file.h"
#include "text/words.h"

#define MAX_RECORD_BYTES (64 * KIB)
#define HASH_SUFFIX_BYTES sizeof "-0123456789abcdef"

static uint64_t fnv1a(const char *text)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    return hash;
}

struct login_instance login_instance_of(const char *mount)
{
    struct login_instance instance = {"-"};
    size_t length = 0, room = sizeof instance.text - HASH_SUFFIX_BYTES - sizeof "\\x00";
    const char *at = mount + 1;
    for (; *at && length < room; at++) {
        unsigned char byte = (unsigned char)*at;
        bool plain =
            (byte < 0x80 && isalnum(byte)) || strchr(":_/", byte) || (byte == '.' && length);
        length += (size_t)snprintf(instance.text + length, sizeof "\\x00", plain ? "%c" : "\\x%02x",
                                   byte == '/' ? '-' : byte);
    }
    if (*at)
        snprintf(instance.text + length, HASH_SUFFIX_BYTES, "-%016" PRIx64, fnv1a(mount));
    return instance;
}

/* XDG_CONFIG_HOME has no say: a shell and the user manager often disagree on it. */
static int path_of(const char *instance, char path[PATH_MAX], struct error *error)
{
    const char *home = getenv("HOME");
    if (!home || *home != '/') {
        const struct passwd *user = getpwuid(geteuid());
        home = user ? user->pw_dir : NULL;
    }
    if (!home || snprintf(path, PATH_MAX, "%s/.config/vramfs/%s.args", home, instance) >= PATH_MAX)
        return error_set(error, -EINVAL, "cannot find your home folder: set HOME");
    return 0;
}

static int explain(const char *action, const char *path, struct error *error)
{
    int cause = errno;
    return error_set(error, -cause, "cannot %s %.400s: %s", action, path, strerror(cause));
}

bool login_record_exists(const char *mount)
{
    char path[PATH_MAX];
    struct error ignored;
    return !path_of(login_instance_of(mount).text, path, &ignored) && !access(path, F_OK);
}

static int split(const char *path, const char *text, size_t length, struct buf *words,
                 struct error *error)
{
    if (length > MAX_RECORD_BYTES || text_is_utf16(text, length))
        return error_set(error, -EINVAL, "%.400s is %s", path,
                         length > MAX_RECORD_BYTES ? "too large" : "UTF-16: " TEXT_UTF16_ADVICE);
    while (length && text[length - 1] == '\n')
        length--;
    struct error reason = {"a quote is not closed"};
    int end = words_split(text, length, words, &reason);
    if (end < 0 || end == WORDS_IN_QUOTE)
        return error_set(error, -EINVAL, "%.400s: %.200s", path, reason.text);
    return words->length ? 0 : error_set(error, -EINVAL, "%.400s is empty", path);
}

int login_record_read(const char *instance, struct buf *words, struct error *error)
{
    char path[PATH_MAX], text[MAX_RECORD_BYTES + 1];
    int status = path_of(instance, path, error);
    if (status)
        return status;
    FILE *file = fopen(path, "re");
    if (!file)
        return explain("read", path, error);
    size_t length = fread(text, 1, sizeof text, file);
    status = ferror(file) ? explain("read", path, error) : split(path, text, length, words, error);
    fclose(file);
    return status;
}

void login_records_list(struct buf *mounts)
{
    char folder[PATH_MAX];
    struct error ignored;
    DIR *dir = NULL;
    if (!path_of("", folder, &ignored)) {
        *strrchr(folder, '/') = '\0';
        dir = opendir(folder);
    }
    for (struct dirent *entry; dir && (entry = readdir(dir));) {
        char *ending = strrchr(entry->d_name, '.');
        if (!ending || strcmp(ending, ".args") != 0)
            continue;
        struct buf words = {0};
        *ending = '\0';
        if (!login_record_read(entry->d_name, &words, &ignored) && *buf_string(&words) == '/')
            words_add(mounts, words.data);
        buf_free(&words);
    }
    if (dir)
        closedir(dir);
}

static void join(const struct buf *words, struct buf *text)
{
    for (size_t at = 0; at < words->length; at++) {
        if (!at || !words->data[at - 1])
            buf_add_string(text, at ? " '" : "'");
        if (words->data[at] == '\'')
            buf_add_string(text, "'\\''");
        else
            buf_add(text, words->data[at] ? &words->data[at] : "'", 1);
    }
    buf_add_char(text, '\n');
}

/* Makes ~/.config and the folder in it. Any failure shows when the file is opened. */
static void make_folders(char *path)
{
    char *inner = strrchr(path, '/');
    *inner = '\0';
    char *outer = strrchr(path, '/');
    *outer = '\0';
    mkdir(path, S_IRWXU);
    *outer = '/';
    mkdir(path, S_IRWXU);
    *inner = '/';
}

static int replace(char *path, const struct buf *text, struct error *error)
{
    struct newfile file;
    make_folders(path);
    int status = newfile_open(&file, path, S_IRUSR | S_IWUSR, error);
    if (!status)
        status = newfile_write(&file, text->data, text->length, error);
    if (!status)
        status = newfile_commit(&file, error);
    newfile_close(&file);
    return status;
}

int login_record_write(const char *instance, const struct buf *words, struct error *error)
{
    char path[PATH_MAX];
    struct buf text = {0};
    join(words, &text);
    int status = text.failed ? error_no_memory(error) : path_of(instance, path, error);
    if (!status)
        status = replace(path, &text, error);
    buf_free(&text);
    return status;
}

int login_record_remove(const char *instance, struct error *error)
{
    char path[PATH_MAX];
    int status = path_of(instance, path, error);
    return !status && unlink(path) ? explain("remove", path, error) : status;
}
