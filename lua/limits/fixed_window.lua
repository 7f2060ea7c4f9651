-- FixedWindow {max, per, fromFirstHit}

--include records.lua  recordType
--include windows.lua  keepUntil, refund, restore

local function view(terms, ends, used)
  if terms.fromFirstHit and (ends <= now or used == 0) then
    return now + terms.per, 0, 0, terms.max
  elseif ends <= now then
    return now - now % terms.per + terms.per, 0, 0, terms.max
  elseif ends > latest + terms.per then
    return now + terms.per, used, 0, terms.max - used, true
  end
  return ends, used, 0, terms.max - used
end

return recordType(view, keepUntil, op == 'restore' and restore or refund)
