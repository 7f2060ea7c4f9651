-- TokenBucket of max tokens; x is its Rate. Record: when it was written, tokens
-- missing then, and the progress toward the next token, out of per.

if kind == 'b' then
  local grid = per < 60000000 and per or 60000000

  local function view(time, used, progress)
    if time < now then
      if used > 0 then
        local tokens, part = muldiv(now - time, x, per)
        used, progress = used - tokens, progress + part
      end
      time = now
    end
    if progress >= per then
      used, progress = used - 1, progress - per
    end
    if used <= 0 then
      return time, 0, 0, max
    end
    return time, used, progress, max - used
  end

  -- stamp is when the bucket would have been full again after the charge. What
  -- has refilled by itself since is not given twice. Go caps it at a century.
  return view, op == 'refund' and function(time, used, progress)
    if used > 0 and stamp > time then
      local tokens, part = muldiv(stamp - time, x, per)
      if tokens >= cost or stamp - time > 1577880000000000 then
        tokens, part = cost, 0
      end
      return view(time, used - tokens, progress + part)
    end
  end, 2 * grid, grid, per / x
end
