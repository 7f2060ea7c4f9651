-- Names that every later part may use. Times are whole microseconds, and every
-- number is an integer below 2^53, where Lua's doubles are exact.

local call, format = redis.call, string.format
local op = ARGV[1]
local clock = redis.call('TIME')
local now = clock[1] * 1000000 + clock[2]

-- kinds[code](cost, max, per, x, y, stamp) sets up one limit, and returns:
--
--   check(k, charge) -> remaining, reset, verdict
--     Judges KEYS[k], and spends cost if it passes and charge is true. A
--     positive verdict is the wait of a denial. Any other is minus the stamp
--     by which a refund finds the charge.
--   refund(k)
--   hold(k), if the type has a lease or a block to set
local kinds = {}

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

