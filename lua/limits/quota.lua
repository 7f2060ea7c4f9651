-- Quota. Lua has no time zones, so Go sends the bounds of the period that it expects Redis's clock to be in.
-- A Lifetime is one period, which never ends.

function view(now, _, ends, used, _, max, longest, periodStarts, periodEnds)
  if ends > now and ends <= now + longest then
    return ends, used, 0, max - used
  elseif now < periodStarts or periodEnds <= now then
    error({err = 'WEIR_WRONG_PERIOD'}) -- Go asks again, with the right bounds.
  elseif ends > now then
    return periodEnds, used, 0, max - used, true
  end
  return periodEnds, 0, 0, max
end

--include windows.lua  keepUntil, change
