# The SDK is built into $(SDK), laid out as it is installed. The bindings are built by their own
# package managers, which find it through pkg-config.

SDK := $(BUILD)/sdk
SDK_SOURCES := $(wildcard sdk/src/*.c)
SDK_HEADERS := $(wildcard sdk/include/probekit/*.h sdk/include/probekit/internal/*.h)
SDK_FILES := $(SDK_HEADERS:sdk/%=%) lib/libprobekit.so.0 lib/libprobekit.a \
	lib/pkgconfig/probekit.pc lib/cmake/probekit/probekit-config.cmake

.PHONY: sdk bench-sdk install-sdk uninstall-sdk
all: sdk
install: install-sdk
uninstall: uninstall-sdk

sdk: $(SDK_FILES:%=$(SDK)/%) $(SDK)/lib/libprobekit.so ## Build only the SDK, into build/sdk
	@:

# Unlike the general rule, this does not depend on the skeletons, so the SDK needs no BPF toolchain.
$(call objects,$(SDK_SOURCES)): $(BUILD)/obj/%.o: %.c $(SDK_HEADERS) $(wildcard sdk/src/*.h)
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(C_FLAGS) -fPIC $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(SDK)/lib/libprobekit.so.0: $(call objects,$(SDK_SOURCES))
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) -shared -Wl,-soname,$(@F) $(LINK_FLAGS) $(LDFLAGS) $^ -lelf -o $@

$(SDK)/lib/libprobekit.so: $(SDK)/lib/libprobekit.so.0
	$(Q)ln -sf $(<F) $@

$(SDK)/lib/libprobekit.a: $(call objects,$(SDK_SOURCES))
	@mkdir -p $(@D)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(SDK)/include/%: sdk/include/%
	$(Q)install -D -m 644 $< $@

$(SDK)/lib/cmake/probekit/%: sdk/%
	$(Q)install -D -m 644 $< $@

$(SDK)/lib/pkgconfig/%: sdk/%.in Makefile
	@mkdir -p $(@D)
	$(Q)sed 's/@VERSION@/$(VERSION)/' $< > $@

install-sdk: sdk ## Install only the SDK; honours PREFIX and DESTDIR
	$(Q)for file in $(SDK_FILES); do install -vD -m 644 $(SDK)/$$file $(DESTDIR)$(PREFIX)/$$file || exit; done
	ln -sf libprobekit.so.0 $(DESTDIR)$(PREFIX)/lib/libprobekit.so

uninstall-sdk:
	rm -f $(addprefix $(DESTDIR)$(PREFIX)/,$(SDK_FILES) lib/libprobekit.so)

bench-sdk: all ## Measure a probe's cost in each language, or in LANGUAGES (needs root)
	$(Q)BUILD=$(BUILD) tests/bench/sdk.py $(LANGUAGES)
