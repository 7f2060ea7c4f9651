-- Lockout; x is LockFor, and y is 1 for Extend. It is a hit log. While it is
-- locked, one more entry follows the hits: minus the time at which the lock ends.

if kind == 'k' then
  local function lock(key)
    call('RPUSH', key, format('%d', -(now + x)))
    expire(key, x)
  end

  local function check(key, charge)
    local n, newest = tail(key, charge)
    local ends, void = -newest, 0
    if ends > now and n > max then
      if y == 1 and op == 'allow' and now + x > ends then
        lock(key)
        remove(key, 1, -ends)
        ends = now + x
      end
      return false, 0, ends - now, ends - now
    elseif ends > now then -- Max has been raised above the hits
      n, newest = n - 1, entry(key, -2)
    elseif ends > 0 then
      void = n -- apart, because miniredis's Lua assigns locals one by one
      n, newest = 0, 0
    end
    local passes, remaining, reset, verdict = checkLog(key, charge, n, newest, void)
    if passes and charge then
      if ends > now then
        remove(key, 1, -ends)
      end
      if remaining == 0 then
        lock(key)
        reset = x
      end
    end
    return passes, remaining, reset, verdict
  end

  return check, function(key)
    local n, last = tail(key)
    if n == 0 or (last < 0 and -last <= now) then
      return
    end
    local removed = remove(key, cost, stamp)
    if last < 0 and removed > 0 and n - removed <= max then
      remove(key, 1, last)
      expire(key, math.max(entry(key, -1) + per - now, 0))
    end
  end
end
