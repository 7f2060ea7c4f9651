-- TokenBucket {burst, rate, per}. Record: when it was written, tokens missing then,
-- and the progress toward the next token, out of per. Its charges need no stamp.

--include records.lua  recordType
--include muldiv.lua   muldiv

local MINUTE = 60000000

local function add(terms, used, progress, tokens, part)
  used, progress = used - tokens, progress + part
  if progress >= terms.per then
    used, progress = used - 1, progress - terms.per
  end
  if used <= 0 then
    return 0, 0
  end
  return used, progress
end

local function view(terms, time, used, progress)
  if time > latest then
    return now, used, progress, terms.burst - used, true
  elseif time < now and used > 0 then
    used, progress = add(terms, used, progress, muldiv(now - time, terms.rate, terms.per))
  end
  return time < now and now or time, used, progress, terms.burst - used
end

-- Until it is full, and at least to the end of the next minute or period. A bucket
-- that is nearly full then needs a new TTL only that often.
local function keepUntil(terms, time, used)
  local grid = terms.per < MINUTE and terms.per or MINUTE
  local full, least = time + used * terms.per / terms.rate, time - time % grid + 2 * grid
  return full > least and full or least
end

local function refund(terms, time, used, progress)
  if used > 0 then
    return time, add(terms, used, progress, terms.cost, 0)
  end
end

-- Go has already left out the units that would have refilled.
local function restore(terms, time, used, progress)
  return time, math.min(used + terms.cost, 1e13), progress
end

return recordType(view, keepUntil, op == 'restore' and restore or refund)
