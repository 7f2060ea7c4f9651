-- A history is no limit, and always has room. It adds a check's bill to one day of a month's page,
-- which has six bytes for each of 31 days, big-endian, and then a label. Go's twin is counter.History.
--
-- Lua has no time zones, so Go sends the day and its bounds. A stamp says that the day is not just
-- Go's guess at today. The answer is empty, except that a peek gives the page's length and the page.

function check(key, act, cost, _, stamp, day, dayStarts, dayEnds, labelAt, index, usedAgain)
  local isToday = not stamp or stamp == 0
  if isToday and (now < dayStarts or dayEnds <= now) then
    error({err = 'WEIR_WRONG_PERIOD'}) -- Go asks again, with the right day.
  elseif not act and op ~= 'peek' then
    return 1, ''
  end
  stored = stored or call('MGET', unpack(keys))
  local page, label = stored[index] or '', request[#request + 1 - labelAt]
  if op == 'peek' then
    return #page > 186 and #page or 0, #page > 186 and page or ''
  end

  -- An earlier request's correction must not bring its plan back.
  local relabel = string.sub(page, 187) ~= label
  if relabel and not string.find(page, '^%d+ "', 187) then
    if op == 'refund' then
      return 1, ''
    end
    page = string.rep('\0', 186) -- A value that is not a page counts as empty.
  elseif not isToday then
    relabel = false
  end

  local offset = day * 6 - 6
  local u1, u2, u3, u4, u5, u6 = byte(page, offset + 1, offset + 6)
  local units = ((((u1 * 256 + u2) * 256 + u3) * 256 + u4) * 256 + u5) * 256 + u6 + (op == 'refund' and -cost or cost)
  units = units < 0 and 0 or units < 1e13 and units or 1e13
  local value = string.char(units / 2^40, units / 2^32 % 256, units / 2^24 % 256, units / 2^16 % 256, units / 256 % 256, units % 256)
  if relabel or usedAgain == 1 then
    page = string.sub(page, 1, offset) .. value .. (relabel and string.sub(page, offset + 7, 186) .. label or string.sub(page, offset + 7))
    stored[index] = page
  end
  if relabel then
--include ttl.lua  ttl
    -- The label begins with the days to keep. One more allows for a change of the clocks.
    call('SETEX', key, ttl(dayEnds + (32 - day + string.match(label, '^%d+')) * 86400000000), page)
  else
    call('SETRANGE', key, string.format('%d', offset), value)
  end
  return 1, ''
end
