-- SlidingWindow {max, per}. Record: the window's start, units used in it, units used
-- in the window before. A charge's stamp is the start of its window.

--include records.lua  recordType
--include muldiv.lua   muldiv

local function view(terms, start, current, previous)
  local per = terms.per
  local aligned = now - now % per
  local ahead = start > latest
  if ahead then
    start = aligned
  elseif start < aligned then
    previous = start + per == aligned and current or 0
    start, current = aligned, 0
  end
  local used = current
  if previous > 0 then
    -- A window starts after now only if the clock has stepped back.
    local share, rest = muldiv(previous, start < now and start + per - now or per, per)
    used = used + share + (rest > 0 and 1 or 0)
  end
  return start, current, previous, terms.max - used, ahead
end

local function keepUntil(terms, start)
  return start + 2 * terms.per
end

local function refund(terms, start, current, previous)
  if start == terms.stamp and current > 0 then
    return start, math.max(current - terms.cost, 0), previous
  elseif start == terms.stamp + terms.per and previous > 0 then
    return start, current, math.max(previous - terms.cost, 0)
  end
end

local function restore(terms, start, current, previous)
  if terms.stamp >= start then
    return start, math.min(current + terms.cost, 1e13), previous
  elseif terms.stamp == start - terms.per then
    return start, current, math.min(previous + terms.cost, 1e13)
  end
end

return recordType(view, keepUntil, op == 'restore' and restore or refund)
