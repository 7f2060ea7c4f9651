-- One check on a record, which is a time and two counts, a and b. A charge adds to a, and counts
-- saturate at 1e13. The limit's file gives the arithmetic, and its numbers stand for the dots:
--
--   view(now, latest, time, a, b, ...)    the record as of now, the units that it has room for, and
--                                         whether it was written after latest
--   keepUntil(written, time, a, ...)      until when such a record matters, unless the key's TTL is
--                                         enough, since it was set for a record of the time written
--   change(time, a, b, cost, stamp, ...)  for any op but allow, peek, charge and reset: what becomes of
--                                         that view, or nothing to leave it
--
-- The answer is the record as it was found. If not all of the row's hits fit, their count comes first.

-- One command reads every record of the run. A key of another type reads as missing.
stored = stored or call('MGET', unpack(keys))
found = stored[key] or ''
--include record_decode.lua  written, foundA, foundB

-- Even a denial stores a record that was ahead of the clock, or its wait would never get shorter.
local time, a, b, room, changed = view(now, latest, written, foundA, foundB, n1, n2, n3, n4)
if changed then
  written = 0
end
count = hits
if hits * cost > room then
  count = cost > room and 0 or math.floor(room / cost)
end

if act and op == 'allow' then
  a, changed = a + count * cost, count * cost > 0 or changed
elseif act and op == 'charge' then
  a, changed = math.min(a + cost, 1e13), cost > 0 or changed
elseif act and op == 'reset' then
  call('DEL', keys[key])
  stored[key], changed = false, false
elseif act then
  local newTime, newA, newB = change(time, a, b, cost, stamp or 0, n1, n2, n3, n4)
  if newTime then
    time, a, b, changed = newTime, newA, newB, true
  end
end

if changed and time == written and b == foundB and a - a % 2^14 == foundA - foundA % 2^14
  and usedAgain == 0 and not keepUntil(written, time, a, n1, n2, n3, n4) then
  -- Most hits on a window change only these two bytes. Encoding no others saves 8% in a batch.
  call('SETRANGE', keys[key], '7', string.char(a / 64 % 256, a % 64 * 4 + b / 2^24 % 4))
elseif changed then
--include record_encode.lua  value
  -- The record is overwritten in place if it can be, since SETEX would make a check cost a third more.
  local needed = keepUntil(#value == #found and written or 0, time, a, n1, n2, n3, n4)
  if needed == 9e15 then -- counter.Forever
--include record_for_ever.lua
  elseif needed then
--include ttl.lua  ttl
    call('SETEX', keys[key], ttl(needed), value)
  else
    call('SETRANGE', keys[key], '0', value)
  end
  stored[key] = value
end
