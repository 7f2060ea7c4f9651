-- Records: a time and two counts, a and b, in one Redis string. One MGET reads
-- them all. A charge adds to a.
--
-- Twelve bytes is the most that Redis fits in its smallest string allocation:
-- 7 of time, then 14 low bits of a and 26 of b, big-endian. If a or b is
-- larger, the decimal number (a >> 14) * 2^20 + (b >> 26) follows.

local char, stored = string.char, nil

-- Returns check and settle (see the prelude) for a type kept in records.
--
--   view(time, a, b) -> the record as of now, and the units it has room for
--   change(time, a, b) -> what settle makes of that view, or nothing
--
-- A record matters until time + span + a * pace. Its check replies with the
-- view before any charge, from which Go works out the result of each hit.
local function records(cost, span, pace, view, change)
  stored = stored or call('MGET', unpack(keys))
  -- Most records of a batch share their time and their TTL, so the last are kept.
  local lastTime, w1, w2, w3, w4, w5, w6, w7, lastTTL, seconds

  local function check(k, hits, settling)
    local value, written, a, b = stored[k], 0, 0, 0
    if value then
      local t1, t2, t3, t4, t5, t6, t7, n1, n2, n3, n4, n5, more = byte(value, 1, 13)
      if n5 and t1 < 32 then -- anything else is not a record, and counts as empty
        written = (((((t1 * 256 + t2) * 256 + t3) * 256 + t4) * 256 + t5) * 256 + t6) * 256 + t7
        local low = (((n1 * 256 + n2) * 256 + n3) * 256 + n4) * 256 + n5
        b = low % 2^26
        a = (low - b) / 2^26
        if more and #value < 28 then
          local high = tonumber(string.match(value, '^%d+$', 13) or '0')
          a, b = a + (high - high % 2^20) / 2^6, b + high % 2^20 * 2^26
        end
      end
    end
    local time, before, room
    time, before, b, room = view(written, a, b)
    if not time then
      return nil, 0, -1, 0
    elseif settling then
      time, a, b = change(time, before, b)
      if not time then
        return
      end
    elseif hits == 0 or room < cost or cost == 0 then
      return room >= cost, time - now, before, b
    else
      a = before + (hits * cost <= room and hits * cost or room - room % cost)
    end

    if time ~= lastTime then
      lastTime = time
      local w = time
      w7 = w % 256; w = (w - w7) / 256
      w6 = w % 256; w = (w - w6) / 256
      w5 = w % 256; w = (w - w5) / 256
      w4 = w % 256; w = (w - w4) / 256
      w3 = w % 256; w = (w - w3) / 256
      w2 = w % 256; w1 = (w - w2) / 256
    end
    local small = a < 2^14 and b < 2^26
    local n = small and a * 2^26 + b or a % 2^14 * 2^26 + b % 2^26
    local n5 = n % 256; n = (n - n5) / 256
    local n4 = n % 256; n = (n - n4) / 256
    local n3 = n % 256; n = (n - n3) / 256
    local n2 = n % 256
    value = char(w1, w2, w3, w4, w5, w6, w7, (n - n2) / 256, n2, n3, n4, n5)
    if not small then
      value = value .. format('%d', (a - a % 2^14) * 2^6 + (b - b % 2^26) / 2^26)
    end
    stored[k] = value
    if time == written and pace == 0 then
      call('SET', keys[k], value, 'KEEPTTL') -- much cheaper than setting it again
    else
      local life = time - now + span + a * pace
      life = ttl(life < 2^52 and life + -life % 1 or 2^52)
      if life ~= lastTTL then
        lastTTL, seconds = life, format('%d', life)
      end
      call('SETEX', keys[k], seconds, value)
    end
    return true, time - now, before, b
  end

  return check, change and function(k) check(k, 0, true) end
end
