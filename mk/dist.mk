# The Debian packages and the tarball of static binaries, which both go to $(DIST).

DIST := $(BUILD)/dist
RELEASES ?= bookworm trixie

.PHONY: deb static test-install deb-files static-files

deb: ## Install what is missing, and build the Debian packages into build/dist
	$(call prepare,deb,deb-files)

static: ## Install what is missing, and build a tarball of static binaries into build/dist
	$(call prepare,static,static-files)

test-install: ## Install the last commit in each way, in fresh Debian roots (slow; needs root)
	$(Q)scripts/install-packages roots
	$(Q)for release in $(RELEASES); do BUILD=$(BUILD) tests/install/run $$release || exit; done

$(BUILD)/lint/shell.ok: $(wildcard tests/install/*)

# From a copy, since dpkg-buildpackage cleans the tree and writes beside it.
deb-files:
	$(Q)[ "$$(dpkg-parsechangelog -S Version)" = $(VERSION) ] || \
		{ echo "debian/changelog does not start with $(VERSION); add an entry" >&2; exit 1; }
	$(Q)rm -rf $(BUILD)/deb && mkdir -p $(BUILD)/deb/probekit $(DIST)
	$(Q)cp -a $(filter-out build $(BUILD),$(wildcard *)) $(BUILD)/deb/probekit
	$(Q)cd $(BUILD)/deb/probekit && env -u MAKEFLAGS -u MAKELEVEL -u BUILD \
		DEB_BUILD_OPTIONS="noautodbgsym $$DEB_BUILD_OPTIONS" dpkg-buildpackage --build=binary --no-sign
	$(Q)mv -v $(BUILD)/deb/*.deb $(DIST)

STATIC_NAME := probekit-$(VERSION)-linux-$(firstword $(subst -, ,$(TRIPLET)))
STATIC := $(BUILD)/static
STATIC_TREE := $(STATIC)/$(STATIC_NAME)
STATIC_TOOLS := $(TOOLS:%=$(STATIC)/bin/%)
# libdw can open compressed files, so its archive needs bzip2, xz and zstd.
STATIC_LIBS := -lcapstone $(LIBS) -lbz2 -llzma -lzstd $(STATIC)/libmissing.a

# Only these differ in a static build. The linker takes them in place of libcommon's own.
STATIC_OBJECTS := $(patsubst %.c,$(STATIC)/obj/%.o,$(shell grep -l PROBEKIT_STATIC $(LIB_SOURCES)))

# The ordinary object stands for the headers that the source includes.
$(STATIC_OBJECTS): $(STATIC)/obj/%.o: %.c $(BUILD)/obj/%.o
	$(call say,CC,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(C_FLAGS) -DPROBEKIT_STATIC $(CPPFLAGS) $(CFLAGS) -c $< -o $@

# As the last archive, it is used only if elfutils lacks what it defines.
$(STATIC)/libmissing.a: $(call objects,mk/elfutils_search.c)
	@mkdir -p $(@D)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/lint/format.ok: mk/elfutils_search.c
linters: $(BUILD)/lint/mk/elfutils_search.tidy

# glibc warns of getpwuid and initgroups here; process/command.c keeps them from loading anything.
$(STATIC_TOOLS): $(STATIC)/bin/%: $$(call objects,$$(call tool_sources,$$*)) $(STATIC_OBJECTS) $(LIB) \
		| $(STATIC)/libmissing.a
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) -static-pie $(LINK_FLAGS) -Wl,--strip-debug,-Map=$(STATIC)/$*.map $(LDFLAGS) \
		$^ $(LIBS_$*) $(STATIC_LIBS) -o $@

# `make install` lays out all but the binaries, so the tarball has whatever an installation has.
static-files: all $(STATIC_TOOLS)
	$(call say,TAR,$(DIST)/$(STATIC_NAME).tar.gz)
	$(Q)rm -rf $(STATIC_TREE) && mkdir -p $(DIST)
	$(Q)$(MAKE) --silent install DESTDIR= PREFIX=$(STATIC_TREE) >/dev/null
	$(Q)rm -r $(STATIC_TREE)/lib
	$(Q)install -m 755 -t $(STATIC_TREE)/bin $(STATIC_TOOLS)
	$(Q)install -D -m 644 -t $(STATIC_TREE)/share/doc/probekit LICENSE
	$(Q)install -m 644 sdk/LICENSE $(STATIC_TREE)/share/doc/probekit/LICENSE.sdk
	$(Q)scripts/collect-notices $(STATIC_TREE)/share/doc/probekit $(TOOLS:%=$(STATIC)/%.map)
	$(Q)tar -C $(STATIC) --sort=name --owner=0 --group=0 --mode=go=rX -czf $(DIST)/$(STATIC_NAME).tar.gz \
		$(STATIC_NAME)
