-- Names that every later part may use. Times are whole microseconds, and every
-- number is an integer below 2^53, where Lua's doubles are exact.
--
-- Each limit type is a branch of setUp(kind, cost, max, per, x, y, stamp), which
-- runs once for each distinct limit in a call, and returns:
--
--   check(k, hits) -> passes, and three numbers for the reply
--     Judges KEYS[k], and charges as many of `hits` hits as fit. passes is nil
--     if the check cannot be judged, and Go must ask again.
--   settle(k)
--     Does op, if that is refund or hold, to the charge known by stamp.

local call, byte, format = redis.call, string.byte, string.format
local keys, op = KEYS, ARGV[1]
local clock = redis.call('TIME')
local now = clock[1] * 1000000 + clock[2]

-- The TTL, in seconds, of state that matters for `life` more. The spare second
-- covers a clock that steps back just after the state has lapsed.
local function ttl(life)
  return (life + -life % 1000000) / 1000000 + 1
end

-- The quotient and remainder of a*b/c, for c below 2^45.
local function muldiv(a, b, c)
  local product = a * b
  if product < 2^53 then
    local rest = product % c
    return (product - rest) / c, rest
  end
  -- Long multiplication, seven bits of a at a time, reduced at each step.
  local part = b % c
  local quotient, rest, left, unit = 0, 0, a, 2^49
  while unit >= 1 do
    local low = left % unit
    local sum = rest * 128 + (left - low) / unit * part
    rest = sum % c
    quotient = quotient * 128 + (sum - rest) / c
    left, unit = low, unit / 128
  end
  return quotient + (b - part) / c * a, rest
end
