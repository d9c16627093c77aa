-- Sends the requests of a file in turn. Each is a 10-digit length and its head; all share one body.

local heads, body, sent = {}, "", 0

function init(arguments)
  local file = assert(io.open(arguments[1], "rb"))
  body = file:read(tonumber(file:read(10)))
  for length in function() return file:read(10) end do
    heads[#heads + 1] = file:read(tonumber(length))
  end
end

function request()
  sent = sent + 1
  return heads[(sent - 1) % #heads + 1] .. body
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  io.write(string.format("\n%d %d %d %d %d\n",
    summary.requests, summary.duration, failed, latency:percentile(50), latency:percentile(99)))
end
