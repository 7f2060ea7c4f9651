-- SlidingLog {max, per}: a hit log.

--include collections.lua  collections
--include hit_log.lua      hitLog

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

local function refund(terms, key)
  local log = hitLog.open(key)
  local removed = hitLog.refund(log, terms.cost, terms.stamp)
  if log.length == 0 then
    return removed, 0, 0, 0, 0, 0
  end
  return removed, select(2, take(terms, key, false))
end

local function restore(terms, key)
  local log, stamp = hitLog.open(key), 0
  hitLog.mend(log, terms.per)
  hitLog.age(log, terms.per)
  local units = math.max(hitLog.restorable(log, terms), 0)
  if units > 0 then
    stamp = hitLog.push(log, terms.per, units, math.min(terms.stamp, now))
  end
  local used, reset, refill = hitLog.read(log, terms, 0)
  return units, used, reset, refill, 0, stamp
end

return collections.type(take, op == 'restore' and restore or refund)
