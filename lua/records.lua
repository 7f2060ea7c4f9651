-- recordType makes a limit type's check, as driver.lua needs it, from the arithmetic on
-- a record. A record is a time and two counts, a and b, and a charge adds to a. Counts
-- saturate at 1e13.
--
--   view(terms, time, a, b)    the record as of now, the units that it has room for, and
--                              whether it was written after latest
--   keepUntil(terms, time, a)  until when such a record matters
--   change(terms, time, a, b)  for any op but allow, charge and reset: what becomes of
--                              that view, or nothing to leave it

--include record_format.lua  decode, encode

-- One command reads every record of the run. A key of another type reads as missing.
stored = stored or redis.call('MGET', unpack(KEYS))

local function recordType(view, keepUntil, change)
  return function(terms, key, hits, act)
    local cost, found = terms.cost, stored[key] or ''
    local foundTime, foundA, foundB = decode(found)
    local time, a, b, room, ahead = view(terms, foundTime, foundA, foundB)
    if ahead then -- Even a denial stores this, or its wait would never get shorter.
      found, foundTime = encode(time, a, b), time
      redis.call('SETEX', KEYS[key], ttl(keepUntil(terms, time, a)), found)
      stored[key] = found
    end
    if hits * cost > room then
      hits = cost > room and 0 or math.floor(room / cost)
    end
    if not act or op == 'allow' and hits * cost == 0 or op == 'charge' and cost == 0 then
      return hits, found
    elseif op == 'reset' then
      redis.call('DEL', KEYS[key])
      stored[key] = false
      return hits, found
    elseif op == 'allow' then
      a = a + hits * cost
    elseif op == 'charge' then
      a = math.min(a + cost, 1e13)
    else
      time, a, b = change(terms, time, a, b)
    end

    if time then
      -- A key lives at least as long as an empty record of its time needs. If that is
      -- enough, it is overwritten in place, since SETEX would make a check cost a third more.
      local value, needed = encode(time, a, b), keepUntil(terms, time, a)
      if #value == #found and needed <= keepUntil(terms, foundTime, 0) then
        redis.call('SETRANGE', KEYS[key], '0', value)
      else
        redis.call('SETEX', KEYS[key], ttl(needed), value)
      end
      stored[key] = value
    end
    return hits, found
  end
end
