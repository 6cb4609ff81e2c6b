# make soak       ten minutes of load, or SOAK_SECONDS

SOAK := $(BUILD)/test/tools/soak

$(SOAK): $(call objects,test/mount/soak) $(LIB)/libvramfs.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(shell $(PKG_CONFIG) --libs libxxhash zlib) -ldl

test-programs: $(SOAK)

soak: all $(TOOLS) $(SOAK)
	VRAMFS_BIN=$(BIN) VRAMFS_TOOLS=$(BUILD)/test/tools test/mount/soak/run.sh

.PHONY: soak
