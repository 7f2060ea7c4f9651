-- A hit log is a list with one time for each unit spent, oldest first.

local function entry(key, index)
  local time = tonumber(call('LINDEX', key, format('%d', index)) or '0')
  return time and -2^53 < time and time < 2^53 and time or 0
end

-- A log's length and last entry.
local function tail(key, charge)
  local n, foreign = open('LLEN', key)
  if foreign and charge then
    call('DEL', key)
  end
  if foreign or n == 0 then
    return 0, 0
  end
  return n, entry(key, -1)
end

-- How many of a log's n hits are older than per. It gallops from the old end, so
-- the work follows the number that have aged, not the length of the log.
local function aged(key, n, newest)
  local cutoff = now - per
  if newest <= cutoff then
    return n
  end
  local old, live = -1, 0
  while live < n - 1 and entry(key, live) <= cutoff do
    old, live = live, math.min(live * 2 + 1, n - 1)
  end
  while live - old > 1 do
    local middle = math.floor((old + live) / 2)
    if entry(key, middle) <= cutoff then old = middle else live = middle end
  end
  return live
end

-- A check of a log of n hits, or of one that has only `void` dead entries.
local function checkLog(key, charge, n, newest, void)
  local drop = aged(key, n, newest)
  local used = n - drop
  local reset = used > 0 and newest + per - now or 0
  if used + cost > max then
    local frees = entry(key, drop + used + cost - max - 1)
    return false, math.max(max - used, 0), reset, math.max(frees + per - now, 1)
  end
  if not charge then
    return true, max - used, reset, 0
  end
  -- The log stays in order when the clock steps back.
  local time = math.max(now, newest)
  local text, chunk = format('%d', time), {}
  for i = 1, math.min(cost, 1000) do
    chunk[i] = text
  end
  -- Push before trimming: at maxmemory Redis checks only the first write.
  for left = cost, 1, -1000 do
    call('RPUSH', key, unpack(chunk, 1, math.min(left, 1000)))
  end
  if void + drop > 0 then
    call('LTRIM', key, format('%d', void + drop), '-1')
  end
  expire(key, time + per - now)
  return true, max - used - cost, time + per - now, -time
end

-- Removes up to n entries of a value, from the new end, and returns how many.
local function remove(key, n, value)
  return call('LREM', key, format('%d', -n), format('%d', value))
end
