-- Blocklist, whose cost is 0; x is the length of a block to set. Record: when
-- the block ends.

if kind == 'x' then
  return function(ends)
    return ends, 0, 0, ends > now and -1 or 0
  end, op == 'hold' and function()
    return now + x, 0, 0
  end, 0, 1, 0
end
