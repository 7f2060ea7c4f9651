-- The TTL, as an argument in seconds, of a key whose state matters until a time. The
-- spare second covers a clock that steps back just after the state has lapsed. Redis's
-- own clock still expires keys when a test gives the time, so then they get an hour.
local function ttl(time)
  local left = time <= now and 0 or time - now < 2^52 and time - now or 2^52
  return string.format('%d', (left + 999999) / 1000000 + (request.inTest and 3601 or 1))
end
