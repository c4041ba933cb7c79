-- SPDX-License-Identifier: MIT-0
-- USDT providers and probes, through LuaJIT's FFI and libprobekit.
local ffi = require("ffi")

ffi.cdef([[
struct pk_provider *pk_provider_new(const char *name, const char *module);
struct pk_probe *pk_provider_add(struct pk_provider *provider, const char *function,
                                 const char *name, const int *types, size_t count);
int pk_provider_load(struct pk_provider *provider);
void pk_provider_free(struct pk_provider *provider);
const uint16_t *pk_probe_semaphore(const struct pk_probe *probe);
void pk_probe_fire(const struct pk_probe *probe, const void *args);
char *strerror(int err);
]])

local has_library, library = pcall(ffi.load, "libprobekit.so.0")

-- libprobekit's rules, applied here so that a mistake also shows where it is not installed.
local ARGS_MAX, NAME_MAX, PROBES_MAX = 12, 127, 4096
local NAME = { pattern = "^[A-Za-z0-9_-]+$", rule = "letters, digits, _ and -" }
local LABEL = { pattern = "^[!-9;-~]+$", rule = "printable ASCII characters, but no space or :" }

local Arguments =
  ffi.typeof("union { int64_t int64; uint64_t uint64; double number; const char *string; }[?]")
local never_raised = ffi.new("uint16_t[1]")
local scratch = ffi.new("char[1]")

---@param ctype string
---@param low number the lower bound, inclusive
---@param high number the upper bound, exclusive
---@return fun(value: any): boolean
local function integer_test(ctype, low, high)
  local own = ffi.typeof(ctype)
  return function(value)
    if type(value) == "number" then
      return value % 1 == 0 and value >= low and value < high
    end
    return ffi.istype(own, value)
  end
end

---@alias probekit.Type "int64"|"uint64"|"number"|"string"
-- Each code is that of enum pk_type.
local TYPES = {
  int64 = { code = 0, fits = integer_test("int64_t", -2 ^ 63, 2 ^ 63) },
  uint64 = { code = 1, fits = integer_test("uint64_t", 0, 2 ^ 64) },
  number = { code = 2, fits = function(value) return type(value) == "number" end },
  string = { code = 3, fits = function(value) return type(value) == "string" end },
}

-- Raises an error unless `condition` holds, at the line of the application's call.
---@param condition any
---@param format string
local function check(condition, format, ...)
  if not condition then
    error("probekit: " .. format:format(...), 3)
  end
end

---@param text any
---@param kind {pattern: string, rule: string}
---@return boolean, string, string, integer, string # the arguments for check()
local function is_valid(text, kind)
  local valid = type(text) == "string" and #text <= NAME_MAX and text:find(kind.pattern) ~= nil
  return valid, "bad name %q; use 1 to %d %s", tostring(text), NAME_MAX, kind.rule
end

---@class probekit.Probe
---@field name string
---@field provider probekit.Provider
---@field dropped integer hits that were not fired because their values did not fit the types
local Probe = {}
Probe.__index = Probe

---Whether a tracer is attached.
---@return boolean
function Probe:enabled()
  -- The compiler ignores `volatile`, and would read the semaphore once for a whole loop. It turns
  -- this into one store and a barrier that loads do not cross.
  ffi.fill(scratch, 1)
  return self.semaphore[0] ~= 0
end

-- Counts a hit with bad values. They are checked only while traced, so raising an error here would
-- let a tracer break the program.
---@param probe probekit.Probe
---@return false
local function drop(probe)
  probe.dropped = probe.dropped + 1
  if probe.dropped == 1 then
    io.stderr:write(("probekit: %s:%s dropped a hit; fire it with (%s)\n"):format(
      probe.provider.name, probe.name, table.concat(probe.types, ", ")))
  end
  return false
end

---@param probe probekit.Probe
---@return boolean
local function emit(probe, ...)
  if select("#", ...) ~= #probe.types then
    return drop(probe)
  end
  local values, args = { ... }, Arguments(#probe.types)
  for i, name in ipairs(probe.types) do
    if not TYPES[name].fits(values[i]) then
      return drop(probe)
    end
    args[i - 1][name] = values[i]
  end
  -- A pointer in `args` does not protect its string from garbage collection.
  probe.values = values
  if probe.handle then -- unless a finalizer has unloaded it since
    library.pk_probe_fire(probe.handle, args)
  end
  probe.values = nil
  return probe.handle ~= nil
end

---Fires with one value for each type, if a tracer is attached.
---@param ... number|string|ffi.cdata*
---@return boolean fired
function Probe:fire(...)
  return self:enabled() and emit(self, ...)
end

---Probes that are loaded together. They stay loaded while it or any of them is referenced.
---@class probekit.Provider
---@field name string
local Provider = {}
Provider.__index = Provider

---@param name string
---@param types? probekit.Type[]
---@param func? string the function that probelist shows
---@return probekit.Probe
function Provider:probe(name, types, func)
  types = types or {}
  check(is_valid(name, NAME))
  check(is_valid(func or name, LABEL))
  check(not self.names[name], "%s:%s exists; choose another name", self.name, name)
  check(not self.handle, "%s is loaded; define %s before that", self.name, name)
  check(#self.probes < PROBES_MAX, "%s has %d probes; use another provider", self.name, PROBES_MAX)
  check(type(types) == "table" and #types <= ARGS_MAX, "bad types; list up to %d", ARGS_MAX)

  local probe = { provider = self, name = name, func = func, types = {}, codes = {}, dropped = 0 }
  for i = 1, #types do
    check(TYPES[types[i]], "bad type %q; use int64, uint64, number or string", tostring(types[i]))
    probe.types[i], probe.codes[i] = types[i], TYPES[types[i]].code
  end
  probe.semaphore = ffi.cast("const uint16_t *", never_raised)
  self.names[name] = true
  table.insert(self.probes, probe)
  return setmetatable(probe, Probe)
end

---@param provider probekit.Provider
---@return integer errno
local function publish(provider)
  provider.handle = library.pk_provider_new(provider.name, provider.module)
  if provider.handle == nil then
    return ffi.errno()
  end
  for _, probe in ipairs(provider.probes) do
    local codes = ffi.new("int[?]", #probe.codes, probe.codes)
    probe.handle =
      library.pk_provider_add(provider.handle, probe.func, probe.name, codes, #probe.codes)
    if probe.handle == nil then
      return ffi.errno()
    end
  end
  return -library.pk_provider_load(provider.handle)
end

---Makes the probes visible to tracers. On failure it returns the reason, and they do nothing.
---@return true? loaded
---@return string? reason
function Provider:load()
  if not has_library then
    return nil, library
  end
  local err = self.handle and 0 or publish(self)
  if err ~= 0 then
    self:unload()
    return nil, ffi.string(ffi.C.strerror(err))
  end
  for _, probe in ipairs(self.probes) do
    probe.semaphore = library.pk_probe_semaphore(probe.handle)
  end
  return true
end

---The probes do nothing until the next load().
function Provider:unload()
  for _, probe in ipairs(self.probes) do
    probe.handle, probe.semaphore = nil, ffi.cast("const uint16_t *", never_raised)
  end
  if self.handle then
    library.pk_provider_free(self.handle)
  end
  self.handle = nil
end

local probekit = {}

---@param name string
---@param module? string the module that probelist shows
---@return probekit.Provider
function probekit.provider(name, module)
  check(is_valid(name, NAME))
  check(is_valid(module or name, LABEL))
  local provider = setmetatable({ name = name, module = module, probes = {}, names = {} }, Provider)
  -- Not ffi.gc(): a closing state unloads the library before it runs those finalizers.
  provider.finalizer = newproxy(true)
  getmetatable(provider.finalizer).__gc = function() provider:unload() end
  return provider
end

return probekit
