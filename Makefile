# `make help` lists the targets.

VERSION := 0.2.0

# A tool is tools/NAME.c or tools/NAME/*.c. LIBS_NAME holds what it alone links.
TOOLS := $(sort $(basename $(notdir $(wildcard tools/*))))
LIBS_httpsnoop := -lnghttp2
LIBS_spanlat := -lnghttp2
LIBS_cpuflame := -lnghttp2

BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
CLANG ?= clang
BPFTOOL ?= $(firstword $(shell PATH="$$PATH:/usr/sbin:/sbin" command -v bpftool) bpftool)

ifeq ($(filter -j%,$(MAKEFLAGS))$(filter clean,$(MAKECMDGOALS))$(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc)
endif
MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:

Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-6s %s\n' $(1) $(patsubst $(BUILD)/%,%,$(2)))

.PHONY: all install uninstall clean help
all: $(TOOLS:%=$(BUILD)/bin/%) ## Build the tools into build/bin (needs no root)

include mk/build.mk
include mk/sdk.mk
-include mk/check.mk
-include mk/dist.mk
-include mk/vm.mk
-include mk/fuzz.mk

COMPLETIONS := $(TOOLS:%=bash-completion/completions/%) $(TOOLS:%=zsh/site-functions/_%)

# The man pages send their readers here. The Debian package has all of docs/ in this place.
LIMITS = $(DESTDIR)$(PREFIX)/share/doc/probekit/docs/limits.md

install: all ## Install the tools, man pages, completions and SDK; honours PREFIX and DESTDIR
	install -D -m 755 -t $(DESTDIR)$(PREFIX)/bin $(TOOLS:%=$(BUILD)/bin/%)
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/man/man8 $(wildcard man/*.8)
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/man/man7 $(wildcard man/*.7)
	install -D -m 644 docs/limits.md $(LIMITS)
	install -d $(sort $(dir $(COMPLETIONS:%=$(DESTDIR)$(PREFIX)/share/%)))
	$(Q)cd $(DESTDIR)$(PREFIX)/share && for tool in $(TOOLS); do \
		$(abspath $(BUILD))/bin/$$tool --completions bash >bash-completion/completions/$$tool && \
		$(abspath $(BUILD))/bin/$$tool --completions zsh >zsh/site-functions/_$$tool || exit; \
	done

uninstall: ## Remove what `make install` installed
	rm -f $(TOOLS:%=$(DESTDIR)$(PREFIX)/bin/%) $(COMPLETIONS:%=$(DESTDIR)$(PREFIX)/share/%) $(LIMITS)
	rm -f $(patsubst man/%,$(DESTDIR)$(PREFIX)/share/man/man8/%,$(wildcard man/*.8))
	rm -f $(patsubst man/%,$(DESTDIR)$(PREFIX)/share/man/man7/%,$(wildcard man/*.7))

clean: ## Remove everything that was built
	rm -rf $(BUILD)

help: ## List the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' $(filter Makefile mk/%,$(MAKEFILE_LIST)) | expand -t 16
