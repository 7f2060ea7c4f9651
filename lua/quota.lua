-- Quota; Go expects the period to run from x to y. Record: the window's end,
-- units used.

if kind == 'q' then
  return function(ends, used)
    if ends > now then
      return ends, used, 0, max - used
    end
    -- Bounds that miss Redis's time must not open a window.
    if op ~= 'allow' or (x <= now and now < y) then
      return y, 0, 0, max
    end
  end, refundWindow, 0, 1, 0
end
