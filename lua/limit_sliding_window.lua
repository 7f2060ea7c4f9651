-- SlidingWindow. Record: the window's start, units used in it, units used in
-- the window before.

function kinds.w(cost, max, per, _, _, stamp)
  local aligned = now - now % per

  local function check(k, charge)
    local start, current, previous = load(k)
    if start < aligned then
      previous = start + per == aligned and current or 0
      start, current = aligned, 0
    end
    local left = start + per - now
    local used = current
    if previous > 0 then
      -- left exceeds per only if the clock has stepped back.
      local share, rest = muldiv(previous, left < per and left or per, per)
      used = used + share + (rest > 0 and 1 or 0)
    end
    if charge and used + cost <= max then
      save(k, start, current + cost, previous, left + per)
      return max - used - cost, left + per, -start
    end
    local reset = current > 0 and left + per or previous > 0 and left or 0
    if used + cost <= max then
      return max - used, reset, 0
    end
    local wait
    if current + cost <= max then
      wait = left - muldiv(max - current - cost, per, previous)
    else
      wait = left + per - muldiv(max - cost, per, current)
    end
    return used < max and max - used or 0, reset, wait
  end

  return check, op == 'refund' and function(k)
    local start, current, previous = load(k)
    local life = start + 2 * per - now
    if life > 0 and start == stamp then
      save(k, start, math.max(current - cost, 0), previous, life)
    elseif life > 0 and start == stamp + per then
      save(k, start, current, math.max(previous - cost, 0), life)
    end
  end
end

