/* dircheck: checks that a listing of the current, empty directory is stable while it changes. */
#include <dirent.h>

#include "tool.h"

/* Far more than one getdents call returns. */
#define COUNT 3000

struct name {
    char text[64];
};

static struct name name_of(char kind, size_t number)
{
    struct name name;
    snprintf(name.text, sizeof name.text, "%c%zu-padded-to-fill-the-buffer-sooner", kind, number);
    return name;
}

static void create(char kind, size_t number)
{
    MUST(mknod(name_of(kind, number).text, S_IFREG | 0666, 0));
}

static struct dirent *next_entry(DIR *dir)
{
    errno = 0;
    struct dirent *entry = readdir(dir);
    EXPECT(entry || !errno);
    return entry;
}

/* Entries that stay ('k') appear once, while others go ('g') and come ('n'). */
static void check_changes(DIR *dir)
{
    static unsigned seen[COUNT];
    size_t changes = 0, dots = 0;
    for (const struct dirent *entry; (entry = next_entry(dir));) {
        struct stat st;
        dots += entry->d_name[0] == '.';
        if (entry->d_name[0] == 'k') {
            seen[strtoul(entry->d_name + 1, NULL, 10) % COUNT]++;
            MUST(stat(entry->d_name, &st));
            EXPECT(entry->d_type == DT_REG && entry->d_ino == st.st_ino);
        }
        if (changes < COUNT) {
            MUST(unlink(name_of('g', changes * 7 % COUNT).text));
            create('n', changes++);
        }
    }
    EXPECT(dots == 2);
    for (size_t i = 0; i < COUNT; i++)
        EXPECT(seen[i] == 1);
}

static void check_positions_rise(DIR *dir)
{
    rewinddir(dir);
    for (long last = telldir(dir); next_entry(dir); last = telldir(dir))
        EXPECT(last < telldir(dir) && telldir(dir) <= INT32_MAX);
}

/* A position stays good when entries before it are removed. */
static void check_seek(DIR *dir)
{
    rewinddir(dir);
    for (size_t i = 0; i < COUNT / 2; i++) {
        const struct dirent *entry = next_entry(dir);
        if (entry->d_name[0] != '.')
            MUST(unlink(entry->d_name));
    }
    long position = telldir(dir);
    ino_t wanted = next_entry(dir)->d_ino;
    while (next_entry(dir))
        continue;
    seekdir(dir, position);
    EXPECT(next_entry(dir)->d_ino == wanted);
}

/* Removing each entry as it is listed misses none. */
static void check_removal(DIR *dir)
{
    rewinddir(dir);
    for (const struct dirent *entry; (entry = next_entry(dir));)
        if (entry->d_name[0] != '.')
            MUST(unlink(entry->d_name));
    rewinddir(dir);
    for (const struct dirent *entry; (entry = next_entry(dir));)
        EXPECT(entry->d_name[0] == '.');
}

int main(void)
{
    for (size_t i = 0; i < COUNT; i++) {
        create('k', i);
        create('g', i);
    }
    DIR *dir = opendir(".");
    if (!dir)
        err(1, "opendir");
    check_changes(dir);
    check_positions_rise(dir);
    check_seek(dir);
    check_removal(dir);
    MUST(closedir(dir));
    return 0;
}
