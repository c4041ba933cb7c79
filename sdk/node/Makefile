# What `npm install` runs. node-gyp would download the headers, which every Node comes with.

NODE_INCLUDE ?= $(shell node -p 'path.resolve(process.execPath, "../../include/node")')
CFLAGS ?= -O2 -g -Wall -Wextra

# nodelete: Node unloads an addon with the last worker that used it, and V8 may still call it.
probekit.node: $(wildcard src/*.[ch])
	@test -e '$(NODE_INCLUDE)/node_api.h' || { echo >&2 \
		"probekit: no node_api.h in $(NODE_INCLUDE); install libnode-dev, or set NODE_INCLUDE"; false; }
	@pkg-config --exists probekit || { echo >&2 \
		"probekit: pkg-config cannot find the C SDK; run make install-sdk, or set PKG_CONFIG_PATH"; false; }
	$(CC) $(CPPFLAGS) $(CFLAGS) -shared -fPIC -fvisibility=hidden -I'$(NODE_INCLUDE)' $(filter %.c,$^) \
		$(LDFLAGS) $$(pkg-config --cflags --libs probekit) -Wl,-z,nodelete \
		-Wl,-rpath,"$$(realpath "$$(pkg-config --variable=libdir probekit)")" -o $@
