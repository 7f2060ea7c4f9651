-- Needs idsUsed. Makes a check run once, however often it is sent. Its id is a key of its own,
-- which lives for terms.once seconds and holds the stamp of the charge. If the id is there
-- already, the count in the reply is -2, and the counter is only read.

local function once(check)
  return function(terms, key, hits, act)
    local id, life = KEYS[#KEYS - idsUsed], string.format('%d', terms.once)
    idsUsed = idsUsed + 1
    local earlier = redis.call('MGET', id)[1]
    if earlier then
      local _, recordOrUsed, reset, refill, wait = check(terms, key, hits, false)
      return -2, recordOrUsed, reset, refill, wait, tonumber(earlier) or 0
    end
    -- The id comes first, so that units are never counted where it cannot be stored.
    redis.call('SETEX', id, life, '0')
    local finished, count, recordOrUsed, reset, refill, wait, stamp = pcall(check, terms, key, hits, act)
    if not finished then
      redis.call('DEL', id)
      error(count, 0)
    elseif stamp and stamp ~= 0 then
      redis.call('SETEX', id, life, string.format('%d', stamp))
    end
    return count, recordOrUsed, reset, refill, wait, stamp
  end
end
