#include "format/zip_fields.h"

#include <errno.h>
#include <string.h>
#include <time.h>
#include <zlib.h>

#include "base/le.h"

#define EXTRA_ZIP64 0x0001
#define EXTRA_PKWARE_UNIX 0x000d
#define EXTRA_TIMES 0x5455
#define EXTRA_OLD_UNIX 0x5855
#define EXTRA_UNICODE_PATH 0x7075
#define EXTRA_ASI_UNIX 0x756e

#define INT32_LAST_YEAR 2038

#define DOS_READ_ONLY 0x01
#define DOS_LABEL 0x08
#define DOS_DIRECTORY 0x10

/* The codes for the system that made an entry: Info-ZIP's numbers, and PKWARE's for macOS. */
enum {
    FAT = 0,
    AMIGA = 1,
    VMS = 2,
    UNIX = 3,
    ATARI = 5,
    HPFS = 6,
    NTFS = 11,
    QDOS = 12,
    ACORN = 13,
    BEOS = 16,
    TANDEM = 17,
    THEOS = 18,
    MACOS = 19,
    ATHEOS = 30
};

static bool has_symlinks(unsigned system)
{
    return system == UNIX || system == MACOS || system == VMS || system == ATARI ||
           system == BEOS || system == ATHEOS;
}

static bool has_unix_modes(unsigned system)
{
    return has_symlinks(system) || system == QDOS || system == ACORN || system == TANDEM ||
           system == THEOS;
}

/*
 * Returns the extra field with that ID, or an empty one. Some programs pad the fields, so bytes
 * that do not parse just end the search.
 */
static struct zip_extra find(struct zip_extra extras, unsigned id)
{
    while (extras.size >= 4) {
        struct zip_extra field = {extras.data + 4, le_get(extras.data + 2, 2)};
        if (field.size > extras.size - 4)
            break;
        if (le_get(extras.data, 2) == id)
            return field;
        extras = (struct zip_extra){field.data + field.size, extras.size - 4 - field.size};
    }
    return (struct zip_extra){0};
}

static time_t from_dos_time(uint64_t stamp)
{
    int time = (int)(stamp & 0xffff), date = (int)(stamp >> 16);
    struct tm local = {.tm_year = (date >> 9) + 80,
                       .tm_mon = (int)sub_or_zero(date >> 5 & 15, 1),
                       .tm_mday = date & 31,
                       .tm_hour = time >> 11,
                       .tm_min = time >> 5 & 63,
                       .tm_sec = (time & 31) * 2,
                       .tm_isdst = -1};
    return mktime(&local);
}

/*
 * zip stores a time before 1970 as a negative number, which must not be taken for one after 2038.
 */
static void read_time(const uint8_t *place, unsigned dos_year, struct timespec *time)
{
    uint64_t seconds = le_get(place, 4);
    if (seconds <= INT32_MAX || dos_year >= INT32_LAST_YEAR)
        *time = (struct timespec){.tv_sec = (time_t)seconds};
}

void zip_fields_read_times(const uint8_t *header, struct member *member)
{
    struct zip_extra extras = {header + ZIP_LOCAL_BYTES + le_get(header + 26, 2),
                               le_get(header + 28, 2)};
    unsigned dos_year = 1980 + (header[13] >> 1);
    struct zip_extra field = find(extras, EXTRA_TIMES);
    if (field.size >= 5 && *field.data & 1) {
        read_time(field.data + 1, dos_year, &member->mtime);
        if (field.size >= 9 && *field.data & 2)
            read_time(field.data + 5, dos_year, &member->atime);
    } else if ((field = find(extras, EXTRA_OLD_UNIX)).size >= 8 ||
               (field = find(extras, EXTRA_PKWARE_UNIX)).size >= 8) {
        read_time(field.data, dos_year, &member->atime);
        read_time(field.data + 4, dos_year, &member->mtime);
    }
    if (member->mtime.tv_nsec == UTIME_OMIT)
        member->mtime = (struct timespec){.tv_sec = from_dos_time(le_get(header + 10, 4))};
}

static bool read_zip64(struct zip_extra field, struct zip_entry *entry, struct member *member)
{
    uint64_t *wide[] = {&member->size, &entry->compressed_bytes, &entry->offset};
    for (size_t i = 0, used = 0; field.size && i < ARRAY_LEN(wide); i++) {
        if (*wide[i] != UINT32_MAX)
            continue;
        if (used + 8 > field.size)
            return false;
        *wide[i] = le_get(field.data + used, 8);
        used += 8;
    }
    return true;
}

/*
 * The field holds a checksum of the plain name. If that is wrong, a program that does not know the
 * field has changed the name since, and the field is ignored.
 */
static void read_unicode_path(struct zip_extra field, struct buf *name)
{
    if (field.size <= 5 || *field.data != 1 ||
        le_get(field.data + 1, 4) != crc32(0, (const Bytef *)buf_string(name), (uInt)name->length))
        return;
    buf_truncate(name, 0);
    buf_add(name, field.data + 5, field.size - 5);
}

int zip_fields_read(struct zip_extra extras, struct zip_entry *entry, struct member *member)
{
    struct zip_extra asi = find(extras, EXTRA_ASI_UNIX);
    entry->from_unix = has_unix_modes(entry->system);
    if (entry->from_unix && !(entry->attributes >> 16) && asi.size >= 6)
        entry->attributes |= (uint32_t)le_get(asi.data + 4, 2) << 16;
    read_unicode_path(find(extras, EXTRA_UNICODE_PATH), &member->name);
    if (member->name.failed)
        return -ENOMEM;
    if (strlen(buf_string(&member->name)) != member->name.length ||
        !read_zip64(find(extras, EXTRA_ZIP64), entry, member))
        return -ENODATA;
    zip_fields_set_mode(entry, member);
    return 0;
}

/*
 * The stored file type is used only for a symlink. When zip reads its standard input, it stores the
 * type of that, be it a socket or a terminal, along with the data.
 */
void zip_fields_set_mode(const struct zip_entry *entry, struct member *member)
{
    const struct buf *name = &member->name;
    bool directory = name->length && name->data[name->length - 1] == '/';
    mode_t stored = entry->attributes >> 16, rights = S_IROTH;
    if (entry->system == AMIGA)
        rights = stored >> 1 & S_IRWXO;
    else
        rights |= (entry->attributes & DOS_READ_ONLY ? 0 : S_IWOTH) |
                  (directory || entry->attributes & DOS_DIRECTORY ? S_IXOTH : 0);
    /* PKZIP for Unix says FAT, and adds a mode that agrees with the DOS attributes. */
    bool pkzip = entry->system == FAT && (stored & S_IRWXU) == rights << 6;
    bool symlink = S_ISLNK(stored) && member->size && (pkzip || has_symlinks(entry->system));
    member->has_mode = pkzip || (entry->from_unix && stored);
    member->mode = member->has_mode ? stored & ALLPERMS : rights * 0111;
    member->mode |= directory ? S_IFDIR : symlink ? S_IFLNK : S_IFREG;
}

bool zip_fields_says_directory(const struct zip_entry *entry)
{
    return entry->attributes & DOS_DIRECTORY ||
           (entry->from_unix && S_ISDIR(entry->attributes >> 16));
}

bool zip_fields_is_label(const struct zip_entry *entry)
{
    unsigned system = entry->system;
    return entry->attributes & DOS_LABEL &&
           (system == FAT || system == HPFS || system == NTFS || system == ATARI);
}
