# make fuzzers    the libFuzzer targets, in build/fuzz
# make fuzz       runs each of FUZZ_TARGETS for FUZZ_SECONDS

FUZZ_CC ?= clang-14
FUZZ_SECONDS ?= 600

FUZZ := build/fuzz
FUZZ_FLAGS := -O1 -gline-tables-only -fno-omit-frame-pointer -pthread \
	-fsanitize=address,undefined,fuzzer -fno-sanitize-recover=all
FUZZERS := $(patsubst test/fuzz/%.dict,$(FUZZ)/%,$(wildcard test/fuzz/*.dict))

fuzzed = $(patsubst %.c,$(FUZZ)/%.o,$(wildcard $(1:%=src/%.c)))

$(FUZZ)/options: $(call fuzzed,daemon/options daemon/mount_helper request/words)
$(FUZZ)/command $(FUZZ)/json $(FUZZ)/protocol: \
	$(call fuzzed,$(addprefix request/,*_options grep_colors hash_l* op* quote request)) \
	$(call fuzzed,request/text_file request/words)
$(FUZZ)/json: $(call fuzzed,control/json_* util/json)
$(FUZZ)/json: FUZZ_LIBS = $(shell $(PKG_CONFIG) --libs jansson)
$(FUZZ)/protocol: $(call fuzzed,request/protocol request/share client/call)
$(FUZZ)/src/client/call.o: OWN_FLAGS = -Dioctl=fuzz_ioctl -Dread=fuzz_read
$(FUZZ)/regex: \
	$(filter-out $(call fuzzed,match/matcher match/helper* match/*_library),$(call fuzzed,match/*))
$(FUZZ)/regex: FUZZ_LIBS = $(shell $(PKG_CONFIG) --libs libxxhash)
# Low limits, so that short inputs get past them. Tracing each comparison would take most of the time.
$(call fuzzed,match/*) $(FUZZ)/test/fuzz/regex.o: \
	OWN_FLAGS = -DDFA_MAX_STATES=40U -DROW_BYTES=256U -fno-sanitize-coverage=trace-cmp
$(FUZZ)/archive: \
	$(call fuzzed,unpack/member* unpack/tar_* unpack/zip_* jobs/piece_index jobs/lz4_frame)
$(FUZZ)/archive: FUZZ_LIBS = $(shell $(PKG_CONFIG) --libs libxxhash liblz4 zlib)

$(FUZZERS): $(FUZZ)/%: $(FUZZ)/test/fuzz/%.o $(call fuzzed,util/buf util/log util/size util/utf8)
	$(FUZZ_CC) $(FUZZ_FLAGS) -o $@ $^ $(FUZZ_LIBS)

$(FUZZ)/%.o: %.c test/fuzz/rules.mk
	@mkdir -p $(@D)
	$(FUZZ_CC) $(LANGUAGE) $(WARNINGS) $(FUZZ_FLAGS) $(OWN_FLAGS) -MMD -MP -c -o $@ $<

fuzzers: $(FUZZERS)

fuzz: fuzzers
	test/fuzz/run.sh $(FUZZ_SECONDS) $(FUZZ_TARGETS)

.PHONY: fuzzers fuzz
-include $(wildcard $(FUZZ)/*/*/*.d)
