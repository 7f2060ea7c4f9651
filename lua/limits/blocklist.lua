-- Blocklist, whose cost is 0. Record: when the block ends.

function view(now, _, ends)
  return ends, 0, 0, ends > now and -1 or 0
end

function keepUntil(written, ends)
  return ends > written and ends
end

if op == 'block' then
  function change(_, _, _, _, _, length)
    return now + length, 0, 0
  end
end
