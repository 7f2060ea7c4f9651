-- Lockout: a hit log. While it is locked, one more entry follows the hits:
-- minus the time at which the lock ends.

function kinds.k(cost, max, per, lockFor, extend, stamp)
  local log = hitLog(cost, max, per)

  local function lock(key)
    call('RPUSH', key, format('%d', -(now + lockFor)))
    call('EXPIRE', key, format('%d', ttl(lockFor)))
  end

  local function unlock(key, ends)
    call('LREM', key, '-1', format('%d', -ends))
  end

  local function check(k, charge)
    local key = KEYS[k]
    local n, newest = log.tail(key, charge)
    local ends, dead = -newest, 0
    if ends > now and n > max then
      if extend == 1 and op == 'allow' and now + lockFor > ends then
        lock(key)
        unlock(key, ends)
        ends = now + lockFor
      end
      return 0, ends - now, ends - now
    elseif ends > now then -- Max has been raised above the hits
      n, newest = n - 1, log.entry(key, -2)
    elseif ends > 0 then
      dead = n -- apart, because miniredis's Lua assigns locals one by one
      n, newest = 0, 0
    end
    local remaining, reset, verdict = log.check(key, charge, n, newest, dead)
    if charge and verdict <= 0 then
      if ends > now then
        unlock(key, ends)
      end
      if remaining == 0 then
        lock(key)
        reset = lockFor
      end
    end
    return remaining, reset, verdict
  end

  local function refund(k)
    local key = KEYS[k]
    local n, last = log.tail(key)
    if n == 0 or (last < 0 and -last <= now) then
      return
    end
    local removed = log.remove(key, stamp)
    if last < 0 and removed > 0 and n - removed <= max then
      unlock(key, -last)
      call('EXPIRE', key, format('%d', ttl(math.max(log.entry(key, -1) + per - now, 0))))
    end
  end

  return check, refund
end

