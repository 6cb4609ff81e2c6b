# make            bin/vramfs, bin/vramctl, their helper programs and the library
# make library    libvramfs alone, in build/release/lib; it needs no other library
# make test       the quick tests, a few of every feature; scripts/test.sh runs everything
# make test-all   all units and mount tests of one build; SANITIZE=address,undefined or =thread checks it
# make bench      measure; BENCH="--help" lists what can be passed
# make lint       format, static analysis and shell checks
# make install    under PREFIX, staged in DESTDIR; also uninstall, and deb for a Debian package
# CC, CFLAGS, CPPFLAGS and LDFLAGS are honoured; WERROR=1 makes warnings fatal.

CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
OBJCOPY ?= objcopy

PREFIX ?= /usr/local
BINDIR = $(PREFIX)/bin
SBINDIR = $(PREFIX)/sbin
LIBDIR = $(PREFIX)/lib
INCLUDEDIR = $(PREFIX)/include
MANDIR = $(PREFIX)/share/man
DOCDIR = $(PREFIX)/share/doc/vramfs
BASHCOMPDIR = $(PREFIX)/share/bash-completion/completions
ZSHCOMPDIR = $(PREFIX)/share/zsh/site-functions
UNITDIR = $(PREFIX)/lib/systemd/system
USERUNITDIR = $(PREFIX)/share/systemd/user
SLEEPDIR = $(PREFIX)/lib/systemd/system-sleep
DATADIR = $(PREFIX)/share
DEBDIR = build
CHART_JS = /usr/share/javascript/chart.js/chart.min.js

comma := ,
ifdef SANITIZE
BUILD := build/$(firstword $(subst $(comma), ,$(SANITIZE)))
BIN := $(BUILD)/bin
SANITIZER_FLAGS := -fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer
else
BUILD := build/release
BIN := bin
endif

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes \
	-Wformat=2 -Wundef -Wvla $(if $(WERROR),-Werror)
LANGUAGE := -std=c11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -Isrc -Icl -Iinclude
FUSE_FLAGS = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags fuse3))
COMPILE = $(CC) $(LANGUAGE) $(OWN_FLAGS) $(WARNINGS) -pthread $(SANITIZER_FLAGS) $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) -pthread $(SANITIZER_FLAGS) $(CFLAGS) $(LDFLAGS)

CORE_LIBS = -lOpenCL $(shell $(PKG_CONFIG) --libs jansson libxxhash liblz4 libzstd zlib libpcre2-8) -ldl
FUSE_LIBS = $(shell $(PKG_CONFIG) --libs fuse3 mount)

objects = $(patsubst %.c,$(BUILD)/%.o,$(wildcard $(addsuffix /*.c,$(1))))
sources = $(patsubst %.c,$(BUILD)/%.o,$(shell find $(1) -name '*.c' | LC_ALL=C sort))

# libvramfs takes only the options of the tools that it runs, and so needs no other library.
CLIENT := $(call objects,src/base src/text src/os src/proto src/lib) \
	$(patsubst %.c,$(BUILD)/%.o,$(wildcard src/tools/grep/options*.c src/tools/hash/options*.c))
LIB := $(BUILD)/lib

# All that is not part of one program. Each program takes from this archive only what it calls.
CORE := $(BUILD)/core.a
DAEMON := $(call objects,src/cmd/vramfs src/cmd/mount) $(CORE)

$(call sources,src): OWN_FLAGS += -fPIC -fvisibility=hidden -ffunction-sections -fdata-sections
$(call sources,src/fuse src/cmd/vramfs): OWN_FLAGS += $(FUSE_FLAGS)

all: $(BIN)/vramfs $(BIN)/vramctl $(BIN)/vramfs-extract $(BIN)/vramfs-zgrep $(BIN)/vramfs-web \
	$(BIN)/mount.vramfs library preload

library: $(LIB)/libvramfs.so $(LIB)/libvramfs.a

$(LIB)/libvramfs.so.0: $(CLIENT)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-soname,$(@F) -Wl,--gc-sections -o $@ $^ -ldl

$(LIB)/libvramfs.so: $(LIB)/libvramfs.so.0
	ln -sf $(<F) $@

# As one object, so that only the public names can clash with a program's own.
$(LIB)/libvramfs.a: $(CLIENT)
	@mkdir -p $(@D)
	$(LD) -r -o $(BUILD)/libvramfs.o $^
	$(OBJCOPY) --localize-hidden $(BUILD)/libvramfs.o
	$(AR) rcs $@ $(BUILD)/libvramfs.o

# What `vramctl run` loads into other programs. It is never sanitized, and always optimised: see
# dlsym() in hook_cuda.c. The two stub libraries hold functions that older libc.so.6 lacks.
PRELOAD := $(BIN)/preload
PRELOAD_FLAGS := -O2 -foptimize-sibling-calls -fPIC -fvisibility=hidden -ffunction-sections \
	-fdata-sections -fno-sanitize=all -include src/preload/old_libc.h
PRELOAD_SOURCES := $(wildcard src/preload/*.c) src/proto/share.c \
	$(patsubst %,src/lib/%.c,connection copy file mapping memory memory_cuda registration report staging transfer) \
	$(patsubst %,src/%.c,base/buf base/log base/size base/sync os/cuda os/local_socket)

preload: $(PRELOAD)/libvramfs-preload.so $(patsubst src/preload/%,$(PRELOAD)/%,$(wildcard src/preload/*.py))

$(PRELOAD)/libvramfs-preload.so: $(PRELOAD_SOURCES:%.c=$(BUILD)/preload/%.o)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -fno-sanitize=all $(LDFLAGS) -shared -Wl,--gc-sections,-Bsymbolic,-z,defs,-z,nodelete \
		-Wl,--version-script=src/preload/exports.map -o $@ $^ -Wl,--no-as-needed -l:libdl.so.2 -l:libpthread.so.0

$(PRELOAD)/%.py: src/preload/%.py
	install -Dm 644 $< $@

$(BUILD)/preload/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(COMPILE) $(PRELOAD_FLAGS) -MMD -MP -c -o $@ $<

$(CORE): $(filter-out $(BUILD)/src/cmd/% $(BUILD)/src/preload/%,$(call sources,src)) $(BUILD)/cl_sources.o
	rm -f $@
	$(AR) qcs $@ $^

$(BIN)/vramfs: $(DAEMON)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(FUSE_LIBS) $(CORE_LIBS)

$(BIN)/mount.vramfs: | $(BIN)/vramfs
	ln -sf vramfs $@

$(BIN)/vramctl: $(call sources,src/cmd/vramctl) $(CORE)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(shell $(PKG_CONFIG) --libs ncursesw) -ldl

$(BIN)/vramfs-extract: $(call objects,src/cmd/extract) $(CORE)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(shell $(PKG_CONFIG) --libs libarchive liblz4 libzstd zlib) -ldl

# ISA-L inflates several times as fast as zlib, but not every architecture has it.
ISAL = $(shell $(PKG_CONFIG) --exists libisal && echo libisal)
$(BUILD)/src/cmd/zgrep/formats.o: OWN_FLAGS += $(if $(ISAL),-DHAVE_ISAL)

$(BIN)/vramfs-zgrep: $(call objects,src/cmd/zgrep) \
		$(patsubst %,$(BUILD)/src/cmd/%.o,extract/decoder vramctl/attachments vramctl/system_grep) $(CORE)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(shell $(PKG_CONFIG) --libs $(ISAL) libxxhash liblz4 liblzma libzstd zlib) -lbz2 -ldl

$(BIN)/vramfs-web: $(call objects,src/cmd/web) $(BUILD)/page_files.o \
		$(patsubst %,$(BUILD)/src/cmd/vramctl/%.o,web listeners output progress) $(CORE)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(shell $(PKG_CONFIG) --libs libmicrohttpd) -ldl

$(BUILD)/page_files.o: $(wildcard src/cmd/web/page/*) $(CHART_JS) scripts/embed-page.sh
	@mkdir -p $(@D)
	scripts/embed-page.sh $(filter-out scripts/%,$^) >$(@:.o=.c)
	$(COMPILE) -c -o $@ $(@:.o=.c)

$(BUILD)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c -o $@ $<

$(BUILD)/cl_sources.o: $(wildcard cl/*/*) scripts/embed.sh
	@mkdir -p $(@D)
	scripts/embed.sh $(filter cl/%,$^) >$(@:.o=.c)
	$(COMPILE) -c -o $@ $(@:.o=.c)

UNITS := $(patsubst %.c,$(BUILD)/%,$(wildcard test/unit/*_test.c))
TOOLS := $(patsubst test/support/%.c,$(BUILD)/test/%,$(wildcard test/support/tools/*.c))
FAULTY := $(BUILD)/test/tools/vramfs-faulty

# The shim that injects faults; see its panel.h. WRAP has the linker divert each function that the
# shim's objects among the prerequisites define as __wrap_NAME.
SHIM := $(BUILD)/test/support/faults
WRAP = $$(nm --defined-only $(filter $(SHIM)/%,$^) | sed -n 's/.* __wrap_/-Wl,--wrap=/p')
$(SHIM)/stall.o: OWN_FLAGS += $(FUSE_FLAGS)

$(UNITS): %: %.o $(BUILD)/test/unit/fixture.o $(SHIM)/panel.o $(SHIM)/opencl.o $(SHIM)/disk.o $(CORE)
	$(LINK) -o $@ $^ $(WRAP) $(CORE_LIBS) -lcmocka

$(BUILD)/test/unit/hash_test: CORE_LIBS += -lcrypto

$(FAULTY): $(call objects,test/support/faults) $(DAEMON)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(WRAP) $(FUSE_LIBS) $(CORE_LIBS)

$(TOOLS): $(BUILD)/test/%: $(BUILD)/test/support/%.o
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ -ldl

$(addprefix $(BUILD)/test/tools/,sharecheck gpumap): $(BUILD)/src/os/cuda.o $(BUILD)/src/base/log.o
$(addprefix $(BUILD)/test/tools/,sharecheck gpumap mixcheck libcopy libsearch): $(LIB)/libvramfs.a

$(BUILD)/bench/manyfiles: %: %.o
	$(LINK) -o $@ $^

include $(wildcard test/*/rules.mk test/mount/*/rules.mk)

test-programs: all $(UNITS) $(TOOLS) $(FAULTY)

test: test-programs
	test/run.sh --quick $(BIN) $(BUILD)

test-all: test-programs
	test/run.sh $(BIN) $(BUILD)

test-rusticl: test-programs
	scripts/test-rusticl.sh $(RELEASE)

bench: all $(TOOLS) $(BUILD)/bench/manyfiles
	PATH="$(abspath $(BIN)):$(abspath $(BUILD))/bench:$(abspath $(BUILD))/test/tools:$$PATH" \
		PYTHONPATH=python VRAMFS_LIBRARY=$(abspath $(LIB))/libvramfs.so.0 \
		python3 -m bench --json build/bench.json $(BENCH)

pass = $(foreach name,$(1),$(name)='$(subst ','\'',$($(name)))')

install: all
install uninstall:
	@$(call pass,BIN LIB DESTDIR PREFIX BINDIR SBINDIR LIBDIR INCLUDEDIR MANDIR DOCDIR BASHCOMPDIR \
		ZSHCOMPDIR UNITDIR USERUNITDIR SLEEPDIR DATADIR) scripts/install.sh $@

deb: all
	@$(call pass,BIN LIB CC DEBDIR) scripts/deb.sh

lint:
	scripts/lint.sh

print-warnings:
	@echo $(WARNINGS)

print-flags:
	@echo $(LANGUAGE) $(FUSE_FLAGS)

clean:
	rm -rf bin build

.PHONY: all library preload test-programs test test-all test-rusticl bench install uninstall deb lint print-warnings print-flags clean
.SECONDARY:
.DELETE_ON_ERROR:
-include $(wildcard $(BUILD)/*/*.d $(BUILD)/*/*/*.d $(BUILD)/*/*/*/*.d $(BUILD)/*/*/*/*/*.d \
	$(BUILD)/*/*/*/*/*/*.d)
