-- SlidingWindow. Record: the window's start, units used in it, units used in the window
-- before. A charge's stamp is the start of its window.

function view(now, latest, start, current, previous, max, per)
  local aligned, ahead = now - now % per, nil
  if start < aligned then
    previous = start + per == aligned and current or 0
    start, current = aligned, 0
  elseif start > latest then
    start, ahead = aligned, true
  end
  -- A window starts after now only if the clock has stepped back.
  local overlap = start < now and start + per - now or per
  local weighted = previous * overlap
  if weighted < 2^52 then
    return start, current, previous, max - current - (weighted + -weighted % per) / per, ahead
  end
--include muldiv.lua  muldiv
  local share, rest = muldiv(previous, overlap, per)
  return start, current, previous, max - current - (rest > 0 and share + 1 or share), ahead
end

function keepUntil(written, start, _, _, per)
  return start > written and start + 2 * per
end

if op == 'refund' then
  function change(start, current, previous, cost, stamp, _, per)
    if start == stamp and current > 0 then
      return start, math.max(current - cost, 0), previous
    elseif start == stamp + per and previous > 0 then
      return start, current, math.max(previous - cost, 0)
    end
  end
elseif op == 'restore' then
  function change(start, current, previous, cost, stamp, _, per)
    if stamp >= start then
      return start, math.min(current + cost, 1e13), previous
    elseif stamp == start - per then
      return start, current, math.min(previous + cost, 1e13)
    end
  end
end
