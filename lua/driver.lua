-- The driver runs many independent decisions, in order, at one instant.
--
-- KEYS     the distinct counters
-- ARGV[1]  allow, peek, refund, hold, reset or ping
-- ARGV[2]  JSON, the distinct limits: [[kind, shadow, cost, max, per, x, y, stamp], ...]
-- ARGV[3]  bytes, the plan: for each decision its number of checks, then for
--          each check the index of its limit and the index of its key
-- Reply    now, then remaining, reset and verdict for each check (see kinds)

if op == 'ping' then
  -- Every command that the script uses, so that a short ACL shows up here.
  local key = KEYS[1]
  call('SETEX', key, '1', ''); call('MGET', key); call('EXPIRE', key, '1'); call('DEL', key)
  call('LLEN', key); call('LINDEX', key, '0'); call('LTRIM', key, '0', '0'); call('LREM', key, '0', '')
  call('RPUSH', key, ''); call('DEL', key)
  call('ZSCORE', key, ''); call('ZRANGE', key, '0', '0'); call('ZREM', key, '')
  call('ZREMRANGEBYSCORE', key, '0', '0'); call('ZADD', key, '0', ''); call('DEL', key)
  return {now, 0, 0, 0}
end

local limits = cjson.decode(ARGV[2])
for i = 1, #limits do
  local limit = limits[i]
  -- Its functions take the places of arguments that are no longer needed.
  limit[3], limit[4], limit[5] = kinds[limit[1]](unpack(limit, 3, 8))
end
local SHADOW, CHECK, REFUND, HOLD = 2, 3, 4, 5

local plan, reply = ARGV[3], {now, 0, 0, 0}
local at, out, allow = 1, 2, op == 'allow'
while at < #plan do
  local count, l, k = byte(plan, at, at + 2)
  if allow and count == 1 then
    reply[out], reply[out + 1], reply[out + 2] = limits[l][CHECK](k, true)
  else
    -- Redis has no rollback: judge every check before charging any.
    local passed = allow
    for i = 0, count - 1 do
      l, k = byte(plan, at + 1 + 2 * i, at + 2 + 2 * i)
      local limit, slot = limits[l], out + 3 * i
      if op == 'refund' then
        limit[REFUND](k)
      elseif op == 'hold' then
        limit[HOLD](k)
      end
      local remaining, reset, verdict = limit[CHECK](k, false)
      reply[slot], reply[slot + 1], reply[slot + 2] = remaining, reset, verdict
      if verdict > 0 and (remaining < 0 or not limit[SHADOW]) then
        passed = false
      end
      if op == 'reset' then
        call('DEL', KEYS[k])
      end
    end
    for i = 0, passed and count - 1 or -1 do
      l, k = byte(plan, at + 1 + 2 * i, at + 2 + 2 * i)
      local slot = out + 3 * i
      reply[slot], reply[slot + 1], reply[slot + 2] = limits[l][CHECK](k, true)
    end
  end
  at, out = at + 1 + 2 * count, out + 3 * count
end
flush()
return reply
