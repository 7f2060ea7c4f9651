-- What FixedWindow and Quota share. Record: the window's end, units used. A charge's
-- stamp is the end of its window.

function keepUntil(written, ends)
  return ends > written and ends
end

if op == 'refund' then
  function change(ends, used, _, cost, stamp)
    if ends == stamp and used > 0 then
      return ends, math.max(used - cost, 0), 0
    end
  end
elseif op == 'restore' then
  -- Adds units to the current window, if the one that they were spent in has not ended.
  function change(ends, used, _, cost, stamp)
    if stamp > now then
      -- A window from the first hit may have begun in the outage.
      return used == 0 and math.min(ends, stamp) or ends, math.min(used + cost, 1e13), 0
    end
  end
end
