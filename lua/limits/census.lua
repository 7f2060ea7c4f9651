-- The census is no limit. It counts the processes that have announced themselves, in a sorted
-- set of their stamps, each scored by the end of its lease. The member "count" is scored minus
-- their number, and "since" minus the time at which the set was made.
--
-- It replies as a collection does, with the count as the units used and since as the stamp.

--include ttl.lua  ttl

function check(key, _, _, _, stamp, lease, keep)
  local format = string.format
  local lowest = redis.pcall('ZRANGE', key, '0', '2', 'WITHSCORES')
  if lowest[1] ~= 'since' or lowest[3] ~= 'count' then
    call('DEL', key)
    call('ZADD', key, format('%d', -now), 'since', '0', 'count')
    lowest = {'since', -now, 'count', 0}
  end
  local before = 0 - tonumber(lowest[4])
  local count = before + call('ZADD', key, format('%d', now + lease), format('%d', stamp))
  if lowest[6] and tonumber(lowest[6]) <= now then
    count = count - call('ZREMRANGEBYSCORE', key, '(0', format('%d', now))
  end
  if count ~= before then
    call('ZADD', key, format('%d', -count), 'count')
  end
  call('EXPIRE', key, ttl(now + keep))
  return 1, count, 0, 0, 0, -tonumber(lowest[2])
end
