-- SlidingWindow. Record: the window's start, units used in it, units used in
-- the window before.

if kind == 'w' then
  local aligned = now - now % per

  return function(start, current, previous)
    if start < aligned then
      previous = start + per == aligned and current or 0
      start, current = aligned, 0
    end
    local room = max - current
    if previous > 0 then
      -- A window starts after now only if the clock has stepped back.
      local share, rest = muldiv(previous, start < now and start + per - now or per, per)
      room = room - share - (rest > 0 and 1 or 0)
    end
    return start, current, previous, room
  end, op == 'refund' and function(start, current, previous)
    if start == stamp and current > 0 then
      return start, math.max(current - cost, 0), previous
    elseif start == stamp + per and previous > 0 then
      return start, current, math.max(previous - cost, 0)
    end
  end, 2 * per, 1, 0
end
