-- The start of the script. Every other file may use the names that it defines: op, now,
-- latest, ttl, stored and budget. A file gets any other name from an include, which lists them.
--
-- KEYS       the distinct counters, and then the ids of write-backs, last first
-- ARGV[1]    empty, or the time, which only tests give
-- ARGV[2]    the op
-- ARGV[3]    the plan, which has a row for each check: see driver.lua
-- ARGV[4..]  the terms, in JSON. Checks that are alike share one. It has type, which
--            names a file in limits/; that type's own fields; cost; and, if they apply,
--            shadow, the stamp that identifies an earlier charge, and once: see once.lua.
--
-- Times are whole microseconds, and every number is an integer below 2^53, where
-- Lua's doubles are exact.

local op, now = ARGV[2], nil
if ARGV[1] == '' then
  local clock = redis.call('TIME')
  now = clock[1] * 1000000 + clock[2]
else
  now = tonumber(ARGV[1])
end

-- Whatever was written after this shows that the clock has stepped back. Its times are
-- brought forward to now, and its count is kept. A smaller step is simply waited out.
local latest = now + 1000000

-- The TTL, as an argument in seconds, of a key whose state matters until a time. The
-- spare second covers a clock that steps back just after the state has lapsed. Redis's
-- own clock still expires keys when a test gives the time, so then they get an hour.
local function ttl(time)
  local seconds = math.ceil(math.min(time - now, 2^52) / 1000000)
  return string.format('%d', math.max(seconds, 0) + (ARGV[1] == '' and 1 or 3601))
end

-- The value of each key, once records.lua has read them.
local stored
-- The work that this run may still do: see collections.lua.
local budget = 10000
