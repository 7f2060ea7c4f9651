-- Records: a time and two counts, a and b, in one Redis string. All are read by
-- one MGET and each is written once, however many decisions touch it.
--
-- Twelve bytes is the most that Redis fits in its smallest string allocation:
-- 7 of time, then 14 low bits of a and 26 of b, big-endian. If a or b is
-- larger, the decimal number (a >> 14) * 2^20 + (b >> 26) follows.

local byte = string.byte
local stored
local times, as, bs, lives = {}, {}, {}, {}

-- The record at KEYS[k]; zeros if there is none, or the value is not a record.
local function load(k)
  local time = times[k]
  if time then
    return time, as[k], bs[k]
  end
  stored = stored or call('MGET', unpack(KEYS))
  local value = stored[k]
  if not value then
    return 0, 0, 0
  end
  local t1, t2, t3, t4, t5, t6, t7, n1, n2, n3, n4, n5, more = byte(value, 1, 13)
  if not n5 or t1 > 31 then
    return 0, 0, 0
  end
  time = (((((t1 * 256 + t2) * 256 + t3) * 256 + t4) * 256 + t5) * 256 + t6) * 256 + t7
  local low = (((n1 * 256 + n2) * 256 + n3) * 256 + n4) * 256 + n5
  local b = low % 2^26
  local a = (low - b) / 2^26
  if more then
    local high = #value < 28 and tonumber(string.match(value, '^%d+$', 13) or '0') or 0
    local rest = high % 2^20
    a, b = a + (high - rest) / 2^6, b + rest * 2^26
  end
  return time, a, b
end

-- Replaces the record at KEYS[k] with one that matters for `life` more.
local function save(k, time, a, b, life)
  times[k], as[k], bs[k], lives[k] = time, a, b, life
end

local function flush()
  local char, keys = string.char, KEYS
  -- Most records of a batch share their time and TTL, so the last are kept.
  local lastTime, t1, t2, t3, t4, t5, t6, t7, lastTTL, seconds
  for k = 1, #keys do
    local time = times[k]
    if time then
      if time ~= lastTime then
        lastTime = time
        t7 = time % 256; time = (time - t7) / 256
        t6 = time % 256; time = (time - t6) / 256
        t5 = time % 256; time = (time - t5) / 256
        t4 = time % 256; time = (time - t4) / 256
        t3 = time % 256; time = (time - t3) / 256
        t2 = time % 256; t1 = (time - t2) / 256
      end
      local a, b = as[k], bs[k]
      local lowA, lowB = a % 2^14, b % 2^26
      local n = lowA * 2^26 + lowB
      local n5 = n % 256; n = (n - n5) / 256
      local n4 = n % 256; n = (n - n4) / 256
      local n3 = n % 256; n = (n - n3) / 256
      local n2 = n % 256
      local value = char(t1, t2, t3, t4, t5, t6, t7, (n - n2) / 256, n2, n3, n4, n5)
      if a ~= lowA or b ~= lowB then
        value = value .. format('%d', (a - lowA) * 2^6 + (b - lowB) / 2^26)
      end
      local expiry = ttl(lives[k])
      if expiry ~= lastTTL then
        lastTTL, seconds = expiry, format('%d', expiry)
      end
      call('SETEX', keys[k], seconds, value)
    end
  end
end

