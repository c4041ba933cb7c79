rockspec_format = "3.0"
package = "probekit"
version = "0.2.0-1"
-- For `luarocks make`, which builds from this directory and fetches nothing.
source = { url = "file://." }
description = {
  summary = "USDT providers and probes for LuaJIT",
  license = "MIT-0",
}
dependencies = { "lua == 5.1" }
build = {
  type = "builtin",
  modules = { probekit = "probekit.lua" },
}
