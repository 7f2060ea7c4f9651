-- What the types that are kept in lists and sorted sets share.

local call, format = redis.call, string.format

-- The first read of a list or sorted set: its reply, and whether the key holds
-- some other type. Such a key counts as empty, so that it fails no decision.
local function open(...)
  local reply = redis.pcall(...)
  if type(reply) ~= 'table' then
    return reply, false
  end
  if not string.find(reply.err, 'WRONGTYPE', 1, true) then
    error(reply)
  end
  return false, true
end

local function expire(key, life)
  call('EXPIRE', key, format('%d', ttl(life)))
end
