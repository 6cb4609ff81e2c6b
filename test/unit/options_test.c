/* Sizes, the daemon's command line, and the choice of a device. */
#include <errno.h>
#include <string.h>

#include "config/options.h"
#include "fixture.h"
#include "os/numa.h"

static void sizes_as_people_type_them(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {
        {"4096", 4096},       {"1k", KIB},      {"4G", 4 * GIB},      {"4gib", 4 * GIB},
        {"4GB", 4000000000},  {"2mB", 2000000}, {"1.5G", 1536 * MIB}, {".5T", 512 * GIB},
        {"512 M", 512 * MIB}, {"0.001K", 2},    {"50%", 40 * GIB},    {"12.5%", 10 * GIB},
        {"100%", 80 * GIB},   {"10B", 10},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct size_spec size;
        struct error error;
        assert_int_equal(size_spec_parse(cases[i].text, &size, &error), 0);
        assert_int_equal(size_spec_resolve(size, 80 * GIB), cases[i].bytes);
    }
    assert_string_equal(size_format(1536 * MIB).text, "1.5G");
    assert_string_equal(size_format(GIB - 1).text, "1023.9M");
    assert_string_equal(size_format(100).text, "100");
}

static void durations_as_people_type_them(void **state)
{
    (void)state;
    const struct {
        const char *text;
        uint64_t milliseconds; /* 0 if it is refused */
    } cases[] = {{"30", 30000},   {"30s", 30000},   {"1.5M", 90000}, {"10 min", 600000},
                 {"2h", 7200000}, {"1d", 86400000}, {"250ms", 250},  {"0s", 0},
                 {"-1s", 0},      {"", 0},          {"1h30m", 0},    {"99999999999999999999d", 0}};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        uint64_t time = 0;
        struct error error;
        assert_int_equal(duration_parse(cases[i].text, &time, &error),
                         cases[i].milliseconds ? 0 : -EINVAL);
        assert_int_equal(time, cases[i].milliseconds * 1000000);
    }
}

static void bad_sizes_are_quoted_back(void **state)
{
    (void)state;
    static const char *const cases[] = {"",
                                        "G",
                                        "0",
                                        "0G",
                                        "-1G",
                                        "4X",
                                        "4GG",
                                        "1.5",
                                        "1,5G",
                                        "4.G",
                                        "101%",
                                        "0%",
                                        "1e9",
                                        "0x10",
                                        "4Gi",
                                        "99999999999999999999999",
                                        "18446744073709551617K"};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct size_spec size;
        struct error error;
        assert_true(size_spec_parse(cases[i], &size, &error) < 0);
        assert_non_null(strstr(error.text, cases[i]));
    }
}

static int parse(const char *line, struct options *options, struct error *error)
{
    static char copy[256];
    char *argv[16] = {"vramfs"}, *rest;
    int argc = 1;
    snprintf(copy, sizeof copy, "%s", line);
    for (char *word = strtok_r(copy, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        argv[argc++] = word;
    return options_parse(argc, argv, options, error);
}

static void options_in_any_order_and_form(void **state)
{
    (void)state;
    struct options options;
    struct error error;
    assert_int_equal(parse("/mnt 4G -f -d 1 --cache=NONE", &options, &error), 0);
    assert_string_equal(options.mountpoint, "/mnt");
    assert_string_equal(options.device, "1");
    assert_true(options.foreground && options.fit && options.cache == CACHE_NONE);

    assert_int_equal(
        parse("-o size=1G,mode=0750,uid=7,nr_inodes=1k,ro,noexec,exec --foreground -- -dir",
              &options, &error),
        0);
    assert_string_equal(options.mountpoint, "-dir");
    assert_int_equal(options.size.bytes, GIB);
    assert_int_equal(options.fs.root_mode, 0750);
    assert_int_equal(options.fs.root_uid, 7);
    assert_int_equal(options.fs.max_inodes, 1024);
    assert_true(options.fs.read_only && !options.no_exec && options.foreground && !options.fit);
}

static void bad_options_name_themselves(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "mount point and a size"},
        {"/mnt", "mount point and a size"},
        {"/mnt 1G 2G", "'2G'"},
        {"/mnt -1G", "bad size '-1G'"},
        {"/mnt '1G\r'", "are the line ends CRLF?"},
        {"/mnt 1G --bogus", "'--bogus': give --device, --foreground"},
        {"/mnt 1G -d", "'-d' needs a value"},
        {"/mnt 1G --cache some", "auto, none or full"},
        {"/mnt 1G -o bogus", "'bogus': give size=, device="},
        {"/mnt 1G -o Compress", "compress, dedup"},
        {"/mnt 1G -o =1", "unknown mount option"},
        {"/mnt 1G -o mode=888", "'888'"},
        {"/mnt 1G -o mode", "mode=OCTAL"},
        {"/mnt 1G -o uid=4294967296", "'4294967296'"},
        {"/mnt 1G -o ro=1", "takes no value"},
        {"/mnt 1G -o slab_size=1K", "64K or more"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct options options;
        struct error error;
        assert_true(parse(cases[i][0], &options, &error) < 0);
        if (!strstr(error.text, cases[i][1]))
            fail_msg("'%s' gave: %s", cases[i][0], error.text);
    }
}

static void the_largest_discrete_gpu_is_the_default(void **state)
{
    (void)state;
    static const struct device_info list[] = {
        {.name = "Intel Iris", .gpu = true, .memory = 32 * GIB},
        {.name = "Radeon RX 6600", .gpu = true, .discrete = true, .memory = 8 * GIB},
        {.name = "GeForce RTX 4090", .gpu = true, .discrete = true, .memory = 24 * GIB},
        {.name = "pthread", .memory = 64 * GIB},
    };
    struct error error;
    assert_int_equal(device_select(list, 4, NULL, &error), 2);
    assert_int_equal(device_select(list, 4, "GPU", &error), 2);
    assert_int_equal(device_select(list, 4, "cpu", &error), 3);
    assert_int_equal(device_select(list, 4, "0", &error), 0);
    assert_int_equal(device_select(list, 4, "radeon", &error), 1);
    assert_int_equal(device_select(list, 4, "6600", &error), 1);
    assert_int_equal(device_select(list, 4, "4", &error), -ENODEV);
    assert_int_equal(device_select(list, 4, "voodoo", &error), -ENODEV);
    assert_int_equal(device_select(list + 3, 1, NULL, &error), 0);
    assert_int_equal(device_select(list + 3, 1, "gpu", &error), -ENODEV);
}

static void cpu_lists_as_sysfs_gives_them(void **state)
{
    (void)state;
    cpu_set_t cpus;
    assert_true(numa_parse_cpus("0-3,8,64-65\n", &cpus));
    assert_int_equal(CPU_COUNT(&cpus), 7);
    assert_true(CPU_ISSET(3, &cpus) && !CPU_ISSET(4, &cpus) && CPU_ISSET(65, &cpus));
    static const char *const bad[] = {"", "\n", "3-1", "0-", "1,", "0-99999", "a"};
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        assert_false(numa_parse_cpus(bad[i], &cpus));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_as_people_type_them),
        cmocka_unit_test(durations_as_people_type_them),
        cmocka_unit_test(bad_sizes_are_quoted_back),
        cmocka_unit_test(options_in_any_order_and_form),
        cmocka_unit_test(bad_options_name_themselves),
        cmocka_unit_test(the_largest_discrete_gpu_is_the_default),
        cmocka_unit_test(cpu_lists_as_sysfs_gives_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
