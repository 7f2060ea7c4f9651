-- SlidingLog: a hit log.

function kinds.l(cost, max, per, _, _, stamp)
  local log = hitLog(cost, max, per)

  local function check(k, charge)
    local n, newest = log.tail(KEYS[k], charge)
    return log.check(KEYS[k], charge, n, newest, 0)
  end

  local function refund(k)
    if log.tail(KEYS[k]) > 0 then
      log.remove(KEYS[k], stamp)
    end
  end

  return check, refund
end

