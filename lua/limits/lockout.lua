-- Lockout: a hit log. While it is locked, one more entry
-- follows the hits: minus the time at which the lock ends.

--include collections.lua  collections
--include hit_log.lua      hitLog

-- This is nil until a limit's locks grow.
local levels

-- The last number is twice the longest lock, if they grow, plus 1 for Extend.
local function termsOf(stamp, max, per, lockFor, packed)
  local extend = (packed or 0) % 2
  local longest = ((packed or 0) - extend) / 2
  if longest > 0 and not levels then
--include lock_levels.lua  levels
  end
  local terms = {stamp = stamp, max = max, per = per, lockFor = lockFor, extend = extend == 1}
  if longest > 0 then
    terms.grows, terms.companion = longest, levels
  end
  return terms
end

local function lock(key, ends)
  redis.call('RPUSH', key, string.format('%d', -ends))
  collections.keepUntil(key, ends)
end

local function unlock(key, ends)
  hitLog.remove(key, 1, -ends)
end

-- Moves the end of a lock to a length from now, and returns that.
local function relock(terms, key, ends, length)
  lock(key, now + length)
  unlock(key, ends)
  if terms.grows then
    levels.move(terms, ends, now + length)
  end
  return now + length
end

-- Returns the log, and the end of its lock or 0. A lock that has ended takes every
-- entry with it, so they all count as aged.
local function open(terms, key)
  local log = hitLog.open(key)
  local ends = -log.newest
  if ends > now then
    log.length, log.newest, log.wasLocked = log.length - 1, hitLog.entry(key, -2), true
    local longest = terms.grows or terms.lockFor
    return log, ends > latest + longest and relock(terms, key, ends, longest) or ends
  end
  hitLog.mend(log, terms.per)
  return log, 0
end

-- Charges an aged log at a time, and returns as take does. oldLock is a lock that no longer
-- holds because max has been raised above its hits, or 0.
local function charge(terms, log, units, at, oldLock)
  local stamp = hitLog.push(log, terms.per, units, at)
  if oldLock > 0 then
    unlock(log.key, oldLock)
  end
  if log.length >= terms.max then
    local left = math.max(at + (terms.grows and levels.length(terms, 0) or terms.lockFor) - now, 1)
    lock(log.key, now + left)
    if terms.grows and left > 1 then -- A write-back's lock may have ended in the outage.
      levels.add(terms, now + left)
    end
    return 1, log.length, left, left, 0, stamp
  end
  local used, reset, refill = hitLog.read(log, terms, 0)
  return 1, used, reset, refill, 0, stamp
end

local function take(terms, key, charging)
  local log, ends = open(terms, key)
  if ends > 0 and log.length >= terms.max then
    local length = terms.extend and op == 'allow' and (terms.grows and levels.length(terms, -1) or terms.lockFor)
    if length and now + length > ends then
      ends = relock(terms, key, ends, length)
    end
    return 0, log.length, ends - now, ends - now, ends - now, 0
  end
  hitLog.age(log, terms.per)
  local fits = log.length - log.aged + terms.cost <= terms.max
  if fits and charging then
    return charge(terms, log, terms.cost, now, ends)
  end
  local used, reset, refill, wait = hitLog.read(log, terms, terms.cost)
  return fits and 1 or 0, used, reset, refill, wait, 0
end

local change
if op == 'refund' then
  function change(terms, key)
    local log, ends = open(terms, key)
    if log.newest < 0 then
      return 0, 0, 0, 0, 0, 0 -- The lock has ended, and the charge with it.
    end
    local removed = hitLog.refund(log, terms.cost, terms.stamp)
    if ends > 0 and removed > 0 and log.length < terms.max then
      if terms.grows then
        levels.lift(terms, ends)
      end
      unlock(log.key, ends)
      if log.length > 0 then
        hitLog.keep(log.key, terms.per, hitLog.entry(log.key, -1))
      end
    end
    if log.length == 0 then
      return removed, 0, 0, 0, 0, 0
    end
    return removed, select(2, take(terms, key, false))
  end
elseif op == 'restore' then
  -- Adds the failures of an outage, as many as there is room for. Its count is how many.
  function change(terms, key)
    local log, ends = open(terms, key)
    if ends == 0 or log.length < terms.max then
      hitLog.age(log, terms.per)
      local units = hitLog.restorable(log, terms)
      if units > 0 then
        return units, select(2, charge(terms, log, units, math.min(terms.stamp, now), ends))
      end
    end
    return 0, select(2, take(terms, key, false))
  end
end

check = collections.type(termsOf, take, change)
