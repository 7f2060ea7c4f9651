-- InFlight: a sorted set. Each holder is "<stamp>:<cost>", scored by the end of
-- its lease. The member "held" is scored minus the sum of their costs.

function kinds.i(cost, max, _, lease, _, stamp)
  local holder, moment = format('%d:%d', stamp, cost), format('%d', now)

  local function lastLease(key)
    return math.min(tonumber(call('ZRANGE', key, '-1', '-1', 'WITHSCORES')[2]) - now, 2^46)
  end

  local function renew(key)
    call('ZADD', key, 'GT', format('%d', now + lease), holder)
    local reset = lastLease(key)
    call('EXPIRE', key, format('%d', ttl(reset)))
    return reset
  end

  local function check(k, charge)
    local key = KEYS[k]
    local total, foreign = open('ZSCORE', key, 'held')
    local held, reset = 0, 0
    if total then
      held = 0 - tonumber(total)
      for _, lapsed in ipairs(call('ZRANGE', key, '0', moment, 'BYSCORE')) do
        held = held - tonumber(string.match(lapsed, ':(%d+)$') or '0')
      end
      reset = math.max(lastLease(key), 0)
    end
    if held + cost > max then
      return math.max(max - held, 0), reset, math.min(lease, 1000000)
    end
    if not charge then
      return max - held, reset, 0
    end
    if foreign then
      call('DEL', key)
    end
    call('ZADD', key, format('%d', -(held + cost)), 'held')
    call('ZREMRANGEBYSCORE', key, '0', moment)
    return max - held - cost, renew(key), -stamp
  end

  local function holds(key)
    return tonumber(open('ZSCORE', key, holder) or '0') > now
  end

  local function refund(k)
    local key = KEYS[k]
    if holds(key) then
      local held = 0 - tonumber(call('ZSCORE', key, 'held') or '0') - cost
      if held > 0 then
        call('ZREM', key, holder)
        call('ZADD', key, format('%d', -held), 'held')
      else
        call('DEL', key)
      end
    end
  end

  return check, refund, function(k)
    if holds(KEYS[k]) then
      renew(KEYS[k])
    end
  end
end

