-- Needs collections.lua. A hit log is a list with one time for each unit spent, oldest first. A charge's
-- stamp is that time. A log that has been opened is a table of:
--
--   key, length   length leaves out a Lockout's lock
--   newest        its last entry
--   aged, oldest  how many entries no longer count, and the first that does
--   wasLocked     whether its TTL is a lock's
--   foreign       whether the key holds some other type

local format = string.format
local hitLog = {}

-- The most values that one RPUSH is given. unpack fails at a few thousand.
local CHUNK = 1000
local SECOND = 1000000
-- Copies of a time, as arguments. The calls of a run nearly always push the same one.
local chunk = {}

-- The arguments for the entries that are read most, which saves formatting them.
-- This, chunk and collections.keepUntil's last TTL save a tenth of a check's cost.
local INDEXES = {[0] = '0', [-1] = '-1'}

-- An entry that is missing, or is not a time, reads as 0.
function hitLog.entry(key, index)
  local time = tonumber(call('LINDEX', key, INDEXES[index] or format('%d', index)) or '0')
  return time and -2^53 < time and time < 2^53 and time or 0
end
local entry = hitLog.entry

function hitLog.open(key)
  local length, foreign = collections.open('LLEN', key)
  length = length or 0
  return {key = key, length = length, newest = length > 0 and entry(key, -1) or 0, aged = length, oldest = 0, foreign = foreign}
end

-- Sets aged and oldest. It gallops from the old end, so the work follows the number
-- of entries that have aged, not the length of the log.
function hitLog.age(log, per)
  local key, cutoff, last = log.key, now - per, log.length - 1
  if log.newest <= cutoff then
    log.aged = log.length
    return
  end
  local old, live, oldest, probe = -1, last, log.newest, 0
  while live - old > 1 do
    local time = entry(key, probe)
    if time <= cutoff then
      old = probe
    else
      live, oldest = probe, time
    end
    probe = math.min(2 * old + 2, math.floor((old + live) / 2))
  end
  log.aged, log.oldest = live, oldest
end

-- How long until the nth of the entries that count has aged.
local function untilAged(log, per, n)
  local time = n == 1 and log.oldest or entry(log.key, log.aged + n - 1)
  return math.max(time + per - now, 1)
end

-- The state of an aged log, as collections.lua describes it, less the stamp.
function hitLog.read(log, terms, cost)
  local used, per = log.length - log.aged, terms.per
  if used == 0 then
    return 0, 0, 0, 0
  end
  local over = used - terms.max
  local refill = untilAged(log, per, over > 0 and over + 1 or 1)
  return used, log.newest + per - now, refill, over + cost > 0 and untilAged(log, per, over + cost) or 0
end

-- Keeps a log long enough for any hit in the same second as its newest. Those hits then
-- need no EXPIRE of their own, which is one command in five.
function hitLog.keep(key, per, newest)
  collections.keepUntil(key, newest - newest % SECOND + SECOND + per)
end

-- Adds units at a time to an aged log, drops the entries that have aged, and returns the stamp.
function hitLog.push(log, per, units, at)
  local key = log.key
  local time = math.max(at, log.newest) -- The log stays in order when the clock steps back.
  if chunk.time ~= time then
    chunk = {time = time, format('%d', time)}
  end
  for i = #chunk + 1, math.min(units, CHUNK) do
    chunk[i] = chunk[1]
  end
  if log.foreign then
    call('DEL', key)
  end
  -- Push before trimming: at maxmemory Redis checks only the first write.
  for left = units, 1, -CHUNK do
    call('RPUSH', key, unpack(chunk, 1, math.min(left, CHUNK)))
  end
  if log.aged > 0 then
    call('LTRIM', key, format('%d', log.aged), '-1')
  end
  if log.aged == log.length or log.wasLocked or log.newest < time - time % SECOND then
    hitLog.keep(key, per, time)
  end
  if log.aged == log.length then
    log.oldest = time
  end
  log.length, log.aged, log.newest = log.length - log.aged + units, 0, time
  return time
end

-- Gives the hits that count the time now, if the newest is after latest.
function hitLog.mend(log, per)
  if log.newest > latest then
    collections.checkBudget()
    hitLog.age(log, per)
    local units = log.length - log.aged
    collections.spend(units)
    log.aged, log.newest = log.length, 0
    hitLog.push(log, per, units, now)
  end
end

-- How many of a write-back's units an aged log takes: those that it has room for, if they still count.
function hitLog.restorable(log, terms)
  return terms.stamp > now - terms.per and math.min(terms.cost, terms.max - (log.length - log.aged)) or 0
end

-- Removes up to n entries of a value, from the new end, and returns how many.
function hitLog.remove(key, n, value)
  return call('LREM', key, format('%d', -n), format('%d', value))
end

if op == 'refund' then
--include hit_log_refund.lua  hitLog.refund
end
