-- InFlight; x is the Lease. It is a sorted set. Each holder is "<stamp>:<cost>",
-- scored by the end of its lease. The member "held" is scored minus the sum of
-- their costs.

if kind == 'i' then
  local holder = format('%d:%d', stamp, cost)

  local function lastLease(key)
    return math.min(tonumber(call('ZRANGE', key, '-1', '-1', 'WITHSCORES')[2]) - now, 2^46)
  end

  -- Starts or renews the holder's lease, in a set whose last ends after `reset`.
  local function lease(key, reset)
    call('ZADD', key, 'GT', format('%d', now + x), holder)
    expire(key, math.max(reset, x))
    return math.max(reset, x)
  end

  local function check(key, charge)
    local total, foreign = open('ZSCORE', key, 'held')
    local held, reset, lapsed = 0, 0, {}
    if total then
      held, reset = 0 - tonumber(total), math.max(lastLease(key), 0)
      lapsed = call('ZRANGE', key, '0', format('%d', now), 'BYSCORE')
      for _, other in ipairs(lapsed) do
        held = held - tonumber(string.match(other, ':(%d+)$') or '0')
      end
    end
    if held + cost > max then
      return false, math.max(max - held, 0), reset, math.min(x, 1000000)
    end
    if not charge then
      return true, max - held, reset, 0
    end
    if foreign then
      call('DEL', key)
    end
    call('ZADD', key, format('%d', -(held + cost)), 'held')
    if #lapsed > 0 then
      call('ZREMRANGEBYSCORE', key, '0', format('%d', now))
    end
    return true, max - held - cost, lease(key, reset), -stamp
  end

  return check, function(key)
    if tonumber(open('ZSCORE', key, holder) or '0') <= now then
      return
    elseif op == 'hold' then
      return lease(key, lastLease(key))
    end
    local held = 0 - tonumber(call('ZSCORE', key, 'held') or '0') - cost
    if held > 0 then
      call('ZREM', key, holder)
      call('ZADD', key, format('%d', -held), 'held')
    else
      call('DEL', key)
    end
  end
end
