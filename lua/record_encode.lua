-- Writes time, a and b into value, as record_decode.lua describes. In Lua 5.1, char drops the fractions.

local value = string.char(
  time / 2^48, time / 2^40 % 256, time / 2^32 % 256, time / 2^24 % 256, time / 2^16 % 256, time / 256 % 256, time % 256,
  a / 64 % 256, a % 64 * 4 + b / 2^24 % 4, b / 2^16 % 256, b / 256 % 256, b % 256)
if a >= 2^14 or b >= 2^26 then
  value = value .. string.format('%d', (a - a % 2^14) * 2^6 + (b - b % 2^26) / 2^26)
end
