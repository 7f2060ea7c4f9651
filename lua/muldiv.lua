-- The quotient and remainder of a*b/c, for c below 2^45, where a*b is too large to be exact.
-- It is long multiplication, seven bits of a at a time, reduced at each step.
local function muldiv(a, b, c)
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
