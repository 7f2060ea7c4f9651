-- FixedWindow. Record: the window's end, units used.

-- A counter that lasts until its window ends; `ends` is the end of one opened
-- now. A window that is `lazy` exists only while it has hits.
local function window(cost, max, stamp, ends, lazy)
  local function check(k, charge)
    local last, used = load(k)
    if last <= now or (lazy and used == 0) then
      if not ends then
        return -1, 0, 1
      end
      last, used = ends, 0
    end
    local left = last - now
    if used + cost > max then
      return used < max and max - used or 0, left, left
    end
    if not charge then
      return max - used, used > 0 and left or 0, 0
    end
    save(k, last, used + cost, 0, left)
    return max - used - cost, left, -last
  end

  return check, op == 'refund' and function(k)
    local last, used = load(k)
    if last == stamp and last > now then
      save(k, last, math.max(used - cost, 0), 0, last - now)
    end
  end
end

function kinds.f(cost, max, per, fromFirstHit, _, stamp)
  if fromFirstHit == 1 then
    return window(cost, max, stamp, now + per, true)
  end
  return window(cost, max, stamp, now - now % per + per, false)
end

