-- The driver runs many independent decisions, in order, at one instant.
--
-- KEYS      the distinct counters
-- ARGV[1]   allow, peek, refund, hold, reset or ping
-- ARGV[2]   the plan: four bytes for each check
--             the index of its limit, from 0
--             the index of its key
--             n: if it is alone, its hits; else its decision's checks from here on
--             its role: 0 alone in an allow, 1 enforced, 2 shadow
-- ARGV[3..] setUp's seven arguments for each limit; zeros at the end may be left out
-- Reply     now, then three numbers for each check

if op == 'ping' then
  -- Every command that the script uses, so that a short ACL shows up here.
  local key = keys[1]
  call('SETEX', key, '1', ''); call('SET', key, '', 'KEEPTTL'); call('MGET', key)
  call('EXPIRE', key, '1'); call('DEL', key)
  call('LLEN', key); call('LINDEX', key, '0'); call('LTRIM', key, '0', '0'); call('LREM', key, '0', '')
  call('RPUSH', key, ''); call('DEL', key)
  call('ZSCORE', key, ''); call('ZRANGE', key, '0', '0'); call('ZREM', key, '')
  call('ZREMRANGEBYSCORE', key, '0', '0'); call('ZADD', key, '0', ''); call('DEL', key)
  return {now, 0, 0, 0}
end

local args, plan, reply = ARGV, ARGV[2], {now, 0, 0, 0}
local limits -- check and settle of each, kept only if there are several
local current, check, settle
local out, first, passed = 2, nil, nil
for at = 1, #plan, 4 do
  local l, k, n, role = byte(plan, at, at + 3)
  if l ~= current then
    current = l
    if limits and limits[2 * l + 1] then
      check, settle = limits[2 * l + 1], limits[2 * l + 2]
    else
      local i = 3 + 7 * l
      check, settle = setUp(args[i], (args[i + 1] or 0) + 0, (args[i + 2] or 0) + 0, (args[i + 3] or 0) + 0,
        (args[i + 4] or 0) + 0, (args[i + 5] or 0) + 0, (args[i + 6] or 0) + 0)
      if #plan > 4 then
        limits = limits or {}
        limits[2 * l + 1], limits[2 * l + 2] = check, settle or false
      end
    end
  end

  if role == 0 then
    local _, r1, r2, r3 = check(k, n)
    reply[out] = r1; reply[out + 1] = r2; reply[out + 2] = r3
  else
    -- Redis has no rollback: judge every check of a decision before charging any.
    if not first then
      first, passed = at, op == 'allow'
    end
    if op == 'refund' or op == 'hold' then
      settle(k)
    end
    local passes, r1, r2, r3 = check(k, 0)
    reply[out] = r1; reply[out + 1] = r2; reply[out + 2] = r3
    if passes == nil or (role == 1 and not passes) then
      passed = false
    end
    if op == 'reset' then
      call('DEL', keys[k])
      if stored then stored[k] = false end
    end
    if n == 1 then
      for row = first, passed and at or 0, 4 do
        local limit, key = byte(plan, row, row + 1)
        local slot = out - (at - row) / 4 * 3
        passes, r1, r2, r3 = limits[2 * limit + 1](key, 1)
        reply[slot] = r1; reply[slot + 1] = r2; reply[slot + 2] = r3
      end
      first = nil
    end
  end
  out = out + 3
end
return reply
