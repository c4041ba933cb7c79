# Targets for the demo, the tests and the linters, and rules for the programs that only they need.

find = $(sort $(shell find $(wildcard $(1)) -type f -name '$(2)'))

EXAMPLE_SOURCES := $(wildcard examples/*.c)
EXTENSION_FIXTURE := tests/fixtures/stacks/python/relay.c # its test builds it for each Python
FIXTURE_SOURCES := $(filter-out $(EXTENSION_FIXTURE),$(call find,tests/fixtures,*.c))
UNIT_SOURCES := $(wildcard tests/unit/*_test.c)
EXAMPLES := $(EXAMPLE_SOURCES:%.c=$(BUILD)/%)
FIXTURES := $(FIXTURE_SOURCES:tests/%.c=$(BUILD)/%)
FUZZ_SOURCES := $(wildcard tests/fuzz/*.c)
FUZZERS := $(patsubst tests/%.c,$(BUILD)/%,$(filter %_fuzz.c,$(FUZZ_SOURCES)))
UNITS := $(UNIT_SOURCES:tests/%.c=$(BUILD)/%)

# `make test TESTS=tests/gclat/gclat.bats` runs one file. JOBS=N sets how many run at once.
TESTS ?= $(UNITS) $(filter-out tests/drivers/% tests/incidents/% tests/runtimes/% tests/stress/% tests/vm/%,$(wildcard tests/*/*.bats))

.PHONY: demo test test-drivers test-incidents test-runtimes bench stress lint demo-programs test-programs

# $(call prepare,PACKAGE GROUPS,TARGETS): builds in a sub-make, which starts after the installation.
define prepare
	$(Q)scripts/install-packages build $(1)
	+$(Q)scripts/as-caller $(BUILD) $(MAKE) $(2)
endef

demo: ## Install what is missing, build, and show the tools at work (needs root)
	$(call prepare,demo,demo-programs)
	$(Q)BUILD=$(BUILD) scripts/demo

test: ## Install what is missing, build, and run the tests (those that trace need root)
	$(call prepare,demo test,test-programs)
	$(Q)BUILD=$(BUILD) scripts/run-tests $(TESTS)

test-drivers: TESTS = $(wildcard tests/drivers/*.bats)
test-drivers: ## Test dbsnoop on the drivers of Go, Java, Node and Ruby (needs root and npm)
	$(call prepare,demo test,test-programs)
	$(Q)BUILD=$(BUILD) scripts/run-tests $(TESTS)

test-incidents: TESTS = $(wildcard tests/incidents/*.bats)
test-incidents: ## Test --why on real frameworks and databases with planted faults (needs root)
	$(call prepare,demo test incidents,test-programs)
	$(Q)BUILD=$(BUILD) JOBS=1 scripts/run-tests $(TESTS)

test-runtimes: ## Test gclat and cpuflame on other releases of each runtime (needs root and micromamba)
	$(call prepare,demo test,test-programs)
	$(Q)BUILD=$(BUILD) scripts/test-runtimes

bench: ## Measure the tools beside their peers, in ROUNDS rounds (needs root)
	$(call prepare,demo test,test-programs)
	$(Q)BUILD=$(BUILD) tests/bench/peers.py $(ROUNDS)

# A tool that passes CAP_MB of resident memory is killed; see tests/lib/every_tool.bash. These
# files fill the machine and measure CPU time, so they run one at a time.
stress: TESTS = tests/common/hostile.bats $(wildcard tests/stress/*.bats)
stress: ## Run the tests that need much time or memory (needs root)
	$(call prepare,demo test,test-programs)
	$(Q)BUILD=$(BUILD) CAP_MB=512 JOBS=$${JOBS:-1} scripts/run-tests $(TESTS)

lint: ## Install what is missing, and run the linters
	$(call prepare,test lint,--keep-going linters)

demo-programs: all $(EXAMPLES)
	@:

test-programs: demo-programs $(FIXTURES) $(UNITS) $(FUZZERS) $(BUILD)/bench/floor
	@:

define link
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) -pthread $(LDFLAGS) $^ $(1) -o $@
endef

$(EXAMPLES): $(BUILD)/%: $(BUILD)/obj/%.o
	$(call link)

# LIBS_fixtures/NAME holds what a fixture links. For compiler flags, add to its object's CFLAGS.
LIBS_fixtures/bcc_probes := -lbcc_bpf
LIBS_fixtures/mysql/statements := -lmariadb
LIBS_fixtures/tls/calls := -lssl -lcrypto
LIBS_fixtures/tls/corked := -lgnutls
LIBS_fixtures/sdk/provider := -lelf
$(BUILD)/fixtures/sdk/provider: $(BUILD)/sdk/lib/libprobekit.a
$(BUILD)/obj/tests/fixtures/stacks/waits.o: CFLAGS += -fno-optimize-sibling-calls
$(BUILD)/obj/tests/fixtures/why/schedule.o: CFLAGS += -fno-optimize-sibling-calls

$(FIXTURES): $(BUILD)/%: $(BUILD)/obj/tests/%.o
	$(call link,$(LIBS_$*))

$(call objects,tests/bench/floor.c): $(BUILD)/skel/floor.skel.h

$(BUILD)/bench/floor: $(call objects,tests/bench/floor.c) $(LIB)
	$(call link,$(LIBS))

$(BUILD)/libtools.a: $(call objects,$(TOOL_SOURCES))
	$(call say,AR,$@)
	@mkdir -p $(@D)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/obj/tests/unit/%.o $(BUILD)/lint/tests/unit/%.tidy: private C_FLAGS += -Itools

$(UNITS): $(BUILD)/%: $(BUILD)/obj/tests/%.o $(BUILD)/libtools.a $(LIB)
	$(call link,-lcmocka $(foreach tool,$(TOOLS),$(LIBS_$(tool))) $(LIBS))

-include $(patsubst %.o,%.d,$(call objects,$(FIXTURE_SOURCES)))

SOURCE_DIRS := bpf libcommon tools sdk tests examples
HOST_SOURCES := $(SDK_SOURCES) $(LIB_SOURCES) $(TOOL_SOURCES) $(EXAMPLE_SOURCES) $(FIXTURE_SOURCES) $(UNIT_SOURCES) $(FUZZ_SOURCES) \
	tests/bench/floor.c
BINDING_SOURCES := $(call find,sdk/node/src sdk/python/src sdk/ruby/ext,*.c)
PYTHON_SCRIPTS := scripts/check-layers

# A linter is a command and the files that it reads. It runs again when one of them changes.
LINTERS := format layers shell man javascript node-types node-addon python python-types python-extension \
	go java ruby rbs lua php rustfmt clippy

LINT_format := clang-format --dry-run --Werror
$(BUILD)/lint/format.ok: $(call find,$(SOURCE_DIRS),*.[ch]) .clang-format

LINT_layers := scripts/check-layers
$(BUILD)/lint/layers.ok: $(call find,bpf libcommon tools sdk,*.[ch]) \
	$(call objects,$(LIB_SOURCES) $(TOOL_SOURCES) $(SDK_SOURCES) $(BINDING_SOURCES))

# Each language's package manager builds its binding. These objects are only for check-layers.
$(call objects,$(BINDING_SOURCES)): $(BUILD)/obj/%.o: %.c
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) -Isdk/include -I$(NODE_INCLUDE) $$(pkg-config --cflags python3 ruby) -MMD -MP -c $< -o $@

LINT_shell := shellcheck
$(BUILD)/lint/shell.ok: $(filter-out $(PYTHON_SCRIPTS),$(wildcard scripts/*)) .ci/run .shellcheckrc
$(BUILD)/lint/shell.ok: $(wildcard tests/*/*.bash tests/*/*.bats)
$(BUILD)/lint/shell.ok: $(wildcard tests/bench/sdk/*) $(call find,tests/fixtures,install)

LINT_man := mandoc -Tlint -Wwarning
$(BUILD)/lint/man.ok: $(wildcard man/*.[1-8])

# Debian's eslint keeps its modules in a folder that other builds of Node do not search.
LINT_javascript := NODE_PATH=/usr/share/nodejs eslint --format unix
$(BUILD)/lint/javascript.ok: $(call find,$(SOURCE_DIRS),*.js) .eslintrc.json

LINT_node-types := tsc --noEmit --strict --allowJs --checkJs --target es2020 --moduleResolution node \
	--typeRoots sdk/node/src
$(BUILD)/lint/node-types.ok: $(wildcard sdk/node/*.js sdk/node/*.d.ts)

LINT_node-addon = sh -c 'clang-tidy --quiet "$$@" -- -Isdk/include -isystem $(NODE_INCLUDE) \
	-fno-caret-diagnostics' -
NODE_INCLUDE = $(shell node -p 'path.resolve(process.execPath, "../../include/node")')
$(BUILD)/lint/node-addon.ok: $(wildcard sdk/node/src/*.c)

LINT_python := /usr/bin/python3 -m flake8 --max-line-length 100
$(BUILD)/lint/python.ok: $(call find,$(SOURCE_DIRS),*.py) $(PYTHON_SCRIPTS)

LINT_python-types := /usr/bin/python3 -m mypy --strict --no-error-summary --cache-dir $(BUILD)/lint/mypy
$(BUILD)/lint/python-types.ok: $(call find,sdk/python,*.py) $(wildcard tests/bench/*.py) $(PYTHON_SCRIPTS)

LINT_python-extension := sh -c 'clang-tidy --quiet "$$@" -- -Isdk/include -fno-caret-diagnostics \
	$$(pkg-config --cflags python3)' -
$(BUILD)/lint/python-extension.ok: $(call find,sdk/python,*.c) $(EXTENSION_FIXTURE)

# Each file is a program of its own, and its libraries are Debian's.
LINT_go := GOCACHE=$(abspath $(BUILD))/go-cache CGO_ENABLED=0 GO111MODULE=off GOPATH=/usr/share/gocode \
	sh -ec 'for f; do go vet $$f; done' -
$(BUILD)/lint/go.ok: $(call find,$(SOURCE_DIRS),*.go)

LINT_java := javac -Xlint:all,-path -Werror -cp /usr/share/java/tomcat10-embed-core.jar -d $(BUILD)/lint/java
$(BUILD)/lint/java.ok: $(call find,$(SOURCE_DIRS),*.java)

LINT_ruby := rubocop --cache false --format quiet
$(BUILD)/lint/ruby.ok: $(call find,$(SOURCE_DIRS),*.rb) .rubocop.yml

# Debian installs rbs only under a versioned name, such as rbs3.1, so have RubyGems find it.
LINT_rbs := sh -ec 'for f; do ruby -e "load Gem.bin_path(*%w[rbs rbs])" -- -I $$f validate --silent; done' -
$(BUILD)/lint/rbs.ok: $(call find,sdk,*.rbs)

LINT_lua := luacheck --std luajit --max-line-length 100 --formatter plain
$(BUILD)/lint/lua.ok: $(call find,$(SOURCE_DIRS),*.lua)

LINT_php := sh -ec 'for f; do php -l $$f >/dev/null; done' -
$(BUILD)/lint/php.ok: $(call find,$(SOURCE_DIRS),*.php)

LINT_rustfmt := rustfmt --edition 2021 --check
$(BUILD)/lint/rustfmt.ok: $(call find,$(SOURCE_DIRS),*.rs)

# Cargo finds the files by itself.
LINT_clippy := BUILD=$(BUILD) sh -c 'scripts/cargo clippy -q --all-features --bins --examples -- -D warnings'
$(BUILD)/lint/clippy.ok: $(call find,$(SOURCE_DIRS),*.rs) $(call find,$(SOURCE_DIRS),Cargo.toml)

.PHONY: linters
linters: $(LINTERS:%=$(BUILD)/lint/%.ok) $(patsubst %.c,$(BUILD)/lint/%.tidy,$(HOST_SOURCES) \
	$(addprefix bpf/,$(notdir $(BPF_SOURCES)) floor.bpf.c))
	@:

linted = $(filter-out .clang-format .shellcheckrc .eslintrc.json .rubocop.yml,$^)

$(BUILD)/lint/%.ok:
	$(call say,LINT,$*)
	$(Q)$(if $(linted),$(LINT_$*) $(linted))
	@mkdir -p $(@D) && touch $@

# -fno-caret-diagnostics also drops the line "N warnings generated", which counts system headers.
define tidy
	$(call say,TIDY,$<)
	$(Q)clang-tidy --quiet $< -- $(1) -fno-caret-diagnostics
	@mkdir -p $(@D) && touch $@
endef

# Depending on the object makes this run again when an included header changes.
$(BUILD)/lint/%.tidy: %.c $(BUILD)/obj/%.o .clang-tidy
	$(call tidy,$(C_FLAGS) $(CPPFLAGS))

$(BUILD)/lint/bpf/%.tidy: %.c $(BUILD)/bpf/%.o .clang-tidy
	$(call tidy,$(BPF_FLAGS))
