-- The part of hit_log.lua that only a refund needs.

-- Cuts a large charge down to one entry if few follow it, and returns how many it removed. For
-- 100,000 entries LREM would hold Redis for 25 ms. The one that is left keeps the key and its TTL.
local function cut(key, units, stamp)
  local newer, last = 0, entry(key, -1)
  while (last > stamp or last < 0) and newer < CHUNK do
    newer = newer + 1
    last = entry(key, -newer - 1)
  end
  if last ~= stamp or entry(key, -newer - units) ~= stamp then
    return 0
  end
  local lifted = {}
  for i = 1, newer do
    lifted[i] = format('%d', entry(key, i - newer - 1))
  end
  call('LTRIM', key, '0', format('%d', -newer - units))
  if newer > 0 then
    call('RPUSH', key, unpack(lifted))
  end
  return units - 1
end

-- Removes the units of a charge, and returns how many. LREM walks past every newer
-- entry, so that is paid for from the budget.
function hitLog.refund(log, units, stamp)
  local depth = 1
  if log.length == 0 then
    return 0
  elseif log.newest ~= stamp then
    collections.checkBudget()
    while depth < log.length and math.abs(entry(log.key, -depth)) > stamp do
      depth = 2 * depth
    end
  end
  local removed = units > 10 * CHUNK and cut(log.key, units, stamp) or 0
  removed = removed + hitLog.remove(log.key, units - removed, stamp)
  collections.spend(removed < units and log.length or depth + units)
  log.length = log.length - removed
  return removed
end
