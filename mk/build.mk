# How BPF programs, libcommon and the tools are built.

TRIPLET := $(subst -pc-,-,$(subst -unknown-,-,$(shell $(CC) -dumpmachine 2>/dev/null)))
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wno-missing-field-initializers $(if $(WERROR),-Werror)
INCLUDES := -iquote . -Ilibcommon -Isdk/include -isystem $(BUILD)/skel
C_FLAGS := -std=gnu11 -D_GNU_SOURCE -DPROBEKIT_VERSION='"$(VERSION)"' $(INCLUDES) $(WARNINGS) \
	-pthread -ffunction-sections -fdata-sections
BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu11 -O2 -g -iquote . $(WARNINGS) -Wno-unused-parameter \
	-D__TARGET_ARCH_$(if $(filter aarch64%,$(TRIPLET)),arm64,x86) \
	-idirafter $(SYSROOT)/usr/include/$(TRIPLET)
# Sorting puts the embedded BPF objects together, so that those which a run does not load stay unmapped.
LINK_FLAGS := -pthread -Wl,--as-needed,--gc-sections,--sort-section=name,-z,relro,-z,now
# The archive, since the shared libbcc would load LLVM. Only its C objects are linked.
LIBS := -l:libbcc_bpf.a -lbpf -ldw -lelf -liberty -llzma -lz -lm

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
tool_sources = $(wildcard tools/$(1).c tools/$(1)/*.c)

LIB := $(BUILD)/libcommon.a
LIB_SOURCES := $(wildcard libcommon/*/*.c libcommon/*/*/*.c)
TOOL_SOURCES := $(foreach tool,$(TOOLS),$(call tool_sources,$(tool)))
BPF_SOURCES := $(wildcard bpf/*.bpf.c bpf/*/*.bpf.c)
SKELETONS := $(patsubst %.bpf.c,$(BUILD)/skel/%.skel.h,$(notdir $(BPF_SOURCES)))

$(BUILD)/deps.ok:
	$(Q)CC='$(CC)' CLANG='$(CLANG)' BPFTOOL='$(BPFTOOL)' scripts/check-build-deps
	@mkdir -p $(@D) && touch $@

vpath %.bpf.c $(sort $(dir $(BPF_SOURCES))) tests/bench

$(BUILD)/bpf/%.bpf.o: %.bpf.c | $(BUILD)/deps.ok
	$(call say,BPF,$@)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(BPF_FLAGS) -MMD -MP -MT $@ -MF $(@:.o=.d) -c $< -o $(@:.o=.dwarf.o)
	$(Q)$(BPFTOOL) gen object $@ $(@:.o=.dwarf.o)

# A light skeleton has the kernel do the CO-RE relocations; see bpf/core/session.bpf.c.
$(BUILD)/skel/session.skel.h: SKELETON_FLAGS := -L

$(BUILD)/skel/%.skel.h: $(BUILD)/bpf/%.bpf.o
	@mkdir -p $(@D)
	$(Q)$(BPFTOOL) gen skeleton $(SKELETON_FLAGS) $< > $@

# -MD, not -MMD: skeletons are included as system headers, to keep their warnings out.
$(BUILD)/obj/%.o: %.c | $(SKELETONS) $(BUILD)/deps.ok
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(C_FLAGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c $< -o $@

$(BUILD)/obj/libcommon/profile/svg.o: libcommon/profile/flame.js

$(LIB): $(call objects,$(LIB_SOURCES))
	$(call say,AR,$@)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

.SECONDEXPANSION:
$(TOOLS:%=$(BUILD)/bin/%): $(BUILD)/bin/%: $$(call objects,$$(call tool_sources,$$*)) $(LIB)
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(LINK_FLAGS) $(LDFLAGS) $^ $(LIBS_$*) $(LIBS) -o $@

# Only of the programs that exist, so that one which has been renamed does not stop the build.
BPF_DEPENDENCIES := $(patsubst %.c,$(BUILD)/bpf/%.d,$(notdir $(BPF_SOURCES) $(wildcard tests/bench/*.bpf.c)))
-include $(wildcard $(BPF_DEPENDENCIES) $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d $(BUILD)/obj/*/*/*/*.d)
