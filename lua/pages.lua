-- One row of a history, which always has room. It adds a check's bill to one day of a month's page,
-- which has six bytes for each of 31 days, big-endian, and then a label. Go's twin is counter.History.
--
-- Its one term is the day of the month, plus 32 if that is the day of an earlier request, plus 64 times
-- its label's place from the end. The answer is empty, but a peek's is the page's length and the page.

stored = stored or call('MGET', unpack(keys))
local page, label = stored[key] or '', request[#request - (n1 - n1 % 64) / 64]
local relabel = string.sub(page, 187) ~= label
if relabel and not string.find(page, '^%d+ "', 187) then -- A value that is not a page counts as empty.
  page, act = '', act and op ~= 'refund'
elseif n1 % 64 > 31 then
  relabel = false -- An earlier request must not bring its plan back.
end

count, found = 1, ''
if op == 'peek' then
  count, found = #page, page
elseif act then
  if page == '' then
    page = string.rep('\0', 186)
  end
  local offset = n1 % 32 * 6 - 6
  local u1, u2, u3, u4, u5, u6 = byte(page, offset + 1, offset + 6)
  local units = ((((u1 * 256 + u2) * 256 + u3) * 256 + u4) * 256 + u5) * 256 + u6 + (op == 'refund' and -cost or cost)
  units = units < 0 and 0 or units < 1e13 and units or 1e13
  local value = string.char(units / 2^40, units / 2^32 % 256, units / 2^24 % 256, units / 2^16 % 256, units / 256 % 256, units % 256)
  if relabel or usedAgain == 1 then
    page = string.sub(page, 1, offset) .. value .. string.sub(page, offset + 7, 186) .. (relabel and label or string.sub(page, 187))
    stored[key] = page
  end
  if relabel then
--include ttl.lua  ttl
    -- The label begins with the days to keep. One more allows for a change of the clocks.
    call('SETEX', keys[key], ttl(now + (33 - n1 % 32 + string.match(label, '^%d+')) * 86400000000), page)
  else
    call('SETRANGE', keys[key], string.format('%d', offset), value)
  end
end
