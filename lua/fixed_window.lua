-- FixedWindow; x is 1 for FromFirstHit. Record: the window's end, units used.

if kind == 'f' then
  local fresh = x == 1 and now + per or now - now % per + per

  return function(ends, used)
    if ends <= now or (x == 1 and used == 0) then
      return fresh, 0, 0, max
    end
    return ends, used, 0, max - used
  end, refundWindow, 0, 1, 0
end
