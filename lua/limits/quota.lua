-- Quota {max, longest, starts, ends}. Lua has no time zones, so Go sends the bounds of the
-- period that it expects Redis's clock to be in.

--include records.lua  recordType
--include windows.lua  keepUntil, refund, restore

local function view(terms, ends, used)
  if ends > now and ends <= now + terms.longest then
    return ends, used, 0, terms.max - used
  elseif now < terms.starts or terms.ends <= now then
    error({err = 'WEIR_WRONG_PERIOD'}) -- Go asks again, with the right bounds.
  elseif ends > now then
    return terms.ends, used, 0, terms.max - used, true
  end
  return terms.ends, 0, 0, terms.max
end

return recordType(view, keepUntil, op == 'restore' and restore or refund)
