-- Hit logs: a Redis list with one time for each unit spent, oldest first.

local function hitLog(cost, max, per)
  local log = {}

  function log.entry(key, index)
    local time = tonumber(call('LINDEX', key, format('%d', index)) or '0')
    return time and math.abs(time) < 2^53 and time or 0
  end

  -- How many of the n hits are older than per. It gallops from the old end, so
  -- the work follows the number that have aged, not the length of the log.
  local function aged(key, n, newest)
    local cutoff = now - per
    if newest <= cutoff then
      return n
    end
    local old, live = -1, 0
    while live < n - 1 and log.entry(key, live) <= cutoff do
      old, live = live, math.min(live * 2 + 1, n - 1)
    end
    while live - old > 1 do
      local middle = math.floor((old + live) / 2)
      if log.entry(key, middle) <= cutoff then old = middle else live = middle end
    end
    return live
  end

  -- A check (see kinds) of the n hits that follow `dead` void entries.
  function log.check(key, charge, n, newest, dead)
    local drop = aged(key, n, newest)
    local used = n - drop
    local reset = used > 0 and newest + per - now or 0
    if used + cost > max then
      local frees = log.entry(key, drop + used + cost - max - 1)
      return math.max(max - used, 0), reset, math.max(frees + per - now, 1)
    end
    if not charge then
      return max - used, reset, 0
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
    if dead + drop > 0 then
      call('LTRIM', key, format('%d', dead + drop), '-1')
    end
    call('EXPIRE', key, format('%d', ttl(time + per - now)))
    return max - used - cost, time + per - now, -time
  end

  -- The list's length and last entry.
  function log.tail(key, charge)
    local n, foreign = open('LLEN', key)
    if foreign and charge then
      call('DEL', key)
    end
    if foreign or n == 0 then
      return 0, 0
    end
    return n, log.entry(key, -1)
  end

  -- Removes the units of the charge made at stamp, and returns how many.
  function log.remove(key, stamp)
    return call('LREM', key, format('%d', -cost), format('%d', stamp))
  end

  return log
end

