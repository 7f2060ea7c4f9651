-- TokenBucket. Record: when it was last written, tokens missing then, and the
-- progress toward the next token, out of `per`.

function kinds.b(cost, burst, per, rate, _, stamp)
  local century = 3155760000000000 -- waits stop here, where they are still exact

  local function add(used, progress, tokens, part)
    used, progress = used - tokens, progress + part
    if progress >= per then
      used, progress = used - 1, progress - per
    end
    if used <= 0 then
      return 0, 0
    end
    return used, progress
  end

  local function refilled(k)
    local time, used, progress = load(k)
    if used == 0 or time >= now then
      return time > now and time or now, used, progress
    end
    return now, add(used, progress, muldiv(now - time, rate, per))
  end

  -- How long from now until n more tokens are in, for a bucket as of `time`.
  local function delay(time, n, progress)
    if n == 0 then
      return 0
    end
    local whole, rest = muldiv(n, per, rate)
    rest = rest - progress
    local span = whole + (rest + -rest % rate) / rate
    return time - now + (span < century and span or century)
  end

  local function check(k, charge)
    local time, used, progress = refilled(k)
    if used + cost > burst then
      return used < burst and burst - used or 0, delay(time, used, progress),
        delay(time, used + cost - burst, progress)
    end
    if not charge then
      return burst - used, delay(time, used, progress), 0
    end
    used = used + cost
    local reset = delay(time, used, progress)
    save(k, time, used, progress, reset)
    return burst - used, reset, -(now + reset)
  end

  -- stamp is when the bucket would have been full again after the charge. What
  -- has refilled by itself since is not given twice.
  return check, op == 'refund' and function(k)
    local time, used, progress = refilled(k)
    if used == 0 or stamp <= time then
      return
    end
    local tokens, part = muldiv(stamp - time, rate, per)
    if tokens >= cost or stamp - time > century / 2 then
      tokens, part = cost, 0
    end
    used, progress = add(used, progress, tokens, part)
    save(k, time, used, progress, delay(time, used, progress))
  end
end

