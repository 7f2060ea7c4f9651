-- SlidingLog: a hit log.

if kind == 'l' then
  return function(key, charge)
    local n, newest = tail(key, charge)
    return checkLog(key, charge, n, newest, 0)
  end, function(key)
    if tail(key) > 0 then
      remove(key, cost, stamp)
    end
  end
end
