# runcheck is never sanitized, since a sanitizer's runtime replaces the same functions of libc as
# `vramctl run` does. It is linked to the mock of libcuda, whose soname is that of the real one.

RUNCHECK := $(BUILD)/test/tools/runcheck
RUNCHECK_OBJECTS := $(call objects,test/mount/run/runcheck)

$(RUNCHECK_OBJECTS): SANITIZER_FLAGS :=

$(RUNCHECK): $(RUNCHECK_OBJECTS) $(BUILD)/test/tools/mock/libcuda.so.1
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $^ -ldl

test-programs: $(RUNCHECK)
