-- Reads found into written, foundA and foundB. Go's twin is counter.ParseRecord.
--
-- A record is a time and two counts, a and b, in one Redis string. Twelve bytes is the most that
-- Redis fits in its smallest string allocation: 7 of time, then 14 low bits of a and 26 of b,
-- big-endian. If a or b is larger, the decimal number (a >> 14) * 2^20 + (b >> 26) follows.

local written, foundA, foundB
do
  local t1, t2, t3, t4, t5, t6, t7, c1, c2, c3, c4, c5, long = byte(found, 1, 13)
  local digits = long and #found < 28 and string.match(found, '^%d+$', 13)
  if not c5 or t1 > 31 or long and not digits then
    found, written, foundA, foundB = '', 0, 0, 0 -- A value that is not a record counts as empty.
  else
    local shared = c2 % 4
    written = (((((t1 * 256 + t2) * 256 + t3) * 256 + t4) * 256 + t5) * 256 + t6) * 256 + t7
    foundA = c1 * 64 + (c2 - shared) / 4
    foundB = ((shared * 256 + c3) * 256 + c4) * 256 + c5
    if digits then
      local upper = tonumber(digits)
      foundA, foundB = foundA + (upper - upper % 2^20) / 2^6, foundB + upper % 2^20 * 2^26
    end
  end
end
