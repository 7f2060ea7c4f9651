-- TokenBucket. Record: when it was written, tokens missing then, and the progress
-- toward the next token, out of per. Its charges need no stamp.

function view(now, latest, time, used, progress, burst, rate, per)
  if time > latest then
    return now, used, progress, burst - used, true
  elseif time >= now or used == 0 then
    return time < now and now or time, used, progress, burst - used
  end
  local gained = (now - time) * rate
  local part = gained % per
  local tokens = (gained - part) / per
  if gained >= 2^53 then
--include muldiv.lua  muldiv
    tokens, part = muldiv(now - time, rate, per)
  end
  used, progress = used - tokens, progress + part
  if progress >= per then
    used, progress = used - 1, progress - per
  end
  if used <= 0 then
    return now, 0, 0, burst
  end
  return now, used, progress, burst - used
end

-- Until it is full, and at least to the end of the next minute or period. A bucket
-- that is nearly full then needs a new TTL only that often.
function keepUntil(written, time, used, _, rate, per)
  local grid = per < 60000000 and per or 60000000
  local began = time - time % grid
  local full, least = time + used * per / rate, began + 2 * grid
  if full > least then
    return full
  end
  return written < began and least
end

if op == 'refund' then
  function change(time, used, progress, cost)
    if used > cost then
      return time, used - cost, progress
    elseif used > 0 then
      return time, 0, 0
    end
  end
elseif op == 'restore' then
  -- Go has already left out the units that would have refilled.
  function change(time, used, progress, cost)
    return time, math.min(used + cost, 1e13), progress
  end
end
