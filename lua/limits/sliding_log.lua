-- SlidingLog: a hit log.

--include collections.lua  collections
--include hit_log.lua      hitLog

local function termsOf(stamp, max, per)
  return {stamp = stamp, max = max, per = per}
end

local function take(terms, key, charge)
  local cost, log, stamp = terms.cost, hitLog.open(key), 0
  hitLog.mend(log, terms.per)
  hitLog.age(log, terms.per)
  local fits = log.length - log.aged + cost <= terms.max
  if fits and charge then
    stamp = hitLog.push(log, terms.per, cost, now)
  end
  local used, reset, refill, wait = hitLog.read(log, terms, fits and 0 or cost)
  return fits and 1 or 0, used, reset, refill, wait, stamp
end

local change
if op == 'refund' then
  function change(terms, key)
    local log = hitLog.open(key)
    local removed = hitLog.refund(log, terms.cost, terms.stamp)
    if log.length == 0 then
      return removed, 0, 0, 0, 0, 0
    end
    return removed, select(2, take(terms, key, false))
  end
elseif op == 'restore' then
  -- Takes the hits that are newer than a time off an aged log, and returns them, oldest first. Each
  -- costs the budget as much as WORK entries, and past the MOST, an older hit counts as a newer one.
  local function lift(log, time)
    local MOST, WORK, newestFirst, lifted = 500, 10, {}, {}
    while log.newest > time and #newestFirst < MOST do
      newestFirst[#newestFirst + 1] = log.newest
      log.newest = hitLog.entry(log.key, -#newestFirst - 1)
    end
    for i = #newestFirst, 1, -1 do
      lifted[#lifted + 1] = string.format('%d', newestFirst[i])
    end
    if #lifted > 0 then
      redis.call('LTRIM', log.key, '0', string.format('%d', -#lifted - 1))
      collections.spend(#lifted * WORK)
      log.length = log.length - #lifted
    end
    return lifted
  end

  -- Other processes write back too, so the hits may belong before the newest.
  function change(terms, key)
    local log, stamp = hitLog.open(key), 0
    hitLog.mend(log, terms.per)
    hitLog.age(log, terms.per)
    local units = math.max(hitLog.restorable(log, terms), 0)
    if units > 0 then
      collections.checkBudget()
      local newest = log.newest
      local lifted = lift(log, terms.stamp)
      stamp = hitLog.push(log, terms.per, units, math.min(terms.stamp, now))
      if #lifted > 0 then
        redis.call('RPUSH', key, unpack(lifted))
        hitLog.keep(key, terms.per, newest)
        log.length, log.newest = log.length + #lifted, newest
      end
    end
    local used, reset, refill = hitLog.read(log, terms, 0)
    return units, used, reset, refill, 0, stamp
  end
end

check = collections.type(termsOf, take, change)
