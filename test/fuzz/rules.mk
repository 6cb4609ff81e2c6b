# make fuzzers    the libFuzzer targets, in build/fuzz
# make fuzz       runs each of FUZZ_TARGETS for FUZZ_SECONDS

FUZZ_CC ?= clang
FUZZ_SECONDS ?= 600

FUZZ := build/fuzz
FUZZ_FLAGS := -O1 -gline-tables-only -fno-omit-frame-pointer -pthread \
	-fsanitize=address,undefined,fuzzer -fno-sanitize-recover=all
FUZZERS := $(patsubst test/fuzz/%.dict,$(FUZZ)/%,$(wildcard test/fuzz/*.dict))

fuzzed = $(patsubst %.c,$(FUZZ)/%.o,$(wildcard $(1:%=src/%.c)))

$(FUZZ)/options: $(call fuzzed,config/* cmd/mount/mount_helper text/option text/words)
$(FUZZ)/command $(FUZZ)/json $(FUZZ)/protocol: \
	$(call fuzzed,tools/*/options* image/options stats/options tools/table proto/request) \
	$(call fuzzed,tools/archive/operands format/tar_names) \
	$(call fuzzed,text/option text/quote text/text_file text/words)
$(FUZZ)/json: $(call fuzzed,control/json_* text/json)
$(FUZZ)/json: FUZZ_LIBS = $(shell $(PKG_CONFIG) --libs jansson)
$(FUZZ)/protocol: $(call fuzzed,proto/protocol proto/share lib/call)
$(FUZZ)/src/lib/call.o: OWN_FLAGS = -Dioctl=fuzz_ioctl -Dread=fuzz_read
MATCHER := $(call fuzzed,tools/grep/match/* tools/grep/match/*/*)
$(FUZZ)/regex: \
	$(filter-out $(call fuzzed,$(addprefix tools/grep/match/,matcher finders/helper* finders/*_library)),$(MATCHER))
$(FUZZ)/regex: FUZZ_LIBS = $(shell $(PKG_CONFIG) --libs libxxhash)
# Low limits, so that short inputs get past them. Tracing each comparison would take most of the time.
$(MATCHER) $(FUZZ)/test/fuzz/regex.o: \
	OWN_FLAGS = -DDFA_MAX_STATES=40U -DROW_BYTES=256U -fno-sanitize-coverage=trace-cmp
$(FUZZ)/archive: \
	$(call fuzzed,format/member* format/tar_* format/zip_* format/piece_index format/seek_table) \
	$(call fuzzed,image/lz4_frame text/text_file text/words)
$(FUZZ)/archive: FUZZ_LIBS = $(shell $(PKG_CONFIG) --libs libxxhash liblz4 zlib)
$(FUZZ)/deflate64: $(call fuzzed,format/deflate64)
$(FUZZ)/deflate64: FUZZ_LIBS = $(shell $(PKG_CONFIG) --libs zlib)

$(FUZZERS): $(FUZZ)/%: $(FUZZ)/test/fuzz/%.o $(call fuzzed,base/buf base/log base/size text/utf8)
	$(FUZZ_CC) $(FUZZ_FLAGS) -o $@ $^ $(FUZZ_LIBS)

$(FUZZ)/%.o: %.c test/fuzz/rules.mk
	@mkdir -p $(@D)
	$(FUZZ_CC) $(LANGUAGE) $(WARNINGS) $(FUZZ_FLAGS) $(OWN_FLAGS) -MMD -MP -c -o $@ $<

fuzzers: $(FUZZERS)

fuzz: fuzzers
	test/fuzz/run.sh $(FUZZ_SECONDS) $(FUZZ_TARGETS)

.PHONY: fuzzers fuzz
-include $(wildcard $(FUZZ)/*/*/*.d $(FUZZ)/src/*/*/*.d $(FUZZ)/src/*/*/*/*.d $(FUZZ)/src/*/*/*/*/*.d)
