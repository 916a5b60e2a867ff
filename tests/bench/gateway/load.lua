-- Makes an exact number of calls and checks every reply. wrk's own way, stopping at a time, would
-- leave calls unfinished that the gateway has already worked on.
--
-- Arguments: a folder that holds `request`, `reply` and `tokens`, and the number of calls.
-- luacheck: globals wrk init request response done

local ID = "1000000"
local before_id, after_id, reply_start, reply_end, reply_length
local tokens, calls, answered = {}, 0, 0
-- wrk asks for one request that it never sends.
local sent = -1

local function read(path)
  local file = assert(io.open(path, "rb"))
  local text = file:read("*a")
  file:close()
  return text
end

local function around_id(text)
  local _, last = assert(text:find('"id":' .. ID, 1, true))
  return text:sub(1, last - #ID), text:sub(last + 1)
end

local function fail(why)
  io.stderr:write(why, "\n")
  os.exit(1)
end

function init(args)
  local reply = read(args[1] .. "/reply")
  reply_length = #reply
  if reply:find('"jsonrpc"', 1, true) then
    reply_start, reply_end = around_id(reply)
    before_id, after_id = around_id(read(args[1] .. "/request"))
  else
    reply_start, reply_end, before_id = "", reply, read(args[1] .. "/request")
  end
  for token in io.lines(args[1] .. "/tokens") do
    tokens[#tokens + 1] = token
  end
  calls = tonumber(args[2])
end

function request()
  if sent == calls then
    return ""
  end
  sent = sent + 1
  local line = "POST " .. wrk.path .. " HTTP/1.1\r\nauthorization: Bearer " .. tokens[sent % #tokens + 1]
  return line .. before_id .. (after_id and (tonumber(ID) + sent) .. after_id or "")
end

function response(status, _, body)
  if status ~= 200 or #body ~= reply_length
      or body:sub(1, #reply_start) ~= reply_start or body:sub(-#reply_end) ~= reply_end then
    fail("a wrong reply, with status " .. status .. ": " .. body:sub(1, 300))
  end
  answered = answered + 1
  if answered == calls then
    os.exit(0)
  end
end

function done()
  fail("some calls were never answered")
end
