-- FixedWindow

function view(now, latest, ends, used, _, max, per, fromFirstHit)
  if fromFirstHit == 1 and (ends <= now or used == 0) then
    return now + per, 0, 0, max
  elseif ends <= now then
    return now - now % per + per, 0, 0, max
  elseif ends > latest + per then
    return now + per, used, 0, max - used, true
  end
  return ends, used, 0, max - used
end

--include windows.lua  keepUntil, change
