-- Fires global:hello_line for each line of stdin.
local probekit = require("probekit")

local provider = probekit.provider("global")
local hello = provider:probe("hello_line", { "int64", "string" })
local loaded, reason = provider:load()
if not loaded then
  io.stderr:write("no probes: ", reason, "\n")
end

print("ready; try: probesnoop -p PID global:hello_line -a int,str")
io.stdout:flush()
for line in io.lines() do
  hello:fire(#line, line)
end
