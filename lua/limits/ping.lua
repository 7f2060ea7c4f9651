-- A ping is no limit. It runs a record's arithmetic, and the commands that the limits
-- need, so that a short ACL or another Lua shows up here.

--include ttl.lua     ttl
--include muldiv.lua  muldiv

local function tryRecords(key)
  local count, rest = muldiv(2^40 + 1, 2^40, 2^41 + 1)
  local time, a, b = now, count, rest % 2^39
--include record_encode.lua  value
  call('SETEX', key, ttl(now), '')
  call('SETRANGE', key, '0', value)
  local found = call('MGET', key)[1]
--include record_decode.lua  written, foundA, foundB
  if written ~= now or foundA ~= 2^39 or foundB ~= b then
    error({err = "this server's Lua does not compute as Redis's does"})
  end
end

local function tryLists(key)
  call('RPUSH', key, 'a', 'b')
  call('EXPIRE', key, '1')
  call('LLEN', key)
  call('LINDEX', key, '0')
  call('LREM', key, '0', 'a')
  call('LTRIM', key, '0', '0')
end

local function trySortedSets(key)
  call('ZADD', key, '1', 'a', '2', 'b')
  call('EXPIRE', key, '1')
  call('ZSCORE', key, 'a')
  call('ZRANGE', key, '0', '0')
  call('ZREM', key, 'a')
  call('ZREMRANGEBYSCORE', key, '0', '0')
end

function check(key, _, _, _, _, lists, sortedSets)
  tryRecords(key)
  call('DEL', key)
  if lists == 1 then
    tryLists(key)
    call('DEL', key)
  end
  if sortedSets == 1 then
    trySortedSets(key)
    call('DEL', key)
  end
  return 1, ''
end
